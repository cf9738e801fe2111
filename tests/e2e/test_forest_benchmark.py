"""The forest benchmark runs, and judges by its figures. No test here depends on a time."""

import sys
from xml.etree import ElementTree

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def harness(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "bench")


def test_a_short_run_is_saved_and_drawn(run, root, build, tmp_path):
    from harness.chart import chart
    from harness.results import Run

    saved = tmp_path / "run.json"
    options = ["--build", build, "--models", root / "docs/examples", "--only", "delivery"]
    subset = ["--peers=", "--variants=x86-64", "--batches=1,100", "--rounds=1", "--save", saved]
    script, environment = root / "bench/forests.py", {"PYTHONPATH": str(build / "python")}
    printed = run(sys.executable, script, "forests", *options, *subset, env=environment).stdout
    assert "| delivery |" in printed
    result = Run.load(saved).results[0]
    assert list(result.peers["LightGBM"]) == list(result.variants["x86-64"]) == ["1", "100"]
    assert list(result.rounded) == list(result.rounded_row_by_row) == ["x86-64"]
    assert "fatmodel x86-64" in ElementTree.fromstring(chart(Run.load(saved))).itertext()


def test_targets_are_met_missed_or_not_runnable():
    from harness.results import Result, Run
    from harness.targets import forest_targets

    def result(name, lleaves):
        variants = {"x86-64": {"16384": 100}, "x86-64-v3": {"16384": 110}}
        peers = {"lleaves": {"16384": lleaves}}
        return Result(name, "LightGBM", peers, variants, {"x86-64-v3": 400}, {"x86-64-v3": 30})

    results = [result("a", 300), result("b", 1200)]
    run = Run("forests", "", ["x86-64", "x86-64-v3"], ["16384"], 1, {}, results)
    verdicts = [(verdict.measured, verdict.status) for verdict in forest_targets(run)]
    assert verdicts[:9] == [
        ("", "not runnable on this processor"),
        ("5.45x", "missed"),
        ("6.00x", "met"),
        ("", "not runnable on this processor"),
        ("20.00x", "met"),
        ("1.50x", "missed"),
        ("0.75x (a)", "missed in 1 of 2"),
        ("1.50x", "missed"),
        ("", "not run"),
    ]
    assert ("1.10x (b, batch 16384, x86-64-v3)", "missed in 2 of 2") in verdicts
    assert ("1.10x (b, a batch)", "met") in verdicts


def test_one_wrong_row_stops_the_run(root):
    from harness.cases import find_cases
    from harness.measure import WrongAnswerError, check_ours
    from harness.timing import Predictor

    case = next(case for case in find_cases(root / "docs/examples") if case.name == "delivery")
    right = Predictor("right", lambda rows: rows[:, 0])
    off_by_an_ulp = Predictor("close", lambda rows: np.nextafter(rows[:, 0], 0))
    expected = case.rows[:, :1].copy()
    check_ours(case, [right], expected)
    with pytest.raises(WrongAnswerError, match="close: other bits"):
        check_ours(case, [right, off_by_an_ulp], expected)
    expected[-1] += 1e-6
    with pytest.raises(WrongAnswerError, match="differ from LightGBM"):
        check_ours(case, [right], expected)
