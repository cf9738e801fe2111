"""Turns `metadata`, `stamp` and a live model's library into the packer's flags."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from fatmodel._errors import PackError

_LIBRARIES = {
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
    "sklearn": "scikit-learn",
    "torch": "PyTorch",
    "jax": "JAX",
}
_MAX_BYTES = 64 << 10  # the packer's limit; much more would not fit on its command line


def _library_of(model: Any, is_function: bool) -> dict[str, str]:
    """Empty for a file or an ONNX graph, which the packer asks itself."""
    modules = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    module = next((name for name in modules if name in _LIBRARIES), "jax" if is_function else None)
    if module is None:
        return {}
    return {"library": _LIBRARIES[module], "library_version": __import__(module).__version__}


def _as_text(key: object, value: object) -> str:
    if not isinstance(key, str) or not isinstance(value, str | Real):
        raise TypeError(
            f"metadata maps text to text or numbers, not {key!r} to a {type(value).__name__}"
        )
    if not key or "=" in key:
        raise PackError(f"the metadata key {key!r} is empty or holds =")
    if "\0" in key + str(value):
        raise PackError(f"the metadata under {key!r} holds a NUL")
    return str(value)


def provenance_flags(
    model: Any, is_function: bool, metadata: Mapping[str, str | float] | None, stamp: object
) -> list[str]:
    entries = {**_library_of(model, is_function), **(metadata or {})}
    flags = [f"--meta={key}={_as_text(key, value)}" for key, value in entries.items()]
    if stamp is not None:
        flags.append(f"--stamp={_as_text('stamp', stamp)}")
    if sum(len(flag.partition("=")[2].encode()) - 1 for flag in flags) > _MAX_BYTES:
        raise PackError(f"the metadata takes more than {_MAX_BYTES >> 10} KiB")
    return flags
