"""A one-hot and scaler pipeline before LightGBM, from pandas on one thread, against its peers."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import fatmodel
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import skl2onnx
from catboost_categories import best_times, make_rows
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

N_ROWS, N_TRAINING_ROWS = 100_000, 20_000
LEAST_FOR_FRAME, LEAST_FOR_RECORD = 20.0, 200.0
LABELS = {"channel": 5, "city": 50, "product": 500}


def before(last: Any) -> Any:
    encoder = OneHotEncoder(handle_unknown="ignore")
    prepare = make_column_transformer(
        (encoder, list(LABELS)), (StandardScaler(), [f"x{i}" for i in range(8)])
    )
    return make_pipeline(prepare, last)


def booster(**options: Any) -> Any:
    return lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, **options)


def onnx_runtime(pipeline: Any, frame: pd.DataFrame) -> Any:
    """A function of a frame or a record, which it must first take apart into columns."""
    skl2onnx.update_registered_converter(
        lightgbm.LGBMClassifier,
        "LightGbmLGBMClassifier",
        calculate_linear_classifier_output_shapes,
        convert_lightgbm,
        options={"nocl": [True, False], "zipmap": [True, False]},
    )
    inputs = [(n, (StringTensorType if n in LABELS else FloatTensorType)([None, 1])) for n in frame]
    graph = skl2onnx.convert_sklearn(
        pipeline,
        initial_types=inputs,
        options={"zipmap": False},
        target_opset={"": 17, "ai.onnx.ml": 3},
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    types = {name: object if name in LABELS else np.float32 for name in frame}

    def predict(rows: Any) -> Any:
        feed = {name: np.asarray(rows[name], kind).reshape(-1, 1) for name, kind in types.items()}
        return session.run(None, feed)[1]

    return predict


def compare(folder: Path) -> bool:
    frame, target = make_rows(N_ROWS, LABELS)
    pipeline = before(booster()).fit(frame[:N_TRAINING_ROWS], target[:N_TRAINING_ROWS])
    ours = fatmodel.load(fatmodel.pack(pipeline, folder / "model.fatm"))
    runtime = onnx_runtime(pipeline, frame)
    np.testing.assert_array_equal(
        ours.predict(frame, raw_score=True), pipeline.predict(frame, raw_score=True)
    )
    cases = [
        ("100,000 rows", frame, frame, 1, LEAST_FOR_FRAME),
        ("one record", frame[:1].to_dict("records")[0], frame[:1], 100, LEAST_FOR_RECORD),
        ("a frame of one row", frame[:1], frame[:1], 100, 0),
    ]
    print("| Rows | fatmodel, us | Pipeline, us | ONNX Runtime, us | Against Pipeline | At least |")
    print("|---|--:|--:|--:|--:|--:|")
    is_met = True
    for name, rows, their_rows, calls, least in cases:
        times = 1e6 * best_times(
            calls,
            partial(ours.predict_class, rows, n_jobs=1),
            partial(pipeline.predict, their_rows),
            partial(runtime, rows),
        )
        is_met &= times[1] / times[0] >= least
        figures = " | ".join(f"{time:,.1f}" for time in times)
        print(f"| {name} | {figures} | {times[1] / times[0]:.0f} | {least or ''} |", flush=True)
    error = np.abs(runtime(frame) - pipeline.predict_proba(frame)).max()
    print(f"\nONNX Runtime's probabilities are off by up to {error:.2g}.")
    return is_met


def show_growth(folder: Path) -> None:
    print("\n| Last step | Labels | Archive, MB | Pack, s | ns a row |\n|---|--:|--:|--:|--:|")
    for count in (1000, 10_000, 100_000):
        frame, target = make_rows(N_ROWS, LABELS)
        frame["product"] = [f"product {row % count}" for row in range(N_ROWS)]
        for last in (booster(n_estimators=30), LogisticRegression(max_iter=5)):
            pipeline = before(last).fit(frame, target)
            start = perf_counter()
            archive = fatmodel.pack(pipeline, folder / "wide.fatm")
            seconds = perf_counter() - start
            (scoring,) = best_times(1, partial(fatmodel.load(archive).predict, frame, n_jobs=1))
            print(
                f"| {type(last).__name__} | {count:,} | {archive.stat().st_size / 1e6:.2f} "
                f"| {seconds:.2f} | {scoring / N_ROWS * 1e9:.0f} |",
                flush=True,
            )


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        is_met = compare(Path(folder))
        show_growth(Path(folder))
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
