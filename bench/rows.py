"""What text labels cost in Python, against the same rows as NumPy codes, on one thread."""

import sys
import tempfile
import timeit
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


def ratio(model: fatmodel.Model, rows: Any, codes: Any, calls: int) -> float:
    """Of the best CPU times, taken in turns."""
    timers = [
        timeit.Timer(partial(model.predict, given, False, 1), timer=process_time)
        for given in (rows, codes)
    ]
    best = np.min([[timer.timeit(calls) for timer in timers] for _ in range(3)], axis=0)
    return float(best[0] / best[1])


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
    training = lightgbm.Dataset(frame[:N_TRAINING_ROWS], target)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, training, 100)
    with tempfile.TemporaryDirectory() as folder:
        model = fatmodel.load(fatmodel.pack(booster, Path(folder, "model.fatm")))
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
        found = ratio(model, rows, same_codes, calls)
        missed |= found > most
        print(f"| {name} | {found:.2f} | {most} |", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
