"""Packs a case with fatmodel, and predicts with it from Python and from C."""

import ctypes
import json
import re
import resource
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.cases import Case, Rows
from harness.timing import Predictor

TABLE = Path(__file__).resolve().parents[2] / "variants/table.h"


@dataclass
class Archive:
    path: Path
    cpu_seconds: float
    wall_seconds: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Fatmodel:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.c = ctypes.CDLL(str(build / "bench/one_row.so"))
        pointer = ctypes.c_void_p
        self.c.open_variant.restype = pointer
        self.c.predict_row_by_row.argtypes = [pointer, pointer, ctypes.c_size_t, pointer]

    def command(self, *arguments: str | Path) -> str:
        words = [self.build / "fatmodel", *arguments]
        return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout

    def pack(self, case: Case, variants: Sequence[str], *flags: str) -> Archive:
        """No variants means all of them."""
        path = self.build / "bench" / ".".join([case.name, *variants, *flags, "fatm"])
        only = ["--variants", ",".join(variants)] if variants else []
        cpu, wall = children_cpu_seconds(), time.perf_counter()
        self.command("pack", case.model, "-o", path, *only, *flags)
        return Archive(path, children_cpu_seconds() - cpu, time.perf_counter() - wall)

    def host(self) -> Any:
        return json.loads(self.command("host", "--json"))

    def host_variants(self) -> list[str]:
        """The variants that this host runs, lowest first."""
        host = self.host()
        ladder = re.findall(rf'X\("(.+?)", +{host["arch"].upper()},', TABLE.read_text())
        return ladder[: ladder.index(host["level"]) + 1]

    def inspect(self, archive: Archive) -> Any:
        return json.loads(self.command("inspect", archive.path, "--json"))

    def from_python(self, archive: Archive, variant: str) -> Predictor:
        import fatmodel

        model = fatmodel.load(archive.path, variant=variant)
        return Predictor(variant, partial(model.predict, n_jobs=1))

    def row_by_row_in_c(self, archive: Archive, variant: str, n_outputs: int) -> Predictor:
        model = self.c.open_variant(bytes(archive.path), variant.encode())
        if not model:
            raise RuntimeError(f"{archive.path}: cannot open {variant}")

        def predict(rows: Rows) -> Rows:
            rows, out = np.ascontiguousarray(rows, np.float64), np.empty((len(rows), n_outputs))
            if self.c.predict_row_by_row(model, rows.ctypes.data, len(rows), out.ctypes.data):
                raise RuntimeError(f"{archive.path}: fm_predict_f64 failed")
            return out

        return Predictor(row_by_row_name(variant), predict)


def row_by_row_name(variant: str) -> str:
    return f"{variant}, a call a row"


def raw_scores(archive: Archive, rows: Rows) -> Rows:
    import fatmodel

    return np.asarray(fatmodel.load(archive.path).predict(rows, raw_score=True, n_jobs=1))
