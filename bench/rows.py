"""What text labels cost in Python, against the same rows as NumPy codes, on one thread."""

import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import polars as pl

N_ROWS, N_TRAINING_ROWS = 500_000, 10_000
MOST_FOR_DICT, MOST_FOR_FRAME = 3.0, 1.6
FEW_LABELS, MANY_LABELS, MOST_FOR_MANY = 100, 100_000, 1.25  # the same, but for noise


def ratio(call: Callable[[], Any], peer: Callable[[], Any], calls: int) -> float:
    """Of the best CPU times, taken in turns."""
    timers = [timeit.Timer(each, timer=process_time) for each in (call, peer)]
    best = np.min([[timer.timeit(calls) for timer in timers] for _ in range(5)], axis=0)
    return float(best[0] / best[1])


def trained(frame: pd.DataFrame, target: Any) -> Callable[[Any], Any]:
    """Returns what predicts on one thread."""
    training = lightgbm.Dataset(frame, target)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, training, 100)
    with tempfile.TemporaryDirectory() as folder:
        model = fatmodel.load(fatmodel.pack(booster, Path(folder, "model.fatm")))
    return partial(model.predict, n_jobs=1)


def one_row_calls(n_labels: int) -> dict[str, Callable[[], Any]]:
    """The trees are the same for any number of labels, since training sees only the first few."""
    codes = np.arange(N_TRAINING_ROWS) % FEW_LABELS
    labels = [f"product {i}" for i in range(n_labels)]
    frame = pd.DataFrame({"product": pd.Categorical.from_codes(codes, pd.Index(labels))})
    predict = trained(frame, np.sin(codes))
    record = {"product": labels[7]}
    rows = {
        "a dict": record,
        "a pandas category": frame[7:8],
        "a Polars Enum": pl.DataFrame([record], {"product": pl.Enum(labels)}),
    }
    return {name: partial(predict, row) for name, row in rows.items()}


def main() -> None:
    random = np.random.default_rng(0)
    counts = {"channel": 5, "city": 50, "product": 500}
    codes = np.column_stack(
        [random.normal(size=(N_ROWS, 8)), *(random.integers(0, n, N_ROWS) for n in counts.values())]
    )
    frame = pd.DataFrame(codes[:, :8], columns=[f"x{i}" for i in range(8)])
    for at, (name, count) in enumerate(counts.items(), 8):
        labels = [f"{name} {i}" for i in range(count)]
        frame[name] = pd.Categorical.from_codes(codes[:, at].astype(int), pd.Index(labels))
    target = np.sin(codes[:N_TRAINING_ROWS]).sum(axis=1)
    predict = trained(frame[:N_TRAINING_ROWS], target)
    strings, objects = (frame.astype(dict.fromkeys(counts, kind)) for kind in ("str", "object"))
    cases = [
        ("one dict", strings[:1].to_dict("records")[0], codes[:1], 10_000, MOST_FOR_DICT),
        ("pandas strings", strings, codes, 1, MOST_FOR_FRAME),
        ("pandas objects", objects, codes, 1, MOST_FOR_FRAME),
        ("Polars strings", pl.from_pandas(strings), codes, 1, MOST_FOR_FRAME),
    ]
    print("| Rows | Times the cost of codes | At most |\n|---|--:|--:|")
    missed = False
    for name, rows, same_codes, calls, most in cases:
        found = ratio(partial(predict, rows), partial(predict, same_codes), calls)
        missed |= found > most
        print(f"| {name} | {found:.2f} | {most} |", flush=True)
    print(f"\n| One row | {MANY_LABELS:,} labels over {FEW_LABELS} | At most |\n|---|--:|--:|")
    few, many = one_row_calls(FEW_LABELS), one_row_calls(MANY_LABELS)
    for name, call in many.items():
        found = ratio(call, few[name], 1000)
        missed |= found > MOST_FOR_MANY
        print(f"| {name} | {found:.2f} | {MOST_FOR_MANY} |", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
