"""Scores a Parquet file on one machine, a batch at a time, and keeps its other columns.

python polars_scoring.py MODEL.fatm ROWS.parquet SCORES.parquet
"""

import sys

import fatmodel
import polars as pl


def with_scores(rows: pl.LazyFrame, model: fatmodel.Model) -> pl.LazyFrame:
    def score(batch: pl.Series) -> pl.Series:
        # Polars already runs a batch on each core.
        return pl.Series(model.predict(batch.struct.unnest(), n_jobs=1))

    features = pl.struct(pl.all())
    return rows.with_columns(
        prediction=features.map_batches(score, pl.Float64, is_elementwise=True)
    )


if __name__ == "__main__":
    archive, source, target = sys.argv[1:]
    with_scores(pl.scan_parquet(source), fatmodel.load(archive)).sink_parquet(target)
