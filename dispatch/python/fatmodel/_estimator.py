"""Writes down a scikit-learn estimator's fitted attributes, which the packer judges and reads.

docs/readers.md describes the file.
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from fatmodel import _sklearn
from fatmodel._frames import as_frame
from fatmodel._rows import plain
from fatmodel._save import Iterations, describe, is_a, is_forest, overrides, save

Document = dict[str, Any]

_FIRST_LINE = b"fatmodel estimator 1\n"
_HOLDERS = ("best_estimator_", "regressor_")

# Whatever the class, these are written if the object has them.
_ATTRIBUTES = """
    X_thresholds_ _default_to_infrequent_mappings _drop_idx_after_grouping _fill_dtype _fit_dtype
    _scaler _transformer_to_input_indices a_ activation add_indicator b_ best_estimator_
    best_threshold_ beta_ bin_edges_ calibrated_classifiers_ calibrators categories_ center_
    classes_ clip coef_ coefs_ components_ dtype encode encoded_missing_value encodings_
    estimator_ estimators_ explained_variance_ feature_range features_ final_estimator_ func
    handle_unknown indicator_ intercept_ intercepts_ inv_kw_args inverse_func keep_empty_features
    kw_args lambdas_ loss mean_ method min_ missing_values multi_class n_features_in_
    out_activation_ output_distribution passthrough pos_label quantiles_ references_ regressor_
    response_method scale_ solver sparse_output sparse_output_ stack_method_ standardize
    statistics_ steps strategy target_mean_ threshold transformer_ transformer_list
    transformer_weights unknown_value validate voting weights whiten with_centering with_mean
    with_scaling with_std y_thresholds_
""".split()  # noqa: SIM905


def is_estimator(model: Any) -> bool:
    """Whether it is scikit-learn's, and more than a forest."""
    return is_a(model, "sklearn.base", "BaseEstimator") and not is_forest(model)


def _own_class(part: Any) -> type:
    own = (kind for kind in type(part).__mro__ if kind.__module__.startswith("sklearn."))
    return next((kind for kind in own if "Mixin" not in kind.__name__), object)


def _allows_nan(part: Any) -> bool:
    if hasattr(part, "__sklearn_tags__"):
        return bool(part.__sklearn_tags__().input_tags.allow_nan)
    return bool(part._get_tags()["allow_nan"])


def _derived(part: Any, kind: str) -> Document:
    """What the object's methods and properties say, in place of its attributes."""
    settings = getattr(part, "_sklearn_output_config", {})
    default = sys.modules["sklearn"].get_config()["transform_output"]
    facts: Document = {"output": settings.get("transform", default)}
    if hasattr(part, "get_support"):
        facts |= {"support": part.get_support(indices=True), "allow_nan": _allows_nan(part)}
    if kind == "ColumnTransformer":
        facts["transformers_"] = [branch[:2] for branch in part.transformers_]
    elif kind == "PolynomialFeatures":
        facts["products"] = [np.repeat(np.arange(len(row)), row) for row in part.powers_]
    elif kind.startswith(("Voting", "Stacking")):
        facts["member_names"] = [None if one == "drop" else name for name, one in part.estimators]
    elif kind in ("_CalibratedClassifier", "FixedThresholdClassifier"):
        facts["estimator"] = None if hasattr(part, "estimator_") else part.estimator
        facts["threshold_is_weak"] = type(getattr(part, "threshold", None)) is float
    elif kind == "TunedThresholdClassifierCV":
        facts["pos_label"] = part._curve_scorer._get_pos_label()
    if hasattr(part, "_base_loss"):
        facts["link_class"] = type(part._base_loss.link).__name__
    binarizer = getattr(part, "_label_binarizer", getattr(part, "label_binarizer_", None))
    facts["is_multilabel"] = getattr(binarizer, "y_type_", "").startswith("multilabel")
    return facts


def _function_name(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    is_numpy = isinstance(function, np.ufunc) and getattr(np, name, None) is function
    return f"numpy.{name}" if is_numpy else f"'{name}'"


class _Writer:
    def __init__(self, scratch: Path, iterations: Iterations, example_rows: Any) -> None:
        self._scratch = scratch
        self._iterations = iterations
        self._example_rows = example_rows
        self.forests = bytearray()

    def value(self, value: Any) -> Any:
        if hasattr(value, "toarray") and not isinstance(value, type):
            value = value.toarray()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return value.ravel().tolist() if value.ndim else value.item()
        if isinstance(value, np.ndarray | list | tuple) or is_a(value, "pandas", "Series"):
            return [item if type(item) is str else self.value(item) for item in value]
        if isinstance(value, dict):
            return {str(key): self.value(item) for key, item in value.items()}
        if isinstance(value, np.dtype) or (
            isinstance(value, type) and issubclass(value, np.generic | int | float)
        ):
            return np.dtype(value).name
        if hasattr(value, "fit") or hasattr(value, "predict_proba"):
            return self.part(value)
        if callable(value):
            return _function_name(value)
        label = plain(value)
        return np.nan if label is None and value is not None else label

    def part(self, part: Any) -> Document:
        """A fault is only written down, as the part may be one that no answer passes through."""
        if is_a(part, "sklearn.frozen", "FrozenEstimator"):
            return self.part(part.estimator)
        document: Document = {"name": type(part).__name__, "class": _own_class(part).__name__}
        try:
            if is_forest(part) or is_a(part, "sklearn.ensemble", "IsolationForest"):
                return document | self._forest(part)
            return document | self._attributes(part, _own_class(part))
        except (AttributeError, ValueError) as error:
            is_fitted = any(name.endswith("_") for name in vars(part))
            return document | {"fault": str(error) if is_fitted else "it is not fitted"}

    def _attributes(self, part: Any, kind: Any) -> Document:
        names = [] if hasattr(part, "get_support") else _ATTRIBUTES
        found = {name: getattr(part, name, None) for name in names} | _derived(part, kind.__name__)
        if found.get("dtype") is not None:
            found["dtype"] = np.dtype(found["dtype"])
        return {
            "parameters": kind._get_param_names() if hasattr(kind, "_get_param_names") else [],
            "overrides": overrides(part, only_code=True),
            "float32": " ".join(
                k for k, v in found.items() if str(getattr(v, "dtype", "")) == "float32"
            ),
            "attributes": {name: self.value(v) for name, v in found.items() if v is not None},
        }

    def _examples_for(self, forest: Any) -> Any:
        """In the forest's order. Steps put `branch__` before the names that they hand on."""
        rows = self._example_rows
        if not is_a(rows, "pandas", "DataFrame") or not is_a(forest, "xgboost", "XGBModel"):
            return rows
        names = forest.get_booster().feature_names or ()
        names = [name if name in rows else name.rpartition("__")[2] for name in names]
        return rows.rename(columns=str).reindex(columns=names)

    def _forest(self, forest: Any) -> Document:
        iterations = save(forest, self._scratch, self._iterations)
        saved = {
            "start": len(self.forests),
            "size": self._scratch.stat().st_size,
            "iterations": iterations,
            "object": json.loads(describe(forest, self._examples_for(forest)) or "null"),
        }
        self.forests += self._scratch.read_bytes()
        attributes = {
            "classes_": getattr(forest, "classes_", None),
            "is_classifier": is_a(forest, "sklearn.base", "ClassifierMixin"),
            "has_decision_function": hasattr(forest, "decision_function"),
        }
        if saved["object"]["library"] == "sklearn":
            attributes["allow_nan"] = _allows_nan(forest)
        if hasattr(forest, "offset_"):
            attributes |= {"offset_": forest.offset_, "usual_depth": _sklearn.usual_depth(forest)}
        return {"saved": saved, "attributes": self.value(attributes)}


def _first_fitted(part: Any) -> Any:
    """The first object within that recorded the training columns."""
    while not hasattr(part, "feature_names_in_"):
        steps = [step for _, step in getattr(part, "steps", ()) if hasattr(step, "fit")]
        inner = [getattr(part, name) for name in _HOLDERS if hasattr(part, name)]
        if not hasattr(part, "n_features_in_") and hasattr(part, "estimator"):
            inner.append(part.estimator)  # a FixedThresholdClassifier need not be fitted itself
        if not steps + inner:
            break
        part = (steps + inner)[0]
    return part


def _columns(estimator: Any, example_rows: Any) -> list[Document]:
    first = _first_fitted(estimator)
    count = getattr(first, "n_features_in_", None) or getattr(estimator, "n_features_in_", 1)
    names = list(getattr(first, "feature_names_in_", [None] * count))
    types = [""] * len(names)
    if isinstance(example_rows, np.ndarray):
        types = [example_rows.dtype.name] * len(names)
    elif (frame := as_frame(example_rows)) is not None:
        if ("float32", True) in zip(frame.types(), frame.nullable(), strict=True):
            raise ValueError(
                "example_rows has a nullable float32 column, which some steps compute in float32 "
                "and others in float64; make it NumPy's float32 or float64"
            )
        by_name = dict(zip(frame.headings, frame.types(), strict=True))
        types = frame.types() if names[0] is None else [by_name.get(name, "") for name in names]
    if len(types) != len(names):
        raise ValueError(f"example_rows has {len(types)} columns, but the model has {len(names)}")
    return [{"name": name, "type": kind} for name, kind in zip(names, types, strict=True)]


def save_estimator(
    estimator: Any, path: Path, iterations: Iterations, example_rows: Any
) -> Iterations:
    """Writes `path`. Returns the --iterations to pack it with: None if its forests have them."""
    writer = _Writer(path, iterations, example_rows)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of attributes that are to be renamed
        document = {
            "version": sys.modules["sklearn"].__version__,
            "columns": _columns(estimator, example_rows),
            "estimator": writer.part(estimator),
        }
    text = json.dumps(document, separators=(",", ":")).encode()
    path.write_bytes(b"".join([_FIRST_LINE, text, b"\0", writer.forests]))
    return None if writer.forests else iterations
