"""Turns the arguments of a call into the arrays that a tensor program takes."""

import dataclasses
import sys
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fatmodel import _native
from fatmodel._constants import BATCH
from fatmodel._torch import from_dlpack


class TensorSpec(NamedTuple):
    """An input or output. None in a shape is the batch, which may have any size.

    A text is the name of a size that varies within bounds.
    """

    name: str
    dtype: str
    shape: tuple[int | str | None, ...]

    @classmethod
    def from_native(
        cls, name: str, dtype: str, shape: tuple[int, ...], sizes: Sequence[str | None] = (None,)
    ) -> "TensorSpec":
        return cls(name, dtype, tuple(sizes[BATCH - size] if size < 0 else size for size in shape))


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise ImportError("NumPy has no bfloat16 of its own: pip install ml_dtypes") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def _describe(dtype: object, shape: Sequence[int | str | None]) -> str:
    return f"{dtype}[{', '.join('batch' if size is None else str(size) for size in shape)}]"


def _holds_only_numbers(value: object) -> bool:
    return type(value) in (float, int, bool) or (
        type(value) is list and all(map(_holds_only_numbers, value))
    )


def _children(tree: Any) -> Iterable[Any] | None:
    """In JAX's order, without needing JAX. None for a leaf."""
    if isinstance(tree, list | tuple):
        return tree
    if hasattr(tree, "__array__") or type(tree) in (float, int, bool):
        return None
    if isinstance(tree, Mapping):
        return [tree[key] for key in (tree if isinstance(tree, OrderedDict) else sorted(tree))]
    if "jax" in sys.modules and not sys.modules["jax"].tree_util.all_leaves([tree]):
        return list(sys.modules["jax"].tree_util.tree_leaves(tree))
    if dataclasses.is_dataclass(tree):
        return [getattr(tree, field.name) for field in dataclasses.fields(tree)]
    return () if tree is None else None


def leaves(trees: Iterable[Any], lists_are_arrays: bool) -> list[Any]:
    found = []
    for tree in trees:
        is_array = type(tree) is np.ndarray or (lists_are_arrays and _holds_only_numbers(tree))
        children = None if is_array else _children(tree)
        if children is None:
            found.append(tree)
        else:
            found += leaves(children, lists_are_arrays)
    return found


def _numbers_as_array(numbers: Any, dtype: str) -> NDArray[Any]:
    if "float" in dtype:
        return np.array(numbers, numpy_dtype(dtype))
    array = np.array(numbers)
    fits = array.size == 0 or array.dtype.kind in ("b" if dtype == "bool" else "biu")
    return np.array(numbers, dtype) if fits else array


def as_array(value: Any, dtype: str | None = None) -> NDArray[Any]:
    """A dense array. Python's numbers, which have no width, take `dtype` if they are its kind."""
    if dtype is not None and _holds_only_numbers(value):
        return _numbers_as_array(value, dtype)
    if type(value) is not np.ndarray and (shared := from_dlpack(value)) is not None:
        value = shared
    elif type(value) is not np.ndarray:
        if isinstance(value, np.ndarray) and np.ma.is_masked(value):
            raise TypeError("a tensor cannot have masked values; fill them first")
        own_type = getattr(value, "dtype", None)
        is_key = not isinstance(own_type, np.dtype) and str(own_type).startswith("key<")
        value = np.asarray(sys.modules["jax"].random.key_data(value) if is_key else value)
    array: NDArray[Any] = value
    if array.dtype.kind == "c":  # a model takes the two parts along one more axis
        array = array[..., None].view(array.real.dtype)
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.byteorder in "=|":
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _check(array: NDArray[Any], spec: TensorSpec, label: str) -> None:
    has_shape = array.ndim == len(spec.shape) and all(
        wanted == size or not isinstance(wanted, int)
        for wanted, size in zip(spec.shape, array.shape, strict=True)
    )
    if not has_shape or array.dtype != numpy_dtype(spec.dtype):
        raise (TypeError if has_shape else ValueError)(
            f"{label} must be {_describe(spec.dtype, spec.shape)}, "
            f"but is {_describe(array.dtype, array.shape)}"
        )


def _flatten(arguments: tuple[Any, ...], specs: Sequence[TensorSpec]) -> list[Any]:
    values = leaves(arguments, lists_are_arrays=True)
    if len(values) == len(specs):
        return values
    all_leaves = leaves(arguments, lists_are_arrays=False)
    if len(all_leaves) == len(specs):
        return all_leaves
    names = ", ".join(spec.name or _describe(spec.dtype, spec.shape) for spec in specs)
    raise TypeError(f"the model takes {len(specs)} inputs ({names}), but got {len(values)}")


def in_order(
    leading: tuple[Any, ...], named: dict[str, Any], specs: Sequence[TensorSpec]
) -> tuple[Any, ...]:
    """Puts arguments that are given by name after the others, in the model's order."""
    names = [spec.name or f"input_{index}" for index, spec in enumerate(specs)]
    if twice := [name for name in names[: len(leading)] if name in named]:
        raise TypeError(f"{twice[0]!r} is given both by position and by name")
    if missing := [name for name in names[len(leading) :] if name not in named]:
        raise TypeError(f"the model also needs {', '.join(map(repr, missing))}")
    if ignored := ", ".join(repr(name) for name in named if name not in names):
        warnings.warn(f"the model does not know {ignored}, so ignores that", stacklevel=3)
    return (*leading, *(named[name] for name in names[len(leading) :]))


def convert_and_run(
    native: _native.Model, arguments: tuple[Any, ...], specs: Sequence[TensorSpec]
) -> Any:
    """Raises TypeError for a wrong count or type, and ValueError for a wrong shape."""
    pairs = list(zip(_flatten(arguments, specs), specs, strict=True))
    # Most arrays are fit as they are, and the extension finds that out fastest.
    likely = [v if type(v) is np.ndarray else as_array(v, spec.dtype) for v, spec in pairs]
    result = native.run(tuple(likely))
    if result is not None:
        return result

    arrays = tuple(map(as_array, likely))
    seen: dict[str, tuple[int, str]] = {}
    for index, (array, spec) in enumerate(zip(arrays, specs, strict=True)):
        label = f"input {index} ({spec.name})" if spec.name else f"input {index}"
        _check(array, spec, label)
        for wanted, size in zip(spec.shape, array.shape, strict=True):
            if isinstance(wanted, int):
                continue
            claim = f"{label} has a {wanted or 'batch'} of {size}"
            first_size, first_claim = seen.setdefault(wanted or "batch", (size, claim))
            if size != first_size:
                raise ValueError(f"{first_claim}, but {claim}")
    return native.run(arrays)
