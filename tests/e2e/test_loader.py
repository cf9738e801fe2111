"""The library on odd hosts: other processors, page sizes, C libraries and security policies."""

import os
import re
import shutil
import subprocess
import tarfile

import numpy as np
import pytest

MODES = ["snapshot", "shared"]
SKIPPED = 77


def stumps(path, n_features, objective, leaves):
    """Writes a LightGBM model with one stump on the last feature for each pair of leaves."""
    n_classes = len(leaves)
    header = (
        f"tree\nversion=v4\nnum_class={n_classes}\nnum_tree_per_iteration={n_classes}\n"
        f"label_index=0\nmax_feature_idx={n_features - 1}\nobjective={objective}\n"
        f"feature_names={' '.join(f'Column_{i}' for i in range(n_features))}\n"
        f"feature_infos={' '.join(['none'] * n_features)}\n\n"
    )
    trees = "".join(
        f"Tree={i}\nnum_leaves=2\nnum_cat=0\nsplit_feature={n_features - 1}\nthreshold=0.5\n"
        f"decision_type=2\nleft_child=-1\nright_child=-2\nleaf_value={left} {right}\n"
        "is_linear=0\nshrinkage=1\n\n"
        for i, (left, right) in enumerate(leaves)
    )
    path.write_text(f"{header}{trees}end of trees\n")
    return path


@pytest.fixture(scope="module")
def best(cli, archive):
    return cli("select", archive).stdout.strip()


@pytest.fixture(scope="module")
def rows(example, tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.npy"
    np.save(path, np.load(example / "rows.npy")[:700])
    return path


@pytest.fixture(scope="module")
def answers(cli, archive, rows, example):
    text = cli("predict", archive, rows).stdout
    expected = np.load(example / "expected.npy")[:700]
    np.testing.assert_allclose(np.array(text.split()[-700:], float), expected, rtol=1e-12)
    return text


@pytest.fixture(scope="module")
def program(run, root, build, tmp_path_factory):
    """program("native" or "aarch64" or "tsan") builds tests/programs/loader_scenarios.c once."""
    folder = tmp_path_factory.mktemp("scenarios")
    loader = sorted(root.glob("dispatch/loader/*.c"))
    loader += [root / "dispatch/loader/system" / name for name in ("posix.c", "linux.c")]
    recipes = {
        "native": ["cc", build / "libfatmodel.a"],
        "aarch64": ["aarch64-linux-gnu-gcc", "-static", build / "aarch64/libfatmodel.a"],
        "tsan": ["clang-19", "-fsanitize=thread", *loader],
    }

    def build_once(kind):
        if not (folder / kind).exists():
            compiler, *rest = recipes[kind]
            run(
                *(compiler, "-std=c11", "-O1", "-D_GNU_SOURCE", f"-I{root}", f"-I{root}/include"),
                *(root / "tests/programs/loader_scenarios.c", *rest, "-o", folder / kind),
                *("-lm", "-pthread", "-Wl,--wrap=malloc,--wrap=calloc,--wrap=mmap,--wrap=mprotect"),
            )
        return folder / kind

    return build_once


@pytest.fixture(scope="module")
def scenario(run, program):
    """Runs a scenario, and returns the variant and the mode that it ended with."""

    def play(name, archive, mode, kind="native", under=(), **options):
        done = run(*under, program(kind), name, archive, mode, status=None, **options)
        if done.returncode == SKIPPED:
            pytest.skip(f"this system does not allow the scenario {name}")
        assert (done.returncode, done.stderr) == (0, "")
        return tuple(done.stdout.split())

    return play


@pytest.fixture(scope="module")
def unshare(run):
    """The start of a command that may mount and chroot without touching the machine."""
    start = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if run(*start, "true", status=None).returncode != 0:
        pytest.skip("a mount namespace needs a privilege")
    return start


@pytest.mark.parametrize(
    ("cpu", "variant"),
    [
        ("qemu64", "x86-64"),
        ("Nehalem", "x86-64-v2"),  # XGETBV would fault
        ("Haswell", "x86-64-v3"),
        ("Haswell,-xsave", "x86-64-v2"),
        ("Haswell,-abm", "x86-64-v2"),  # lzcnt would run as bsr, and not trap
        ("cortex-a53", "armv8"),
        ("a64fx", "armv8"),
        ("neoverse-n1", "armv8.2"),  # all under an x86 machine's /proc/cpuinfo
    ],
)
def test_one_archive_runs_on_every_emulated_processor(qemu, archive, rows, answers, cpu, variant):
    assert qemu(cpu)("select", archive).stdout == f"{variant}\n"
    assert qemu(cpu)("predict", archive, rows).stdout == answers


def test_a_forced_variant_that_the_host_lacks_is_refused(qemu, archive, rows):
    forced = {"FATMODEL_VARIANT": "x86-64-v3"}
    assert "avx2" in qemu("Nehalem")("predict", archive, rows, status=3, env=forced).stderr
    done = qemu("a64fx")("predict", archive, rows, "--variant", "armv8.2", status=3)
    assert done.stderr.endswith("lacks: asimddp\n")


@pytest.mark.parametrize("mode", MODES)
def test_pages_of_64_kib(scenario, archive, mode):
    under = ["qemu-aarch64", "-cpu", "neoverse-n1", "-p", 65536]
    assert scenario("pages", archive, mode, "aarch64", under) == ("armv8.2", mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["pages", "forks", "no-memory", "no-system-calls", "float-modes"])
def test_scenario(scenario, archive, best, name, mode):
    assert scenario(name, archive, mode) == (best, mode)


def test_floating_point_modes_on_arm(scenario, archive):
    under = ["qemu-aarch64", "-cpu", "cortex-a53"]
    assert scenario("float-modes", archive, "snapshot", "aarch64", under)[0] == "armv8"


def test_threads_are_clean_under_thread_sanitizer(scenario, archive, best):
    assert scenario("threads", archive, "snapshot", "tsan") == (best, "snapshot")


def test_100000_opens_leak_nothing(scenario, pack, tmp_path):
    small = pack(stumps(tmp_path / "m.txt", 1, "regression", [(1, 2)]), "--variants", "x86-64")
    for mode in MODES:
        assert scenario("leaks", small, mode) == ("x86-64", mode)


@pytest.mark.parametrize("mode", MODES)
def test_loads_where_written_memory_may_not_run(scenario, archive, best, mode):
    assert scenario("no-written-code", archive, mode) == (best, "shared")


@pytest.fixture
def on_noexec_mount(unshare, archive, tmp_path):
    """A command's start that puts a copy of the archive on a read-only, noexec mount."""
    script = (
        'mount -t tmpfs -o noexec none "$1" && cp "$2" "$1/model.fatm" && '
        'mount -o remount,bind,ro,noexec "$1" && cd "$1" && export TMPDIR="$1" HOME="$1" && '
        'shift 2 && exec "$@"'
    )
    return [*unshare, "sh", "-c", script, "sh", tmp_path, archive]


@pytest.mark.parametrize("mode", MODES)
def test_loads_from_a_noexec_mount(scenario, on_noexec_mount, best, mode):
    assert scenario("plain", "model.fatm", mode, under=on_noexec_mount) == (best, "snapshot")


def test_library_and_cli_work_in_an_empty_root(
    run, build, unshare, archive, rows, answers, tmp_path
):
    for library in re.findall(r"(/\S+) \(0x", run("ldd", build / "fatmodel").stdout):
        copy = tmp_path / library[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    for source in (build / "fatmodel", archive, rows):
        shutil.copy(source, tmp_path)
    inside = [*unshare, f"--root={tmp_path}", "/fatmodel"]
    assert run(*inside, "predict", archive.name, rows.name).stdout == answers
    host = run(*inside, "host")
    assert host.stdout
    assert run(build / "fatmodel", "host").stdout.startswith(host.stdout)
    assert not host.stderr
    run(*inside, "verify", archive.name)


def test_a_loader_built_with_musl_gives_the_same_bytes(run, build, archive, rows, answers):
    assert run(build / "musl/fatmodel", "predict", archive, rows, "--threads", 2).stdout == answers


@pytest.mark.parametrize("mode", MODES)
def test_the_archive_may_change_while_predicting(cli, program, archive, mode, tmp_path):
    live = shutil.copy(archive, tmp_path / "live.fatm")
    other = stumps(tmp_path / "other.txt", 1, "regression", [(1, 2)])
    command = [program("native"), "outlive", live, mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"open\n"
        if mode == "snapshot":  # shared pages are the file's own: it may only be replaced
            shutil.copyfile(other, live)
            os.truncate(live, 0)
        cli("pack", other, "-o", live, "--variants", "x86-64")
        child.communicate(timeout=60)
    assert child.returncode == 0


def test_more_than_2_to_the_32_values(scenario, pack, best, tmp_path):
    wide = pack(stumps(tmp_path / "m.txt", 1 << 16, "regression", [(1, 2)]), "--variants", best)
    assert scenario("huge-table", wide, "snapshot") == (best, "snapshot")


def test_softmax_of_huge_margins(pack, runners, tmp_path):
    leaves = [(1000, -1000), (-1000, -1000), (1000, -2000)]
    archive = pack(stumps(tmp_path / "m.txt", 1, "multiclass num_class:3", leaves))
    np.save(tmp_path / "rows.npy", [[0.0], [1.0]])
    out = tmp_path / "out.npy"
    for variant, start in runners(archive).items():
        start("predict", archive, tmp_path / "rows.npy", "-o", out, "--variant", variant)
        assert np.load(out).tolist() == [[0.5, 0, 0.5], [0.5, 0.5, 0]], variant


def test_a_locale_with_decimal_commas_changes_nothing(run, cli, example, archive, tmp_path):
    run("localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8")
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    assert run("locale", "decimal_point", env=german).stdout == ",\n"
    cli("pack", example / "model.txt", "-o", tmp_path / "de.fatm", env=german)
    assert (tmp_path / "de.fatm").read_bytes() == archive.read_bytes()
    command = ["predict", archive, example / "rows.csv"]
    assert cli(*command, env=german).stdout == cli(*command).stdout


def test_nothing_asks_for_an_executable_stack(run, build, archive, variants, tmp_path):
    shipped = [
        build / n for n in ("fatmodel", "fatmodel-pack", "libfatmodel.so", "aarch64/fatmodel")
    ]
    with tarfile.open(archive) as tar:
        for name in (name for name in tar.getnames() if name.endswith(".so")):
            (tmp_path / name).write_bytes(tar.extractfile(name).read())
            shipped.append(tmp_path / name)
    assert len(shipped) == 4 + len(variants(archive))
    for path in shipped:
        assert re.search(r"GNU_STACK .* RW  ", run("readelf", "-lW", path).stdout), path
    for path in (build / "libfatmodel.a", build / "aarch64/libfatmodel.a"):
        sections = run("readelf", "-SW", path).stdout
        notes = re.findall(r"\.note\.GNU-stack.*", sections)
        assert len(notes) == sections.count("File: ") > 0
        assert not any(" X " in note for note in notes)


@pytest.mark.parametrize("library", ["libfatmodel.so", "aarch64/libfatmodel.a"])
def test_the_loader_has_at_most_32_kib_of_code(run, build, library):
    # `text` counts constants, messages and unwinding tables too.
    assert int(run("size", "--totals", build / library).stdout.splitlines()[-1].split()[0]) <= 32768


def test_the_loader_needs_libc_alone_and_exports_its_header(run, root, build):
    library = build / "libfatmodel.so"
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout) == ["libc.so.6"]
    exported = run("nm", "-D", "--defined-only", "-j", library).stdout.split()
    declared = re.findall(r"^FM_API .*?(fm_\w+)\(", (root / "include/fatmodel.h").read_text(), re.M)
    assert sorted(exported) == sorted(declared)
    static = run("nm", "--defined-only", "--extern-only", "-j", build / "libfatmodel.a").stdout
    assert all(name.startswith(("fm_", "fmi_")) for name in static.split() if name[-1] != ":")


def test_an_arm_host_whose_hwcap_is_0_gets_armv8(run, root, build, archive, tmp_path):
    source = """#include <stdio.h>
        #include "fatmodel.h"
        long __wrap_getauxval(long type) { return 0; }
        int main(int argc, char **argv) {
            fm_model *model;
            return fm_open(argv[1], NULL, &model, NULL) || puts(fm_variant(model)) < 0; }"""
    flags = ["-static", f"-I{root}/include", "-Wl,--wrap=getauxval", "-o", tmp_path / "program"]
    library = build / "aarch64/libfatmodel.a"
    run("aarch64-linux-gnu-gcc", *flags, "-xc", "-", "-xnone", library, input=source)
    done = run("qemu-aarch64", "-cpu", "neoverse-n1", tmp_path / "program", archive)
    assert done.stdout == "armv8\n"
