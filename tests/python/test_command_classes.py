"""`fatmodel predict --class` against the library's own predict."""

import csv
import io
import subprocess

import fatmodel
import lightgbm
import numpy as np
import pytest

ROWS = np.random.default_rng(0).normal(size=(200, 2))


@pytest.fixture
def trained(tmp_path):
    """Returns the command's arguments, and the library's answers."""

    def train(labels):
        target = np.array(labels)[np.argsort(np.argsort(ROWS[:, 0])) * len(labels) // len(ROWS)]
        model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(ROWS, target)
        fatmodel.pack(model, tmp_path / "m.fatm", variants="x86-64")
        np.savetxt(tmp_path / "rows.csv", ROWS, delimiter=",")
        want = model.predict(ROWS)
        assert set(want) == set(target)
        return ["predict", tmp_path / "m.fatm", tmp_path / "rows.csv", "--class"], want

    return train


def test_text_reads_back_as_it_was(cli, trained, tmp_path):
    command, want = trained(['a,"b"', "two\nlines", "", " ", "né", "=A1"])
    done = cli(*command, "--exact-text")
    assert list(csv.reader(io.StringIO(done.stdout))) == [["class"], *([each] for each in want)]
    assert not done.stderr
    exact, done = done.stdout, cli(*command)
    assert done.stdout == exact.replace("=A1", "'=A1")
    assert '"=A1" for a formula' in done.stderr
    assert "--format csv" in cli(*command, "-o", tmp_path / "out.npy", status=1).stderr
    assert not (tmp_path / "out.npy").exists()


@pytest.mark.parametrize("labels", [[False, True], [-1, 7, 2**60 + 1], [1.0, 3.0]], ids=str)
def test_other_labels_keep_their_type(cli, build, trained, labels):
    command, want = trained(labels)
    done = cli(*command)
    assert (done.stdout.split(), done.stderr) == (["class", *map(str, want.tolist())], "")
    piped = subprocess.check_output([build / "fatmodel", *command, "--format=npy"])
    np.testing.assert_array_equal(np.load(io.BytesIO(piped)), want, strict=True)


def test_only_a_classifier_has_classes(cli, example, tmp_path):
    model = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1).fit(ROWS, ROWS[:, 0])
    archive = fatmodel.pack(model, tmp_path / "m.fatm", variants="x86-64")
    command = ["predict", archive, example / "rows.csv", "--class"]
    assert "not a classifier" in cli(*command, status=1).stderr
    assert "excludes" in cli(*command, "--raw", status=2).stderr
