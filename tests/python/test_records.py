"""Seeded frames with awkward names, labels and types, by every way in, against each library."""

import ctypes
import datetime
import signal
import time
import warnings
from decimal import Decimal

import catboost
import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost
from fatmodel import lleaves
from sklearn import ensemble

N_ROWS = 300
TEXT = ["NA", "007", "7", "a,b", 'say "hi"', "two\nlines", "a label of more than sixteen bytes"]
NUMBERS = [[3, 2, 1, 0, 2**53 + 1, 2**53], [0.1, 2.5, -1e-7], [True, False]]
NUMBER_TYPES = ["float32", "Float64", "int8", "UInt16", "bool", "boolean", "double[pyarrow]"]
LIGHTGBM = {"n_estimators": 9, "min_data_per_group": 3, "verbose": -1, "n_jobs": 1}
XGBOOST = {"n_estimators": 9, "n_jobs": 1}
CATBOOST = {"iterations": 9, "verbose": 0, "thread_count": 1, "allow_writing_files": False}

# Each library's classifier, and the lists of labels that it can be trained on.
LIBRARIES = {
    "lightgbm": (lambda: lightgbm.LGBMClassifier(**LIGHTGBM), [[*TEXT, "Côte"], *NUMBERS]),
    "xgboost": (
        lambda: xgboost.XGBClassifier(**XGBOOST, enable_categorical=True),
        [TEXT, [3, 2, 1, 0, 500]],
    ),
    "histogram": (
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=9),
        [[*TEXT, "Côte"], [3, 2, 1, 0, -5], *NUMBERS[1:]],
    ),
    "forest": (lambda: ensemble.RandomForestClassifier(3, random_state=0), []),
    "catboost": (lambda: catboost.CatBoostClassifier(**CATBOOST), []),
}


@pytest.fixture
def packed(tmp_path):
    """The archive is m.fatm."""

    def pack_and_load(model, **options):
        archive = fatmodel.pack(model, tmp_path / "m.fatm", variants="x86-64", **options)
        return fatmodel.load(archive)

    return pack_and_load


@pytest.fixture
def by_csv(cli, tmp_path):
    def score(frame):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        cli("predict", tmp_path / "m.fatm", tmp_path / "rows.csv", "-o", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    return score


def same(got, want):
    tolerance = 1e-6 if want.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(got, want, rtol=tolerance)


def draw_frame(random, lists):
    frame = pd.DataFrame({"unit price": random.normal(size=N_ROWS)})
    target = frame["unit price"].to_numpy()
    for name, kind in zip(["n", "N"], random.permutation(NUMBER_TYPES), strict=False):
        frame[name] = pd.Series(random.integers(0, 2, N_ROWS)).astype(kind)
        target = target + frame[name].to_numpy(float)
    for name, at in zip(["Größe", "id", "ID", "a b"], random.permutation(len(lists)), strict=False):
        codes = random.integers(-1, len(lists[at]), N_ROWS)
        frame[name] = pd.Categorical.from_codes(codes, lists[at], ordered=random.random() < 0.5)
        target = target + np.sin(2 * codes)
    return frame[random.permutation(frame.columns)], target > np.median(target)


def containers(frame):
    """The same rows in each form that Python takes."""
    columns = {name: [None if pd.isna(v) else v for v in frame[name].tolist()] for name in frame}
    categories = {name: frame[name].cat for name in frame if frame[name].dtype == "category"}
    texts = {name: list(c.categories) for name, c in categories.items() if "NA" in c.categories}
    table, coded = pa.table(dict(reversed(columns.items()))), pa.Table.from_pandas(frame)
    yield frame
    yield frame.assign(
        **{n: c.reorder_categories(c.categories[::-1]) for n, c in categories.items()}
    )
    yield pd.DataFrame(columns, dtype=object).assign(unknown=pd.Timestamp(0))
    yield table.to_pandas(types_mapper=pd.ArrowDtype)
    yield pa.concat_tables([table[:7], table[:0], table[7:]])
    yield coded
    yield pl.DataFrame(columns)
    yield pl.DataFrame(columns, schema_overrides=dict.fromkeys(texts, pl.Categorical))
    yield pl.DataFrame(columns, schema_overrides={n: pl.Enum(t[::-1]) for n, t in texts.items()})
    yield table.to_pylist()


def encoded_in_c(build, archive, table, first, n_features, is_refused=False):
    """By fm_encode_arrow, from row `first` on."""
    library = ctypes.CDLL(build / "libfatmodel-rows.so")
    model, encoder = ctypes.c_void_p(), ctypes.c_void_p()
    assert library.fm_open(bytes(archive), None, ctypes.byref(model), None) == 0
    assert library.fm_encoder_new(model, ctypes.byref(encoder), None) == 0
    capsules = table.combine_chunks().to_batches()[0].__arrow_c_array__()
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))
    batch = map(ctypes.c_void_p, map(pointer, capsules, [b"arrow_schema", b"arrow_array"]))
    rows = np.empty((len(table) - first, n_features))
    places = map(ctypes.c_size_t, (first, len(rows), rows.ctypes.data))
    assert bool(library.fm_encode_arrow(encoder, *batch, *places, None, None)) == is_refused
    library.fm_encoder_free(encoder)
    library.fm_close(model)
    return rows


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("library", LIBRARIES)
def test_every_way_in_gives_the_librarys_answer(library, seed, packed, by_csv, build, tmp_path):
    make, lists = LIBRARIES[library]
    frame, target = draw_frame(np.random.default_rng([seed, len(library)]), lists)
    training = frame.astype({"n": float, "N": float})
    estimator = make().fit(training, target)
    model = packed(estimator, example_rows=frame[:1])
    want = estimator.predict_proba(training)[:, 1]
    with warnings.catch_warnings(action="error"):
        for rows in containers(frame):
            same(model.predict(rows), want)
            same(model.predict(rows[3:8]), want[3:8])
    records = rows
    same(model.predict(records[5]), want[5:6])
    same(by_csv(pd.DataFrame(records, dtype=object)), want)
    for table in pa.Table.from_pylist(records), pa.Table.from_pandas(frame):
        codes = encoded_in_c(build, tmp_path / "m.fatm", table[3:], 2, model.n_features)
        same(model.predict(codes), want[5:])
    classes = estimator.predict(training)
    np.testing.assert_array_equal(model.predict_class(records), classes, strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        pd.interval_range(0, 3),
        pd.interval_range(0.0, 3.0, closed="left"),
        pd.date_range("2020", periods=3),
        pd.date_range("2020", periods=3, freq="h"),
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        [Decimal("0.1"), Decimal(2), Decimal("3.5")],
    ],
    ids=lambda labels: str(labels[1]),
)
def test_labels_that_are_objects(labels, packed, by_csv):
    codes = np.arange(N_ROWS) % 4 - 1
    frame = pd.DataFrame({"x": 0, "bin": pd.Categorical.from_codes(codes, labels)})
    estimator = ensemble.HistGradientBoostingRegressor(max_iter=2).fit(frame, codes)
    model, want = packed(estimator), estimator.predict(frame)
    for rows in frame, frame[1:4], frame.to_dict("records"):
        same(model.predict(rows), want[1:4] if len(rows) == 3 else want)
    same(by_csv(frame), want)
    same(by_csv(frame[1:4]), want[1:4])


def train_on_labels(labels, **more):
    codes = np.arange(N_ROWS) % len(labels)
    frame = pd.DataFrame({**more, "shop": pd.Categorical.from_codes(codes, labels)})
    return frame, lightgbm.LGBMRegressor(**LIGHTGBM).fit(frame, codes)


def test_labels_of_over_64_bits_are_refused_but_their_codes_work(packed):
    frame, estimator = train_on_labels([2**70, 2**70 + 1, 3])
    model = packed(estimator)
    with pytest.raises(ValueError, match="64 bits"):
        model.predict(frame)
    same(model.predict([[0], [1], [2]]), estimator.predict(frame[:3]))


def test_each_warning_comes_once_for_a_model_and_column(packed):
    frame, estimator = train_on_labels([30, 10, 20])
    model, want = packed(estimator), estimator.predict(frame[:1])
    assert model.labels == {"shop": (30, 10, 20)}
    with pytest.warns(UserWarning, match="holds 7") as caught:
        same(model.predict([{"shop": 7}] * 2), model.predict([[None], [None]]))
        model.predict(pd.DataFrame({"shop": [8]}))
    with pytest.warns(UserWarning, match="keyword gives a label's code") as by_keyword:
        same(model(shop=0).ravel(), want)
        model(shop=1.0)
    with pytest.warns(UserWarning, match="keyword gives a label's code"):
        same(packed(estimator).bind({"shop": 0}).run(shop=0).ravel(), want)
    assert len(caught) == len(by_keyword) == 1


def test_example_rows_in_csv_settle_whose_labels_they_are(packed, by_csv, cli, tmp_path):
    frame, estimator = train_on_labels([2, 1, 0], count=np.arange(N_ROWS) // 100)
    frame["shop"] = frame.shop.cat.rename_categories([7, 1, 0]).cat.as_ordered()
    estimator.fit(frame, frame.shop.cat.codes + frame["count"])
    estimator.booster_.save_model(tmp_path / "m.txt")
    with pytest.warns(UserWarning, match="does not say which columns"):
        model = packed(tmp_path / "m.txt")
    with pytest.warns(UserWarning, match="example_rows"):
        assert not model.labels
    with pytest.raises(ValueError, match="example_rows"):
        model.predict(frame.to_dict("records"))
    frame.to_csv(tmp_path / "train.csv", sep=";")
    flags = ["--variants=x86-64", "--example-rows", tmp_path / "train.csv"]
    assert not cli("pack", tmp_path / "m.txt", *flags, "-o", tmp_path / "m.fatm").stderr
    same(by_csv(frame), estimator.predict(frame))


def test_a_file_without_labels_takes_a_categorys_own_codes(packed):
    rows = np.arange(N_ROWS).reshape(-1, 1) % 3
    text = lightgbm.LGBMRegressor(**LIGHTGBM).fit(rows, rows[:, 0]).booster_.model_to_string()
    text = text.partition("pandas_categorical")[0]
    frame = pd.DataFrame({"a": pd.Categorical([2, 1, 0], [2, 1, 0])})
    same(packed(text.encode()).predict(frame), lightgbm.Booster(model_str=text).predict(frame))


def test_xgboost_would_read_a_category_for_numbers_as_its_codes(packed):
    frame = pd.DataFrame({"size": np.arange(N_ROWS) % 3 * 10})
    model = packed(xgboost.XGBRegressor(**XGBOOST).fit(frame, frame["size"]))
    with pytest.raises(TypeError, match="'size' has a category type"):
        model.predict(frame.astype("category"))


def test_lightgbms_classes_do_not_round_objects_but_its_booster_does(packed):
    rows = 2.0**24 + np.arange(N_ROWS).reshape(-1, 1) % 4
    estimator = lightgbm.LGBMRegressor(**LIGHTGBM).fit(rows, rows[:, 0] % 2)
    for library in estimator, estimator.booster_:
        model = packed(library)
        for given in rows.astype(object), [*rows.tolist(), [None]], scipy.sparse.dok_matrix(rows):
            same(model.predict(given), library.predict(given))


def test_the_lleaves_drop_in_rounds_no_integers_as_lleaves_does_not(tmp_path):
    rows = 2**30 + np.arange(N_ROWS).reshape(-1, 1) % 4
    estimator = lightgbm.LGBMRegressor(**LIGHTGBM).fit(rows * 1.0, rows[:, 0] % 2)
    estimator.booster_.save_model(tmp_path / "m.txt")
    model = lleaves.Model(tmp_path / "m.txt")
    model.compile()
    same(model.predict(rows), estimator.predict(rows * 1.0))


@pytest.mark.parametrize(
    "estimator",
    [
        xgboost.XGBRegressor(**XGBOOST),
        catboost.CatBoostRegressor(**CATBOOST),
        ensemble.GradientBoostingRegressor(n_estimators=3),
    ],
    ids=["xgboost", "catboost", "sklearn"],
)
def test_a_large_integer_is_rounded_as_often_as_in_the_library(estimator, packed, cli, tmp_path):
    rows = 2**60 + np.arange(N_ROWS).reshape(-1, 1) % 8 * 2**36 + 1  # just above float32's ties
    estimator.fit(rows, np.arange(N_ROWS) % 8)
    model, want, frame = packed(estimator), estimator.predict(rows), pd.DataFrame({"a": rows[:, 0]})
    same(model.predict(rows.tolist()), estimator.predict(rows.tolist()))
    for given in rows, frame, pl.from_pandas(frame), pl.from_pandas(frame[:8]):
        same(model.predict(given), want[: len(given)])
    np.save(tmp_path / "rows.npy", rows)
    cli("predict", tmp_path / "m.fatm", tmp_path / "rows.npy", "-o", tmp_path / "out.npy")
    same(np.load(tmp_path / "out.npy"), want)
    if not isinstance(estimator, ensemble.GradientBoostingRegressor):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        cli("predict", tmp_path / "m.fatm", tmp_path / "rows.csv", "-o", tmp_path / "out.npy")
        same(np.load(tmp_path / "out.npy"), want)


@pytest.mark.parametrize("library", ["forest", "catboost"])
def test_an_empty_name_is_a_name(library, packed):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(N_ROWS, 2)), columns=["", "x"])
    estimator = LIBRARIES[library][0]().fit(frame, frame.x > 0)
    same(packed(estimator).predict(frame[["x", ""]]), estimator.predict_proba(frame)[:, 1])


@pytest.mark.parametrize(
    ("library", "classes"),
    [("forest", np.array([2, 2**63 + 1], "uint64")), ("catboost", np.array([1.0, 2.0]))],
)
def test_classes_keep_their_value_and_type(library, classes, packed):
    rows = np.arange(N_ROWS).reshape(-1, 1) % 2
    estimator = LIBRARIES[library][0]().fit(rows, classes[rows[:, 0]])
    assert repr(packed(estimator).predict_class(rows[:2]).tolist()) == repr(classes.tolist())


def test_ctrl_c_ends_a_long_predict(archive):
    model = fatmodel.load(archive)
    rows = np.broadcast_to(np.zeros(model.n_features), (200_000_000, model.n_features))
    handler = signal.signal(signal.SIGPROF, signal.default_int_handler)
    start = time.process_time()
    try:
        signal.setitimer(signal.ITIMER_PROF, 0.02)
        with pytest.raises(KeyboardInterrupt):
            model.predict(rows, n_jobs=2)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    assert time.process_time() - start < 1  # all the rows would take several seconds


def test_columns_in_a_dict_and_labels_by_keyword_get_advice(packed):
    model = packed(train_on_labels(["Oslo", "Bern"], price=np.arange(N_ROWS) / 7)[1])
    with pytest.raises(TypeError, match="a dict is one row"):
        model.predict({"shop": ["Oslo", "Bern"], "price": [1.0, 2.0]})
    with pytest.raises(TypeError, match="labels go to predict"):
        model(shop="Oslo", price=1.0)


def test_a_record_allocates_nothing_in_c(packed, run, root, build, tmp_path):
    _, estimator = train_on_labels(["Oslo", "Bern"], price=np.arange(N_ROWS) / 7)
    packed(estimator)
    libraries = [build / "libfatmodel-rows.a", build / "libfatmodel.a"]
    source = root / "tests/programs/record_user.c"
    run("gcc", f"-I{root}/include", source, *libraries, "-o", tmp_path / "user")
    assert run(tmp_path / "user", tmp_path / "m.fatm").stdout.splitlines() == [
        "9.5 1",
        "column 'shop' holds 'Rome', which is not a category that the model knows, and counts as "
        "missing",
        "9.5 nan",
    ]


def test_scikit_learn_rounds_a_large_integer_as_its_neighbours_decide(packed, build, cli, tmp_path):
    frame = pd.DataFrame({"a": 2**60 + np.arange(64) % 8 * 2**36 + 1, "b": 0})
    estimator = ensemble.GradientBoostingRegressor(n_estimators=3).fit(frame, np.arange(64) % 8)
    model = packed(estimator)
    assert (estimator.predict(frame) != estimator.predict(frame * 1.0)).any()
    for kind in ("int8", "uint64", "float32", "float64", "bool", "Int8", "Float64"):
        given = frame.astype({"b": kind})
        for rows in (given, pl.from_pandas(given), pl.from_pandas(given)[:8]):
            same(model.predict(rows), estimator.predict(rows))
    # Where values come one by one, the neighbours are unknown.
    archive, table = tmp_path / "m.fatm", tmp_path / "rows.csv"
    with pytest.raises(ValueError, match="rounded one way in a table of integers"):
        model.predict(frame.to_dict("records"))
    frame.to_csv(table, index=False)
    assert "rounded one way" in cli("predict", archive, table, status=1).stderr
    encoded_in_c(build, archive, pa.table(frame), 0, 2, is_refused=True)
    clear = frame.assign(a=frame.a + 2**20)
    same(model.predict(clear.to_dict("records")), estimator.predict(clear))
    same(
        model.predict(encoded_in_c(build, archive, pa.table(clear), 0, 2)), estimator.predict(clear)
    )
