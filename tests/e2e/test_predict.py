"""`fatmodel predict` on .npy files, and how it writes its output."""

import io
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest


@pytest.fixture(scope="module")
def rows(example):
    return np.load(example / "rows.npy")


@pytest.fixture
def predict(cli, archive, tmp_path):
    def on(array, *flags):
        np.save(tmp_path / "rows.npy", array)
        cli("predict", archive, tmp_path / "rows.npy", "-o", tmp_path / "out.npy", *flags)
        return np.load(tmp_path / "out.npy")

    return on


def test_gives_lightgbms_answers(predict, rows, example):
    got = predict(rows)
    assert got.dtype == np.float64
    np.testing.assert_allclose(got, np.load(example / "expected.npy"), rtol=1e-14)
    np.testing.assert_allclose(1 / (1 + np.exp(-predict(rows, "--raw"))), got, rtol=1e-14)
    assert predict(rows, "--leaf").shape == (len(rows), 50)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "i1", ">i2", "u4", "i8", "?"])
def test_any_type_and_order(predict, rows, dtype, order):
    stored = np.nan_to_num(rows[:700]).clip(0, 100).astype(dtype, order=order)
    assert predict(stored).tobytes() == predict(stored.astype(float, order="C")).tobytes()


@pytest.mark.parametrize("order", "CF")
def test_blocks_and_threads_change_no_bit(predict, rows, order):
    many = np.tile(rows[:2001], (160, 1)).copy(order)
    want = np.tile(predict(rows[:2001]), 160)
    for threads in (1, 3):
        assert predict(many, "--threads", threads).tobytes() == want.tobytes()


def test_no_rows(predict, rows):
    assert predict(rows[:0]).shape == (0,)


def test_text_reads_back_exactly(cli, qemu, predict, archive, rows, example):
    text = cli("predict", archive, example / "rows.npy").stdout
    assert text.startswith("prediction\n")
    assert np.loadtxt(io.StringIO(text), skiprows=1).tobytes() == predict(rows).tobytes()
    assert qemu("cortex-a53")("predict", archive, example / "rows.npy").stdout == text


@pytest.mark.parametrize("name", ["rows.npy", "rows.csv"])
def test_pipes_at_both_ends(build, archive, example, name):
    done = subprocess.run(
        [build / "fatmodel", "predict", archive, "-", "-o", "/dev/stdout", "--format", "npy"],
        input=(example / name).read_bytes(),
        capture_output=True,
        check=True,
    )
    got = np.load(io.BytesIO(done.stdout))
    assert len(got) == (5 if name == "rows.csv" else 2048)
    np.testing.assert_allclose(got, np.load(example / "expected.npy")[: len(got)], rtol=1e-14)


def test_dev_stdout_appends_to_a_redirected_file(build, archive, example, tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as stream:
        command = ["predict", archive, example / "rows.csv", "-o", "/dev/stdout"]
        subprocess.run([build / "fatmodel", *command], stdout=stream, check=True)
    assert log.read_text().startswith("before\nprediction\n")


def test_replaces_through_a_link_and_keeps_the_mode(cli, archive, example, tmp_path):
    real, link = tmp_path / "real.npy", tmp_path / "link.npy"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to("real.npy")
    cli("predict", archive, example / "rows.npy", "-o", link)
    assert link.is_symlink()
    assert np.load(real).shape == (2048,)
    assert real.stat().st_mode & 0o777 == 0o600


def test_an_input_is_never_replaced(cli, archive, example, tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_bytes((example / "rows.csv").read_bytes())
    assert "is an input" in cli("predict", archive, rows, "-o", rows, status=1).stderr
    assert rows.read_bytes() == (example / "rows.csv").read_bytes()


def saved(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved(np.zeros((3, 5))), "5 columns, but the model has 6 features"),
        (saved(np.zeros(6)), "two dimensions"),
        (saved(np.zeros((3, 6), complex)), "'<c16' are not supported"),
        (saved(np.zeros(3, "f8,f8")), "records"),
        (saved(np.zeros((3, 6)))[:-1], "cut short"),
        (saved(np.zeros((3, 6)))[:40], "cut short"),
        (saved(np.zeros((3, 6))).replace(b"shape", b"sharp"), "header is damaged"),
        (saved(np.zeros((3, 6))).replace(b"(3, 6), }" + b" " * 18, b"(%d, 6), }" % 2**62), "large"),
        (b"PK\3\4rest", ".npz"),
        (b"", "not a .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_rows_leave_the_output_alone(cli, archive, tmp_path, content, cause):
    (tmp_path / "bad.npy").write_bytes(content)
    (tmp_path / "out.npy").write_text("old")
    done = cli("predict", archive, tmp_path / "bad.npy", "-o", tmp_path / "out.npy", status=1)
    assert "bad.npy" in done.stderr
    assert cause in done.stderr
    assert (tmp_path / "out.npy").read_text() == "old"
    assert len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("name", ["out.npy", "out.csv"])
def test_a_failed_write_leaves_the_output_alone(cli, archive, example, tmp_path, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (tmp_path / name).write_text("old")
    command = ["predict", archive, example / "rows.npy", "-o"]
    assert (
        "too large" in cli(*command, tmp_path / name, status=1, preexec_fn=limit_file_size).stderr
    )
    assert (tmp_path / name).read_text() == "old"
    assert os.listdir(tmp_path) == [name]
    assert "No space left" in cli(*command, "/dev/full", status=1).stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(build, archive, rows, tmp_path, ending):
    command = [build / "fatmodel", "predict", archive, "-", "-o", tmp_path / "out.npy"]
    command = ["env", "--default-signal", *command]  # a background job would ignore Ctrl-C
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(saved(np.tile(rows, (20, 1)))[:-8])
        deadline = time.monotonic() + 30
        while not os.listdir(tmp_path) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert os.listdir(tmp_path)
        process.send_signal(ending)
        assert process.wait() == -ending
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "flags", [["--threads", "0"], ["--threads", "x"], ["--raw", "--leaf"], ["--format=x"], ["more"]]
)
def test_wrong_usage(cli, archive, example, flags):
    assert "usage" in cli("predict", archive, example / "rows.npy", *flags, status=2).stderr
