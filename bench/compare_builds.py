"""Times this build against another through the C API, in turns, and compares their bits.

Each MODEL is a folder with a file named model.*, and rows.npy or input_0.npy, input_1.npy, ...
Both builds need bench/one_row.so, and each packs the model itself.
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LONE_ROWS = 2048
OUTPUT_BYTES = 1 << 22  # room for any one output of a benchmark model
MOST_OUTPUTS = 8

Calls = dict[str, tuple[Callable[[], int], NDArray[Any]]]


def address(array: NDArray[Any]) -> c_void_p:
    return array.ctypes.data_as(c_void_p)  # which keeps the array alive


def aligned(size: int) -> NDArray[np.uint8]:
    room = np.zeros(size + 4096, np.uint8)
    return room[-room.ctypes.data % 4096 :][:size]


def calls_of(build: Path, archive: Path, variant: str, folder: Path) -> Calls:
    """Each kind of call with the array that it fills; none if this host cannot run the variant."""
    library = ctypes.CDLL(str(build / "bench/one_row.so"))
    library.open_variant.restype = c_void_p
    model = c_void_p(library.open_variant(bytes(archive), variant.encode()))
    if not model:
        return {}
    size = library.fm_scratch_size(model)
    scratch = address(aligned(size)), c_size_t(size)
    out = aligned(MOST_OUTPUTS * OUTPUT_BYTES)
    if (folder / "rows.npy").exists():
        rows = np.load(folder / "rows.npy").astype(np.float64, order="C")
        start, end = (model, address(rows)), (address(out), 0, *scratch)
        lone = c_size_t(min(LONE_ROWS, len(rows)))
        return {
            "batch": (partial(library.fm_predict_f64, *start, c_size_t(len(rows)), *end), out),
            "one row": (partial(library.predict_row_by_row, *start, lone, address(out)), out),
        }
    inputs = [np.load(path) for path in sorted(folder.glob("input_*.npy"))]
    lists = (
        (c_void_p * len(inputs))(*map(address, inputs)),
        (c_void_p * MOST_OUTPUTS)(*map(address, np.split(out, MOST_OUTPUTS))),
    )
    run = partial(library.fm_run, model, *lists, c_size_t(1), *scratch)
    vars(run)["inputs"] = inputs  # the list of addresses does not keep them alive
    return {"run": (run, out)}


def time_ratio(ours: Callable[[], int], theirs: Callable[[], int], seconds: float) -> float:
    """The median over pairs of calls, since the machine's speed drifts."""
    ratios: list[float] = []
    end = time.perf_counter() + seconds
    while len(ratios) < 5 or time.perf_counter() < end:
        times = [time.perf_counter()]
        for call in (ours, theirs, theirs, ours):
            if call():
                raise SystemExit("a call failed")
            times.append(time.perf_counter())
        first, second, third, fourth = np.diff(times)
        ratios.append((first + fourth) / (second + third))
    return float(np.median(ratios))


def compare(builds: list[Path], folder: Path, variants: list[str], seconds: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        archives = [Path(scratch, name) for name in ("ours", "theirs")]
        for build, archive in zip(builds, archives, strict=True):
            model, flag = next(folder.glob("model.*")), f"--variants={','.join(variants)}"
            subprocess.run([build / "fatmodel", "pack", model, "-o", archive, flag], check=True)
        for variant in variants:
            ours, theirs = (
                calls_of(build, archive, variant, folder)
                for build, archive in zip(builds, archives, strict=True)
            )
            if not ours:
                print(f"{folder.name:26}{variant:12}skipped: this host cannot run it")
            for kind in ours:
                ratio = time_ratio(ours[kind][0], theirs[kind][0], seconds)
                bits = "same" if np.array_equal(ours[kind][1], theirs[kind][1]) else "OTHER"
                print(f"{folder.name:26}{variant:12}{kind:9}{ratio:5.2f}  {bits} bits", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other build's folder")
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--variants", default="x86-64,x86-64-v2,x86-64-v3,x86-64-v4")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure")
    given = parser.parse_args()
    print("This build's time over the other's")
    for folder in given.models:
        compare([given.build, given.other], folder, given.variants.split(","), given.seconds)


if __name__ == "__main__":
    main()
