"""Takes pandas frames, Polars frames and Arrow tables apart. Their libraries stay optional."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Polars exports an Enum with all its labels, so this few rows are quicker as Python objects.
_FEW_ROWS = 32
_NUMPY_NAMES = {"float": "float32", "double": "float64", "boolean": "bool", "bool_": "bool"}


class Frame:
    """An Arrow table or record batch, and what the other frames have in common with one."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self.count = len(table)
        self.headings = self._headings()

    def _headings(self) -> Sequence[Any]:
        return list(self._table.schema.names)

    def column(self, position: int, start: int, stop: int, own_codes: bool) -> Any:
        """In one of the forms that native/columns.c reads."""
        return self._table.column(position).slice(start, stop - start)

    def matrix(
        self, positions: Sequence[int], start: int, stop: int, rounds: bool
    ) -> NDArray[Any] | None:
        """These columns of numbers, if the library has a quicker way than one by one."""
        return None

    def records(self, count: int) -> Any:
        return self._table.slice(0, count).to_pylist()

    def types(self) -> list[str]:
        """Each column's type, with numbers' types named as NumPy does."""
        return [_type_name(kind) for kind in self._types()]

    def _types(self) -> Any:
        return self._table.schema.types

    def nullable(self) -> list[bool]:
        """Which are pandas' nullable numbers, which most of scikit-learn's steps make float64."""
        return [False] * len(self.headings)

    def wide_integers(self, positions: Sequence[int]) -> list[int]:
        """Which of these are integers of 64 bits."""
        types = self.types()
        return [i for i, at in enumerate(positions) if types[at] in ("int64", "uint64")]

    def keeps_integers(self, positions: Sequence[int]) -> bool:
        """Whether scikit-learn takes these straight to float32, and not first to float64."""
        types = self.types()
        return self._keeps_integers({types[position] for position in positions})

    def _keeps_integers(self, types: set[str]) -> bool:
        are_integers = all(name.startswith(("int", "uint", "bool")) for name in types)
        return are_integers and np.result_type(*types).kind != "f"

    def categories(self) -> list[bool]:
        return [str(kind).startswith("dictionary") for kind in self._table.schema.types]


class PolarsFrame(Frame):
    def _headings(self) -> Sequence[Any]:
        return list(self._table.columns)

    def column(self, position: int, start: int, stop: int, own_codes: bool) -> Any:
        series = self._table.to_series(position)
        if self.count <= _FEW_ROWS:
            return np.fromiter(series.to_list()[start:stop], object)
        return series.slice(start, stop - start)

    def records(self, count: int) -> Any:
        return self._table.head(count).to_dicts()

    def _types(self) -> Any:
        return self._table.dtypes

    def categories(self) -> list[bool]:
        return [str(kind).startswith(("Categorical", "Enum")) for kind in self._table.dtypes]


class PandasFrame(Frame):
    def __init__(self, table: Any) -> None:
        super().__init__(table)
        self._pandas = sys.modules["pandas"]
        self._arrays: dict[int, Any] = {}

    def _headings(self) -> Sequence[Any]:
        return list(self._table.columns.tolist())

    def _array(self, position: int) -> Any:
        heading = self.headings[position]
        by_name = isinstance(heading, str) and self._table.columns.is_unique  # thrice as quick
        series = self._table[heading] if by_name else self._table.iloc[:, position]
        if series.dtype.kind not in "biufOU":
            raise TypeError(f"column {heading!r} has type {series.dtype}; make it a number")
        return series.values if isinstance(series.dtype, np.dtype) else series.array

    def column(self, position: int, start: int, stop: int, own_codes: bool) -> Any:
        if position not in self._arrays:
            self._arrays[position] = self._array(position)
        values = self._arrays[position]
        if isinstance(values, self._pandas.arrays.ArrowExtensionArray):
            return values.__arrow_array__().slice(start, stop - start)
        values = values if stop - start == self.count else values[start:stop]
        if not isinstance(values, self._pandas.Categorical):
            return _vector(values)
        categories, codes = values.categories.array, values.codes
        if own_codes:
            return np.where(codes < 0, np.nan, codes)
        if len(categories) > len(codes):
            categories = categories.take(codes)
            codes = np.where(codes < 0, -1, np.arange(len(codes)))
        return _vector(categories), codes

    def matrix(
        self, positions: Sequence[int], start: int, stop: int, rounds: bool
    ) -> NDArray[Any] | None:
        all_types = self._table.dtypes.tolist()
        types = {all_types[position] for position in positions}
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
            return None
        part = self._table if stop - start == self.count else self._table.iloc[start:stop]
        if list(positions) != list(range(len(all_types))):
            part = part.take(list(positions), axis=1)
        is_narrow = types == {np.dtype("f4")} or (rounds and types != {np.dtype("f8")})
        # A view, if the frame holds one block of this type.
        with np.errstate(over="ignore"):
            return np.asarray(part.to_numpy(np.float32 if is_narrow else np.float64))

    def records(self, count: int) -> Any:
        return self._table.head(count).to_dict("records")

    def _types(self) -> Any:
        return self._table.dtypes.tolist()

    def nullable(self) -> list[bool]:
        return [not isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in self._types()]

    def _keeps_integers(self, types: set[str]) -> bool:
        # Booleans and nullable numbers make scikit-learn convert each column by itself.
        is_nullable = any(not isinstance(t, np.dtype) and t.kind in "iuf" for t in self._types())
        return is_nullable or "bool" in types or super()._keeps_integers(types)

    def categories(self) -> list[bool]:
        return [kind.name == "category" for kind in self._table.dtypes]


def _type_name(kind: Any) -> str:
    is_numpy = isinstance(kind, np.dtype)  # whose names are slow to make
    name = (kind.type.__name__ if is_numpy else str(kind)).lower().removesuffix("[pyarrow]")
    return _NUMPY_NAMES.get(name, name)


def _vector(values: Any) -> NDArray[Any]:
    if values.dtype.kind not in "biuf":
        return np.asarray(values, object)
    if not isinstance(values, np.ndarray):
        if values.dtype.kind in "biu" and not values.isna().any():
            return np.asarray(values.to_numpy(values.dtype.type))
        # With a gap they become floats, which cannot tell all integer labels apart.
        if values.dtype.kind in "iu" and (abs(values.dropna()) >= 2**53).any():
            return np.asarray(values.astype(object))
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
    is_readable = values.dtype.isnative and values.flags.aligned and values.dtype.char != "g"
    return values if is_readable else values.astype(np.float64)


def as_frame(table: Any) -> Frame | None:
    for library, type_name, view in (
        ("pandas", "DataFrame", PandasFrame),
        ("polars", "DataFrame", PolarsFrame),
        ("pyarrow", "Table", Frame),
        ("pyarrow", "RecordBatch", Frame),
    ):
        if isinstance(table, getattr(sys.modules.get(library), type_name, ())):
            return view(table)
    return None
