"""Forest files as people save them, and damaged ones."""

import io
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

FORESTS = Path(__file__).parent.parent / "fixtures/forests"
ANSWERS = json.loads((FORESTS / "answers.json").read_text())
MODELS = [name for name in ANSWERS if name != "best"]
BASELINE = ("--variants", "x86-64")


def table(text):
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)


@pytest.fixture
def predict(cli, pack):
    def with_model(model, *flags, rows=FORESTS / "rows.npy"):
        return table(cli("predict", pack(model, *BASELINE, *flags), rows).stdout)

    return with_model


@pytest.fixture(scope="module")
def dump(root):
    return runpy.run_path(root / "dispatch/python/fatmodel/_sklearn.py")["dump"]


@pytest.mark.parametrize("name", MODELS)
def test_fixture_gives_its_librarys_answers(predict, name):
    np.testing.assert_allclose(predict(FORESTS / name), ANSWERS[name], rtol=1e-6)


@pytest.mark.parametrize(
    "name", ["lightgbm/labels.txt", "xgboost/labels.json", "ubjson/labels.ubj"]
)
def test_labels_become_the_codes_of_training(predict, name):
    got = predict(FORESTS / name, rows=FORESTS / "rows.csv")
    np.testing.assert_allclose(got, ANSWERS[name], rtol=1e-6)


def as_windows_saves(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def with_decimal_points(text):
    return json.dumps(json.loads(text, parse_int=float)).encode()


def pretty(text):
    return json.dumps(json.loads(text), indent="\t", sort_keys=True)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("lightgbm/labels.txt", as_windows_saves),
        ("lightgbm/labels.txt", lambda text: text.encode("utf-16")),
        ("lightgbm/linear.txt", lambda text: ("\nChurn\n" + text.replace("\n", " \n\n")).encode()),
        ("xgboost/labels.json", lambda text: as_windows_saves(pretty(text) + "\n")),
        ("xgboost/vector.json", lambda text: f'{{"Config": {{}}, "Model": {text}}}'.encode()),
        ("xgboost/labels.json", with_decimal_points),
        ("catboost/nested.json", lambda text: pretty(text).encode("utf-16")),
    ],
)
def test_another_way_of_saving_changes_nothing(predict, tmp_path, name, save):
    model = tmp_path / "model"
    model.write_bytes(save((FORESTS / name).read_text()))
    np.testing.assert_array_equal(predict(model), predict(FORESTS / name))


def test_best_iteration_is_announced_and_can_be_chosen(cli, predict, tmp_path):
    model = FORESTS / "xgboost/labels.json"
    assert "best_iteration 0" in cli("pack", model, "-o", tmp_path / "out", *BASELINE).stderr
    np.testing.assert_allclose(predict(model, "--iterations", "best"), ANSWERS["best"], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "iterations", "cause"),
    [
        ("xgboost/labels.json", 4, "4 rounds, but the model has 3"),
        ("lightgbm/labels.txt", "best", "no best_iteration"),
        ("onnx_forest/pipeline.onnx", 1, "no rounds"),
    ],
)
def test_iterations_that_do_not_exist(cli, tmp_path, name, iterations, cause):
    done = cli("pack", FORESTS / name, "-o", tmp_path / "out", "--iterations", iterations, status=1)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("name", "library", "features", "classes"),
    [
        ("lightgbm/labels.txt", "LightGBM", ["unit_price", "city", "store"], ["0", "1"]),
        ("ubjson/vector.ubj", "XGBoost", None, ["0", "1", "2"]),
        ("catboost/symmetric.json", "CatBoost", None, ["no", "yes"]),
        ("sklearn/labels.json", "scikit-learn", ["unit price", "city", "store"], None),
        ("onnx_forest/pipeline.onnx", "ONNX", None, ["0", "1"]),
    ],
)
def test_signature(cli, pack, name, library, features, classes):
    facts = json.loads(cli("inspect", pack(FORESTS / name, *BASELINE), "--json").stdout)
    assert facts["library"] == library
    assert (facts.get("feature_names") or None) == features
    assert (facts.get("classes") or None) == classes


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (
            "lightgbm/labels.txt",
            "objective=binary",
            "objective=new",
            'line 7: unknown objective "new"',
        ),
        ("lightgbm/labels.txt", "sigmoid:1", "sigmoid:1 cubed", '"cubed"'),
        ("lightgbm/labels.txt", "version=v4", "version=v5", "v2 to v4"),
        ("lightgbm/labels.txt", "tree_sizes=", "tree_sizes=1 ", "lists 4 trees"),
        ("lightgbm/labels.txt", "num_leaves=4", "num_leaves=5", "`leaf_value` has 4 entries"),
        ("lightgbm/labels.txt", "leaf_value=", "leaf_value=1,5", "not a valid number"),
        ("lightgbm/labels.txt", "feature_names=", "feature_names=x ", "`feature_names` has 4"),
        ("lightgbm/labels.txt", "end of parameters", "", "truncated"),
        ("xgboost/labels.json", "binary:logistic", "reg:new", 'unknown objective "reg:new"'),
        ("xgboost/labels.json", '"left_children":[1', '"left_children":[0', "cycle"),
        ("xgboost/labels.json", '"tree_info":[0', '"tree_info":[1', "tree 0: it feeds output 1"),
        ("xgboost/labels.json", '"base_score":"[', '"base_score":"[1,', "`base_score`"),
        ("xgboost/vector.json", '"split_type":[0', '"split_type":[1', "no set of categories"),
        ("catboost/symmetric.json", "Logloss", "Future", '"Future" is not supported'),
        ("catboost/symmetric.json", "FloatFeature", "EstimatedFeature", "is unknown"),
        (
            "catboost/nested.json",
            'flat_feature_index": 2',
            'flat_feature_index": 999999',
            "leaves out",
        ),
        ("catboost/nested.json", '"value": [', '"value": [1, ', "a scale and 4 biases"),
        ("sklearn/forest.json", '"initial":[0.0', '"initial":[null', "entry 0 of `initial`"),
        ("sklearn/forest.json", "identity", "probit", 'unknown link "probit"'),
    ],
)
def test_damage_is_named(cli, tmp_path, name, old, new, cause):
    text = (FORESTS / name).read_text().partition("\npandas_categorical")[0]
    model = tmp_path / "damaged.model"
    model.write_text(text.replace(old, new, 1))
    message = cli("pack", model, "-o", tmp_path / "out", status=1).stderr
    assert "damaged.model" in message
    assert cause in message
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(
    ("release", "offsets", "stored", "labels"),
    [
        (4, [0, 4, 11, 15], "BernZürichOslo", ["Bern", "Zürich", "Oslo"]),
        (2, [0, 4, 10, 14], "BernZürichOsl", ["Bern", "Zürich", "(lost label 2)"]),
        (4, [0, 1, 2, 4], "éü", ["é", "ü", "(lost label 2)"]),
        (2, [0, 2, 4, 5], "éüa", ["éü", "(lost label 1)", "(lost label 2)"]),
    ],
)
def test_labels_that_old_xgboost_cut_by_characters(cli, tmp_path, release, offsets, stored, labels):
    document = json.loads((FORESTS / "xgboost/labels.json").read_text())
    document["version"] = [3, release, 0]
    values = np.frombuffer(stored.encode(), np.int8).tolist()
    model = document["learner"]["gradient_booster"]["gbtree"]["model"]
    model["cats"]["enc"][1] = {"offsets": offsets, "values": values}
    (tmp_path / "model").write_text(json.dumps(document))
    notes = cli("pack", tmp_path / "model", "-o", tmp_path / "out", *BASELINE).stderr
    facts = json.loads(cli("inspect", tmp_path / "out", "--json").stdout)
    assert facts["categories"][0]["labels"] == labels
    assert ("has lost" in notes) == ("lost" in labels[-1])


def test_sklearn_options_that_cannot_be_packed(dump):
    from sklearn import ensemble, linear_model, tree

    x, y = np.arange(20.0).reshape(10, 2), np.arange(10) % 2
    start = linear_model.LinearRegression()
    for estimator, cause in [
        (tree.DecisionTreeRegressor(), "not fitted"),
        (tree.DecisionTreeClassifier().fit(x, np.column_stack([y, y])), "several targets"),
        (tree.DecisionTreeClassifier().fit(x, y * 0), "only one class"),
        (ensemble.GradientBoostingRegressor(init=start, n_estimators=1).fit(x, y), "init="),
    ]:
        with pytest.raises(ValueError, match=cause):
            dump(estimator)
