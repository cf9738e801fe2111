"""Saves the inputs and answers that `pack` is to check, as the files that --check takes."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fatmodel._frames import as_frame
from fatmodel._model import Model
from fatmodel._rows import open_rows
from fatmodel._tensors import as_array, leaves

Check = str | os.PathLike[str] | tuple[Any, Any]


def _as_tensors(table: Any, answers: list[Any], model: Model) -> tuple[list[Any], list[Any]]:
    """Of several outputs, `predict` gives the last. The others must stay as they are now."""
    if not model.n_features:
        raise TypeError("check: this model does not take one table of rows; give it arrays")
    reader = open_rows(table, model._schema)
    rows = np.array(reader.read(0, reader.count), model.inputs[0].dtype, order="C")
    if len(answers) != 1 or len(model.outputs) == 1:
        return [rows], answers
    return [rows], [*model(rows)[:-1], *answers]


def _files(check: Check, folder: Path, draft: Callable[[], Model], takes_rows: bool) -> str:
    if isinstance(check, str | os.PathLike):
        return os.fspath(check)
    if not isinstance(check, tuple) or len(check) != 2:
        raise TypeError("check takes a tuple (inputs, expected), a folder, or a list of those")
    folder.mkdir()
    expected = leaves([check[1]], lists_are_arrays=True)
    if takes_rows or as_frame(check[0]) is not None:
        inputs, expected = _as_tensors(check[0], expected, draft())
    else:
        inputs = leaves([check[0]], lists_are_arrays=True)
    paths = [folder / f"input_{index}.npy" for index in range(len(inputs))]
    paths += [folder / f"expected_{index}.npy" for index in range(len(expected))]
    for path, value in zip(paths, inputs + expected, strict=True):
        if (array := as_array(value)).dtype.kind in "OSU":
            raise TypeError(
                f"check: {path.stem} holds text or objects; give labels in a frame, and the "
                "scores that `predict` returns as the answers"
            )
        np.save(path, array)
    return ",".join(map(str, paths))


def check_flags(
    checks: Check | list[Check] | None, folder: Path, draft: Callable[[], Model], takes_rows: bool
) -> list[str]:
    """`draft` gives the model packed without checks, which knows how to read rows."""
    listed = [] if checks is None else checks if isinstance(checks, list) else [checks]
    return [
        f"--check={_files(check, folder / f'check-{index}', draft, takes_rows)}"
        for index, check in enumerate(listed)
    ]
