"""Rows of every kind, read a slab at a time as float32 or float64 arrays."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fatmodel import _native
from fatmodel._constants import (
    COLUMN_NO_FLOAT32,
    COLUMN_NO_FLOAT64,
    COLUMN_NO_NARROW_INTEGERS,
    COLUMN_NO_WIDE_INTEGERS,
    DTYPES,
    TRAIT_ABSENT_IS_MISSING,
    TRAIT_ARRAYS_AS_FLOAT32,
    TRAIT_COLUMNS_AS_FLOAT32,
    TRAIT_DENSE_ONLY,
    TRAIT_INTEGERS_AS_FLOAT32,
    TRAIT_OBJECTS_AS_FLOAT64,
    TRAIT_OWN_CODES,
)
from fatmodel._frames import Frame, as_frame

_SLAB_VALUES = 1 << 19
_BLOCK_ROWS = 512  # the batch kernels' block
_FLOAT_FLAGS = COLUMN_NO_FLOAT32 | COLUMN_NO_FLOAT64
_TYPE_FLAGS = _FLOAT_FLAGS | COLUMN_NO_NARROW_INTEGERS | COLUMN_NO_WIDE_INTEGERS
_LABELS_HINT = "; only a frame or a dict can hold labels"


class Schema:
    """What a model expects of its rows."""

    def __init__(self, native: _native.Model, *, as_lleaves: bool = False) -> None:
        facts = native.describe()
        self.native = native
        self.n_features = facts["n_features"]
        self.has_labels = facts["has_labels"]
        self.hashes_labels = facts["hashes_labels"]
        self.absent_is_missing = bool(facts["traits"] & TRAIT_ABSENT_IS_MISSING)
        self.takes_own_codes = bool(facts["traits"] & TRAIT_OWN_CODES)
        self._rounds = facts["traits"] & TRAIT_ARRAYS_AS_FLOAT32 and not as_lleaves
        self.rounds_columns = bool(facts["traits"] & TRAIT_COLUMNS_AS_FLOAT32)
        self.rounds_integers = bool(facts["traits"] & TRAIT_INTEGERS_AS_FLOAT32)
        self._widens_objects = bool(facts["traits"] & TRAIT_OBJECTS_AS_FLOAT64)
        self.is_dense_only = bool(facts["traits"] & TRAIT_DENSE_ONLY)
        self.minds_floats = bool(facts["column_flags"] & _FLOAT_FLAGS)
        self.refuses_float64 = bool(facts["column_flags"] & COLUMN_NO_FLOAT64)
        self.minds_types = bool(facts["column_flags"] & _TYPE_FLAGS)
        self._by_position = as_lleaves

    def check_types(self, types: Sequence[str]) -> None:
        """A pipeline's steps round in the type of each feature's column."""
        self.native.check_types(tuple(DTYPES.get(name, 0) for name in types))

    def float_type(self, dtype: np.dtype[Any], was_list: bool = False) -> Any:
        """What the library turns an array of this type into."""
        if dtype == np.float64 or (dtype.kind == "O" and self._widens_objects and not was_list):
            return np.float64
        rounds_once = self.rounds_columns or self.rounds_integers
        is_column = dtype.kind in "iu" and rounds_once and not was_list
        return np.float32 if self._rounds or is_column else np.float64

    def match(self, headings: Sequence[Any]) -> Sequence[int]:
        """Each feature's position among a frame's columns."""
        if self._by_position:
            _check_shape((0, len(headings)), self.n_features)
            return range(self.n_features)
        try:
            return self.native.match(tuple(map(str, headings)))
        except ValueError:
            if not all(isinstance(heading, tuple) for heading in headings):
                raise
        # XGBoost joins the levels of a MultiIndex, where the others print the tuple.
        return self.native.match(tuple(" ".join(map(str, levels)) for levels in headings))


class Rows(ABC):
    count: int
    in_place = False  # whether reading them all copies nothing

    @abstractmethod
    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Valid until the next read."""

    def slabs(self, values_per_row: int) -> Iterator[tuple[int, int]]:
        fitting = _SLAB_VALUES // values_per_row
        # Wide rows get more room, since part of a block costs nearly as much as a whole one.
        size = fitting - fitting % _BLOCK_ROWS or min(
            _BLOCK_ROWS, 8 * _SLAB_VALUES // values_per_row + 1
        )
        for start in range(0, self.count, size):
            yield start, min(start + size, self.count)


def _check_shape(shape: Sequence[int], n_features: int) -> None:
    if len(shape) != 2:
        hint = "; one row is [row], or row.reshape(1, -1)" if len(shape) == 1 else ""
        raise ValueError(f"rows must have shape (n, {n_features}), not {tuple(shape)}{hint}")
    if shape[1] != n_features:
        raise ValueError(
            f"the rows have {shape[1]} columns, but the model has {n_features} features"
        )


def plain(value: Any) -> float | str | None:
    """As one of Python's own numbers, None if it is missing, or else as it prints."""
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, str | bool | np.bool_):
        return value if isinstance(value, str) else bool(value)
    if isinstance(value, np.datetime64):  # as a Timestamp prints
        return None if np.isnat(value) else re.sub(r"\.0+$", "", str(value).replace("T", " "))
    if isinstance(value, np.timedelta64) or not isinstance(value, Real | Decimal):
        return str(pandas.Timedelta(value) if pandas and type(value) is np.timedelta64 else value)
    return int(value) if isinstance(value, Integral) else float(value)


class ArrayRows(Rows):
    def __init__(self, array: NDArray[Any], schema: Schema, *, was_list: bool = False) -> None:
        _check_shape(array.shape, schema.n_features)
        if array.dtype.kind not in "biufO" and array.dtype.name != "bfloat16":
            raise TypeError(f"rows must hold numbers, not {array.dtype}{_LABELS_HINT}")
        if schema.minds_types and not was_list:
            schema.check_types([array.dtype.name] * schema.n_features)
        self._array = array
        self._dtype = schema.float_type(array.dtype, was_list)
        self.count = len(array)
        self.in_place = (
            array.dtype in (np.float32, np.float64)
            and array.flags.aligned
            and not np.ma.isMaskedArray(array)
        )

    def read(self, start: int, stop: int) -> NDArray[Any]:
        part = self._array[start:stop]
        if self.in_place:
            return np.asarray(part)
        if part.dtype == object:
            values = [plain(value) for value in part.ravel().tolist()]
            for text in (value for value in values if isinstance(value, str)):
                raise TypeError(f"a row holds {text!r}, which is not a number{_LABELS_HINT}")
            return np.array(values, self._dtype).reshape(part.shape)
        return np.asarray(np.ma.filled(part.astype(self._dtype), np.nan))


class LabelArrayRows(Rows):
    """Hashed labels have no codes, so an array or a list holds the labels themselves."""

    def __init__(self, array: NDArray[Any], schema: Schema) -> None:
        _check_shape(array.shape, schema.n_features)
        self._array = array
        self._native = schema.native
        self.count = len(array)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        part = self._array[start:stop]
        if part.dtype != np.int64 or np.ma.isMaskedArray(part):
            part = np.array(part.tolist(), object).reshape(part.shape)
        return self._native.encode_columns(list(part.T), np.empty(part.shape, order="F"))


def _stack(rows: Sequence[Any], n_features: int, dtype: Any = None) -> NDArray[Any]:
    """All at once, as the libraries do, since the rounding depends on the type of the whole."""
    if rows and not isinstance(rows[0], list) and np.ndim(rows[0]) == 0:
        _check_shape((len(rows),), n_features)
    for index, row in enumerate(rows):
        if (width := len(row) if hasattr(row, "__len__") else 1) != n_features:
            raise ValueError(
                f"row {index} has {width} columns, but the model has {n_features} features"
            )
    return np.array(rows, dtype) if rows else np.empty((0, n_features))


class RecordRows(Rows):
    def __init__(self, records: Sequence[Mapping[Any, Any]], schema: Schema) -> None:
        self._records = records
        self._schema = schema
        self.count = len(records)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        matrix = np.empty((stop - start, self._schema.n_features))
        return self._schema.native.encode_records(self._records, start, matrix)


class SparseRows(Rows):
    def __init__(self, matrix: Any, schema: Schema) -> None:
        # Columns that the matrix lacks at its end are missing, like any absent entry.
        if not (
            schema.absent_is_missing and matrix.ndim == 2 and matrix.shape[1] < schema.n_features
        ):
            _check_shape(matrix.shape, schema.n_features)
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"rows must hold real numbers, not {matrix.dtype}")
        if schema.is_dense_only or schema.minds_floats:
            raise TypeError(
                "this pipeline is packed for dense rows, and its steps treat a sparse matrix "
                "differently; pass rows.toarray() if it was trained on dense rows"
            )
        if schema.minds_types:
            schema.check_types([matrix.dtype.name] * schema.n_features)
        self._matrix = matrix.tocsr()
        self._absent = np.nan if schema.absent_is_missing else 0.0
        self._dtype = schema.float_type(matrix.dtype)
        self._dense = np.empty((0, schema.n_features))
        self._filled: Any = slice(0)
        self.count = matrix.shape[0]

    def read(self, start: int, stop: int) -> NDArray[Any]:
        # Only the entries are written and wiped, so a wide matrix costs no more than a narrow one.
        if len(self._dense) < stop - start:
            self._dense = np.full((stop - start, self._dense.shape[1]), self._absent, self._dtype)
        self._dense[self._filled] = self._absent
        part = self._matrix[start:stop]
        if not part.has_canonical_format:
            part = part.copy()
            part.sum_duplicates()
        self._filled = np.repeat(np.arange(stop - start), np.diff(part.indptr)), part.indices
        self._dense[self._filled] = part.data
        return self._dense[: stop - start]


def _as_floats(integers: Any, dtype: Any) -> Any:
    """A column with a gap becomes float64, as in the library."""
    values = np.asarray(integers)
    if values.dtype == object:
        numbers = [plain(value) for value in values]
        values = np.array(numbers, np.float64 if None in numbers else None)
    return values.astype(dtype) if values.dtype.kind in "iu" else values


class FrameRows(Rows):
    def __init__(self, frame: Frame, schema: Schema) -> None:
        self._frame = frame
        self._schema = schema
        self._positions = schema.match(frame.headings)
        if schema.minds_types:
            types = frame.types()
            schema.check_types([types[at] for at in self._positions])
            if schema.refuses_float64 and any(nullable := frame.nullable()):
                schema.check_types(["float64" * nullable[at] for at in self._positions])
        self._is_plain = not schema.has_labels
        self._wide = frame.wide_integers(self._positions) if schema.rounds_integers else []
        self._rounds_once = bool(self._wide) and frame.keeps_integers(self._positions)
        self.count = frame.count

    def read(self, start: int, stop: int) -> NDArray[Any]:
        frame, schema = self._frame, self._schema
        if self._is_plain:
            rounds = schema.rounds_columns or self._rounds_once
            matrix = frame.matrix(self._positions, start, stop, rounds)
            if matrix is not None:
                return matrix
        self._is_plain = False
        columns = [frame.column(at, start, stop, schema.takes_own_codes) for at in self._positions]
        for feature in self._wide:
            if self._rounds_once:
                columns[feature] = _as_floats(columns[feature], np.float32)
            elif isinstance(columns[feature], np.ndarray) and not schema.has_labels:
                columns[feature] = _as_floats(columns[feature], np.float64)
        matrix = np.empty((stop - start, schema.n_features), order="F")
        return schema.native.encode_columns(columns, matrix)


def open_rows(rows: Any, schema: Schema) -> Rows:
    if isinstance(rows, np.ndarray):
        holds_labels = schema.hashes_labels and rows.dtype.kind in "iuOU"
        return (LabelArrayRows if holds_labels else ArrayRows)(rows, schema)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(rows):
        return SparseRows(rows, schema)  # first, since a DOK matrix is a dict too
    if isinstance(rows, Mapping):
        return RecordRows([rows], schema)
    if isinstance(rows, list | tuple):
        if rows and isinstance(rows[0], Mapping):
            return RecordRows(rows, schema)
        if schema.hashes_labels:
            return LabelArrayRows(_stack(rows, schema.n_features, object), schema)
        return ArrayRows(_stack(rows, schema.n_features), schema, was_list=True)
    if (frame := as_frame(rows)) is not None:
        return FrameRows(frame, schema)
    if hasattr(rows, "__array__") or isinstance(rows, memoryview):
        return ArrayRows(np.asarray(rows), schema)
    raise TypeError(
        f"cannot predict from a {type(rows).__name__}; pass a 2-D array or list, a dict or a "
        "list of dicts, a pandas or Polars DataFrame, an Arrow table, or a SciPy sparse matrix"
    )
