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


def _input_arrays(inputs: Any, draft: Callable[[], Model]) -> list[Any]:
    if as_frame(inputs) is None:
        return leaves([inputs], lists_are_arrays=True)
    rows = open_rows(inputs, draft()._schema)
    return [rows.read(0, rows.count)]


def _files(check: Check, folder: Path, draft: Callable[[], Model]) -> str:
    if isinstance(check, str | os.PathLike):
        return os.fspath(check)
    if not isinstance(check, tuple) or len(check) != 2:
        raise TypeError("check takes a tuple (inputs, expected), a folder, or a list of those")
    folder.mkdir()
    inputs, expected = _input_arrays(check[0], draft), leaves([check[1]], lists_are_arrays=True)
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
    checks: Check | list[Check] | None, folder: Path, draft: Callable[[], Model]
) -> list[str]:
    """`draft` gives the model packed without checks, which knows how to read a frame."""
    listed = [] if checks is None else checks if isinstance(checks, list) else [checks]
    return [
        f"--check={_files(check, folder / f'check-{index}', draft)}"
        for index, check in enumerate(listed)
    ]
