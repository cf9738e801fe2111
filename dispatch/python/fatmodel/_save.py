"""Saves a live model for the packer, which judges it. Its library is already imported."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fatmodel import _sklearn
from fatmodel._rows import plain

Iterations = int | Literal["best", "all"] | None
_FOREST_LIBRARIES = ("lightgbm", "xgboost", "catboost", "sklearn")


def is_a(model: object, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def is_forest(model: Any) -> bool:
    boosters = ("lightgbm", "LGBMModel"), ("xgboost", "XGBModel"), ("catboost", "CatBoost")
    return any(is_a(model, *booster) for booster in boosters) or _sklearn.is_forest(model)


def overrides(part: Any, *, only_code: bool = False) -> list[dict[str, str]]:
    """What the object, or a class of the user's, puts in front of the library's own attributes."""
    kinds = type(part).__mro__
    return [
        {"by": getattr(owner, "__name__", "the object"), "name": name}
        for place, owner in enumerate((part, *kinds))
        if owner is part or _library(owner) not in _FOREST_LIBRARIES
        for name, value in getattr(owner, "__dict__", {}).items()
        if not only_code or callable(value) or hasattr(value, "__get__")
        if any(_library(kind) in _FOREST_LIBRARIES and name in vars(kind) for kind in kinds[place:])
    ]


def describe(model: Any, example_rows: Any) -> str | None:
    """What a forest's object knows and its saved model does not, as docs/readers.md lists it."""
    own = [kind for kind in type(model).__mro__ if _library(kind) in _FOREST_LIBRARIES]
    if not own:
        return None
    base = min(own, key=lambda kind: "Mixin" in kind.__name__)
    attributes = vars(model) | {"n_features_in_": getattr(model, "n_features_in_", None)}
    if hasattr(model, "_get_default_prediction_type"):
        attributes["prediction_type"] = model._get_default_prediction_type()
    parts = [model, getattr(model, "_Booster", None), *getattr(model, "estimators_", ())]
    types = getattr(example_rows, "dtypes", ())
    facts = {
        "library": _library(base),
        "version": sys.modules[_library(base)].__version__,
        "class": base.__name__,
        "overrides": [override for part in parts for override in overrides(part)],
        "attributes": {name: plain(v) for name, v in attributes.items() if np.isscalar(v)},
        "categories": [list(getattr(kind, "categories", ())) for kind in types],
    }
    return json.dumps(facts, default=str)


def _save_lightgbm(model: Any, path: Path, iterations: Iterations) -> Iterations:
    # The file does not record the best iteration, but by default it ends there.
    ends_at_best = iterations in (None, "best")
    booster = model.booster_ if is_a(model, "lightgbm", "LGBMModel") else model
    text = booster.model_to_string(None if ends_at_best else -1)
    if hasattr(model, "classes_"):
        end = "\nend of trees\n"
        labels = json.dumps(model.classes_.tolist(), default=plain)
        text = text.replace(end, f"{end}fatmodel_classes:{labels}\n", 1)
    path.write_text(text, "utf-8")
    return None if ends_at_best else iterations


def export_jax(function: Any, example_args: Sequence[Any], shapes: Any) -> str:
    import jax

    if not isinstance(example_args, list | tuple):
        raise TypeError("example_args must be a tuple with one entry for each argument")
    arguments = tuple(example_args)
    if shapes is not None:
        arguments = jax.export.symbolic_args_specs(arguments, shapes)
    # Otherwise JAX drops the arguments that the function ignores, and callers' positions shift.
    jitted = jax.jit(function, keep_unused=True)
    return str(jax.export.export(jitted, platforms=["cpu"])(*arguments).mlir_module())


def save(model: Any, path: Path, iterations: Iterations) -> Iterations:
    """Writes `path`. Returns the --iterations to pack it with, which None leaves to the model."""
    if isinstance(model, bytes | bytearray):
        path.write_bytes(model)
    elif is_a(model, "lightgbm", "LGBMModel") or is_a(model, "lightgbm", "Booster"):
        return _save_lightgbm(model, path, iterations)
    elif is_a(model, "xgboost", "XGBModel"):
        path.write_bytes(model.get_booster().save_raw("ubj"))
        if iterations is None and model.get_booster().attr("best_iteration"):
            return "best"
    elif is_a(model, "xgboost", "Booster"):
        path.write_bytes(model.save_raw("ubj"))
    elif is_a(model, "catboost", "CatBoost"):
        model.save_model(str(path))
    elif is_a(model, "onnx", "ModelProto"):
        path.write_bytes(model.SerializeToString())
    elif is_a(model, "jax.export", "Exported"):
        path.write_text(model.mlir_module(), "utf-8")
    elif is_a(model, "sklearn.base", "BaseEstimator"):
        path.write_bytes(_sklearn.dump(model))
    elif callable(model):
        raise TypeError("packing a JAX function needs example_args: a tuple of its arguments")
    else:
        raise TypeError(
            f"cannot pack a {type(model).__name__}; pass a model file's path, a LightGBM, XGBoost, "
            "CatBoost, scikit-learn or ONNX model, or a JAX function or torch Module with "
            "example_args"
        )
    return iterations
