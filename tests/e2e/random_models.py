"""Small models trained with random options, with awkward rows and each library's answers."""

import json
from dataclasses import dataclass, field

import numpy as np

N_TRAINING_ROWS = 160
N_AWKWARD_ROWS = 600
ZERO_BAND = float(np.float32(1e-35))
SPECIAL_VALUES = [
    *(np.nan, 0.0, -0.0, 5e-324, -5e-324, 1e-45, 1e-36, -1e-36, ZERO_BAND, -ZERO_BAND),
    *(-0.5, -1.0, 0.999999999, 2.5, 31.0, 32.0, 99.0, 2.0**24, 2.0**31, 2.0**32 + 1, 3e38, -3e38),
]
HUGE_VALUES = [np.inf, -np.inf, 1e300, -1e300]


@dataclass
class Case:
    options: dict
    rows: np.ndarray
    prediction: np.ndarray
    raw: np.ndarray | None = None
    leaves: np.ndarray | None = None
    rtol: float = 1e-12
    atol: float = 1e-15
    pack_flags: list = field(default_factory=list)


def pick(random, *choices):
    return choices[random.integers(len(choices))]


class Table:
    """Training data. The last `n_categorical` columns hold category codes."""

    def __init__(self, random, missing=True, categories=True):
        self.random = random
        n = N_TRAINING_ROWS
        kinds = [
            lambda: random.normal(size=n),
            lambda: random.normal(size=n) * (random.random(n) < 0.5),
            lambda: random.integers(-2, 4, n).astype(float),
            lambda: 1.6e9 + random.integers(0, 100_000, n),
            lambda: random.normal(size=n) * 1e-4,
        ]
        columns = [pick(random, *kinds)() for _ in range(random.integers(1, 5))]
        self.n_categorical = pick(random, 0, 1, 2) if categories else 0
        columns += [
            random.integers(0, pick(random, 3, 9, 45), n).astype(float)
            for _ in range(self.n_categorical)
        ]
        self.signal = sum(np.sin(random.uniform(1, 4) * (c - c.mean()) / c.std()) for c in columns)
        self.signal += random.normal(size=n) * 0.2
        self.x = np.column_stack(columns)
        for column in self.x.T:
            if missing and random.random() < 0.5:
                column[random.random(n) < 0.15] = np.nan
        self.categorical = list(range(len(columns) - self.n_categorical, len(columns)))

    def positive(self):
        return np.exp(self.signal / 2)

    def classes(self, count):
        return self.signal.argsort().argsort() * count // len(self.signal)

    def targets(self, count):
        return np.column_stack([np.cos(self.signal * (1 + k)) for k in range(count)])

    def awkward_rows(self, splits, specials):
        """Training rows with cells moved onto or beside a (feature, threshold), or made special."""
        random = self.random
        rows = self.x[random.integers(len(self.x), size=N_AWKWARD_ROWS)]
        splits = [(feature, value) for feature, value in splits if abs(value) < 3e38]
        for row in rows[N_AWKWARD_ROWS // 10 :]:
            if splits and random.random() < 0.7:
                feature, value = pick(random, *splits)
                kind = pick(random, np.float32, np.float64)
                towards = pick(random, -np.inf, value, np.inf)
                row[feature] = np.nextafter(kind(value), kind(towards))
            if random.random() < 0.5:
                row[random.integers(len(row))] = pick(random, *specials)
        with np.errstate(over="ignore"):
            return rows.astype(pick(random, np.float64, np.float64, np.float32))


def walk(node):
    """Every object in a JSON document."""
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from walk(child)


LIGHTGBM_OBJECTIVES = [
    *("regression", "regression_l1", "huber", "fair", "quantile", "mape", "poisson", "gamma"),
    *("tweedie", "binary", "multiclass", "multiclassova", "cross_entropy", "cross_entropy_lambda"),
    *("lambdarank", "rank_xendcg", "custom"),
]


def train_lightgbm(random, index, path):
    import lightgbm

    table = Table(random)
    objective = LIGHTGBM_OBJECTIVES[index % len(LIGHTGBM_OBJECTIVES)]
    boostings = ["gbdt", "dart"] if objective == "custom" else ["gbdt", "gbdt", "dart", "rf"]
    options = {
        "objective": objective,
        "boosting": pick(random, *boostings),
        "num_leaves": pick(random, 2, 7, 40),
        "min_data_in_leaf": pick(random, 1, 5, 5, 60),
        "max_bin": pick(random, 4, 63, 600),
        "zero_as_missing": random.random() < 0.25,
        "use_missing": random.random() < 0.85,
        "reg_sqrt": random.random() < 0.3,
        "sigmoid": pick(random, 1, 0.7, 2.5),
        "max_cat_to_onehot": pick(random, 1, 4),
        "linear_tree": objective not in ("regression_l1", "quantile", "mape")
        and random.random() < 0.25,
    }
    if options["linear_tree"]:
        options |= {"zero_as_missing": False, "boosting": "gbdt"}
    y, group = table.positive(), None
    if objective.startswith("multi"):
        options["num_class"] = pick(random, 2, 3, 5)
        y = table.classes(options["num_class"])
    elif objective.startswith(("binary", "cross")):
        y = table.classes(2)
    elif "rank" in objective:
        y, group = table.classes(4), [N_TRAINING_ROWS // 4] * 4
    fixed = {"verbose": -1, "num_threads": 1, "bagging_fraction": 0.8, "bagging_freq": 1}
    fixed |= {"min_data_per_group": 2, "min_data_in_bin": 1, "feature_pre_filter": False}
    if objective == "custom":
        fixed["objective"] = lambda scores, _: (scores - y, np.ones(len(y)))
    data = lightgbm.Dataset(table.x, y, group=group, categorical_feature=table.categorical)
    lightgbm.train(options | fixed, data, pick(random, 1, 4, 9)).save_model(path)

    booster = lightgbm.Booster(model_file=path)
    splits = [
        (node["split_feature"], node["threshold"])
        for node in walk(booster.dump_model())
        if node.get("decision_type") == "<="
    ]
    rows = table.awkward_rows(splits, SPECIAL_VALUES + HUGE_VALUES)
    n_rounds = int(random.integers(booster.current_iteration())) + 1
    limit = {"num_iteration": pick(random, None, None, n_rounds), "num_threads": 1}
    return Case(
        options,
        rows,
        booster.predict(rows, **limit),
        booster.predict(rows, raw_score=True, **limit),
        booster.predict(rows, pred_leaf=True, **limit),
        pack_flags=["--iterations", limit["num_iteration"] or "all"],
    )


XGBOOST_OBJECTIVES = [
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:logistic", "binary:logistic", "binary:logitraw", "binary:hinge", "count:poisson"),
    *("reg:gamma", "reg:tweedie", "survival:cox", "survival:aft", "multi:softprob"),
    *("multi:softmax", "rank:pairwise", "rank:ndcg", "rank:map", "reg:quantileerror"),
    "reg:expectileerror",
]


def xgboost_target(random, table, options):
    objective = options["objective"]
    if objective.startswith("multi"):
        options["num_class"] = pick(random, 2, 3, 5)
        return table.classes(options["num_class"])
    if objective in ("reg:quantileerror", "reg:expectileerror"):
        options[objective[4:-5] + "_alpha"] = pick(random, [0.3], [0.2, 0.5, 0.6])
    if objective in ("reg:squarederror", "binary:logistic") and random.random() < 0.5:
        return table.targets(3) > 0
    return (
        table.classes(2)
        if objective.startswith(("binary", "rank"))
        else table.classes(9) / 10 + 0.1
    )


def train_xgboost(random, index, path):
    import xgboost

    release = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
    objectives = XGBOOST_OBJECTIVES if release >= (3, 4) else XGBOOST_OBJECTIVES[:-1]
    options = {
        "objective": objectives[index % len(objectives)],
        "tree_method": pick(random, "hist", "hist", "approx", "exact"),
        "max_depth": pick(random, 1, 3, 7),
        "gamma": pick(random, 0, 0, 0.3),
        "min_child_weight": 0.01,
        "num_parallel_tree": pick(random, 1, 1, 3),
        "max_cat_to_onehot": pick(random, 1, 4),
        "nthread": 1,
    }
    table = Table(random, categories=options["tree_method"] != "exact")
    y = xgboost_target(random, table, options)
    if random.random() < 0.3:
        options["base_score"] = pick(random, 0.3, 0.91)
    has_vectors = "num_class" in options or y.ndim > 1
    if has_vectors and options["tree_method"] == "hist" and not table.categorical:
        options["multi_strategy"] = "multi_output_tree"
    elif random.random() < 0.3:
        options |= {"booster": "dart", "rate_drop": 0.4}
    if options["objective"] in ("reg:absoluteerror", "reg:quantileerror"):
        options["num_parallel_tree"] = 1
    types = ["c" if i in table.categorical else "q" for i in range(table.x.shape[1])]
    columns = {"feature_types": types, "enable_categorical": True, "nthread": 1}
    data = xgboost.DMatrix(table.x, y, **columns)
    if options["objective"] == "survival:aft":
        data.set_info(label_lower_bound=y, label_upper_bound=y + 1)
    n_rounds = pick(random, 1, 4, 9)
    booster = xgboost.train(options, data, n_rounds)
    path.write_bytes(booster.save_raw(pick(random, "json", "ubj")))

    splits = [
        split
        for tree in walk(json.loads(booster.save_raw("json")))
        for split in zip(
            tree.get("split_indices", []), tree.get("split_conditions", []), strict=False
        )
        if split[0] < len(types)
    ]
    rows = table.awkward_rows(splits, SPECIAL_VALUES)
    data = xgboost.DMatrix(rows, **columns)
    n_kept = pick(random, 0, 0, int(random.integers(n_rounds)) + 1)
    prediction, raw, leaves = (
        booster.predict(data, iteration_range=(0, n_kept), **kind)
        for kind in ({}, {"output_margin": True}, {"pred_leaf": True})
    )
    # Older releases add dart's trees by way of a subtraction, which rounds differently.
    if options.get("booster") == "dart" and release < (3, 4):
        raw = None
    return Case(
        options, rows, prediction, raw, leaves, 1e-5, 1e-6, ["--iterations", n_kept or "all"]
    )


CATBOOST_CLASSIFIERS = [
    *("Logloss", "CrossEntropy", "Focal:focal_alpha=0.3;focal_gamma=2", "MultiClass"),
    *("MultiClassOneVsAll", "MultiLogloss", "MultiCrossEntropy"),
]
CATBOOST_REGRESSORS = [
    *("RMSE", "MAE", "MAPE", "RMSPE", "Quantile:alpha=0.3", "MultiQuantile:alpha=0.2,0.7"),
    *("LogLinQuantile", "Expectile:alpha=0.3", "Lq:q=3", "Huber:delta=1", "LogCosh", "Poisson"),
    *("Tweedie:variance_power=1.5", "Cox", "SurvivalAft", "MultiRMSE"),
    *("MultiRMSEWithMissingValues", "RMSEWithUncertainty"),
]
CATBOOST_RANKERS = [
    *("PairLogit", "PairLogitPairwise", "YetiRank", "YetiRankPairwise", "QueryRMSE"),
    *("QuerySoftMax", "GroupQuantile", "StochasticFilter", "StochasticRank:metric=NDCG"),
    "LambdaMart",
]
CATBOOST_LOSSES = CATBOOST_CLASSIFIERS + CATBOOST_REGRESSORS + CATBOOST_RANKERS


def catboost_target(random, table, options):
    loss = options["loss_function"]
    if loss.startswith("MultiClass"):
        if random.random() < 0.3:
            options["classes_count"] = 6
            return table.classes(3) * 2
        return table.classes(pick(random, 2, 3, 5))
    if loss.startswith(("MultiRMSE", "MultiLogloss", "MultiCrossEntropy")):
        return table.classes(8)[:, None] >> np.arange(3) & 1
    if loss == "SurvivalAft":
        return np.column_stack([table.positive(), table.positive() + 1])
    return table.positive() if loss in CATBOOST_REGRESSORS else table.classes(2)


def train_catboost(random, index, path):
    import catboost

    table = Table(random, categories=False)
    loss = CATBOOST_LOSSES[index % len(CATBOOST_LOSSES)]
    policies = ["SymmetricTree"] + ["Depthwise", "Lossguide"] * ("Pairwise" not in loss)
    options = {
        "loss_function": loss,
        "grow_policy": pick(random, *policies),
        "depth": pick(random, 1, 3, 6),
        "iterations": pick(random, 1, 4, 9),
        "nan_mode": pick(random, "Min", "Max"),
        "border_count": pick(random, 3, 254),
    }
    y = catboost_target(random, table, options)
    fixed = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    if loss in CATBOOST_RANKERS:
        model = catboost.CatBoostRanker(**options, **fixed)
        model.fit(table.x, y, group_id=np.arange(len(y)) // 10)
    else:
        is_classifier = loss in CATBOOST_CLASSIFIERS
        kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
        model = kind(**options, **fixed).fit(table.x, y)
    if random.random() < 0.3:
        model.set_scale_and_bias(
            0.7, [0.1 + bias for bias in np.ravel(model.get_scale_and_bias()[1])]
        )
    model.save_model(str(path), format="json")

    splits = [(f, border) for f, borders in model.get_borders().items() for border in borders]
    rows = table.awkward_rows(splits, SPECIAL_VALUES + HUGE_VALUES)
    raw = catboost.CatBoost.predict(model, rows, "RawFormulaVal", thread_count=1)
    if loss in CATBOOST_CLASSIFIERS:
        prediction = model.predict_proba(rows, thread_count=1)
        prediction = prediction[:, 1] if raw.ndim == 1 else prediction
    else:
        prediction = model.predict(rows, thread_count=1)
    # CatBoost's exp is an approximation.
    return Case(options, rows, prediction, raw, model.calc_leaf_indexes(rows, thread_count=1), 1e-6)


SKLEARN_KINDS = [
    (f"{family}{task}", loss)
    for family, task, losses in [
        *(
            (family, task, [None])
            for family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
            for task in ("Classifier", "Regressor")
        ),
        ("GradientBoosting", "Classifier", ["log_loss", "exponential"]),
        ("GradientBoosting", "Regressor", ["squared_error", "absolute_error", "huber", "quantile"]),
        ("HistGradientBoosting", "Classifier", ["log_loss"]),
        (
            "HistGradientBoosting",
            "Regressor",
            ["squared_error", "absolute_error", "poisson", "gamma"],
        ),
    ]
    for loss in losses
]


def fit_sklearn(random, kind, loss, table):
    from sklearn import ensemble, tree

    options = {"max_depth": pick(random, 1, 4, None), "random_state": int(random.integers(1000))}
    if loss:
        options |= {"loss": loss, "learning_rate": pick(random, 0.1, 0.73)}
    if kind.startswith("Hist"):
        options |= {"max_iter": pick(random, 1, 6), "min_samples_leaf": 3}
        options["categorical_features"] = table.categorical or None
    elif hasattr(ensemble, kind):
        options["n_estimators"] = pick(random, 1, 3, 7)
    if kind.endswith("Classifier"):
        y = table.classes(2 if loss == "exponential" else pick(random, 2, 3, 5))
    else:
        y = table.positive() if loss else pick(random, table.signal, table.targets(3))
    return getattr(ensemble if hasattr(ensemble, kind) else tree, kind)(**options).fit(table.x, y)


def sklearn_splits(document):
    return [
        (feature, threshold)
        for tree in json.loads(document)["trees"]
        for left, feature, threshold in zip(
            tree["left"], tree["feature"], tree["threshold"], strict=True
        )
        if left >= 0
    ]


def second_of_two(probabilities):
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities


def train_sklearn(random, index, path, dump):
    kind, loss = SKLEARN_KINDS[index % len(SKLEARN_KINDS)]
    takes_nan, is_histogram = not kind.startswith("Gradient"), kind.startswith("Hist")
    table = Table(random, missing=takes_nan)
    # Shuffled columns and spread ids, so that neither is what the trees see inside.
    table.x[:, table.categorical] *= pick(random, 1, 2.5, -1)
    order = random.permutation(table.x.shape[1])
    table.x = table.x[:, order]
    table.categorical = [i for i, old in enumerate(order) if old in table.categorical]
    model = fit_sklearn(random, kind, loss, table)
    path.write_bytes(dump(model))

    specials = SPECIAL_VALUES if takes_nan else SPECIAL_VALUES[1:]
    if is_histogram and not table.categorical:
        specials = specials + HUGE_VALUES
    rows = table.awkward_rows(sklearn_splits(path.read_bytes()), specials)
    if is_histogram:
        rows = rows.astype(np.float64)
    classifies = kind.endswith("Classifier")
    return Case(
        {"model": model},
        rows,
        second_of_two(model.predict_proba(rows)) if classifies else model.predict(rows),
        model.decision_function(rows) if hasattr(model, "decision_function") else None,
        None if is_histogram else model.apply(rows),
    )


def train_onnx(random, index, path, dump):
    import onnx
    import onnxruntime
    import skl2onnx
    from sklearn import impute, pipeline, preprocessing

    # onnxruntime is the reference, so the graph need not be true to the estimator.
    # skl2onnx 1.20 cannot export the kinds left out.
    kinds = [(k, loss) for k, loss in SKLEARN_KINDS if loss != "exponential" and "Hist" not in k]
    kind, loss = kinds[index % len(kinds)]
    table = Table(random, missing=False, categories=False)
    dtype = np.float32 if kind.endswith("Classifier") else pick(random, np.float32, np.float64)
    steps = []
    if dtype == np.float32 and random.random() < 0.5:
        steps.append(impute.SimpleImputer(missing_values=pick(random, np.nan, 0.0, -1.0)))
    if dtype == np.float32 and random.random() < 0.6:
        steps.append(pick(random, preprocessing.StandardScaler(), preprocessing.RobustScaler()))
    plain = table.x
    for step in steps:
        table.x = step.fit_transform(table.x)
    model = fit_sklearn(random, kind, loss, table)
    table.x = plain
    graph = skl2onnx.to_onnx(pipeline.make_pipeline(*steps, model), plain[:1].astype(dtype))
    if dtype == np.float64:  # skl2onnx declares doubles, but the operator gives floats
        graph.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    path.write_bytes(graph.SerializeToString())

    splits = sklearn_splits(dump(model))
    if steps and hasattr(steps[-1], "scale_"):
        origin = steps[-1].inverse_transform(np.zeros((1, plain.shape[1])))[0]
        splits = [(f, value * steps[-1].scale_[f] + origin[f]) for f, value in splits]
    rows = table.awkward_rows(splits, SPECIAL_VALUES + HUGE_VALUES)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path.read_bytes(), settings)
    with np.errstate(over="ignore"):
        scores = session.run(None, {"X": rows.astype(dtype)})[-1]
    if kind.endswith("Classifier"):
        scores = second_of_two(np.array([list(row.values()) for row in scores]))
    return Case({"steps": steps, "model": model}, rows, scores, rtol=1e-5, atol=1e-6)
