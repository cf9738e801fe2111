"""Feeding a model by name, so that host and model can be released apart."""

import json
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fatmodel import _native
from fatmodel._constants import DTYPES
from fatmodel._tensors import TensorSpec, as_array, numpy_dtype

if TYPE_CHECKING:
    from fatmodel._model import Model

_LLVM_TYPES = {"float": "float32", "double": "float64"}
_MOST_KEPT_BYTES = 1 << 20


class _Memory:
    """An array made from this keeps the binding alive."""

    def __init__(self, owner: _native.Binding, address: int, n_bytes: int) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (n_bytes,),
            "data": (address, False),
        }


def _view(owner: _native.Binding, address: int, dtype: str, shape: Any) -> NDArray[Any]:
    n_bytes = numpy_dtype(dtype).itemsize * math.prod(shape)
    return np.asarray(_Memory(owner, address, n_bytes)).view(numpy_dtype(dtype)).reshape(shape)


def _specs(features: Any) -> Iterator[tuple[str, Any, Any]]:
    """(name, type, shape) from each form that `Binding` takes."""
    if isinstance(features, str | bytes):
        parsed = json.loads(features.encode() if isinstance(features, str) else features)
        features = parsed.get("features", [parsed]) if isinstance(parsed, dict) else parsed
    if isinstance(features, Mapping):
        for name, example in features.items():
            array = as_array(example)
            yield name, array.dtype, array.shape
        return
    for feature in features:
        if isinstance(feature, Mapping):
            if missing := {"name", "type", "shape"} - feature.keys():
                raise ValueError(f"the tensor spec {feature} has no {min(missing)!r}")
            llvm_type = feature["type"]
            dtype = _LLVM_TYPES.get(llvm_type, llvm_type.removesuffix("_t"))
            yield feature["name"], dtype, feature["shape"]
        else:
            yield feature


def _refuse_categories(name: str, value: Any) -> None:
    """As an array, a pandas category gives its labels, which would be taken for codes."""
    if not isinstance(value, np.ndarray) and str(getattr(value, "dtype", "")) == "category":
        raise TypeError(
            f"feature {name!r} has a category type; give the model's codes, or a frame to predict"
        )


def _checked(name: str, value: Any, buffer: NDArray[Any]) -> NDArray[Any]:
    """The value as an array, unless storing it would repeat it or wrap it around."""
    _refuse_categories(name, value)
    array: NDArray[Any] = np.asarray(value)
    if array.size not in (1, buffer.size):
        raise ValueError(f"feature {name!r} has shape {buffer.shape}, not {array.shape}")
    if array.dtype != buffer.dtype and array.dtype.kind in "iu" and buffer.dtype.kind in "iu":
        narrowed = array.astype(buffer.dtype)
        if (narrowed != array).any():
            raise OverflowError(f"feature {name!r} is {buffer.dtype}, which cannot hold {value}")
        return narrowed
    return array


class Binding(Mapping[str, NDArray[Any]]):
    """Maps the name of each feature that the host offers to its buffer, which never moves.

    `features` is a list of (name, dtype, shape), a dictionary of example arrays, or LLVM's tensor
    specs as JSON. A binding belongs to one thread at a time.
    """

    def __init__(self, features: Iterable[Any] | str, model: "Model | None" = None) -> None:
        self._native = _native.Binding()
        self._buffers: dict[str, NDArray[Any]] = {}
        self._outputs: list[NDArray[Any]] = []
        self._labelled: _native.Model | None = None
        for name, dtype, shape in _specs(features):
            self._offer(name, dtype, shape)
        self.ignored = tuple(self._buffers)
        """The offered features that the model does not read."""
        if model is not None:
            self.bind(model)

    def _offer(self, name: str, dtype: Any, shape: Any) -> None:
        type_name = dtype if isinstance(dtype, str) and dtype in DTYPES else np.dtype(dtype).name
        if type_name not in DTYPES:
            advice = "; labels go to predict, in a dict" if type_name.startswith("str") else ""
            raise TypeError(f"feature {name!r} has type {type_name}, which no model takes{advice}")
        sizes = np.array(shape, ndmin=1)
        if sizes.size and sizes.dtype.kind not in "iu":
            raise ValueError(f"feature {name!r} needs a shape of whole numbers, not {shape}")
        sizes = sizes.astype(np.int64)
        address = self._native.offer(name, DTYPES[type_name], sizes.tobytes())
        self._buffers[name] = _view(self._native, address, type_name, sizes.tolist())

    def bind(self, model: "Model") -> None:
        """Uses this model from now on. Raises ValueError if it needs what is not offered."""
        outputs, are_ignored = self._native.bind(model._native)
        self._outputs = [_view(self._native, at, dtype, shape) for (_, dtype, shape), at in outputs]
        self._labelled = model._native if model._facts["has_labels"] else None
        self.ignored = tuple(name for name, no in zip(self, are_ignored, strict=True) if no)

    def run(self, /, **values: Any) -> Any:
        """Stores `values` in their buffers and evaluates. Returns as a call of the model does."""
        if values and self._labelled:
            self._labelled.warn_of_codes(tuple(values))
        for name, value in values.items():
            self[name] = value
        self._native.run()
        if len(self._outputs) == 1:
            return self._outputs[0].copy()
        return tuple([output.copy() for output in self._outputs])

    @contextmanager
    def trace(self, path: str | os.PathLike[str]) -> Iterator[None]:
        """Logs every feature and output of each run in the block, as records in a .npy file."""
        self._native.begin_trace(os.fsencode(path))
        try:
            yield
        finally:
            self._native.end_trace()

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._buffers[name]

    def __setitem__(self, name: str, value: Any) -> None:
        buffer = self._buffers[name]
        # NumPy checks the range of Python's own numbers.
        if type(value) not in (int, float, bool):
            value = _checked(name, value, buffer)
        np.copyto(buffer, value, casting="same_kind")

    def __iter__(self) -> Iterator[str]:
        return iter(self._buffers)

    def __len__(self) -> int:
        return len(self._buffers)


def _declared_type(name: str, inputs: Iterable[TensorSpec]) -> str | None:
    for spec in inputs:
        if spec.name == name or spec.name.endswith((f"[{name!r}]", f".{name}")):
            return spec.dtype
    return None


def call_by_name(model: "Model", leading: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """One evaluation. The last binding is kept for the next call with such features."""
    if len(leading) > len(model.inputs):
        raise TypeError(f"the model takes {len(model.inputs)} inputs, but got {len(leading)}")
    arrays = {}
    for index, (value, spec) in enumerate(zip(leading, model.inputs, strict=False)):
        arrays[spec.name or f"input_{index}"] = as_array(value, spec.dtype)
    for name, value in named.items():
        if name in arrays:
            raise TypeError(f"{name!r} is given both by position and by name")
        _refuse_categories(name, value)
        is_array = isinstance(value, np.ndarray)
        arrays[name] = as_array(value, None if is_array else _declared_type(name, model.inputs))
    offer = tuple([(name, array.dtype, array.shape) for name, array in arrays.items()])
    if (binding := model._spare_bindings.pop(offer, None)) is None:
        binding = Binding(offer, model)
    if binding.ignored:
        names = ", ".join(map(repr, binding.ignored))
        warnings.warn(f"the model does not know {names}, so ignores that", stacklevel=3)
    result = binding.run(**arrays)
    if sum([array.nbytes for array in arrays.values()]) <= _MOST_KEPT_BYTES:
        model._spare_bindings = {offer: binding}
    return result
