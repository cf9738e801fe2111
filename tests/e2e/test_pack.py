"""fatmodel pack: what it writes, and what it leaves when it cannot."""

import os
import pty
import re
import resource
import shutil
import subprocess
import tarfile

import numpy as np
import pytest

BASELINE = ("--variants", "x86-64")


@pytest.fixture(scope="module")
def model(example):
    return example / "model.txt"


def test_an_archive_has_every_row_for_any_model(root, archive, variants):
    """Other tests take their variants from archives, and so would not miss one."""
    rows = re.findall(r'^ +X\("(.+?)",.* ANY_MODEL', (root / "variants/table.h").read_text(), re.M)
    assert list(variants(archive)) == rows


def test_one_archive_on_five_processors(cli, qemu, pack, example, model, tmp_path):
    archive = pack(model)
    rows = tmp_path / "rows.npy"
    np.save(rows, np.load(example / "rows.npy")[:600])
    cli("predict", archive, rows, "-o", tmp_path / "native.npy")
    want = np.load(example / "expected.npy")[:600]
    np.testing.assert_allclose(np.load(tmp_path / "native.npy"), want, rtol=1e-14)
    for cpu, variant in {
        "qemu64": "x86-64",
        "Nehalem": "x86-64-v2",
        "Haswell": "x86-64-v3",
        "cortex-a53": "armv8",
        "neoverse-n1": "armv8.2",
    }.items():
        assert qemu(cpu)("select", archive).stdout == variant + "\n"
        qemu(cpu)("predict", archive, rows, "-o", tmp_path / "out.npy")
        assert (tmp_path / "out.npy").read_bytes() == (tmp_path / "native.npy").read_bytes()


def test_bytes_depend_on_neither_path_nor_threads_nor_host(cli, pack, model, tmp_path):
    shutil.copy(model, tmp_path / "renamed.bin")
    cli(
        *("pack", "renamed.bin", "-o", "again.fatm"),
        cwd=tmp_path,
        env={"FATMODEL_DISABLE": "avx2", "FATMODEL_VARIANT": "armv8", "TZ": "Asia/Tokyo"},
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    )
    assert (tmp_path / "again.fatm").read_bytes() == pack(model).read_bytes()


def test_a_subset_gets_its_baselines(pack, model):
    with tarfile.open(pack(model, "--variants", "ARMv8.2, x86-64")) as tar:
        code = [name for name in tar.getnames() if name.endswith(".so")]
    assert code == ["x86-64.so", "armv8.so", "armv8.2.so"]


def test_a_model_from_a_pipe(cli, pack, model, tmp_path):
    cli("pack", "/dev/stdin", "-o", tmp_path / "out.fatm", *BASELINE, input=model.read_text())
    assert (tmp_path / "out.fatm").read_bytes() == pack(model, *BASELINE).read_bytes()


def test_replacing_leaves_an_open_file_whole(cli, model, tmp_path):
    out = tmp_path / "out.fatm"
    out.write_text("old")
    with out.open() as reader:
        done = cli("pack", model, "-o", out, *BASELINE)
        assert reader.read() == "old"
    assert (done.stdout, done.stderr) == ("", "")
    assert list(tmp_path.iterdir()) == [out]
    cli("verify", out)


def test_a_failed_write_keeps_the_old_file(cli, pack, model, tmp_path):
    out = tmp_path / "out.fatm"
    out.write_text("old")
    limit = pack(model, *BASELINE).stat().st_size - 1

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = cli("pack", model, "-o", out, *BASELINE, status=1, preexec_fn=limit_files)
    assert "out.fatm: File too large" in done.stderr
    assert out.read_text() == "old"
    assert list(tmp_path.iterdir()) == [out]


def test_full_disk(cli, model):
    assert "No space left" in cli("pack", model, "-o", "/dev/full", *BASELINE, status=1).stderr


def test_files_that_cannot_be_read_or_written(cli, model, tmp_path):
    out = tmp_path / "out.fatm"
    out.write_text("old")
    assert (
        "none.txt: No such file" in cli("pack", tmp_path / "none.txt", "-o", out, status=1).stderr
    )
    assert "Is a directory" in cli("pack", tmp_path, "-o", out, status=1).stderr
    assert "model file itself" in cli("pack", out, "-o", out, status=1).stderr
    done = cli("pack", model, "-o", tmp_path / "none/out.fatm", *BASELINE, status=1)
    assert "none/out.fatm: No such file" in done.stderr
    done = cli("pack", model, "-o", out, *BASELINE, status=1, env={"PATH": str(tmp_path)})
    assert "cannot run ld.lld-19" in done.stderr
    assert out.read_text() == "old"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--variants", "avx2"], "the variants are x86-64, "),
        (["--dim", "n"], "NAME=N"),
        (["--dim", "n=1", "--dim", "n=2"], "two sizes"),
        (["--iterations", "0"], "from 1"),
        (["--rtol", "-1"], "tolerance"),
        (["--target", "x"], "unknown option --target"),
        (["--relaxed=1"], "--relaxed"),
        (["--check"], "needs a value"),
        (["second.txt"], "one model file"),
    ],
)
def test_wrong_usage(cli, model, tmp_path, flags, words):
    assert words in cli("pack", model, "-o", tmp_path / "out.fatm", *flags, status=2).stderr


def test_check_compares_and_is_kept_for_verify(cli, example, model, tmp_path):
    rows, want = np.load(example / "rows.npy")[:20], np.load(example / "expected.npy")[:20]
    np.save(tmp_path / "input.npy", rows)
    np.save(tmp_path / "expected.npy", want)
    out = tmp_path / "out.fatm"
    cli("pack", model, "-o", out, *BASELINE, "--check", tmp_path)
    assert want.tobytes() in out.read_bytes()
    cli("verify", out)

    want[3] += 0.01
    np.save(tmp_path / "off.npy", want)
    np.save(tmp_path / "short.npy", want[:5])

    def check(name, *flags, status):
        files = f"{tmp_path / 'input.npy'},{tmp_path / name}"
        return cli("pack", model, "-o", out, *BASELINE, "--check", files, *flags, status=status)

    assert "1 of 20 values differ; value 3 is" in check("off.npy", status=1).stderr
    assert "short.npy holds float64[5]" in check("short.npy", status=1).stderr
    check("off.npy", "--atol", "0.02", status=0)
    cli("verify", out)


def test_progress_on_a_terminal(build, model, tmp_path):
    ours, theirs = pty.openpty()
    command = [build / "fatmodel", "pack", model, "-o", tmp_path / "out.fatm", *BASELINE]
    subprocess.run(command, stderr=theirs, check=True)
    assert b"1 of 1 variants" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_install_gives_what_a_user_needs(run, root, build, model, tmp_path):
    run(
        "make",
        "-C",
        root,
        f"BUILD={os.path.relpath(build, root)}",
        "install",
        f"DESTDIR={tmp_path}",
        "PREFIX=/opt/fm",
        env={"MAKEFLAGS": ""},
    )
    prefix = tmp_path / "opt/fm"
    run(prefix / "bin/fatmodel", "pack", model, "-o", tmp_path / "out.fatm", *BASELINE)
    search = {
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(tmp_path),
    }
    flags = run("pkg-config", "--cflags", "--libs", "fatmodel-bind", env=search).stdout.split()
    source = """#include <fatmodel_bind.h>
        int main(void) { fm_model *model;
            return !fm_bind_new() || fm_open("out.fatm", 0, &model, 0); }"""
    run("gcc", "-xc", "-", *flags, "-o", tmp_path / "user", input=source)
    run(tmp_path / "user", cwd=tmp_path, env={"LD_LIBRARY_PATH": str(prefix / "lib")})
