"""predict --keep copies columns through, byte for byte."""

import csv
import io
import random
import re
import subprocess

import pytest

IDS = [b"007", b"1e5", b"9" * 30, b" a ", b"", b'""', b'"q"', b"NA", b"caf\xe9", b'"a,""b""\r\nc"']


@pytest.fixture
def predict(build, archive):
    def of(rows, *flags, status=0, model=archive):
        command = [build / "fatmodel", "predict", model, "-", *flags]
        done = subprocess.run(command, input=rows, capture_output=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 and not done.stderr else done.stderr.decode()

    return of


@pytest.fixture
def lines(example):
    return (example / "rows.csv").read_bytes().splitlines()


@pytest.fixture
def scores(predict, lines):
    return predict(b"\n".join(lines)).splitlines()[1:]


@pytest.mark.parametrize("threads", ["1", "2"])
def test_ids_stay_with_their_rows(predict, lines, scores, threads):
    """Over several blocks, of which some end early because their ids are long."""
    rng = random.Random(1)
    rows, want = (
        [b"\xef\xbb\xbfA title", b"n," + lines[0] + b',"the id"'],
        [b'"the id",n,prediction'],
    )
    for n in range(20_000):
        at, name = rng.randrange(5), rng.choice(IDS) if n % 4000 else b"x" * (5 << 20)
        rows += [b"%d,%s,%s" % (n, lines[1 + at], name)] + [b"", b",,,,,,,"] * (n % 777 == 0)
        want.append(b"%s,%d,%s" % (name, n, scores[at]))
    flags = "--keep", "the id", "--keep", "N", "--skip-empty-rows", "--threads", threads
    is_same = predict(b"\r\n".join(rows), *flags) == b"\n".join(want) + b"\n"
    assert is_same


def test_another_separator_and_a_feature(predict, lines):
    ids = ["a,b", '5" disk', "1,5", "x", "y"]
    cells = zip([b"id", *map(str.encode, ids)], lines, strict=True)
    rows = b"\n".join(name + b";" + line.replace(b",", b";") for name, line in cells)
    got = list(
        csv.DictReader(io.StringIO(predict(rows, "--keep", "id", "--keep", "hour").decode()))
    )
    assert [row["id"] for row in got] == ids
    assert [row["hour"].encode() for row in got] == [line.split(b",")[2] for line in lines[1:]]
    assert predict(b"id," + lines[0], "--keep", "id", "--keep", "id") == b"id,prediction\n"


def test_features_by_position_are_the_other_columns(predict, pack, example, tmp_path):
    unnamed = "feature_names=" + " ".join(f"Column_{i}" for i in range(6))
    text = re.sub("feature_names=.*", unnamed, (example / "model.txt").read_text())
    (tmp_path / "m.txt").write_text(text)
    model = pack(tmp_path / "m.txt", "--variants", "x86-64")
    score = predict(b"74.4,1.96,16,7,8.8,rail", model=model).splitlines()[1]
    for header, row, name, cell in [
        (b"a,b,id,c,d,e,f", b"74.4,1.96,007,16,7,8.8,rail", "id", b"007"),
        (b",id,0,1,2,3,4,5", b"0,007,74.4,1.96,16,7,8.8,rail", "id", b"007"),
        (b",0,1,2,3,4,5", b"12,74.4,1.96,16,7,8.8,rail", "", b"12"),
    ]:
        got = predict(header + b"\n" + row, "--keep", name, model=model)
        assert got == b"%s,prediction\n%s,%s\n" % (name.encode(), cell, score)
    short = b"id,a,b,c,d,e\n1,2,3,4,5,rail"
    assert "5 columns besides the kept" in predict(short, "--keep", "id", model=model, status=1)


def test_refusals_and_warnings(predict, lines, example, tmp_path):
    def table(heading, cell):
        return b"%s,%s\n%s,%s" % (heading, lines[0], cell, lines[1])

    keep, out = ("--keep", "id"), tmp_path / "out.npy"
    assert 'line 1: the header has no column "id"' in predict(table(b"x", b"1"), *keep, status=1)
    assert "ambiguous" in predict(table(b"id,id", b"1,2"), *keep, status=1)
    assert "no header" in predict(lines[1], *keep, status=1)
    assert "--no-header" in predict(lines[1], *keep, "--no-header", status=2)
    assert "needs CSV" in predict((example / "rows.npy").read_bytes(), *keep, status=1)
    assert "needs CSV" in predict(table(b"id", b"1"), *keep, "-o", out, status=1)
    assert not out.exists()
    assert "formula" in predict(table(b"id", b"=A1"), *keep)
    assert b"\n=A1,0." in predict(table(b"id", b"=A1"), *keep, "--exact-text")
    assert "two columns" in predict(table(b"class", b"1"), "--keep", "class", "--class")
    clash = "--keep", "id", "--keep", "PREDICTION"
    assert "two columns" in predict(table(b"id,prediction", b"1,2"), *clash)
    assert b"Prediction,prediction" in predict(table(b"Prediction", b"1"), "--keep", "prediction")
    assert "as UTF-8" in predict(table(b"n\xe9", b"1"), "--keep", "né", status=1)
