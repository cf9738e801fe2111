"""A loaded archive."""

import os
import warnings
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fatmodel import _native
from fatmodel._binding import Binding, call_by_name
from fatmodel._constants import (
    PREDICT_CONTRIBUTIONS,
    PREDICT_LEAF,
    PREDICT_RAW,
    TRAIT_BASE_MARGIN,
    TRAIT_CONTRIBUTIONS,
    TRAIT_PREDICTS_CLASS,
    TRAIT_PROBABILITIES,
)
from fatmodel._errors import FallbackWarning, warn
from fatmodel._rows import Schema, open_rows
from fatmodel._tensors import TensorSpec, convert_and_run, in_order

_OPEN = 2**63 - 1  # the upper bound of a batch that has none


class Model:
    """A model that `load` has mapped for this host. Threads may share it.

    It pickles as its whole archive, and selects a variant again where it is unpickled.
    """

    def __init__(self, native: _native.Model, threads: int = 1) -> None:
        native.set_threads(threads)
        self._threads = threads
        self._native = native
        self._facts = native.describe()
        self._spare_bindings: dict[object, Binding] = {}
        if reason := self._facts["fallback_reason"]:
            warnings.warn(f"running {self.variant}: {reason}", FallbackWarning, stacklevel=3)

    @property
    def variant(self) -> str:
        """The variant that runs, such as "x86-64-v3"."""
        return self._facts["variant"]

    @property
    def library(self) -> str | None:
        return self._facts["library"]

    @property
    def objective(self) -> str | None:
        return self._facts["objective"]

    @property
    def metadata(self) -> dict[str, str]:
        """Where the archive came from: "source_sha256", the keys given to `pack`, and others."""
        old_stamp = {name: str(value) for name, value in self._facts["counts"] if name == "stamp"}
        return old_stamp | dict(self._native.metadata())

    @property
    def n_features(self) -> int:
        """The columns that `predict` takes; 0 if the model does not take rows."""
        return self._facts["n_features"]

    @cached_property
    def feature_names(self) -> tuple[str, ...] | None:
        """None if the model was trained without names."""
        names = tuple(name for name in self._native.names() if name is not None)
        return names if names and len(names) == self.n_features else None

    @cached_property
    def labels(self) -> dict[str | int, tuple[str | float, ...]]:
        """Each category column's labels in the order of their codes, by name or else position."""
        keys = self.feature_names or range(self.n_features)
        if self._native.has_doubt():
            warn(
                "the model does not record which column each list of labels belongs to, so these "
                "are the likeliest; pack it with example_rows to be sure"
            )
        return {keys[at]: labels for at, labels in enumerate(self._native.labels()) if labels}

    @property
    def classes(self) -> tuple[str | float, ...] | None:
        """What the columns of `predict_proba` stand for, if the model recorded it."""
        return self._facts["classes"] or None

    @cached_property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return tuple(TensorSpec.from_native(*t, self._size_names) for t in self._facts["inputs"])

    @cached_property
    def outputs(self) -> tuple[TensorSpec, ...]:
        return tuple(TensorSpec.from_native(*t, self._size_names) for t in self._facts["outputs"])

    @cached_property
    def dims(self) -> dict[str, tuple[int, int]]:
        """The least and greatest value of each size that varies within bounds."""
        return {name: (least, most) for name, least, most in self._native.sizes() if most < _OPEN}

    @cached_property
    def _size_names(self) -> list[str | None]:
        return [name if most < _OPEN else None for name, _, most in self._native.sizes()] or [None]

    @cached_property
    def _schema(self) -> Schema:
        return Schema(self._native)

    def predict(
        self,
        X: Any,
        raw_score: bool = False,
        n_jobs: int | None = None,
        *,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        base_margin: Any = None,
    ) -> NDArray[Any]:
        """Scores rows: float64 of shape (n,) for one output, and (n, k) otherwise.

        X is a 2-D array or list, a dict, a list of dicts, a frame, an Arrow table, or a sparse
        matrix. `raw_score` leaves out the objective's transform. `pred_leaf` gives each tree's
        leaf instead, as int32. `n_jobs` limits the threads; None allows one for each processor.
        `base_margin` gives a boosted forest an offset for each raw score of each row.

        `pred_contrib` gives each feature's SHAP contribution to the raw score, and then the bias:
        (n, features + 1), or (n, k, features + 1) for k scores, which LightGBM has side by side.
        """
        if pred_contrib:
            if pred_leaf:
                raise ValueError("pred_contrib and pred_leaf exclude each other")
            return self._contributions(X, n_jobs, base_margin)
        if pred_leaf:
            return self._predict_in_slabs(X, PREDICT_LEAF, n_jobs, base_margin)
        flags = PREDICT_RAW if raw_score else 0
        result = self._native.predict(X, flags, n_jobs, None) if base_margin is None else None
        return self._predict_in_slabs(X, flags, n_jobs, base_margin) if result is None else result

    def _contributions(self, X: Any, n_jobs: int | None, margins: Any) -> NDArray[np.float64]:
        if not self._facts["traits"] & TRAIT_CONTRIBUTIONS:
            raise ValueError(
                "the archive has no contributions; if the model is a forest, pack it again with "
                "contributions=True or --contributions"
            )
        flags, n_scores = PREDICT_CONTRIBUTIONS, self._facts["widths"][PREDICT_RAW]
        result = self._native.predict(X, flags, n_jobs, None) if margins is None else None
        if result is None:
            result = self._predict_in_slabs(X, flags, n_jobs, margins)
        if n_scores == 1 or self.library == "LightGBM":
            return result
        return result.reshape(len(result), n_scores, self.n_features + 1)

    def _width(self, flags: int) -> int:
        widths = self._facts["widths"]
        if flags == PREDICT_CONTRIBUTIONS:
            return widths[PREDICT_RAW] * (self.n_features + 1)
        return widths[flags]

    def _margins(self, base_margin: Any, count: int) -> NDArray[np.float64]:
        if not self._facts["traits"] & TRAIT_BASE_MARGIN:
            raise ValueError(
                "base_margin: with a tolerance, only a boosted forest that adds in float64 takes "
                "margins; pack it without one"
                if self.metadata.get("error_bound", "0") != "0"
                else "base_margin: the model is not a boosted forest, or an earlier fatmodel "
                "packed it and it must be packed again"
            )
        margins = np.require(base_margin, np.float64, ["C", "A", "E"])
        shape = count, self._facts["widths"][PREDICT_RAW]
        is_flat = margins.ndim == 1 and 1 in shape and margins.size == count * shape[1]
        if margins.shape != shape and not is_flat:
            raise ValueError(f"base_margin has shape {margins.shape}, but these rows need {shape}")
        return margins.reshape(shape)

    def _predict_in_slabs(
        self, X: Any, flags: int, n_jobs: int | None, margins: Any
    ) -> NDArray[Any]:
        """Converts a few rows at a time, so that memory does not grow with their number."""
        if self.n_features == 0:
            raise TypeError("this model does not take one table of rows; call it: model(*arrays)")
        width = self._width(flags)
        if width == 0:
            raise ValueError(
                f"this model has no {'raw scores' if flags == PREDICT_RAW else 'leaf indices'}"
            )
        rows = open_rows(X, self._schema)
        if margins is not None:
            margins = self._margins(margins, rows.count)
        if (rows.in_place or 0 < rows.count <= 8) and flags != PREDICT_LEAF:
            return self._predict_slab(rows.read(0, rows.count), flags, n_jobs, margins, 0)
        is_vector = width == 1 and flags != PREDICT_LEAF
        result = np.empty(
            rows.count if is_vector else (rows.count, width),
            np.int32 if flags == PREDICT_LEAF else np.float64,
        )
        for start, stop in rows.slabs(self.n_features + width):
            part = None if margins is None else margins[start:stop]
            slab = rows.read(start, stop)
            result[start:stop] = self._predict_slab(slab, flags, n_jobs, part, start)
        return result

    def _predict_slab(
        self, slab: Any, flags: int, n_jobs: int | None, margins: Any, start: int
    ) -> NDArray[Any]:
        result = self._native.predict(slab, flags, n_jobs, margins, start)
        if result is None:  # misaligned, or in the other byte order
            result = self._native.predict(slab.astype(np.float64), flags, n_jobs, margins, start)
        assert result is not None
        return result

    def predict_proba(
        self, X: Any, n_jobs: int | None = None, *, base_margin: Any = None
    ) -> NDArray[np.float64]:
        """A classifier's probabilities, with a column for each class: two for a binary one."""
        _, raw_width, n_trees = self._facts["widths"]
        if self._facts["traits"] & TRAIT_PREDICTS_CLASS and raw_width > 1 and n_trees:
            return _softmax(self.predict(X, raw_score=True, n_jobs=n_jobs, base_margin=base_margin))
        if not (self._facts["traits"] & TRAIT_PROBABILITIES or self.objective == "reg:logistic"):
            raise ValueError(
                f"this model (objective {self.objective}) gives no probabilities; use predict"
            )
        scores = self.predict(X, n_jobs=n_jobs, base_margin=base_margin)
        if scores.ndim == 2:
            return scores
        both = np.empty((len(scores), 2))
        np.subtract(1, scores, out=both[:, 0])
        both[:, 1] = scores
        return both

    def predict_class(
        self, X: Any, n_jobs: int | None = None, *, base_margin: Any = None
    ) -> NDArray[Any]:
        """Each row's class, in the type that the classes had in training."""
        self._native.choose_classes(np.empty(0))  # refuses a model that has none
        scores = self.predict(X, n_jobs=n_jobs, base_margin=base_margin)
        return np.take(self._class_array, self._native.choose_classes(scores))

    @cached_property
    def _class_array(self) -> NDArray[Any]:
        classes = self._facts["classes"]
        array = np.array(classes)  # which may change a class, as it does 2**63 beside 1
        is_exact = list(map(repr, array.tolist())) == list(map(repr, classes))
        return array if is_exact else np.array(classes, object)

    def __call__(self, /, *arrays: Any, **named: Any) -> Any:
        """Runs a tensor program. Returns its one output, or a tuple of them.

        Arrays must have the types and shapes in `inputs`. Dictionaries, lists and tuples of
        arrays are flattened as JAX does. Of inputs given by name, those that the model does not
        know are ignored, with a warning.
        """
        if named and (self.dims or self._threads > 1):  # a binding has neither
            arrays = in_order(arrays, named, self.inputs)
        elif named:
            return call_by_name(self, arrays, named)
        result = self._native.run(arrays)
        return convert_and_run(self._native, arrays, self.inputs) if result is None else result

    def bind(self, features: Any) -> Binding:
        """A buffer for each feature that the host offers, bound to this model by name."""
        return Binding(features, self)

    def __reduce__(self) -> tuple[Any, ...]:
        loader = load if self._threads == 1 else partial(load, threads=self._threads)
        return loader, (self._native.archive(),)

    def __repr__(self) -> str:
        takes = f"{self.n_features} features" if self.n_features else f"{len(self.inputs)} inputs"
        return f"<fatmodel.Model: {self.library or 'model'}, {takes}, running {self.variant}>"


def _softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """By arithmetic alone, since numpy.exp gives other bits on other processors."""
    halvings = 10
    scores -= scores.max(axis=1, keepdims=True)
    small = np.maximum(scores, -700) / 2**halvings
    powers: NDArray[np.float64] = np.ones_like(small)
    for degree in range(16, 0, -1):
        powers = 1 + powers * small / degree
    for _ in range(halvings):
        powers *= powers
    powers /= np.add.accumulate(powers, axis=1)[:, -1:]
    return powers


def load(
    path: str | os.PathLike[str] | bytes | bytearray | memoryview,
    variant: str | None = None,
    *,
    disable: str | None = None,
    shared: bool = False,
    strict: bool = False,
    threads: int = 1,
    sha256: str | None = None,
    public_key: str | os.PathLike[str] | None = None,
) -> Model:
    """Maps the best variant that this host can run. An archive is native code: trust it as such.

    `path` may also be the archive's bytes. `variant` forces a variant, and `disable` hides
    processor features, as in "avx512f,fma". `shared` maps the file's own pages, which processes
    then share, instead of a private copy. `strict` makes a damaged variant an error.
    A call of a tensor program works on `threads` threads, and gives the same bits for any number.
    The archive must match `sha256`, and PATH.minisig must be by minisign's key file `public_key`.
    """
    if sha256 is not None or public_key is not None:
        from fatmodel._trust import checked_bytes  # hashlib and ctypes are slow to import

        if shared:
            raise ValueError("shared excludes sha256 and public_key: the file could change later")
        path, strict = checked_bytes(path, sha256, public_key), True
    if isinstance(path, bytes | bytearray | memoryview):
        return Model(_native.Model(bytes(path), False, variant, disable, shared, strict), threads)
    return Model(_native.Model(os.fsencode(path), True, variant, disable, shared, strict), threads)


# Pickles name this function, so the name must outlast the package's layout.
load.__module__ = "fatmodel"
