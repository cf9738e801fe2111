"""Pipelines: what is refused, every way in, and cases that random draws seldom reach."""

import re
import zipfile

import catboost
import fatmodel
import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import xgboost
from random_pipelines import RELEASE, draw_rows
from sklearn import ensemble, impute, linear_model, model_selection, multiclass, neighbors, tree
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline, make_union

TRAIN = draw_rows(np.random.default_rng(0), 200)
CHURN = np.where((TRAIN.city == "Bern") ^ (TRAIN.price > 1) ^ TRAIN.plan.isna(), "gone", "kept")
X = TRAIN[["normal", "price", "grade"]].to_numpy()
Y = X @ [1, 2, 30]
LIGHTGBM = {"n_estimators": 8, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}


@pytest.fixture
def packed(tmp_path):
    def pack(model, **options):
        out = tmp_path / "model.fatm"
        return fatmodel.load(fatmodel.pack(model, out, variants="x86-64", **options))

    return pack


def strict(last):
    """It raises for an unknown city or zip, and for a gap in the price if `last` does."""
    prepare = make_column_transformer(
        (pre.OneHotEncoder(), ["city", "zip"]),
        (pre.OneHotEncoder(handle_unknown="ignore"), ["plan"]),
        (pre.StandardScaler(), ["price"]),
    )
    return make_pipeline(prepare, last).fit(TRAIN, CHURN)


@pytest.fixture(scope="module", params=["forest", "linear"])
def churn(request, tmp_path_factory):
    lasts = {
        "forest": ensemble.GradientBoostingClassifier(n_estimators=5),
        "linear": linear_model.LogisticRegression(),
    }
    pipeline = strict(lasts[request.param])
    return pipeline, fatmodel.pack(pipeline, tmp_path_factory.mktemp("churn") / "churn.fatm")


def as_array(model, frame):
    codes = {
        name: frame[name].map({label: i for i, label in enumerate(labels)})
        for name, labels in model.labels.items()
    }
    return frame.assign(id=0, **codes).to_numpy(float)


def test_every_variant_gives_the_same_bits_from_csv(churn, runners, tmp_path):
    pipeline, archive = churn
    want = fatmodel.load(archive).predict(TRAIN)
    np.testing.assert_allclose(want, pipeline.predict_proba(TRAIN)[:, 1], rtol=1e-12)
    TRAIN.to_csv(tmp_path / "rows.csv", index=False)
    for variant, runner in runners(archive).items():
        runner(
            "predict",
            archive,
            tmp_path / "rows.csv",
            "--variant",
            variant,
            "-o",
            tmp_path / "out.npy",
        )
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), want)
        runner("verify", archive, "--variant", variant)


def test_every_container_gives_the_classes(churn, cli, tmp_path):
    pipeline, archive = churn
    model, want = fatmodel.load(archive), pipeline.predict(TRAIN).tolist()
    used = TRAIN[["price", "plan", "zip", "city"]]
    containers = [
        used,
        used.astype({"city": "category", "zip": "category"}),
        TRAIN.assign(id=pd.Timestamp("2024-01-01")),  # a dropped column may hold anything
        pl.from_pandas(TRAIN),
        pl.from_pandas(TRAIN).to_arrow(),
        used.to_dict("records"),
        as_array(model, TRAIN),
    ]
    for rows in containers:
        assert model.predict_class(rows).tolist() == want
    used.to_csv(tmp_path / "rows.csv", index=False)
    assert cli("predict", archive, tmp_path / "rows.csv", "--class").stdout.split()[1:] == want
    np.testing.assert_allclose(
        model.predict(used, raw_score=True), pipeline.decision_function(TRAIN), atol=1e-12
    )


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("city", "Paris", "is not a category"),
        ("city", np.nan, "is a missing value"),
        ("zip", 7, "is not among the categories"),
        ("price", np.nan, "is a missing value"),
        ("price", np.inf, "within the range"),
    ],
)
def test_a_row_that_the_library_refuses_gets_no_number(churn, cli, tmp_path, column, value, cause):
    pipeline, archive = churn
    model, rows = fatmodel.load(archive), TRAIN[:20].copy()
    rows.loc[11, column] = value
    with pytest.raises(ValueError, match=r"unknown categor|NaN|infinity"):
        pipeline.predict(rows)
    for given in (rows, rows.to_dict("records"), rows.to_dict("records")[11], pl.from_pandas(rows)):
        with pytest.raises(ValueError, match=f"column '{column}' .*{cause}"):
            model.predict_class(given)
    with pytest.raises(ValueError, match=f"row 11: column '{column}'"):
        model.predict(as_array(model, rows))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    done = cli("predict", archive, tmp_path / "rows.csv", status=1)
    assert cause in done.stderr
    assert not done.stdout


def test_an_unknown_label_that_is_allowed_warns(churn):
    pipeline, archive = churn
    rows = TRAIN[:9].assign(plan="gold")
    with pytest.warns(UserWarning, match="'gold'.*answer for unknown ones"):
        got = fatmodel.load(archive).predict_proba(rows)
    np.testing.assert_allclose(got, pipeline.predict_proba(rows), rtol=1e-12)


USER = """
#include <stdio.h>
#include "churn.h"
static _Alignas(64) unsigned char scratch[CHURN_SCRATCH_SIZE];
int main(void)
{
    double rows[] = {%s}, out[2];
    if (churn_self_test(scratch) || churn_predict_f64(rows, 2, out, 0, scratch))
        return 1;
    printf("%%a %%d %%s", out[0], out[1] != out[1], churn_labels(3)[(int)rows[3]]);
}
"""


def test_export(churn, run, tmp_path):
    pipeline, archive = churn
    model = fatmodel.load(archive)
    rows = np.nan_to_num(as_array(model, TRAIN.dropna()[:2]))
    rows[1, 3] = len(model.labels["city"])  # unknown
    built = fatmodel.export(
        pipeline, tmp_path, target="x86_64-linux-gnu", name="churn", cpu="nehalem"
    )
    (tmp_path / "main.c").write_text(USER % ", ".join(map(float.hex, rows.ravel())))
    run("gcc", tmp_path / "main.c", built, "-o", tmp_path / "main")
    want = [model.predict(rows[:1])[0], "1", TRAIN.dropna().city.iloc[0]]
    answer, *rest = run(tmp_path / "main").stdout.split()
    assert [float.fromhex(answer), *rest] == want


class Shifted(pre.StandardScaler):
    def transform(self, X, copy=None):
        return super().transform(X) + 1


class Logged(pre.StandardScaler):
    def fit(self, X, y=None):
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (impute.KNNImputer(), r"step 'prepare > odd' \(KNNImputer\): this transformer is not supp"),
        (Shifted(), r"'prepare > odd' \(Shifted\): Shifted overrides `transform`"),
        (pre.FunctionTransformer(lambda x: x + 1), "'<lambda>' is Python code"),
        (pre.FunctionTransformer(np.tan), "numpy.tan is not supported"),
        (pre.FunctionTransformer(np.sqrt, kw_args={"where": False}), "`kw_args` are not supported"),
    ],
)
def test_other_steps_are_refused_by_name_and_place(packed, step, message):
    steps = [("prepare", Pipeline([("odd", step)])), ("model", tree.DecisionTreeRegressor())]
    pipeline = Pipeline(steps)
    pipeline[0].fit(X)
    pipeline[1].fit(X, Y)
    with pytest.raises(fatmodel.PackError, match=message):
        packed(pipeline)


def test_what_else_is_refused(packed, monkeypatch):
    pipeline = make_pipeline(Logged(), linear_model.Ridge())
    with pytest.raises(fatmodel.PackError, match=r"'logged' \(Logged\): it is not fitted"):
        packed(pipeline)
    np.testing.assert_allclose(packed(pipeline.fit(X, Y)).predict(X), pipeline.predict(X))
    with pytest.raises(
        fatmodel.PackError, match=r"\(KNeighborsRegressor\): this is not a predictor"
    ):
        packed(make_pipeline(Logged(), neighbors.KNeighborsRegressor()).fit(X, Y))
    with pytest.raises(fatmodel.PackError, match="--iterations"):
        packed(pipeline, iterations=3)
    with monkeypatch.context() as patch:
        patch.setattr(linear_model.Ridge, "_get_param_names", lambda: ["alpha", "offset"])
        with pytest.raises(fatmodel.PackError, match="parameter `offset` is unknown"):
            packed(pipeline)
    monkeypatch.setattr(sklearn, "__version__", "1.11.0")
    with pytest.raises(fatmodel.PackError, match=r"1\.11 is newer"):
        packed(pipeline)


def test_none_beside_nan_is_refused(packed):
    rows = np.array([["a"], [None], [np.nan], ["b"]], object)
    for steps in ([], [impute.SimpleImputer(strategy="constant")]):
        pipeline = make_pipeline(*steps, pre.OneHotEncoder(), linear_model.Ridge()).fit(rows, Y[:4])
        with pytest.raises(fatmodel.PackError, match="None is a category of its own"):
            packed(pipeline)
    frame = pd.DataFrame({"c": rows[[0, 1, 3], 0]}, dtype=object)
    pipeline = make_pipeline(pre.OneHotEncoder(), linear_model.Ridge()).fit(frame, Y[:3])
    np.testing.assert_allclose(packed(pipeline).predict(frame), pipeline.predict(frame))


def test_saved_objects_get_the_lines_to_run(cli, tmp_path):
    joblib.dump(linear_model.Ridge(), tmp_path / "model.joblib")
    joblib.dump(linear_model.Ridge(), tmp_path / "model.gz")
    with zipfile.ZipFile(tmp_path / "model.skops", "w") as file:
        file.writestr("schema.json", "{}")
    (tmp_path / "mlflow").mkdir()
    (tmp_path / "mlflow/MLmodel").write_text("artifact_path: model\nflavors:\n  sklearn: {}\n")
    loaders = {
        "model.joblib": "joblib.load",
        "model.gz": "joblib.load",
        "model.skops": "skops.io.load",
        "mlflow": "mlflow.sklearn.load_model",
    }
    for name, loader in loaders.items():
        message = cli("pack", tmp_path / name, "-o", tmp_path / "out", status=1).stderr
        assert re.search(rf"model = {loader}\(.*\n +fatmodel.pack\(model, ", message)


def test_float32_is_computed_as_such_or_refused(packed):
    narrow = X.astype(np.float32)
    pipeline = make_pipeline(pre.StandardScaler(), xgboost.XGBRegressor(n_estimators=5, n_jobs=1))
    pipeline.fit(narrow, Y)
    wide = packed(pipeline)
    np.testing.assert_array_equal(wide.predict(X), pipeline.predict(X))
    for rows in (narrow, pd.DataFrame(narrow), pl.DataFrame(narrow)):
        with pytest.raises(TypeError, match="is float32, but the pipeline is packed for float64"):
            wide.predict(rows)
    model = packed(pipeline, example_rows=narrow[:1])
    np.testing.assert_array_equal(model.predict(narrow), pipeline.predict(narrow))
    with pytest.raises(TypeError, match="packed for float32"):
        model.predict(X)


@pytest.mark.parametrize(
    ("step", "shown", "refused"),
    [
        (pre.StandardScaler(), None, [("float16", "int64")]),
        (pre.FunctionTransformer(np.log1p), None, [("float64", "int8")]),
        ("passthrough", ("float32", "float32"), [("float64", "float32")]),
        (
            pre.StandardScaler(),
            ("float32", "int8"),
            [("float32", "int64"), ("int64", "int8"), ("Float32", "int8"), ("float32", "Int8")],
        ),
    ],
)
def test_types_that_the_steps_would_round_otherwise_are_refused(packed, step, shown, refused):
    def typed(types):
        names = ["price", "visits"]
        return TRAIN[names].astype(dict(zip(names, types, strict=True)))

    frame = typed(shown or ("float64", "int64"))
    pipeline = make_pipeline(step, lightgbm.LGBMRegressor(**LIGHTGBM)).fit(frame, Y)
    model = packed(pipeline, example_rows=frame[:1] if shown else None)
    np.testing.assert_array_equal(model.predict(frame), pipeline.predict(frame))
    for types in refused:
        with pytest.raises(TypeError, match="but the pipeline is packed for"):
            model.predict(typed(types))
    with pytest.raises(ValueError, match="nullable float32"):
        packed(pipeline, example_rows=typed(("Float32", "int8")))


def test_large_integers_are_rounded_as_in_the_library_or_refused(packed):
    rows, target = 2**30 + np.arange(200).reshape(-1, 1) * 7, np.arange(200) // 9 % 2
    picked = make_column_transformer(("passthrough", [0]))
    pipeline = make_pipeline(picked, lightgbm.LGBMRegressor(**LIGHTGBM)).fit(rows * 1.0, target)
    assert (pipeline.predict(rows) != pipeline.predict(rows * 1.0)).any()
    with pytest.raises(fatmodel.PackError, match=r"column 0 .* beyond 2\^24.*example_rows"):
        packed(pipeline)
    with pytest.raises(fatmodel.PackError, match="Make that column float64"):
        packed(pipeline, example_rows=rows[:1])
    model = packed(pipeline, example_rows=rows[:1] * 1.0)
    np.testing.assert_array_equal(model.predict(rows * 1.0), pipeline.predict(rows * 1.0))
    for given in rows, pd.DataFrame(rows), pl.DataFrame(rows):
        with pytest.raises(TypeError, match="is int64, but the pipeline is packed for float64"):
            model.predict(given)
    frame = pd.DataFrame({"large": rows[:, 0], "other": 1.0})
    pipeline[0].transformers = [("both", "passthrough", [0, 1])]
    model = packed(pipeline.fit(frame, target), example_rows=frame[:1])
    np.testing.assert_array_equal(model.predict(frame), pipeline.predict(frame))
    with pytest.raises(TypeError, match="'other' is int8"):
        model.predict(frame.astype({"other": "int8"}))
    picked = make_column_transformer(("passthrough", [0]))
    rows <<= 30
    pipeline = make_pipeline(picked, tree.DecisionTreeRegressor()).fit(rows, target)
    with pytest.raises(fatmodel.PackError, match=r"beyond 2\^53.*Make that column float64"):
        packed(pipeline, example_rows=rows[:1])
    both = make_column_transformer(("passthrough", [0]), (pre.StandardScaler(), [0]))
    pipeline = make_pipeline(both, tree.DecisionTreeRegressor()).fit(rows, target)
    np.testing.assert_array_equal(packed(pipeline).predict(rows), pipeline.predict(rows))


def test_values_beside_each_threshold_take_the_same_branch(packed):
    steps = pre.RobustScaler(), pre.MinMaxScaler(), pre.StandardScaler()
    pipeline = make_pipeline(*steps, lightgbm.LGBMRegressor(**LIGHTGBM)).fit(X[:, :1], Y)
    thresholds = pipeline[-1].booster_.trees_to_dataframe().threshold.dropna().to_numpy()
    near = pipeline[:-1].inverse_transform(thresholds[:, None])
    rows = (near + np.spacing(near) * np.arange(-40, 41)).reshape(-1, 1)
    np.testing.assert_array_equal(
        packed(pipeline).predict(rows, pred_leaf=True), pipeline.predict(rows, pred_leaf=True)
    )


def test_boosters_keep_their_own_categories(packed):
    columns = ["city", "zip", "price"]
    frame = TRAIN[columns].astype({"city": "category", "zip": "category"})
    rows = pd.concat([TRAIN[columns], TRAIN[columns][:9].assign(city="Paris", zip=7)]).astype(
        {"city": "category", "zip": "category"}
    )
    prepare = make_column_transformer((pre.StandardScaler(), ["price"]), remainder="passthrough")
    prepare.set_output(transform="pandas")
    booster = lightgbm.LGBMClassifier(min_data_per_group=2, **LIGHTGBM)
    histogram = ensemble.HistGradientBoostingClassifier(
        max_iter=4, categorical_features="from_dtype"
    )
    search = model_selection.GridSearchCV(booster, {}, cv=2)
    for estimator in (make_pipeline(prepare, booster), make_pipeline(prepare, histogram), search):
        model = packed(estimator.fit(frame, CHURN))
        with pytest.warns(UserWarning, match="not a category"):
            got = model.predict_proba(rows)
        np.testing.assert_allclose(got, estimator.predict_proba(rows), rtol=1e-12)


def test_example_rows_show_a_booster_within_its_categories(packed):
    frame = TRAIN[["member", "city", "visits", "price"]].astype({"city": "category"})
    prepare = make_column_transformer((pre.StandardScaler(), ["price"]), remainder="passthrough")
    prepare.set_output(transform="pandas")
    light = make_pipeline(prepare, lightgbm.LGBMRegressor(min_data_per_group=2, **LIGHTGBM))
    target = (TRAIN.city == "Zürich") + TRAIN.visits % 2
    model = packed(light.fit(frame, target))  # labels that are text need no examples
    np.testing.assert_array_equal(model.predict(frame), light.predict(frame))
    frame = frame.astype({"visits": "category"})
    with pytest.raises(fatmodel.PackError, match="Show that with example_rows"):
        packed(light.fit(frame, target))
    booster = xgboost.XGBRegressor(n_estimators=3, n_jobs=1, enable_categorical=True)
    for pipeline in light, make_pipeline(prepare, booster).fit(frame, target):
        model = packed(pipeline, example_rows=frame[:1])
        np.testing.assert_array_equal(model.predict(frame), pipeline.predict(frame))


def test_members_that_were_fitted_apart_predict_their_own_classes(packed):
    target = np.where(TRAIN.price > 1, 4, 1)
    members = [("tree", tree.DecisionTreeClassifier(max_depth=2).fit(X, target))]
    stack = ensemble.StackingClassifier(members, cv="prefit", stack_method="predict").fit(X, target)
    np.testing.assert_allclose(packed(stack).predict_proba(X), stack.predict_proba(X), rtol=1e-9)
    members = [
        ("raw", xgboost.XGBClassifier(n_estimators=1, n_jobs=1, objective="binary:logitraw"))
    ]
    stack = ensemble.StackingClassifier(members, cv=2, stack_method="predict").fit(X, target)
    with pytest.raises(fatmodel.PackError, match="no `predict` that can be packed"):
        packed(stack)


@pytest.mark.skipif(RELEASE < (1, 7), reason="needs scikit-learn 1.7")
def test_a_fixed_threshold_needs_no_fitting(packed):
    inner = strict(linear_model.LogisticRegression())
    fixed = model_selection.FixedThresholdClassifier(inner, threshold=0.3)
    np.testing.assert_array_equal(packed(fixed).predict_class(TRAIN), fixed.predict(TRAIN))


def test_catboost_takes_filled_labels(packed):
    prepare = make_column_transformer(
        (impute.SimpleImputer(strategy="constant"), ["plan"]),
        ("passthrough", ["city"]),
        (pre.StandardScaler(), ["price"]),
    )
    last = catboost.CatBoostClassifier(
        8, depth=4, cat_features=[0, 1], verbose=0, thread_count=1, allow_writing_files=False
    )
    pipeline = make_pipeline(prepare, last).fit(TRAIN, CHURN)
    model, rows = packed(pipeline), pd.concat([TRAIN, TRAIN[:9].assign(city="Paris")])
    np.testing.assert_allclose(model.predict_proba(rows), pipeline.predict_proba(rows), rtol=1e-12)
    with pytest.raises(ValueError, match=r"column 'city' .* missing value"):
        model.predict(rows.assign(city=None))


def test_classes_follow_scores_that_are_too_large_for_probabilities(packed):
    three = np.digitize(Y, np.quantile(Y, [0.3, 0.6]))
    logistic = linear_model.SGDClassifier("log_loss", random_state=0)
    for estimator in (logistic, multiclass.OneVsRestClassifier(logistic)):
        rows = X * 1e4 - 2e3
        estimator.fit(X, three)
        assert (np.diff(np.sort(estimator.predict_proba(rows))[:, -2:]) == 0).any()
        np.testing.assert_array_equal(
            packed(estimator).predict_class(rows), estimator.predict(rows)
        )


def test_less_usual_estimators(packed):
    union = make_union(pre.FunctionTransformer(np.sin), pre.Binarizer(threshold=0.2), "drop")
    regressors = [
        make_pipeline(union, "passthrough", linear_model.HuberRegressor(max_iter=500)),
        make_pipeline(pre.PowerTransformer("box-cox"), linear_model.RANSACRegressor()),
        make_pipeline(pre.StandardScaler(), lightgbm.LGBMRegressor(linear_tree=True, **LIGHTGBM)),
        make_pipeline(
            pre.FunctionTransformer(np.log1p), pre.KBinsDiscretizer(3), linear_model.Ridge()
        ),
    ]
    rows = np.abs(X) + 0.1
    for estimator in regressors:
        np.testing.assert_allclose(
            packed(estimator.fit(rows, Y)).predict(rows), estimator.predict(rows)
        )
    forest = ensemble.IsolationForest(n_estimators=5, max_features=2, random_state=0).fit(X)
    model = packed(forest)
    np.testing.assert_array_equal(model.predict_class(X), forest.predict(X))
    np.testing.assert_allclose(
        model.predict(X, raw_score=True), forest.decision_function(X), atol=1e-15
    )


@pytest.mark.parametrize(
    "encoder", [pre.OneHotEncoder(), pre.TargetEncoder(target_type="continuous")]
)
def test_a_column_of_100_000_labels(packed, tmp_path, encoder):
    frame = pd.DataFrame({"item": [f"item {i}" for i in range(100_000)]})
    target = np.random.default_rng(0).normal(size=len(frame))
    encoder.fit(frame, target)
    last = tree.DecisionTreeRegressor(max_leaf_nodes=200, max_depth=30)
    pipeline = make_pipeline(encoder, last.fit(encoder.transform(frame[::200]), target[::200]))
    np.testing.assert_array_equal(packed(pipeline).predict(frame), pipeline.predict(frame))
    assert (tmp_path / "model.fatm").stat().st_size < 20 * len(frame)


def test_the_readme_example_runs(root, tmp_path, monkeypatch):
    source = "".join(re.findall(r"```python\n(.*?)```", (root / "README.md").read_text(), re.S))
    monkeypatch.chdir(tmp_path)
    names = {"frame": TRAIN, "churned": CHURN}
    exec(source, names)
    np.testing.assert_array_equal(
        names["model"].predict_class(TRAIN), names["pipeline"].predict(TRAIN)
    )
