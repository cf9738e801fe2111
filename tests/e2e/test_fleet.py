"""select, host, inspect, verify and bench, and what they make of damaged archives."""

import bz2
import csv
import ctypes
import gzip
import json
import lzma
import os
import random
import re
import shutil
import struct
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def members(cli, archive):
    return {m["name"]: m for m in json.loads(cli("inspect", archive, "--json").stdout)["members"]}


@pytest.fixture
def damaged(archive, members, tmp_path):
    """damaged(*names) is a copy of the archive with a bit flipped in each of those members."""

    def flip(*names):
        data = bytearray(archive.read_bytes())
        for name in names:
            data[members[name]["offset"] + members[name]["size"] // 2] ^= 4
        (tmp_path / "damaged.fatm").write_bytes(data)
        return tmp_path / "damaged.fatm"

    return flip


def host(cli, *arguments, **options):
    return json.loads(cli("host", "--json", *arguments, **options).stdout)


def test_every_recorded_host_gets_its_variant(cli, archive, shared):
    folder = shared / "corpus/hosts"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 88
    for row in rows:
        status = 3 if row["best"] == "none" else 0
        done = cli("select", archive, "--host", folder / row["file"], "--explain", status=status)
        assert done.stdout.splitlines()[0] == row["best"] or status == 3, row["file"]
        assert ("chosen" in done.stdout) == (status == 0)
        lacks = re.findall(r"lacks (.*)", done.stdout)
        if lacks:  # the last is the next level up
            assert set(lacks[-1].split(", ")) == set(row["missing_for_next"].split(",")), row[
                "file"
            ]


def test_the_fingerprint_is_one_for_every_description_of_this_host(cli, run, build, tmp_path):
    live = host(cli)
    (tmp_path / "host.json").write_text(json.dumps(live))
    (tmp_path / "lscpu.txt").write_text(run("lscpu", env={"LC_ALL": "C"}).stdout)
    for file in ("/proc/cpuinfo", tmp_path / "host.json", tmp_path / "lscpu.txt"):
        assert host(cli, "--host", file)["fingerprint"] == live["fingerprint"]
    for core in os.sched_getaffinity(0):
        assert live["fingerprint"] in run("taskset", "-c", core, build / "fatmodel", "host").stdout
    assert live["cores"] >= 1


def test_fingerprints_are_as_released(cli, qemu, fixtures):
    files = list((fixtures / "hosts").iterdir())
    assert files
    for file in files:
        assert host(cli, "--host", file)["fingerprint"] == "55e82981e545add6"
    arm = host(qemu("neoverse-n1"))
    assert host(cli, "--host", "-", input=json.dumps(arm)) == arm == host(cli, "--cpu", "graviton2")


def test_state_that_is_off_gives_the_fingerprint_of_a_host_without_the_feature(cli):
    assert (
        host(cli, "--cpu", "znver4", "--disable", "xcr0.zmm")["fingerprint"] == "55e82981e545add6"
    )


@pytest.mark.parametrize("name", ["v3.cpuid", "v3.cpuinfo", "v3.json"])
def test_host_files_as_editors_save_them(cli, archive, fixtures, tmp_path, name):
    text = (fixtures / "hosts" / name).read_text()
    saved = tmp_path / name
    title = "" if name == "v3.json" else "$ cat it\n"
    spacings = [text.replace("\n", "\r\n"), text.replace("\n", "\r"), text.replace(" ", "\xa0")]
    for form in (*spacings, f"\ufeff{text}", f"\n{title}\n{text}\n\n"):
        saved.write_text(form, newline="")
        assert cli("select", archive, "--host", saved).stdout == "x86-64-v3\n"
    saved.write_text(text, encoding="utf-16")
    assert "UTF-16" in cli("select", archive, "--host", saved, status=1).stderr


def test_only_what_every_core_has_counts(cli, archive, fixtures):
    core = (fixtures / "hosts/v3.cpuinfo").read_text()
    cores = "\n".join([core, core.replace(" fma ", " fma4 "), core])
    assert cli("select", archive, "--host", "-", input=cores).stdout == "x86-64-v2\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a host description"),
        ("cpuid 0 0 1 0 0 0\ncpuid 1 0 zz", "line 2"),
        ("cpuid 1 0 0 0 0 0", "leaf 0"),
        ("processor : 0\nvendor_id : GenuineIntel", "`flags`"),
        ('{"arch": ', "invalid JSON"),
        ('{"arch": "amd64", "features": []}', "not x86_64"),
        ('{"fingerprint": "00"}', "features"),
        ('{"arch": "x86_64", "features": ["a": "b", "avx"]}', "item 1"),
        (r'{"arch": "x86_64", "features": ["\u0061vx"]}', "escape"),
        ('{"arch": "x86_64", "features": []} {}', "its own file"),
    ],
)
def test_a_bad_host_file_is_named_with_its_cause(cli, archive, tmp_path, text, cause):
    (tmp_path / "web-1").write_text(text)
    done = cli("select", archive, "--host", tmp_path / "web-1", status=1)
    assert "web-1: " in done.stderr
    assert cause in done.stderr


def test_processor_names_agree_with_the_compiler(cli, run):
    macros = {"ssse3": "SSSE3", "sse4_1": "SSE4_1", "sse4_2": "SSE4_2", "popcnt": "POPCNT"}
    macros |= {f: f.upper() for f in ("avx", "avx2", "fma", "f16c", "bmi2", "movbe", "lzcnt")}
    macros |= {"bmi1": "BMI", "avx512f": "AVX512F", "avx512bw": "AVX512BW"}
    known = run("clang-19", "--print-supported-cpus").stderr.split()
    names = [name for name in cli("host", "--list-cpus").stdout.split() if name in known]
    assert len(names) > 40
    for name in names:
        defined = run("clang-19", f"-march={name}", "-dM", "-E", "-xc", os.devnull).stdout
        theirs = {feature for feature, macro in macros.items() if f" __{macro}__ " in defined}
        assert set(host(cli, "--cpu", name)["features"]) & macros.keys() == theirs, name


def test_processor_names_forgive_case_and_suggest(cli, archive):
    assert cli("select", archive, "--cpu", "Sandy_Bridge").stdout == "x86-64-v2\n"
    assert "did you mean haswell?" in cli("select", archive, "--cpu", "haswel", status=2).stderr
    assert "neoverse-v1" in cli("select", archive, "--cpu", "neoverse", status=2).stderr


def test_several_hosts_give_a_table_and_gate_a_pipeline(cli, pack, example, fixtures):
    x86_only = pack(example / "model.txt", "--variants", "x86-64-v3")
    files = sorted((fixtures / "hosts").iterdir())
    asked = ["select", x86_only, "--cpu", "nehalem", "--host", *files]
    table = [line.split(maxsplit=2)[1:] for line in cli(*asked).stdout.splitlines()[1:]]
    assert table == [["x86-64", "nehalem"], ["x86-64-v3", ", ".join(map(str, files))]]
    done = cli(*asked, "--cpu", "graviton2", "--json", "--explain", status=3)
    hosts = {entry["host"]: entry for entry in json.loads(done.stdout)["hosts"]}
    assert hosts["graviton2"]["variant"] is None
    assert "avx2" in hosts["nehalem"]["variants"][0]["lacks"]
    assert "graviton2" in done.stderr


def test_the_environment_lowers_the_choice(cli, archive):
    assert cli("select", archive, env={"FATMODEL_DISABLE": "avx512f,fma"}).stdout == "x86-64-v2\n"
    assert cli("select", archive, env={"FATMODEL_VARIANT": "x86-64"}).stdout == "x86-64\n"
    assert "'avx9'" in cli("select", archive, env={"FATMODEL_DISABLE": "avx9"}, status=2).stderr


def test_damaged_variants_fall_back_with_a_warning(cli, archive, variants, damaged, example):
    rows = example / "rows.csv"
    broken = damaged(*(f"{name}.so" for name in variants(archive) if name.startswith("x86-64-")))
    done = cli("predict", broken, rows)
    assert done.stdout == cli("predict", archive, rows).stdout
    assert re.search("warning: .* is damaged.*falling back to x86-64\n", done.stderr)
    done = cli("select", broken, "--cpu", "haswell")
    assert done.stdout == "x86-64\n"
    assert "x86-64-v3 is damaged" in done.stderr
    cli("predict", broken, rows, "--strict", status=1)
    cli("select", broken, "--strict", status=1)
    cli("select", damaged("armv8.so"), "--cpu", "graviton2,cortex-a53", status=1)


def test_damaged_data_is_always_an_error(cli, damaged, example):
    for command in (["predict", example / "rows.csv"], ["select"], ["verify"], ["bench"]):
        done = cli(command[0], damaged("data"), *command[1:], status=1)
        assert "'data' is damaged" in done.stderr


def test_a_variant_deleted_with_tar_is_skipped(cli, run, archive, example, tmp_path):
    edited = shutil.copy(archive, tmp_path / "edited.fatm")
    run("tar", "--delete", "-f", edited, "x86-64-v2.so")
    assert "falling back to x86-64\n" in cli("predict", edited, example / "rows.csv").stderr


def test_verify_checks_every_member_and_runs_every_variant(cli, runners, archive, damaged, members):
    for variant, start in runners(archive).items():
        assert re.search(f"^{re.escape(variant)} +ok$", start("verify", archive).stdout, re.M)
    for name in members:
        assert f"'{name}' is damaged" in cli("verify", damaged(name), status=1).stderr


def test_random_cuts_and_flips_give_the_answer_or_an_error(cli, archive, example, tmp_path):
    rows, broken, whole = example / "rows.csv", tmp_path / "broken.fatm", archive.read_bytes()
    answers = cli("predict", archive, rows).stdout
    chance, statuses = random.Random(3), set()
    for _ in range(60):
        at = chance.randrange(len(whole))
        flipped = whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]
        broken.write_bytes(chance.choice([whole[:at], flipped]))
        done = cli("predict", broken, rows, *chance.choice([[], ["--shared"]]), status=None)
        assert (done.returncode, done.stdout) in [(0, answers), (1, "")], at
        statuses.add(done.returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize(("module", "name"), [(gzip, "gzip"), (lzma, "xz"), (bz2, "bzip2")])
def test_a_compressed_archive_is_told_apart(cli, archive, tmp_path, module, name):
    (tmp_path / "m.fatm").write_bytes(module.compress(archive.read_bytes()))
    assert f"compressed with {name}" in cli("select", tmp_path / "m.fatm", status=1).stderr


@pytest.mark.parametrize("order", [sorted, list])
def test_a_repacked_archive_is_told_apart(cli, archive, tmp_path, order):
    with tarfile.open(archive) as old, tarfile.open(tmp_path / "m.fatm", "w") as new:
        for name in order(name for name in old.getnames() if not name.startswith(".")):
            member = old.getmember(name)
            member.pax_headers = {"mtime": "1.5"} if name != "fatmodel.index" else {}
            new.addfile(member, old.extractfile(name))
    assert "repacked" in cli("select", tmp_path / "m.fatm", status=1).stderr


def test_other_files_are_named_with_their_cause(cli, example, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    causes = {
        tmp_path / "absent": "No such file",
        tmp_path: "directory",
        tmp_path / "pipe": "not a regular file",
        example / "model.txt": "fatmodel pack",
    }
    for path, cause in causes.items():
        done = cli("inspect", path, status=1, timeout=10)
        assert f"{path}: " in done.stderr
        assert cause in done.stderr


def test_inspect_agrees_with_tar_and_the_model(cli, archive, example, members):
    with tarfile.open(archive) as tar:
        for name, member in members.items():
            found = tar.getmember(name)
            assert (found.offset_data, found.size) == (member["offset"], member["size"])
        assert json.load(tar.extractfile("manifest.json"))["library"] == "LightGBM"
    names = re.search("feature_names=(.*)", (example / "model.txt").read_text())[1].split()
    facts = json.loads(cli("inspect", archive, "--json").stdout)
    assert facts["feature_names"] == names
    assert facts["inputs"][0]["shape"] == [-1, len(names)]
    assert facts["same_bits"] is True
    assert ", ".join(names) in cli("inspect", archive).stdout


def test_odd_names_stay_text_in_json(cli, archive, tmp_path):
    name = os.fsdecode(b'a"b\\c\n\xc3\xa9\xff\xed\xa0\x80')
    shutil.copy(archive, tmp_path / name)
    done = cli("select", name, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["archive"] == 'a"b\\c\n\xe9' + "\ufffd" * 4


def test_bench_times_each_variant_that_can_run(cli, runners, archive, example):
    native = [name for name in runners(archive) if name.startswith("x86")]
    timed = json.loads(
        cli("bench", archive, example / "rows.npy", "--seconds", 0.01, "--json").stdout
    )
    assert [variant["name"] for variant in timed["variants"]] == native
    assert all(variant["ns_per_row"] > 0 < variant["ns_one_row"] for variant in timed["variants"])
    table = cli("bench", archive, "--seconds", 0.01, "--variant", "x86-64").stdout
    assert [line.split()[0] for line in table.splitlines()] == ["VARIANT", "x86-64"]


def test_bench_reads_rows_as_predict_does(cli, archive, example):
    for rows in (example / "rows.csv", example / "rows.npy"):
        timed = json.loads(cli("bench", archive, rows, "--seconds", 0.001, "--json").stdout)
        scored = cli("predict", archive, rows).stdout
        assert timed["batch"] == scored.count("\n") - 1


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    return function(bytes(data), len(data))


def rehash_index(data):
    struct.pack_into(
        "<Q", data, 520, xxh3(data[528 : 512 + struct.unpack_from("<I", data, 528)[0]])
    )


def test_tables_make_room_for_a_long_name(cli, archive, tmp_path):
    name = "x86-64-with-the-longest-of-name"
    data = bytearray(archive.read_bytes())
    for old, new in [(b"x86-64", name), (b"x86-64.so", name[::-1])]:
        struct.pack_into("32s", data, data.index(old.ljust(32, b"\0"), 512), new.encode())
    rehash_index(data)
    path = tmp_path / "m.fatm"
    path.write_bytes(data)
    for command, first_line, pattern in [
        (["verify"], 0, r"\S+ +"),
        (["bench", "--seconds", 0.001], 0, r"\S+ +(NS A ROW|[\d.]+)"),
        (["select", "--explain"], 1, r" +\S+ +"),
        (["select", "--cpu", "k8,haswell"], 0, r"\S+ +\S+ +"),
    ]:
        table = cli(command[0], path, *command[1:]).stdout
        assert name + "  " in table
        assert len({re.match(pattern, row).end() for row in table.splitlines()[first_line:]}) == 1
    members = cli("inspect", path).stdout.split("\n\n")[1].splitlines()
    assert len({re.match(r"\S+ +\S+", row).end() for row in members}) == 1


def test_verify_catches_a_wrong_answer_behind_right_hashes(cli, pack, example, tmp_path):
    """The stored answers are changed, and then the hashes that cover them are mended."""
    data = bytearray(pack(example / "model.txt").read_bytes())
    record = data.index(b"check-0")
    offset, size = struct.unpack_from("<QQ", data, record + 40)
    data[offset + size - 8] ^= 1
    struct.pack_into("<Q", data, record + 56, xxh3(data[offset : offset + size]))
    rehash_index(data)
    (tmp_path / "m.fatm").write_bytes(data)
    done = cli("verify", tmp_path / "m.fatm", status=1)
    assert "x86-64     FAILED" in done.stdout
    assert re.search(r"on the probe, output 0: 1 of \d+ values differ", done.stderr)


def test_verify_catches_wrong_contributions_behind_right_hashes(cli, pack, example, tmp_path):
    """A split's part goes to another column, in a table that only the kernel for one row reads."""
    sound = pack(example / "model.txt", "--contributions", "--variants", "x86-64,x86-64-v2")
    cli("verify", sound)
    data = bytearray(sound.read_bytes())
    record = data.index(b"data".ljust(32, b"\0"), 512)
    offset, size = struct.unpack_from("<QQ", data, record + 40)
    words = memoryview(data)[offset : offset + size].cast("I")
    # Addends are pairs of a split and a column, and no split comes twice.
    first = next(
        at
        for at in range(0, len(words), 2)
        if len(set(words[at : at + 64 : 2]) & set(range(1, 129))) == 32
        and max(words[at + 1 : at + 64 : 2]) == 5
    )
    for at in range(first + 1, first + 64, 2):
        words[at] ^= 1
    struct.pack_into("<Q", data, record + 56, xxh3(data[offset : offset + size]))
    rehash_index(data)
    (tmp_path / "m.fatm").write_bytes(data)
    done = cli("verify", tmp_path / "m.fatm", status=1)
    assert "x86-64     FAILED" in done.stdout
    assert re.search(r"contributions of a batch on x86-64 .* values differ", done.stderr)


def test_usage(cli, run, build, archive, tmp_path):
    assert re.fullmatch(r"fatmodel \d+\.\d+\.\d+\n", cli("--version").stdout)
    for wrong in ([], ["chose"], ["select"], ["select", archive, "--cpu"], ["verify", "--what"]):
        assert not cli(*wrong, status=2).stdout
    with Path("/dev/full").open("w") as full:
        done = run("sh", "-c", '"$0" host >&0', build / "fatmodel", stdin=full, status=1)
    assert "No space" in done.stderr
    alone = shutil.copy(build / "fatmodel", tmp_path)
    assert "runtime-only" in run(alone, "pack", "model.txt", "-o", "m.fatm", status=1).stderr


def test_an_arm_host_with_an_empty_list_of_features_gets_armv8(cli, archive, tmp_path):
    (tmp_path / "cpuinfo").write_text("processor\t: 0\nFeatures\t:\nCPU architecture: 8\n")
    assert cli("select", archive, "--host", tmp_path / "cpuinfo").stdout == "armv8\n"
