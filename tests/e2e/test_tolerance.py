"""--tolerance keeps raw scores within its bound, with the same bits on every variant."""

import json

import fatmodel
import lightgbm
import numpy as np
import pytest
import xgboost


@pytest.fixture(scope="module")
def rounded(pack, example):
    return pack(example / "model.txt", "--tolerance", "1e-5")


def test_every_variant_is_within_the_bound_that_inspect_shows(
    cli, rounded, example, runners, tmp_path
):
    bound = json.loads(cli("inspect", rounded, "--json").stdout)["error_bound"]
    assert 1e-6 < bound <= 1e-5
    assert f"within {bound:g} of" in cli("inspect", rounded).stdout
    rows = np.load(example / "rows.npy")
    rows = np.resize(rows, (513, rows.shape[1]))  # a whole block, and a lone row
    np.save(tmp_path / "rows.npy", rows)
    exact = lightgbm.Booster(model_file=example / "model.txt").predict(rows, raw_score=True)
    answers = set()
    for variant, runner in runners(rounded).items():
        out = tmp_path / f"{variant}.npy"
        runner("predict", rounded, tmp_path / "rows.npy", "--raw", "--variant", variant, "-o", out)
        assert 0 < np.abs(np.load(out).ravel() - exact).max() <= bound
        answers.add(out.read_bytes())
    assert len(answers) == 1


def test_branches_stay_exact(rounded, archive, example):
    rows = np.load(example / "rows.npy")
    leaves = [fatmodel.load(path).predict(rows, pred_leaf=True) for path in (rounded, archive)]
    np.testing.assert_array_equal(*leaves)
    assert "error_bound" not in fatmodel.load(archive).metadata


def test_too_small_a_tolerance_stays_exact_and_says_so(cli, example, archive, tmp_path):
    flags = ["--tolerance=1e-18", "--variants=x86-64", "-o", tmp_path / "m.fatm"]
    note = cli("pack", example / "model.txt", *flags).stderr
    assert "stays exact, as the least tolerance that can be proved is" in note
    rows, model = np.load(example / "rows.npy"), fatmodel.load(tmp_path / "m.fatm")
    assert model.predict(rows).tobytes() == fatmodel.load(archive).predict(rows).tobytes()
    assert model.metadata["error_bound"] == "0"
    assert not cli("pack", example / "model.txt", *flags, "--tolerance", note.split()[-1]).stderr


def test_a_check_allows_for_the_bound_unless_atol_is_given(cli, example, tmp_path):
    check = f"--check={example}/rows.npy,{example}/expected.npy"
    command = ["pack", example / "model.txt", "--tolerance=0.1", "--variants=x86-64", check]
    cli(*command, "-o", tmp_path / "m.fatm")
    cli(*command, "--atol=1e-6", "-o", tmp_path / "m.fatm", status=1)


@pytest.mark.parametrize("text", ["-1", "nan", "tight", ""])
def test_a_tolerance_is_a_number_from_zero_up(cli, example, tmp_path, text):
    flags = [f"--tolerance={text}", "-o", tmp_path / "m.fatm"]
    assert "tolerance" in cli("pack", example / "model.txt", *flags, status=2).stderr


def test_xgboost_in_fixed_point_refuses_a_base_margin(cli, tmp_path):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    theirs = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(rows, rows.sum(axis=1))
    path = fatmodel.pack(theirs, tmp_path / "m.fatm", tolerance=1e-3, variants=["x86-64"])
    ours = fatmodel.load(path)
    error = np.abs(ours.predict(rows) - theirs.predict(rows)).max()
    assert 0 < error <= float(ours.metadata["error_bound"]) <= 1e-3
    with pytest.raises(ValueError, match="tolerance"):
        ours.predict(rows, base_margin=np.zeros(len(rows)))
    np.save(files := tmp_path / "rows.npy", rows)
    assert "tolerance" in cli("predict", path, files, "--base-margin", files, status=1).stderr
