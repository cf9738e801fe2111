"""Times `fatmodel predict` from CSV to CSV, against Polars around the package's predict."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import polars as pl

N_ROWS, N_TRAINING_ROWS, N_TREES = 500_000, 20_000, 100
N_NUMERIC, LABEL_COUNTS = 8, (5, 50, 1_000)
ROUNDS = 5


def draw_rows() -> pd.DataFrame:
    random = np.random.default_rng(0)
    rows = pd.DataFrame({f"x{i}": random.normal(size=N_ROWS) for i in range(N_NUMERIC)})
    for count in LABEL_COUNTS:
        labels = [f"label_{code}" for code in range(count)]
        rows[f"text{count}"] = pd.Categorical(random.choice(labels, N_ROWS))
    return rows


def train(rows: pd.DataFrame, archive: Path) -> None:
    effects = [np.sin(rows[name].cat.codes) for name in rows.select_dtypes("category")]
    target = np.sin(rows.select_dtypes("number")).sum(axis=1) + sum(effects)
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(rows, target), N_TREES)
    fatmodel.pack(booster, archive)


def best_seconds(*ways: Callable[[], object]) -> list[float]:
    """Elapsed time, so that starting the command and syncing its file count."""
    seconds = np.empty((ROUNDS, len(ways)))
    for turn, way in np.ndindex(seconds.shape):
        start = time.perf_counter()
        ways[way]()
        seconds[turn, way] = time.perf_counter() - start
    return list(seconds.min(axis=0))


def race(command: Path, archive: Path, rows: Path) -> list[float]:
    ours, theirs = rows.with_name("ours.csv"), rows.with_name("theirs.csv")
    model = fatmodel.load(archive)

    def by_command() -> None:
        subprocess.run([command, "predict", archive, rows, "-o", ours, "--threads=1"], check=True)

    def by_polars() -> None:
        scores = model.predict(pl.read_csv(rows), n_jobs=1)
        pl.DataFrame({"prediction": scores}).write_csv(theirs)

    seconds = best_seconds(by_command, by_polars)
    if not pl.read_csv(ours).equals(pl.read_csv(theirs)):
        sys.exit("the command and Polars give different scores")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    command = parser.parse_args().build / "fatmodel"
    rows = draw_rows()
    files = {
        "Up to 17 digits": rows,
        "Three decimals": rows.round(3),
    }
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        archive, path = Path(folder, "model.fatm"), Path(folder, "rows.csv")
        train(rows[:N_TRAINING_ROWS], archive)
        print("| Numbers | File, MB | Command, ms | Polars, ms | Speed-up |\n|---|--:|--:|--:|--:|")
        for name, frame in files.items():
            pl.DataFrame({key: frame[key].to_numpy() for key in frame}).write_csv(path)
            ours, theirs = race(command, archive, path)
            ratios.append(theirs / ours)
            figures = f"{path.stat().st_size / 1e6:.0f} | {ours * 1e3:.0f} | {theirs * 1e3:.0f}"
            print(f"| {name} | {figures} | {ratios[-1]:.2f} |")
    if min(ratios) < 1:
        sys.exit("missed: the command is slower than Polars")


if __name__ == "__main__":
    main()
