"""A drop-in for lleaves: `from fatmodel import lleaves`."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fatmodel
from fatmodel._constants import TRAIT_CONTRIBUTIONS
from fatmodel._pack import run_packer
from fatmodel._rows import Schema

__all__ = ["Model"]


class Model:
    """A LightGBM model file, with the interface of lleaves.Model."""

    def __init__(self, model_file: str | os.PathLike[str]) -> None:
        self.model_file = model_file
        self.is_compiled = False
        self.use_fp64 = True
        self._raw_score = False
        self._model: fatmodel.Model | None = None

        body = Path(model_file).read_bytes().partition(b"\nend of trees")[0]
        header, *trees = body.split(b"\nTree=")
        fields = dict(line.partition(b"=")[::2] for line in header.splitlines())
        try:
            self._n_features = int(fields[b"max_feature_idx"]) + 1
            self._n_classes = int(fields[b"num_class"])
        except (KeyError, ValueError):
            raise ValueError(f"{model_file}: not a LightGBM text model") from None
        self._n_trees = len(trees)

    def num_feature(self) -> int:
        return self._n_features

    def num_model_per_iteration(self) -> int:
        return self._n_classes

    def num_trees(self) -> int:
        return self._n_trees

    def compile(
        self,
        cache: str | os.PathLike[str] | None = None,
        *,
        raw_score: bool = False,
        fblocksize: int = 34,
        fcodemodel: str = "large",
        finline: bool = True,
        froot_func_name: str = "forest_root",
        use_fp64: bool = True,
        target_cpu: str | None = None,
        target_cpu_features: str | None = None,
        contributions: bool = False,
    ) -> None:
        """Packs the model, or loads `cache` if that is a sound archive of this very model file.

        Any other cache is replaced. Of the options, `raw_score` and `use_fp64` matter; the rest
        tune lleaves' code generator, and are accepted for its callers' sake. `contributions`,
        which lleaves lacks, allows `predict(data, pred_contrib=True)`.
        """
        text = Path(self.model_file).read_bytes()
        stamp = int.from_bytes(hashlib.sha256(text).digest()[:8]) >> 1
        model = None if cache is None else _load_if_current(cache, stamp, contributions)
        if model is None:
            with tempfile.TemporaryDirectory(prefix="fatmodel-") as folder:
                # A copy, so that the stamp is of what was packed even if the file is changing.
                source = Path(folder, "model.txt")
                source.write_bytes(text)
                archive = Path(folder, "model.fatm") if cache is None else Path(cache)
                if archive.exists() and archive.samefile(self.model_file):
                    raise ValueError(f"{cache}: the cache cannot be the model file itself")
                flags = ["--stamp", str(stamp), *(["--contributions"] if contributions else [])]
                run_packer(source, str(self.model_file), archive, flags)
                model = fatmodel.load(archive)
        model._schema = Schema(model._native, as_lleaves=True)
        self._model = model
        self._raw_score = raw_score
        self.use_fp64 = use_fp64
        self.is_compiled = True

    def predict(
        self, data: Any, n_jobs: int | None = None, *, pred_contrib: bool = False
    ) -> NDArray[Any]:
        """Scores an array, list or frame. As in lleaves, columns are matched by position."""
        model = self._model
        if model is None:
            raise RuntimeError("the model is not compiled yet; call compile() first")
        scores = model.predict(data, self._raw_score, n_jobs, pred_contrib=pred_contrib)
        return scores if self.use_fp64 else scores.astype(np.float32)


def _load_if_current(
    cache: str | os.PathLike[str], stamp: int, contributions: bool
) -> fatmodel.Model | None:
    try:
        model = fatmodel.load(cache, strict=True)
    except (FileNotFoundError, fatmodel.ArchiveError, fatmodel.NoVariantError):
        return None
    if contributions and not model._facts["traits"] & TRAIT_CONTRIBUTIONS:
        return None
    return model if dict(model._facts["counts"]).get("stamp") == stamp else None
