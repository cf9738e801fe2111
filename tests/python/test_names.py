"""Names and labels that could be mistaken for others, in frames and in CSV."""

import catboost
import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor

LIGHTGBM = {"n_estimators": 4, "verbose": -1, "n_jobs": 1, "min_data_per_group": 3}
XGBOOST = {"n_estimators": 4, "n_jobs": 1}
ROWS = np.random.default_rng(0).normal(size=(300, 3))
TARGET = ROWS @ [1, 2, 3]


@pytest.fixture
def packed(tmp_path):
    return lambda model: fatmodel.load(fatmodel.pack(model, tmp_path / "m.fatm", variants="x86-64"))


@pytest.fixture
def from_csv(cli, tmp_path):
    def predict(frame):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        cli("predict", tmp_path / "m.fatm", tmp_path / "rows.csv", "-o", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    return predict


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (xgboost.XGBRegressor(**XGBOOST), ["age", "f1", "f2"]),
        (xgboost.XGBRegressor(**XGBOOST), ["f0", "f1", "f2"]),
        (lightgbm.LGBMRegressor(**LIGHTGBM), ["age", "Column_1", "size"]),
    ],
)
def test_names_that_look_made_up_are_still_matched(packed, from_csv, estimator, names):
    frame = pd.DataFrame(ROWS, columns=names)
    model = packed(estimator.fit(frame, TARGET))
    for predict in (model.predict, from_csv):
        np.testing.assert_array_equal(predict(frame[names[::-1]]), estimator.predict(frame))


def test_numbered_names_take_other_headings_by_position(packed, from_csv):
    estimator = xgboost.XGBRegressor(**XGBOOST)
    model = packed(estimator.fit(pd.DataFrame(ROWS, columns=["f0", "f1", "f2"]), TARGET))
    for predict in (model.predict, from_csv):
        scores = predict(pd.DataFrame(ROWS, columns=["a", "b", "c"]))
        np.testing.assert_array_equal(scores, estimator.predict(ROWS))


def test_columns_of_several_levels(packed):
    frame = pd.DataFrame(
        ROWS, columns=pd.MultiIndex.from_product([["size"], ["min", "max", "sum"]])
    )
    estimator = xgboost.XGBRegressor(**XGBOOST).fit(frame, TARGET)
    np.testing.assert_array_equal(packed(estimator).predict(frame), estimator.predict(frame))


def test_labels_follow_the_frame_when_another_column_was_declared_categorical(packed):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": random.integers(0, 4, 300), "size": random.integers(1, 7, 300)})
    target = frame["kind"] % 2 + frame["size"]
    frame = frame.astype({"size": "category"})
    estimator = lightgbm.LGBMRegressor(**LIGHTGBM).fit(frame, target, categorical_feature=["kind"])
    np.testing.assert_array_equal(packed(estimator).predict(frame), estimator.predict(frame))


def test_integer_labels_that_share_a_float(packed):
    frame = pd.DataFrame({"id": pd.Categorical(2**60 + (TARGET > 0))})
    estimator = HistGradientBoostingRegressor(max_iter=3).fit(frame, TARGET)
    np.testing.assert_array_equal(packed(estimator).predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("labels", [(1, 2, 3), ("no", "sí\n")])
def test_a_lightgbm_classifier_keeps_its_labels(packed, labels):
    classifier = lightgbm.LGBMClassifier(**LIGHTGBM).fit(ROWS, np.resize(labels, len(ROWS)))
    assert packed(classifier).classes == labels


def test_logistic_regression_gives_probabilities(packed):
    classifier = xgboost.XGBClassifier(objective="reg:logistic", **XGBOOST).fit(ROWS, TARGET > 0)
    got = packed(classifier).predict_proba(ROWS)
    np.testing.assert_allclose(got, classifier.predict_proba(ROWS), atol=1e-6)


def test_csv_warns_of_unseen_labels_once_for_each_column(packed, cli, tmp_path):
    frame = pd.DataFrame(np.where(ROWS > 0, "yes", "no"), columns=list("abc")).astype("category")
    packed(lightgbm.LGBMRegressor(**LIGHTGBM).fit(frame, TARGET))
    (tmp_path / "rows.csv").write_text("a,b,c\nno,no,x\ny,no,z\n")
    first, second = cli("predict", tmp_path / "m.fatm", tmp_path / "rows.csv").stderr.splitlines()
    assert 'line 3, column 1: "y"' in first
    assert 'line 2, column 3: "x"' in second
    assert "(2 such" in second


def test_csv_follows_numbered_columns_as_catboost_does(packed, cli, tmp_path):
    frame = pd.DataFrame(ROWS)
    model = catboost.CatBoostRegressor(4, verbose=0, allow_writing_files=False, thread_count=1)
    packed(model.fit(frame, TARGET))
    frame[[2, 0, 1]].to_csv(tmp_path / "rows.csv", index=False)
    command = ["predict", tmp_path / "m.fatm", tmp_path / "rows.csv"]
    assert "--header" in cli(*command, status=1).stderr
    got = np.array(cli(*command, "--header").stdout.split()[1:], float)
    np.testing.assert_allclose(got, model.predict(frame[[2, 0, 1]]), 1e-5, 1e-6)
