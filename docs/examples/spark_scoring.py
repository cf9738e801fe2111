"""Scores a Parquet table on Spark, and keeps its other columns.

python spark_scoring.py MODEL.fatm ROWS.parquet SCORES.parquet
"""

import sys

import fatmodel
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import pandas_udf, struct


def with_scores(rows: DataFrame, model: fatmodel.Model) -> DataFrame:
    # Each executor selects a variant for its own processor when the model arrives.
    shared = rows.sparkSession.sparkContext.broadcast(model)

    def score(batch: pd.DataFrame) -> pd.DataFrame:
        scores = shared.value.predict(batch, n_jobs=1)  # Spark already runs a task on each core
        return pd.DataFrame({"prediction": scores, "variant": shared.value.variant})

    features = struct(*(f"`{name}`" for name in model.feature_names or rows.columns))
    scores = pandas_udf(score, "prediction double, variant string")(features)
    return rows.withColumn("_scores", scores).select("*", "_scores.*").drop("_scores")


def local_session() -> SparkSession:
    """On a cluster, use the session that you have."""
    return (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )


if __name__ == "__main__":
    archive, source, target = sys.argv[1:]
    scored = with_scores(local_session().read.parquet(source), fatmodel.load(archive))
    # The default, Snappy, fails to load on a glibc machine that also has musl installed.
    scored.write.parquet(target, compression="zstd")
