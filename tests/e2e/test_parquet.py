"""A Parquet file is named as such, and the manual's recipe scores it."""

import io
import re
import shutil

import polars as pl


def test_the_message_and_the_recipe(cli, root, archive, example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(archive, "model.fatm")
    pl.read_csv(example / "rows.csv").write_parquet("rows.parquet")
    assert "this is a Parquet file" in cli("predict", archive, "rows.parquet", status=1).stderr
    page = (root / "docs/csv.md").read_text()
    exec(re.search(r"## Parquet.*?```python\n(.*?)```", page, re.S)[1], {})
    want = pl.read_csv(io.StringIO(cli("predict", archive, example / "rows.csv").stdout))
    assert pl.read_parquet("scores.parquet")["prediction"].equals(want["prediction"])
