"""Writes scikit-learn's trees in the JSON form that the packer reads; see docs/readers.md."""

import json
import numbers
import sys
from typing import Any

import numpy as np

from fatmodel._rows import plain

Document = dict[str, Any]

_NO_CHILD = -1
_FAMILIES = ("DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting")


def _family(estimator: Any, families: tuple[str, ...]) -> Any:
    own = [base for base in type(estimator).__mro__ if base.__module__.startswith("sklearn.")]
    return next((b for b in own if b.__name__.removeprefix("Hist").startswith(families)), None)


def is_forest(estimator: Any) -> bool:
    """Whether its trees alone give its answers."""
    return _family(estimator, _FAMILIES) is not None


def dump(estimator: Any) -> bytes:
    """The fitted trees as a model file. Raises ValueError for what cannot be packed exactly."""
    kind = type(estimator).__name__
    base = _family(estimator, (*_FAMILIES, "IsolationForest"))
    if not hasattr(estimator, "n_features_in_"):
        raise ValueError(f"this {kind} is not fitted")
    names = getattr(estimator, "feature_names_in_", [None] * estimator.n_features_in_)
    document: Document = {
        "fatmodel_sklearn": 1,
        "objective": kind,
        "parameters": base._get_param_names(),
        "columns": [{"name": name} for name in names],
        "classes": _classes(estimator),
    }
    _add_categories(estimator, document["columns"])
    if base.__name__.startswith("Hist"):
        document |= _histogram_boosting(estimator)
    elif base.__name__.startswith("GradientBoosting"):
        document |= _boosting(estimator)
    elif base.__name__ == "IsolationForest":
        document |= _isolation(estimator)
    else:
        document |= _forest(getattr(estimator, "estimators_", [estimator]), document["classes"])
    return json.dumps(document, separators=(",", ":"), default=np.ndarray.tolist).encode()


def _classes(estimator: Any) -> list[Any] | None:
    if not hasattr(estimator, "classes_"):
        return None
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise ValueError("a classifier of several targets is not supported: fit one for each")
    if len(estimator.classes_) == 1:
        raise ValueError("this classifier has seen only one class: fit it on two or more")
    return [plain(label) for label in estimator.classes_]


def _add_categories(estimator: Any, columns: list[Document]) -> None:
    """A row holds a category that is a number as it is, and the code of any other label."""
    if getattr(estimator, "is_categorical_", None) is None:
        return
    if getattr(estimator, "_preprocessor", None) is None:
        raise ValueError("categorical features need scikit-learn 1.4 or later, and a whole model")
    encoder = estimator._preprocessor.transformers_[0][1]
    positions = np.flatnonzero(estimator.is_categorical_)
    for position, categories in zip(positions, encoder.categories_, strict=True):
        if any(label is None for label in categories):
            raise ValueError("None is a category of its own here: fit with NaN for missing values")
        known: list[Any] = [plain(label) for label in categories if label == label]
        columns[position] |= {"categorical": True, "inputs": np.arange(len(known)), "labels": known}
        are_numbers = all(isinstance(label, numbers.Real) for label in known)
        if are_numbers and len(set(map(float, known))) == len(known):  # huge integers can collide
            columns[position] |= {"inputs": np.array(known, float), "labels": None}


def _fields(tree: Any) -> list[str]:
    state = getattr(tree, "__dict__", None) or tree.__getstate__()
    return [*state, *state["nodes"].dtype.names]


def _tree(tree: Any, values: Any) -> Document:
    """`values` has a row for each node."""
    nodes = tree.__getstate__()["nodes"]
    document = {
        "left": tree.children_left,
        "right": tree.children_right,
        "feature": tree.feature,
        "threshold": tree.threshold,
        "nan_left": getattr(tree, "missing_go_to_left", np.zeros(tree.node_count, int)),
        "values": values[tree.children_left == _NO_CHILD].ravel(),
        "covers": tree.weighted_n_node_samples,
    }
    if "split_kind" in nodes.dtype.names:
        kinds = nodes["split_kind"] * (tree.children_left != _NO_CHILD)
        document |= {"kind": kinds, "bitsets": nodes["left_cat_bitset"][kinds != 0].ravel()}
    return document


def _forest_values(tree: Any, classes: list[Any] | None) -> Any:
    if classes is None:
        return tree.value[:, :, 0]
    shares = tree.value[:, 0, :]
    totals = shares.sum(axis=1, keepdims=True)
    if not np.allclose(totals, 1):  # releases before 1.4 keep counts
        shares = shares / np.where(totals == 0, 1, totals)
    return shares[:, 1:] if len(classes) == 2 else shares


def _forest(members: list[Any], classes: list[Any] | None) -> Document:
    trees = [member.tree_ for member in members]
    return {
        "float32_input": True,
        "fields": _fields(trees[0]),
        "average": True,
        "link": "identity",
        "initial": np.zeros(_forest_values(trees[0], classes).shape[1]),
        "trees_per_round": 1,
        "trees": [_tree(tree, _forest_values(tree, classes)) for tree in trees],
    }


def _isolation(estimator: Any) -> Document:
    """A leaf's value is the depth that it stands for."""
    trees = []
    for at, member in enumerate(estimator.estimators_):
        depths = estimator._decision_path_lengths[at] + estimator._average_path_length_per_tree[at]
        trees.append(_tree(member.tree_, depths[:, None] - 1.0))
        if estimator._max_features != estimator.n_features_in_:
            features = np.maximum(member.tree_.feature, 0)
            trees[-1]["feature"] = estimator.estimators_features_[at][features]
    return {
        "float32_input": True,
        "fields": _fields(estimator.estimators_[0].tree_),
        "link": "identity",
        "initial": [0],
        "trees_per_round": 1,
        "trees": trees,
    }


def usual_depth(isolation: Any) -> float:
    """What an IsolationForest divides the sum of a row's depths by."""
    average = sys.modules["sklearn.ensemble._iforest"]._average_path_length
    return float(len(isolation.estimators_) * average([isolation._max_samples])[0])


def _link(estimator: Any) -> str:
    return type(getattr(estimator._loss, "link", estimator._loss)).__name__


def _boosting(estimator: Any) -> Document:
    start = estimator.init_
    is_dummy = type(start).__module__ == "sklearn.dummy"
    if start != "zero" and not (is_dummy and start.strategy != "stratified"):
        raise ValueError(
            f"init={type(start).__name__} gives each row a start of its own, which is not "
            "supported: leave init at its default"
        )
    any_row = np.zeros((1, estimator.n_features_in_), np.float32)
    trees = [member.tree_ for member in estimator.estimators_.ravel()]
    return {
        "float32_input": True,
        "fields": _fields(trees[0]),
        "link": _link(estimator),
        "initial": estimator._raw_predict_init(any_row)[0],
        "trees_per_round": estimator.estimators_.shape[1],
        "trees": [_tree(tree, estimator.learning_rate * tree.value[:, 0, :]) for tree in trees],
    }


def _histogram_tree(predictor: Any, columns: Any) -> Document:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    kinds = nodes["is_categorical"] * ~is_leaf
    return {
        "left": np.where(is_leaf, _NO_CHILD, nodes["left"].astype(np.int64)),
        "right": nodes["right"],
        "feature": columns[nodes["feature_idx"]],
        "threshold": nodes["num_threshold"],
        "nan_left": nodes["missing_go_to_left"],
        "kind": kinds,
        "bitsets": predictor.raw_left_cat_bitsets[nodes["bitset_idx"][kinds != 0]].ravel(),
        "values": nodes["value"][is_leaf],
        "covers": nodes["count"],
    }


def _histogram_boosting(estimator: Any) -> Document:
    order = np.arange(estimator.n_features_in_)
    if estimator.is_categorical_ is not None:  # the trees see the categorical columns first
        order = np.argsort(~estimator.is_categorical_, kind="stable")
    return {
        "fields": _fields(estimator._predictors[0][0]),
        "link": _link(estimator),
        "initial": estimator._baseline_prediction.ravel(),
        "trees_per_round": estimator.n_trees_per_iteration_,
        "trees": [_histogram_tree(tree, order) for row in estimator._predictors for tree in row],
    }
