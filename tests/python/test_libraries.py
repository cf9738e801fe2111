"""Live objects against their own `predict`. `make test-releases` runs this on other releases."""

import json
import re

import catboost
import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn import ensemble, tree

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4)).round(3)
Y = X[:, 1] + X[:, 2]
COUNTS = RANDOM.poisson(np.exp(X[:, 1]))
THREE = np.digitize(Y, [-0.5, 0.5])
LIGHTGBM = {"n_estimators": 12, "num_leaves": 4, "verbose": -1, "n_jobs": 1}
XGBOOST = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1, "tree_method": "hist"}
CATBOOST = {"iterations": 3, "depth": 2, "verbose": 0, "thread_count": 1}
CATBOOST["allow_writing_files"] = False


def release(library):
    return tuple(map(int, library.__version__.split(".")[:2]))


def needs(library, *least):
    reason = f"{library.__name__} is older than {least}; see `make test-releases`"
    return pytest.mark.skipif(release(library) < least, reason=reason)


@pytest.fixture
def packed(tmp_path):
    def pack(model, **options):
        out = tmp_path / "model.fatm"
        return fatmodel.load(fatmodel.pack(model, out, variants="x86-64", **options))

    return pack


def same(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def agrees(model, estimator, rows):
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    same(getattr(model, method)(rows), getattr(estimator, method)(rows))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (ensemble.GradientBoostingRegressor(n_estimators=3), Y),
        (ensemble.GradientBoostingRegressor(n_estimators=3, loss="huber", init="zero"), Y),
        (ensemble.GradientBoostingClassifier(n_estimators=3), Y > 0),
        (ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"), Y > 0),
        (ensemble.GradientBoostingClassifier(n_estimators=3), THREE),
        (ensemble.HistGradientBoostingRegressor(max_iter=3, loss="poisson"), COUNTS),
        (ensemble.RandomForestClassifier(3, class_weight="balanced"), THREE),
        (lightgbm.LGBMClassifier(**LIGHTGBM, monotone_constraints=[0, 1, 0, 0]), THREE),
        (lightgbm.LGBMRegressor(**LIGHTGBM, pred_early_stop=True, linear_tree=True), Y),
        (xgboost.XGBClassifier(**XGBOOST, booster="dart"), THREE),
        (xgboost.XGBRegressor(**XGBOOST, objective="reg:pseudohubererror"), Y),
        (catboost.CatBoostClassifier(**CATBOOST, grow_policy="Depthwise"), THREE),
        (catboost.CatBoostRegressor(**CATBOOST, objective="Poisson"), COUNTS),
        (catboost.CatBoost(CATBOOST | {"loss_function": "Poisson"}), COUNTS),
        (catboost.CatBoost(CATBOOST | {"loss_function": "MultiClass"}), THREE),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_object_answers_as_its_class_does(packed, estimator, target):
    agrees(packed(estimator.fit(X, target)), estimator, X)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(tree.DecisionTreeRegressor, marks=needs(sklearn, 1, 10)),
        pytest.param(tree.ExtraTreeClassifier, marks=needs(sklearn, 1, 10)),
        pytest.param(ensemble.RandomForestClassifier, marks=needs(sklearn, 1, 10)),
        pytest.param(ensemble.ExtraTreesRegressor, marks=needs(sklearn, 1, 10)),
        pytest.param(ensemble.HistGradientBoostingRegressor, marks=needs(sklearn, 1, 4)),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_category_splits(packed, kind):
    codes = RANDOM.integers(40, size=len(X))
    numbers = np.array([0.1, 2**24 + 1, 2**24, -7, np.nan])[codes % 5]
    frame = pd.DataFrame({"x": X[:, 0], "number": numbers, "text": [f"c{c}" for c in codes]})
    estimator = kind(categorical_features=[1, 2], max_depth=6, random_state=0)
    model = packed(estimator.fit(frame, (codes * 7 % 11 > 4) ^ (X[:, 0] > 1)))
    for rows in frame, frame.assign(number=0.5), frame.assign(text="new", x=X[:, 0] + 5e-4):
        agrees(model, estimator, rows)


@pytest.mark.parametrize("missing", [-999, 0, np.float32(0.1), -999.9])
def test_xgboost_missing_sentinel(packed, missing):
    rows = np.where(RANDOM.random(X.shape) < 0.3, missing, X)
    estimator = xgboost.XGBRegressor(**XGBOOST, missing=missing)
    estimator.fit(rows, Y + 5 * (rows[:, 0] == missing))
    agrees(packed(estimator), estimator, np.r_[rows, -rows, rows * np.nan])
    booster = estimator.get_booster()
    same(packed(booster).predict(rows), booster.predict(xgboost.DMatrix(rows)))


def test_a_file_that_records_its_sentinel(packed):
    rows = np.where(X > 1, -999, X)
    estimator = xgboost.XGBRegressor(**XGBOOST, missing=-999).fit(rows, Y)
    booster = estimator.get_booster()
    booster.set_attr(scikit_learn='{"missing": -999}', best_iteration=None)
    with pytest.warns(UserWarning, match="missing=-999"):
        model = packed(booster.save_raw("json"))
    same(model.predict(rows), booster.predict(xgboost.DMatrix(rows, missing=-999)))


@needs(xgboost, 3, 2)
@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(np.array([1, 40_000, 65_535], "uint16"), marks=needs(xgboost, 3, 4)),
        pytest.param(np.array([1, 2**31, 2**32 - 1], "uint32"), marks=needs(xgboost, 3, 4)),
        np.array([-5, -1, 7], "int32"),
        np.array(["BR", "Côte d'Ivoire", "US"]),
    ],
)
def test_xgboost_labels_stay_whole(packed, labels):
    frame = pd.DataFrame({"a": pd.Categorical(labels[THREE])})
    estimator = xgboost.XGBRegressor(**XGBOOST, enable_categorical=True).fit(frame, Y)
    agrees(packed(estimator, example_rows=frame[:1]), estimator, frame)


def test_xgboost_files_get_the_answers_of_their_release(packed):
    def saved_by(version, objective):
        model["version"], model["learner"]["objective"] = version, {"name": objective}
        return packed(json.dumps(model).encode()).predict(X)

    estimator = xgboost.XGBRegressor(**XGBOOST, base_score=0.5).fit(X, X[:, :2])
    estimator.get_booster().set_attr(best_iteration=None)
    model = json.loads(estimator.get_booster().save_raw("json"))
    scores = estimator.get_booster().predict(xgboost.DMatrix(X))
    same(saved_by([3, 3, 0], "reg:quantileerror"), scores)
    same(saved_by([3, 4, 0], "reg:quantileerror"), np.sort(scores))
    same(saved_by([1, 3, 0], "binary:logitraw"), scores - 0.5)
    same(saved_by([1, 3, 1], "binary:logitraw"), scores)


def test_catboost_after_dropping_unused_features(packed):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(a=0.0, d=0.0)
    estimator = catboost.CatBoostRegressor(**CATBOOST).fit(frame, Y)
    estimator.drop_unused_features()
    model = packed(estimator)
    for rows in frame, frame.to_numpy(), frame[list("dcba")]:
        agrees(model, estimator, rows)


@needs(lightgbm, 4, 0)
def test_early_stopping_of_predictions_is_refused(packed):
    estimator = lightgbm.LGBMClassifier(**LIGHTGBM, pred_early_stop=True).fit(X, Y > 0)
    with pytest.raises(fatmodel.PackError, match="pred_early_stop"):
        packed(estimator)
    agrees(packed(estimator.set_params(pred_early_stop=False)), estimator, X)


CLASSIFIERS = [
    (lightgbm, lightgbm.LGBMClassifier, LIGHTGBM),
    (xgboost, xgboost.XGBClassifier, XGBOOST),
    (catboost, catboost.CatBoostClassifier, CATBOOST),
    (sklearn, ensemble.RandomForestClassifier, {"n_estimators": 2}),
]


@pytest.mark.parametrize(("library", "kind", "options"), CLASSIFIERS)
def test_subclasses_and_next_releases(packed, monkeypatch, library, kind, options):
    class Squares:
        def predict_proba(self, rows):
            return super().predict_proba(rows) ** 2

    estimator = kind(**options).fit(X, THREE)
    estimator.__class__ = type("Corrected", (Squares, kind), {})
    with pytest.raises(fatmodel.PackError, match="Squares overrides `predict_proba`"):
        packed(estimator)
    estimator.__class__ = type("Scored", (kind,), {"score": None, "predict_twice": None})
    estimator.owner = {"team": object()}
    agrees(packed(estimator), estimator, X)
    monkeypatch.setattr(library, "__version__", "5.0.0")
    with pytest.raises(fatmodel.PackError, match=r"5\.0 is newer"):
        packed(estimator)


@pytest.mark.parametrize(
    ("folder", "place", "addition"),
    [
        ("lightgbm", "\nmax_feature_idx=", "\nnovel=1"),
        ("lightgbm", "\nleaf_value=", "\nnovel=1"),
        *[
            ("xgboost", f'"{key}"', '"novel":1,')
            for key in ("left_children", "num_nodes", "base_score", "tree_info", "objective")
        ],
        *[
            ("catboost", f'"{key}"', '"novel":1,')
            for key in ("scale_and_bias", "float_features", "has_nans", "split_type")
        ],
        ("sklearn", '"nan_left"', '"novel":1,'),
        ("sklearn", '"link"', '"fields":["novel"],'),
        ("sklearn", '"link"', '"parameters":["novel"],'),
    ],
)
def test_unknown_keys_are_refused(packed, fixtures, folder, place, addition):
    files = sorted((fixtures / "forests" / folder).iterdir())
    text = re.sub('"(fields|parameters)":.*?],', "", files[0].read_text())
    with pytest.raises(fatmodel.PackError, match="`novel` is unknown"):
        packed(text.replace(place, addition + place, 1).encode())
