"""CatBoost with three text columns, from pandas on one thread, against CatBoost itself."""

import argparse
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import catboost
import fatmodel
import numpy as np
import pandas as pd

N_ROWS, N_TRAINING_ROWS = 100_000, 20_000
LEAST_FOR_FRAME, LEAST_FOR_RECORD = 3.0, 20.0
LABELS = {"channel": 5, "city": 50, "product": 2000}
QUIET = {"verbose": 0, "allow_writing_files": False}


def make_rows(count: int, n_labels: dict[str, int]) -> tuple[pd.DataFrame, Any]:
    """Eight numbers and the labels, which matter alone, in pairs and together with numbers."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(count, 8)), columns=[f"x{i}" for i in range(8)])
    effects = []
    for name, n in n_labels.items():
        codes = random.integers(0, n, count)
        frame[name] = [f"{name} {code}" for code in codes]
        effects.append(random.normal(size=n)[codes])
    signal = np.sin(frame.iloc[:, :8]).sum(axis=1) + sum(effects) + effects[0] * effects[1]
    return frame, signal + effects[1] * frame.x0 + random.normal(size=count) > 0


def train(cache: Path, n_trees: int, n_rows: int, n_labels: dict[str, int]) -> Path:
    path = cache / f"categories-{n_trees}-{n_rows}-{max(n_labels.values())}.cbm"
    if not path.exists():
        frame, target = make_rows(max(n_rows, N_ROWS), n_labels)
        model = catboost.CatBoostClassifier(n_trees, cat_features=list(n_labels), **QUIET)
        model.fit(frame[:n_rows], target[:n_rows]).save_model(str(path))
    return path


def best_times(calls: int, *functions: Callable[[], Any]) -> Any:
    """Seconds of CPU time a call, taken in turns."""
    timers = [timeit.Timer(function, timer=process_time) for function in functions]
    return np.min([[timer.timeit(calls) for timer in timers] for _ in range(5)], axis=0) / calls


def compare(path: Path, folder: Path, frame: pd.DataFrame) -> bool:
    theirs = catboost.CatBoostClassifier().load_model(str(path))
    ours = fatmodel.load(fatmodel.pack(path, folder / "model.fatm"))
    raw = theirs.predict(frame, prediction_type="RawFormulaVal")
    np.testing.assert_array_equal(ours.predict(frame, raw_score=True), raw)
    record = frame[:1].to_dict("records")[0]
    cases = [
        ("100,000 rows", frame, frame, 1, LEAST_FOR_FRAME),
        ("one record, against a frame", record, frame[:1], 200, LEAST_FOR_RECORD),
        ("one record, against a list", record, list(record.values()), 200, 0),
        ("a frame of one row", frame[:1], frame[:1], 200, 0),
    ]
    is_met = True
    for name, rows, their_rows, calls, least in cases:
        our_time, their_time = best_times(
            calls,
            partial(ours.predict, rows, n_jobs=1),
            partial(theirs.predict_proba, their_rows, thread_count=1),
        )
        is_met &= their_time / our_time >= least
        print(
            f"| {theirs.tree_count_} | {name} | {our_time * 1e6:,.1f} | {their_time * 1e6:,.1f} "
            f"| {their_time / our_time:.1f} | {least or ''} |",
            flush=True,
        )
    return is_met


def explain_onnx(path: Path, folder: Path) -> None:
    try:
        catboost.CatBoost().load_model(str(path)).save_model(str(folder / "m.onnx"), format="onnx")
    except catboost.CatBoostError as error:
        print(f"\nONNX Runtime has no figure, since CatBoost cannot export the model: {error}")
    else:
        sys.exit("CatBoost now exports categories to ONNX, so add ONNX Runtime to this benchmark")


def show_growth(cache: Path, folder: Path) -> None:
    print("\n| Labels | .cbm, MB | Archive, MB | Pack, s | ns a row |\n|--:|--:|--:|--:|--:|")
    for count in (1000, 10_000, 100_000):
        n_labels = LABELS | {"product": count}
        path = train(cache, 30, 3 * count, n_labels)
        start = perf_counter()
        archive = fatmodel.pack(path, folder / f"{count}.fatm")
        seconds = perf_counter() - start
        frame = make_rows(N_ROWS, n_labels)[0]
        (scoring,) = best_times(1, partial(fatmodel.load(archive).predict, frame, n_jobs=1))
        print(
            f"| {count:,} | {path.stat().st_size / 1e6:.2f} | {archive.stat().st_size / 1e6:.2f} "
            f"| {seconds:.2f} | {scoring / N_ROWS * 1e9:.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="for the trained models")
    cache = parser.parse_args().cache
    cache.mkdir(parents=True, exist_ok=True)
    paths = [train(cache, n_trees, N_TRAINING_ROWS, LABELS) for n_trees in (100, 1000)]
    frame = make_rows(N_ROWS, LABELS)[0]
    print("| Trees | Rows | fatmodel, us | CatBoost, us | Times as fast | At least |")
    print("|--:|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        met = [compare(path, Path(folder), frame) for path in paths]
        explain_onnx(paths[0], Path(folder))
        show_growth(cache, Path(folder))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
