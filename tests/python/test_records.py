"""Seeded frames with awkward names and labels, by every way in, against LightGBM."""

import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

LABELS = [
    ["NA", "007", "7", "a,b", 'say "hi"', "Côte d'Ivoire", "a label of more than sixteen bytes"],
    [3, 2, 1, 0, -5],
    [0.1, 2.5, -1e-7],
    [True, False],
]


@pytest.mark.parametrize("seed", range(2))
def test_every_way_in_gives_lightgbms_answer(seed, cli, tmp_path):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"unit price": random.normal(size=300), "n": random.integers(0, 3, 300)})
    target = frame["unit price"] + frame.n
    for name, at in zip(["Größe", "id", "ID", "a b"], random.permutation(4), strict=True):
        codes = random.integers(-1, len(LABELS[at]), 300)
        frame[name] = pd.Categorical.from_codes(codes, LABELS[at], ordered=random.random() < 0.5)
        target += np.sin(codes)
    estimator = lightgbm.LGBMClassifier(n_estimators=9, min_data_per_group=3, verbose=-1, n_jobs=1)
    estimator.fit(frame, target > 1)
    archive = fatmodel.pack(
        estimator, tmp_path / "m.fatm", variants="x86-64", example_rows=frame[:1]
    )
    model, want = fatmodel.load(archive), estimator.predict_proba(frame)[:, 1]
    columns = {name: [None if pd.isna(v) else v for v in frame[name]] for name in frame}
    table = pa.table(dict(reversed(columns.items())))
    records = table.to_pylist()
    for rows in (frame, frame.astype(object), table, pl.DataFrame(columns), records):
        np.testing.assert_allclose(model.predict(rows), want, rtol=1e-12)
    np.testing.assert_allclose(model.predict(records[5]), want[5:6], rtol=1e-12)
    pd.DataFrame(columns, dtype=object).to_csv(tmp_path / "rows.csv", index=False)
    cli("predict", archive, tmp_path / "rows.csv", "-o", tmp_path / "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), want, rtol=1e-12)
    classes = model.predict_class(records)
    assert classes.dtype == bool
    assert np.array_equal(classes, estimator.predict(frame))
    assert model.labels["id"] == tuple(frame["id"].cat.categories)

    name = next(name for name, labels in model.labels.items() if "NA" in labels)
    unseen = [{**records[0], name.replace("_", " "): "Oslo"}] * 2
    with pytest.warns(UserWarning, match="'Oslo'") as caught:
        assert np.array_equal(model.predict(unseen), model.predict(unseen))
    assert len(caught) == 1
