"""Where the commands write: closed descriptors, links, standard output and missing folders."""

import os
import pty
import subprocess

import numpy as np
import pytest

BASELINE = ("--variants", "x86-64")
EXPORT = ("--target", "x86_64-linux-gnu", "--cpu", "x86-64", "--name", "m")
CLOSED = [(0,), (1,), (2,), (1, 2), (0, 1, 2)]


def closing(*descriptors):
    return {"preexec_fn": lambda: [os.close(descriptor) for descriptor in descriptors]}


@pytest.fixture(scope="module")
def model(example):
    return example / "model.txt"


@pytest.fixture(scope="module")
def archive(pack, model):
    return pack(model, *BASELINE)


@pytest.fixture
def not_a_model(tmp_path):
    """Reading it fails, so a message about the output shows which was looked at first."""
    path = tmp_path / "empty"
    path.touch()
    return path


@pytest.mark.parametrize("closed", CLOSED, ids=str)
@pytest.mark.parametrize("name", ["out.csv", "out.npy"])
def test_a_warning_never_lands_in_the_results(cli, archive, example, tmp_path, closed, name):
    header, first, *rest = (example / "rows.csv").read_text().splitlines()
    rows, out = tmp_path / "rows.csv", tmp_path / name
    rows.write_text("\n".join([header, first, "," * header.count(","), *rest]))
    assert "warning" in cli("predict", archive, rows, "-o", out).stderr
    want = out.read_bytes()
    out.unlink()
    source = rows if 0 in closed else "-"
    cli("predict", archive, source, "-o", out, input=rows.read_text(), **closing(*closed))
    assert out.read_bytes() == want


@pytest.mark.parametrize("closed", CLOSED, ids=str)
@pytest.mark.parametrize("start", ["fatmodel", "fatmodel-pack"])
def test_the_packer_with_closed_descriptors(run, build, archive, model, tmp_path, closed, start):
    run(build / start, "pack", model, *BASELINE, "-o", tmp_path / "m.fatm", **closing(*closed))
    assert (tmp_path / "m.fatm").read_bytes() == archive.read_bytes()


def test_results_for_a_closed_standard_output_are_a_failure(cli, archive, model, example):
    rows = example / "rows.csv"
    for command in (
        ["predict", archive, rows],
        ["predict", archive, rows, "-o", "/dev/stdout"],
        ["pack", model, *BASELINE, "-o", "-"],
        ["export", "--list-targets"],
        ["inspect", archive],
        ["verify", archive],
    ):
        assert "Bad file descriptor" in cli(*command, status=1, **closing(1)).stderr
        cli(*command, status=1, **closing(1, 2))


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_closed_standard_input_is_not_an_empty_table(cli, archive, tmp_path, name):
    cli("predict", archive, name, "-o", tmp_path / "out.csv", status=1, **closing(0))
    assert not list(tmp_path.iterdir())


def test_links_to_files_not_yet_made_stay_links(cli, archive, model, example, tmp_path):
    names = ["m.fatm", "m.h", "m.o", "out.npy"]
    (tmp_path / "real").mkdir()
    for name in names:
        (tmp_path / name).symlink_to(f"real/{name}")
    cli("pack", model, *BASELINE, "-o", tmp_path / "m.fatm")
    cli("export", model, *EXPORT, "-o", tmp_path)
    cli("predict", archive, example / "rows.csv", "-o", tmp_path / "out.npy")
    assert all((tmp_path / name).is_symlink() for name in names)
    assert sorted(path.name for path in (tmp_path / "real").iterdir()) == names
    assert (tmp_path / "real/m.fatm").read_bytes() == archive.read_bytes()


def test_an_output_that_cannot_be_made_is_found_first(cli, not_a_model, archive, tmp_path):
    (tmp_path / "link").symlink_to("none/m.fatm")
    (tmp_path / "taken/m.h").mkdir(parents=True)
    before = sorted(tmp_path.rglob("*"))
    for command, out, words in [
        (["pack", not_a_model], "none/m.fatm", "none/m.fatm: No such file"),
        (["pack", not_a_model], "link", "link: No such file"),
        (["pack", not_a_model], "taken", "taken: Is a directory"),
        (["pack", not_a_model], "/".join(["x" * 200] * 4), "x: No such file"),
        (["export", not_a_model, *EXPORT], "empty/a/b", "empty/a/b: Not a directory"),
        (["export", not_a_model, *EXPORT], "link", "link: No such file"),
        (["export", not_a_model, *EXPORT], "taken", "m.h: Is a directory"),
        (["export", not_a_model, *EXPORT], "new/folder", "fatmodel: " + str(not_a_model)),
        (["run", archive, not_a_model], "empty", "folder empty: Not a directory"),
    ]:
        assert words in cli(*command, "-o", out, status=1, cwd=tmp_path).stderr
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_write_protection(cli, not_a_model, archive, model, example, tmp_path):
    (tmp_path / "locked").mkdir(0o555)
    for command in (["pack", not_a_model], ["export", not_a_model, *EXPORT]):
        done = cli(*command, "-o", tmp_path / "locked/m", status=1)
        assert "locked/m: Permission denied" in done.stderr
    out = tmp_path / "out"
    out.touch(0o444)
    cli("predict", archive, example / "rows.csv", "-o", out, status=1)
    cli("pack", model, *BASELINE, "-o", out)
    assert out.read_bytes() == archive.read_bytes()


def test_missing_folders_are_made(cli, archive, example, tmp_path):
    np.save(tmp_path / "rows.npy", np.load(example / "rows.npy")[:3].astype(float))
    cli("run", archive, "rows.npy", "-o", "a/b/../c/", cwd=tmp_path)
    assert len(np.load(tmp_path / "a/c/output_0.npy")) == 3


def test_an_archive_goes_to_standard_output_but_not_to_a_terminal(build, archive, model, tmp_path):
    command = [build / "fatmodel", "pack", model, *BASELINE, "-o", "-"]
    piped = subprocess.run(command, capture_output=True, cwd=tmp_path, check=True)
    assert piped.stdout == archive.read_bytes()
    assert not list(tmp_path.iterdir())
    ours, theirs = pty.openpty()
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, timeout=60, check=False)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 1
    assert b"it is a terminal" in done.stderr


def test_an_archive_goes_whole_into_a_named_pipe(build, archive, model, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen([build / "fatmodel", "pack", model, *BASELINE, "-o", pipe]):
        assert pipe.read_bytes() == archive.read_bytes()


def test_what_standard_output_cannot_take_is_wrong_usage(cli, archive, model, tmp_path):
    for command in (
        ["pack", model, "--print-ir", "-o", "-"],
        ["pack", model, "--print-ir", "-o", "/dev/stdout"],
        ["export", model, *EXPORT, "-o", "-"],
        ["run", archive, "x.npy", "-o", "-"],
        ["run", archive, "x.npy", "-o", "out", "--trace", "-"],
    ):
        assert "standard output" in cli(*command, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
