"""Compares the corpus's CatBoost file with a text column against CatBoost itself.

The corpus keeps that file among those to refuse, with no answers, and asks that it become a
case once it packs.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import catboost
import numpy as np
import pandas as pd


def main(fatmodel: str, model: str) -> None:
    rows = pd.DataFrame(
        [(x, kind) for x in np.linspace(-3, 3, 25) for kind in [*"abcdef", "unseen"]],
        columns=["x", "kind"],
    )
    expected = catboost.CatBoost().load_model(model, format="json").predict(rows)
    with tempfile.TemporaryDirectory() as folder:
        archive, table, answers = (Path(folder, name) for name in ("a.fatm", "a.csv", "a.npy"))
        rows.to_csv(table, index=False)
        subprocess.run([fatmodel, "pack", model, "-o", archive], check=True)
        subprocess.run([fatmodel, "predict", archive, table, "-o", answers], check=True)
        np.testing.assert_allclose(np.load(answers).ravel(), expected, rtol=1e-12)
    print(f"{Path(model).name}: CatBoost's answers on {len(rows)} rows")


if __name__ == "__main__":
    main(*sys.argv[1:])
