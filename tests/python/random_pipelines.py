"""Draws scikit-learn pipelines, with rows to fit them on and rows to try them on."""

from dataclasses import dataclass

import catboost
import lightgbm
import numpy as np
import pandas as pd
import sklearn
import xgboost
from sklearn import (
    calibration,
    compose,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    model_selection,
    multiclass,
    multioutput,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)

RELEASE = tuple(map(int, sklearn.__version__.split(".")[:2]))
NUMBERS = ["normal", "visits", "price", "gappy", "grade"]
LABELS = ["city", "plan", "zip", "member"]


def draw_rows(random, count, *, unseen=False):
    """`unseen` adds labels, gaps and magnitudes that training lacks."""
    frame = pd.DataFrame(
        {
            "id": [f"row {i}" for i in range(count)],
            "normal": random.normal(size=count),
            "visits": random.poisson(2, count),
            "city": random.choice(
                ["Bern", "Zürich", "a,b", "Oslo", "Rome"], count, p=[0.4, 0.3, 0.2, 0.07, 0.03]
            ).astype(object),
            "price": random.lognormal(size=count).round(1) + 0.1,
            "gappy": np.where(
                random.random(count) < 0.2, np.nan, random.integers(-3, 9, count) / 10
            ),
            "plan": random.choice(np.array(["free", "pro", "1x", np.nan], object), count),
            "zip": random.choice([1000, 3011, 8001, -5], count),
            "grade": random.integers(0, 4, count) * 0.1,
            "member": random.random(count) < 0.4,
        }
    )
    if unseen:
        odd = {
            "city": "Paris",
            "plan": "gold",
            "zip": 7,
            "normal": np.nan,
            "price": 1e6,
            "visits": 40,
        }
        for name, value in (*odd.items(), ("city", np.nan), ("price", 0.0), ("grade", -2.5)):
            frame.loc[random.choice(count // 8, 1), name] = value
    return frame


@dataclass
class Case:
    estimator: object
    train: pd.DataFrame
    rows: pd.DataFrame
    target: np.ndarray
    folds: bool  # it is a forest behind steps that take one column at a time


class Drawer:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.as_frames = self.chance(0.3)
        self.is_float32 = self.chance(0.15)
        self.folds = True

    def chance(self, share=0.5):
        return bool(self.random.random() < share)

    def one(self, *options):
        return options[self.random.integers(len(options))]

    def scaler(self):
        return self.one(
            preprocessing.StandardScaler(with_mean=self.chance(0.8), with_std=self.chance(0.8)),
            preprocessing.MinMaxScaler((-1, 2.3), clip=self.chance()),
            preprocessing.MaxAbsScaler(),
            preprocessing.RobustScaler(with_centering=self.chance(), unit_variance=self.chance()),
        )

    def curve(self):
        functions = np.abs, np.square, np.negative, np.floor, np.sign
        if not self.is_float32:
            functions += np.log1p, np.tanh, np.cbrt, np.arcsinh
        return self.one(
            preprocessing.FunctionTransformer(self.one(*functions)),
            self.scaler()
            if self.is_float32
            else preprocessing.PowerTransformer(standardize=self.chance()),
            preprocessing.QuantileTransformer(
                n_quantiles=self.one(7, 50), output_distribution=self.one("uniform", "normal")
            ),
        )

    def imputer(self):
        return impute.SimpleImputer(
            strategy=self.one("mean", "median", "most_frequent", "constant"),
            fill_value=self.one(None, -1.0),
            add_indicator=self.chance(),
        )

    def number_steps(self, fills, mixes):
        steps = [self.imputer()] if (fills := fills or self.chance()) else []
        steps += [self.curve()] * self.chance() + [self.scaler()] * self.chance(0.7)
        if fills and mixes:
            self.folds = False
            steps.append(
                self.one(
                    decomposition.PCA(2, whiten=self.chance()),
                    preprocessing.PolynomialFeatures(
                        self.one(2, 3), interaction_only=self.chance()
                    ),
                )
            )
        elif fills and self.chance(0.3):
            encode = self.one("ordinal", "onehot-dense", *["onehot"] * (not self.as_frames))
            bins = preprocessing.KBinsDiscretizer(
                4, encode=encode, strategy=self.one("uniform", "quantile")
            )
            steps.append(self.one(bins, bins, preprocessing.Binarizer(threshold=0.1)))
        return pipeline.make_pipeline(*steps) if steps else "passthrough"

    def encoder(self, kind):
        rare = self.one({}, {}, {"min_frequency": 25}, {"max_categories": 3})
        one_hot = preprocessing.OneHotEncoder(
            handle_unknown=self.one("ignore", "infrequent_if_exist", "error"),
            drop=self.one(None, None, "first", "if_binary"),
            sparse_output=not self.as_frames and self.chance(0.8),
            dtype=self.one(np.float64, np.float64, np.float32, np.int8),
            **rare,
        )
        unknown = self.one({}, *[{"handle_unknown": "use_encoded_value", "unknown_value": -1}] * 2)
        ordinal = preprocessing.OrdinalEncoder(encoded_missing_value=-2, **unknown, **rare)
        target = preprocessing.TargetEncoder(
            target_type="continuous" if kind == "regression" else "auto"
        )
        return self.one(one_hot, one_hot, ordinal, target)

    def steps(self, kind, fills, mixes):
        text = [self.encoder(kind)]
        if self.chance():
            text.insert(
                0,
                impute.SimpleImputer(
                    strategy=self.one("most_frequent", "constant"), add_indicator=self.chance(0.3)
                ),
            )
        floats = compose.make_column_selector("^(normal|gappy)$")
        branches = [
            (
                "first",
                self.number_steps(fills, mixes),
                self.one(["normal", "gappy"], [1, 5], floats),
            ),
            ("second", self.number_steps(fills, False), self.one(["visits", "price"], ["price"])),
            ("text", pipeline.make_pipeline(*text), ["city", "plan"]),
            ("codes", self.encoder(kind), self.one(["zip", "member"], ["zip", "visits"])),
            ("id", "drop", ["id"]),
        ]
        columns = compose.ColumnTransformer(
            [branches[i] for i in self.random.permutation(len(branches))],
            remainder=self.one("drop", "passthrough", self.scaler()),
            sparse_threshold=self.one(0.3, 1.0, 0.0),
            transformer_weights=self.one(None, None, {"text": 0.5}) if not self.as_frames else None,
        )
        steps = [columns]
        if self.chance(0.2):
            steps.append(
                self.one(
                    preprocessing.MaxAbsScaler(), preprocessing.StandardScaler(with_mean=False)
                )
            )
        if self.chance(0.25):
            steps.append(
                self.one(
                    feature_selection.VarianceThreshold(0.05),
                    feature_selection.SelectKBest(feature_selection.f_regression, k=6),
                )
            )
        return steps

    def forest(self, kind):
        name = "Regressor" if kind == "regression" else "Classifier"
        module, family, options = self.one(
            *[
                (
                    lightgbm,
                    "LGBM",
                    {"n_estimators": 8, "min_child_samples": 3, "verbose": -1, "n_jobs": 1},
                )
            ]
            * 2,
            *[(xgboost, "XGB", {"n_estimators": 6, "n_jobs": 1, "tree_method": "hist"})] * 2,
            (
                catboost,
                "CatBoost",
                {
                    "iterations": 5,
                    "depth": 4,
                    "verbose": 0,
                    "thread_count": 1,
                    "allow_writing_files": False,
                },
            ),
            (
                ensemble,
                self.one("RandomForest", "ExtraTrees", "GradientBoosting"),
                {"n_estimators": 4},
            ),
            (ensemble, "HistGradientBoosting", {"max_iter": 5, "min_samples_leaf": 3}),
            (tree, "DecisionTree", {}),
        )
        return getattr(module, family + name)(random_state=0, **options)

    def linear(self, kind):
        layers = {
            "hidden_layer_sizes": (6, 4),
            "max_iter": 10,
            "activation": self.one("relu", "tanh", "logistic"),
        }
        if kind == "regression":
            return self.one(
                linear_model.Ridge(),
                linear_model.LinearRegression(fit_intercept=False),
                linear_model.Lasso(0.01),
                linear_model.PoissonRegressor(max_iter=10),
                linear_model.TweedieRegressor(max_iter=10),
                neural_network.MLPRegressor(**layers),
            )
        return self.one(
            linear_model.LogisticRegression(max_iter=20),
            linear_model.SGDClassifier(
                self.one("log_loss", "modified_huber", "hinge"), alpha=0.1, max_iter=5
            ),
            linear_model.RidgeClassifier(),
            svm.LinearSVC(max_iter=20),
            neural_network.MLPClassifier(**layers),
        )

    def wrapper(self, kind, inner):
        other = (
            linear_model.Ridge()
            if kind == "regression"
            else linear_model.LogisticRegression(max_iter=20)
        )
        members = [
            ("inner", inner),
            ("none", "drop"),
            ("other", self.whole(kind, other, True, False)),
        ]
        search = model_selection.GridSearchCV(inner, {}, cv=2)
        if kind == "regression":
            curve = self.one(
                self.scaler(),
                preprocessing.PowerTransformer(),
                preprocessing.QuantileTransformer(n_quantiles=20),
            )
            return self.one(
                search,
                ensemble.VotingRegressor(members, weights=[2, 5, 1]),
                ensemble.StackingRegressor(members, self.one(None, self.forest(kind)), cv=2),
                compose.TransformedTargetRegressor(inner, func=np.log1p, inverse_func=np.expm1),
                compose.TransformedTargetRegressor(inner, transformer=curve),
            )
        methods = ["sigmoid", "isotonic"] + ["temperature"] * (RELEASE >= (1, 8))
        options = [
            search,
            calibration.CalibratedClassifierCV(inner, method=self.one(*methods), cv=2),
            calibration.CalibratedClassifierCV(
                inner, method=self.one(*methods), cv=2, ensemble=False
            ),
            ensemble.VotingClassifier(
                members, voting=self.one("soft", "hard"), weights=self.one(None, [2, 5, 1])
            ),
            ensemble.StackingClassifier(members, cv=2),
            multiclass.OneVsRestClassifier(inner),
        ]
        if kind == "binary" and RELEASE >= (1, 5):
            options += [
                model_selection.FixedThresholdClassifier(
                    inner, threshold=self.one(0.25, "auto"), pos_label=self.one(None, 0)
                ),
                model_selection.TunedThresholdClassifierCV(inner, cv=2, thresholds=5),
            ]
        return self.one(*options)

    def whole(self, kind, last, fills, mixes):
        steps = self.steps(kind, fills, mixes)
        if self.chance(0.2):
            steps = [pipeline.make_pipeline(*steps)]
        whole = pipeline.make_pipeline(*steps, last)
        for step in steps if self.as_frames else ():
            step.set_output(transform="pandas")
        return whole

    def case(self, family):
        """`family` is "forest", "linear" or "wrapper"."""
        train, rows = draw_rows(self.random, 160), draw_rows(self.random, 120, unseen=True)
        if self.is_float32:
            narrow = dict.fromkeys(["normal", "price", "gappy", "grade"], np.float32)
            train, rows = train.astype(narrow), rows.astype(narrow)
        signal = (
            train.normal + train.gappy.fillna(1) * 2 + (train.city == "Bern") + train.plan.isna()
        )
        signal = (
            signal + np.log(train.price) + train.visits / 2 + (train.zip == 1000) + train.member
        ).to_numpy(float)
        kind = self.one("regression", "binary", "multiclass")
        cuts = np.quantile(signal, [0.5] if kind == "binary" else [0.3, 0.6])
        target = np.exp(signal / 4) if kind == "regression" else np.digitize(signal, cuts)
        is_forest = family == "forest" or (family == "wrapper" and self.chance())
        last = self.forest(kind) if is_forest else self.linear(kind)
        takes_gaps = type(last).__name__.startswith(("LGBM", "XGB", "CatBoost", "Hist"))
        if family == "wrapper" and self.chance(0.1):
            last = ensemble.IsolationForest(
                n_estimators=5, max_features=self.one(1.0, 0.6), contamination=0.2
            )
            return Case(self.whole(kind, last, True, False), train, rows, target, False)
        if family == "wrapper" and self.chance(0.1):
            many = (
                multioutput.MultiOutputRegressor
                if kind == "regression"
                else multioutput.MultiOutputClassifier
            )
            whole = many(self.whole(kind, last, True, False))
            return Case(whole, train, rows, np.column_stack([target, target[::-1]]), False)
        estimator = self.whole(kind, last, not takes_gaps, self.chance(0.25))
        if family == "wrapper":
            estimator = self.wrapper(kind, estimator)
        return Case(estimator, train, rows, target, self.folds and family == "forest")
