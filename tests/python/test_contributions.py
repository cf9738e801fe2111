"""Contributions against each library's own, through every client."""

import csv
import functools
import io
import itertools
import json
import math
import os
import re

import catboost
import fatmodel
import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from fatmodel import lleaves
from sklearn import (
    calibration,
    compose,
    decomposition,
    ensemble,
    impute,
    linear_model,
    model_selection,
    pipeline,
    preprocessing,
    tree,
)

RANDOM = np.random.default_rng(int(os.environ.get("FATMODEL_TEST_SEED", "0")))
FULL = RANDOM.normal(size=(400, 6)).astype(np.float32).astype(float)
FULL[:, 5] = RANDOM.integers(0, 9, len(FULL))
Y = FULL[:, 0] * FULL[:, 1] + np.sin(3 * FULL[:, 2]) + FULL[:, 5] % 3 + FULL[:, 3]
THREE = np.digitize(Y, [0.3, 1.7])
X = np.where(RANDOM.random(FULL.shape) < 0.1, np.nan, FULL)
WEIGHTS = RANDOM.uniform(0.1, 3, len(X))
LIGHTGBM = {"num_leaves": 20, "min_data_in_leaf": 3, "verbose": -1, "num_threads": 1}
CATBOOST = {"iterations": 6, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


@pytest.fixture
def packed(tmp_path):
    def pack(model, **options):
        options = {"variants": "x86-64", "contributions": True} | options
        return fatmodel.load(fatmodel.pack(model, tmp_path / "model.fatm", **options))

    return pack


def agrees(model, rows, want, tolerance=1e-8, **options):
    """The tolerance is relative to each value, or for a tiny one to the largest."""
    got = model.predict(rows, pred_contrib=True, **options)
    assert got.shape == want.shape
    floor = (1e-12 if tolerance <= 1e-8 else tolerance) * np.abs(want).max()
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=floor)
    raw = model.predict(rows, raw_score=True, **options).reshape(len(got), -1)
    sums = got.reshape(*raw.shape, -1).sum(axis=2)
    np.testing.assert_allclose(sums, raw, rtol=tolerance, atol=floor)


def train_lightgbm(parameters=None, target=Y, rows=X, **options):
    data = lightgbm.Dataset(rows, target, **options)
    return lightgbm.train(LIGHTGBM | (parameters or {}), data, 6)


@pytest.mark.parametrize(
    ("parameters", "target"),
    [
        ({"objective": "binary", "zero_as_missing": True}, Y > 1),
        ({"objective": "multiclass", "num_class": 3}, THREE),
        ({"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}, Y),
        ({"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}, Y),
        ({"data_sample_strategy": "goss", "learning_rate": 0.5, "min_data_in_leaf": 1}, Y),
        ({"min_gain_to_split": 1e9}, Y),
    ],
    ids=["binary", "multiclass", "dart", "forest", "goss", "no splits"],
)
def test_lightgbm(packed, parameters, target):
    parameters = parameters | {"min_data_per_group": 5}
    booster = train_lightgbm(parameters, target, weight=WEIGHTS, categorical_feature=[5])
    agrees(packed(booster), X, booster.predict(X, pred_contrib=True))


def test_lightgbm_trees_of_depth_40(packed):
    rows = np.vstack([np.eye(45), np.zeros((1, 45))])
    parameters = {"num_leaves": 41, "min_data_in_leaf": 1, "min_data_in_bin": 1}
    booster = train_lightgbm(parameters, np.append(1.6 ** np.arange(45), 0), rows)
    assert booster.trees_to_dataframe().node_depth.max() > 40
    rows = (RANDOM.random((40, 45)) < 0.05).astype(float)
    model = packed(booster)
    got = model.predict(rows, pred_contrib=True)
    np.testing.assert_allclose(got.sum(axis=1), booster.predict(rows), rtol=1e-9)
    # LightGBM's own recursion loses digits at this depth.
    np.testing.assert_allclose(got, booster.predict(rows, pred_contrib=True), atol=1e-6 * got.max())


@pytest.mark.parametrize(
    ("parameters", "target"),
    [
        ({"objective": "binary:logistic", "subsample": 0.7}, Y > 1),
        ({"objective": "multi:softmax", "num_class": 3, "num_parallel_tree": 2}, THREE),
        ({"booster": "dart", "rate_drop": 0.5}, Y),
        ({"objective": "reg:absoluteerror"}, np.column_stack([Y, -(Y**2)])),
    ],
    ids=["binary", "multiclass", "dart", "two targets"],
)
def test_xgboost(packed, parameters, target):
    types = {"feature_types": [*"qqqqq", "c"], "enable_categorical": True}
    data = xgboost.DMatrix(X, target, weight=WEIGHTS, **types)
    booster = xgboost.train({"nthread": 1, **parameters}, data, 5)
    model, want = packed(booster), booster.predict(data, pred_contribs=True)
    agrees(model, X, want, 1e-5)
    margins = RANDOM.normal(size=want.shape[:-1]).astype(np.float32)
    data.set_base_margin(margins)
    agrees(model, X, booster.predict(data, pred_contribs=True), 1e-5, base_margin=margins)


def test_xgboost_with_pruned_nodes(packed):
    data = xgboost.DMatrix(X, Y)
    booster = xgboost.train({"nthread": 1, "tree_method": "exact", "gamma": 4}, data, 5)
    want = booster.predict(data, pred_contribs=True, iteration_range=(0, 3))
    agrees(packed(booster, iterations=3), X, want, 1e-5)


@pytest.mark.parametrize(
    ("parameters", "target", "suffix"),
    [
        ({"loss_function": "RMSE", "depth": 8}, Y, "cbm"),
        ({"loss_function": "MultiClass"}, THREE, "cbm"),
        ({"loss_function": "MultiClass", "depth": 3}, THREE, "json"),
        ({"loss_function": "Logloss", "grow_policy": "Depthwise", "depth": 2}, Y > 1, "json"),
    ],
)
def test_catboost(packed, tmp_path, parameters, target, suffix):
    model = catboost.CatBoost(CATBOOST | parameters).fit(X, target, sample_weight=WEIGHTS)
    assert parameters.get("depth") != 8 or 0 in model.get_leaf_weights()
    model.save_model(str(tmp_path / "model"), format=suffix)
    rows = RANDOM.permuted(X, axis=0)  # which reach leaves that training did not
    want = model.get_feature_importance(catboost.Pool(rows), type="ShapValues", thread_count=1)
    agrees(packed(tmp_path / "model"), rows, want)


def shapley(worth, n_features):
    """By the definition, with the bias last. worth(known) is the expected score."""
    worth = functools.cache(worth)
    values = np.zeros(n_features + 1)
    for order in itertools.permutations(range(n_features)):
        gains = np.diff([worth(frozenset(order[:count])) for count in range(n_features + 1)])
        values[list(order)] += gains / math.factorial(n_features)
    values[-1] = worth(frozenset())
    return values


@pytest.mark.parametrize(("policy", "suffix"), [("Lossguide", "cbm"), ("Depthwise", "json")])
def test_catboost_lopsided_trees_for_which_its_own_values_do_not_add_up(
    packed, tmp_path, policy, suffix
):
    model = catboost.CatBoost(CATBOOST | {"grow_policy": policy, "iterations": 3})
    model.fit(FULL[:, :4], Y, sample_weight=WEIGHTS).set_scale_and_bias(1, [0])
    for name in ("cbm", "json"):
        model.save_model(str(tmp_path / name), format=name)
    trees = json.loads((tmp_path / "json").read_text())["trees"]

    def cover(node):
        return cover(node["left"]) + cover(node["right"]) if "split" in node else node["weight"]

    def expected(node, row, known):
        if "split" not in node:
            return node["value"]
        sides, feature = (node["left"], node["right"]), node["split"]["float_feature_index"]
        if feature in known:
            return expected(sides[int(row[feature] > node["split"]["border"])], row, known)
        shares = [cover(side) / cover(node) if cover(node) else 0.5 for side in sides]
        return np.dot(shares, [expected(side, row, known) for side in sides])

    def worth(row, known):
        return sum(expected(root, row, known) for root in trees)

    want = np.array([shapley(functools.partial(worth, row), 4) for row in FULL[:5, :4]])
    agrees(packed(tmp_path / suffix), FULL[:5, :4], want)


def test_catboost_with_uncertainty_of_which_it_explains_only_the_mean(packed):
    model = catboost.CatBoost(CATBOOST | {"loss_function": "RMSEWithUncertainty"}).fit(X, Y)
    got = packed(model).predict(X, pred_contrib=True)
    want = model.get_feature_importance(catboost.Pool(X), type="ShapValues", thread_count=1)
    np.testing.assert_allclose(got[:, :1], want, atol=1e-12)
    np.testing.assert_allclose(got.sum(axis=2), model.predict(X, "RawFormulaVal"), atol=1e-12)


def test_catboost_with_a_scale_which_it_refuses_to_explain(packed):
    model = catboost.CatBoost(CATBOOST).fit(X, Y)
    model.set_scale_and_bias(1, [0])
    want = 0.7 * model.get_feature_importance(catboost.Pool(X), type="ShapValues", thread_count=1)
    want[:, -1] += 5
    model.set_scale_and_bias(0.7, [5])
    agrees(packed(model), X, want)


@pytest.mark.parametrize(
    ("estimator", "target", "rows"),
    [
        (tree.DecisionTreeRegressor(), Y, X),
        (ensemble.RandomForestClassifier(4), THREE, X),
        (ensemble.RandomForestClassifier(4, class_weight="balanced"), Y > 1, FULL),
        (ensemble.ExtraTreesRegressor(3, max_depth=7), np.column_stack([Y, Y**2]), FULL),
        (ensemble.GradientBoostingClassifier(n_estimators=4, subsample=0.7), Y > 1, FULL),
        (ensemble.HistGradientBoostingRegressor(max_iter=4), Y, X),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), THREE, X),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scikit_learn_against_the_shap_package(packed, estimator, target, rows):
    import shap

    estimator.set_params(random_state=0).fit(rows, target, sample_weight=WEIGHTS)
    explainer = shap.TreeExplainer(estimator)
    values = explainer.shap_values(rows[:60]).reshape(60, rows.shape[1], -1).transpose(0, 2, 1)
    bias = np.broadcast_to(np.reshape(explainer.expected_value, (-1, 1)), (*values.shape[:2], 1))
    want = np.concatenate([values, bias], axis=2)
    is_single = want.shape[1] == 1 or len(getattr(estimator, "classes_", [])) == 2
    agrees(packed(estimator), rows[:60], want[:, -1] if is_single else want)


def customers():
    frame = pd.DataFrame({"income": X[:, 0], "age": FULL[:, 1], "unused": FULL[:, 4]})
    frame["city"] = np.array(["Bern", "Genf", "Basel", "Chur"])[FULL[:, 5].astype(int) % 4]
    return frame


def behind_steps(last):
    numbers = pipeline.make_pipeline(
        impute.SimpleImputer(add_indicator=True), preprocessing.StandardScaler()
    )
    steps = compose.make_column_transformer(
        (numbers, ["income", "age"]), (preprocessing.OneHotEncoder(sparse_output=False), ["city"])
    )
    return pipeline.make_pipeline(steps, last)


def test_a_pipeline_is_explained_by_its_raw_columns(packed):
    frame = customers()
    fitted = behind_steps(tree.DecisionTreeRegressor(max_depth=7, random_state=0)).fit(frame, Y)
    nodes, owners = fitted[-1].tree_, [0, 1, 0, 3, 3, 3, 3]  # the third marks a gap in income

    def worth(row, known, node=0):
        sides = nodes.children_left[node], nodes.children_right[node]
        if sides[0] < 0:
            return nodes.value[node].item()
        if owners[nodes.feature[node]] in known:
            return worth(row, known, sides[int(row[nodes.feature[node]] > nodes.threshold[node])])
        covers = nodes.weighted_n_node_samples
        return sum(covers[side] / covers[node] * worth(row, known, side) for side in sides)

    encoded = fitted[0].transform(frame[:12]).astype(np.float32)
    want = np.array([shapley(functools.partial(worth, row), 4) for row in encoded])
    model = packed(fitted)
    agrees(model, frame[:12], want)
    with pytest.raises(ValueError, match="city"):
        model.predict(frame[:12].assign(city="Paris"), pred_contrib=True)
    for count in (1, 40):
        with pytest.raises(ValueError, match=r"row 0.*age"):
            model.predict(np.tile([0, np.inf, 0, 1], (count, 1)), pred_contrib=True)


def test_a_search_is_explained_as_its_best_forest(packed):
    forest = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)
    search = model_selection.GridSearchCV(forest, {"num_leaves": [4, 8]}, cv=2).fit(X, Y)
    agrees(packed(search), X, search.best_estimator_.predict(X, pred_contrib=True))


def small_forest():
    return ensemble.RandomForestClassifier(2, max_depth=3, random_state=0)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (lightgbm.LGBMClassifier(n_estimators=2, linear_tree=True, verbose=-1), "linear leaves"),
        (linear_model.LogisticRegression(), "is for forests, and this holds none"),
        (pipeline.make_pipeline(decomposition.PCA(2), small_forest()), "mixes columns"),
        (calibration.CalibratedClassifierCV(small_forest(), cv=2), "not that of one forest"),
        (ensemble.VotingClassifier([("a", small_forest())], voting="soft"), "not that of one"),
        (ensemble.IsolationForest(n_estimators=2), "an IsolationForest cannot be explained"),
        (
            compose.TransformedTargetRegressor(
                tree.DecisionTreeRegressor(max_depth=2), func=np.log1p, inverse_func=np.expm1
            ),
            "not that of one forest",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_estimators_that_are_refused(packed, estimator, words):
    with pytest.raises(fatmodel.PackError, match=f"--contributions.*{words}"):
        packed(estimator.fit(FULL, (Y > 1).astype(int)))


def test_files_that_are_refused(packed):
    from skl2onnx import to_onnx

    text = re.sub(r"\nleaf_count=.*", "", train_lightgbm().model_to_string())
    assert packed(text.encode(), contributions=False).n_features == 6
    frame = customers()
    for model, words in [
        (text.encode(), "tree 0: the file has no covers"),
        (to_onnx(small_forest().fit(FULL, THREE), FULL[:1].astype("f")), "ONNX file has no covers"),
        (to_onnx(linear_model.Ridge().fit(FULL, Y), FULL[:1]), "is for forests"),
        (catboost.CatBoost(CATBOOST).fit(frame, Y, cat_features=["city"]), "categorical features"),
    ]:
        with pytest.raises(fatmodel.PackError, match=f"--contributions.*{words}"):
            packed(model)


def test_an_archive_without_them_says_to_pack_again(cli, archive, example):
    with pytest.raises(ValueError, match="pack it again with contributions=True"):
        fatmodel.load(archive).predict(np.load(example / "rows.npy"), pred_contrib=True)
    done = cli("predict", archive, example / "rows.npy", "--contributions", status=1)
    assert "pack it again with --contributions" in done.stderr
    assert "contributions" not in cli("inspect", archive, "--json").stdout


def test_every_kind_of_rows_and_number_of_threads(packed):
    frame = customers().astype({"city": "category"})
    booster = train_lightgbm({"min_data_per_group": 5}, rows=frame)
    model = packed(booster)
    want = model.predict(frame, pred_contrib=True)
    agrees(model, frame, booster.predict(frame, pred_contrib=True))
    codes = frame.assign(city=frame.city.cat.codes).to_numpy()
    for rows, count in [
        (frame.to_dict("records")[0], 1),
        (frame.to_dict("records"), 400),
        (codes[:0], 0),
        (np.asfortranarray(codes, np.float32), 400),
        (scipy.sparse.csr_matrix(codes), 400),
    ]:
        np.testing.assert_array_equal(model.predict(rows, pred_contrib=True), want[:count])
    many = model.predict(np.tile(codes, (30, 1)), n_jobs=3, pred_contrib=True)
    np.testing.assert_array_equal(many, np.tile(want, (30, 1)))
    want[:, -1] += WEIGHTS
    agrees(model, frame, want, base_margin=WEIGHTS)
    with pytest.raises(ValueError, match="exclude each other"):
        model.predict(codes, pred_contrib=True, pred_leaf=True)


def test_the_lleaves_drop_in_rebuilds_a_cache_that_lacks_them(example, tmp_path):
    model, rows = lleaves.Model(example / "model.txt"), np.load(example / "rows.npy")[:9]
    model.compile(tmp_path / "cache")
    model.compile(tmp_path / "cache", contributions=True)
    want = lightgbm.Booster(model_file=example / "model.txt").predict(rows, pred_contrib=True)
    np.testing.assert_allclose(model.predict(rows, pred_contrib=True), want, atol=1e-10)


def test_the_command_names_each_column(cli, packed, tmp_path):
    frame = pd.DataFrame(FULL[:, :2], columns=["=A1", 'a,"b"'])
    frame[:5].to_csv(tmp_path / "rows.csv", index=False)
    names = np.array(["cat", "dog,", "eel"])[THREE]
    command = ["predict", tmp_path / "model.fatm", tmp_path / "rows.csv", "--contributions"]
    for estimator, rows, target, first, last in [
        (tree.DecisionTreeRegressor(max_depth=3), frame, Y, ["'=A1", 'a,"b"'], "(bias)"),
        (small_forest(), frame, names, ["class_cat:=A1", 'class_cat:a,"b"'], "class_eel:(bias)"),
        (
            xgboost.XGBRegressor(n_estimators=2, n_jobs=1),
            FULL[:, :2],
            FULL[:, :2],
            ["raw_score_0:feature_0", "raw_score_0:feature_1"],
            "raw_score_1:(bias)",
        ),
    ]:
        want = packed(estimator.fit(rows, target)).predict(rows[:5], pred_contrib=True)
        header, *cells = csv.reader(io.StringIO(cli(*command).stdout))
        assert (header[:2], header[-1]) == (first, last)
        np.testing.assert_array_equal(np.array(cells, float), want.reshape(5, -1))
        cli(*command, "-o", tmp_path / "out.npy")
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), want, strict=True)
    packed(small_forest().fit(frame, Y > 1))
    assert "two columns" in cli(*command, "--keep", 'a,"b"').stderr
    for other in ("--raw", "--leaf", "--class"):
        assert "--contributions excludes" in cli(*command, other, status=2).stderr
    assert json.loads(cli("inspect", command[1], "--json").stdout)["contributions"] is True


def test_the_manual_draws_its_plot(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    page, names = (root / "docs/contributions.md").read_text(), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(block, names)
    want = names["booster"].predict(names["X"], pred_contrib=True)
    np.testing.assert_allclose(names["values"], want, atol=1e-9)
    assert "<svg" in (tmp_path / "contributions.svg").read_text()
