"""Runs the packer. It is a process of its own, so its LLVM cannot clash with one in this one."""

import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from fatmodel._checks import Check, check_flags
from fatmodel._errors import PackError
from fatmodel._estimator import is_estimator, save_estimator
from fatmodel._examples import example_flags
from fatmodel._host import host
from fatmodel._model import Model, load
from fatmodel._provenance import provenance_flags
from fatmodel._save import Iterations, describe, export_jax, save
from fatmodel._torch import is_torch_model, save_torch
from fatmodel._torch_check import compare_with_torch, example_of

PROGRAMS = Path(__file__).parent / "bin"
PACKER = PROGRAMS / "fatmodel-pack"
NO_PACKER = (
    "this is fatmodel-runtime, which loads archives but cannot make them; on Linux, uninstall it "
    "and `pip install` the full fatmodel wheel"
)
# Where /proc is missing, glibc needs to be told this to find the libraries beside a program.
ORIGIN = {"LD_ORIGIN_PATH": str(PROGRAMS)}
_CANNOT_START = 127


def run_packer(
    source: Path,
    label: str,
    out: Path,
    flags: list[str],
    command: str = "pack",
    stacklevel: int = 3,
) -> None:
    """Messages call the source `label`."""
    if not PACKER.exists():
        raise PackError(NO_PACKER)
    done = subprocess.run(
        [PACKER, command, *flags, "-o", _not_a_flag(out), _not_a_flag(source)],
        stdin=subprocess.DEVNULL,
        env=os.environ | ORIGIN,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    lines = done.stderr.replace(str(source), label).splitlines()
    message = "\n".join(line.removeprefix("fatmodel: ") for line in lines)
    if done.returncode == _CANNOT_START:
        raise PackError(f"{message}\nthe packer needs the Debian packages of `make deps`")
    if done.returncode < 0:
        raise PackError(f"the packer was ended by signal {-done.returncode}\n{message}".strip())
    if done.returncode != 0:
        raise PackError(message)
    if message:
        warnings.warn(message, stacklevel=stacklevel)


def _not_a_flag(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _draft(source: Path, label: str, flags: list[str]) -> Model:
    """The model for this host alone. What the packer has to say, it says again later."""
    baseline = {"x86_64": "x86-64", "aarch64": "armv8"}[host().arch]
    with tempfile.TemporaryDirectory(prefix="fatmodel-") as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run_packer(source, label, Path(folder, "draft"), [*flags, "--variants", baseline])
        return load(Path(folder, "draft"), baseline)


def pack(
    model_or_path: Any,
    out: str | os.PathLike[str],
    *,
    variants: str | Iterable[str] | None = None,
    iterations: Iterations = None,
    example_args: Sequence[Any] | None = None,
    shapes: Any = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    relaxed: bool = False,
    signature: str | os.PathLike[str] | None = None,
    example_rows: Any = None,
    contributions: bool = False,
    tolerance: float | None = None,
    metadata: Mapping[str, str | float] | None = None,
    stamp: str | int | None = None,
    check: Check | list[Check] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Path:
    """Compiles a model into the archive `out`, which is replaced only on success.

    The model is a file's path or bytes; a LightGBM, XGBoost, CatBoost, scikit-learn or ONNX
    model; a `jax.export.Exported`; PyTorch's ExportedProgram or ONNXProgram; or a JAX function or
    a torch Module, with `example_args`.

    `variants` limits the variants, and `iterations` the boosting rounds. `shapes` makes sizes of
    the example arguments symbolic, as in ("batch, 12", None). `dims` fixes symbolic sizes,
    or gives their least and greatest values, as in {"seq": (1, 512)}.
    `relaxed` lets processors without FMA run faster, but give other last bits. `signature` is
    the file that describes a model in LLVM IR. `example_rows` is a few rows of the training
    frame, which show labels that a saved forest lacks, and a pipeline's float32 columns.
    `contributions` lets a forest answer `predict(X, pred_contrib=True)`. `tolerance` lets its
    raw scores differ from the exact ones by that much, which is faster.

    `metadata` and `stamp` are kept as text, for `Model.metadata`. `check` is (inputs, expected), a
    folder of .npy files, or a list of those: the archive must give these answers within `rtol`
    and `atol`, and keeps them for `fatmodel verify`.
    """
    flags = provenance_flags(model_or_path, example_args is not None, metadata, stamp)
    flags += [f"--{key}={at}" for key, at in (("rtol", rtol), ("atol", atol)) if at is not None]
    if variants is not None:
        flags += ["--variants", variants if isinstance(variants, str) else ",".join(variants)]
    _compile(
        "pack",
        flags,
        model_or_path,
        Path(out),
        iterations=iterations,
        example_args=example_args,
        shapes=shapes,
        dims=dims,
        relaxed=relaxed,
        signature=signature,
        example_rows=example_rows,
        contributions=contributions,
        tolerance=tolerance,
        check=check,
    )
    return Path(out)


def export(
    model_or_path: Any,
    folder: str | os.PathLike[str],
    *,
    target: str,
    name: str,
    cpu: str | None = None,
    features: str | None = None,
    **options: Any,
) -> Path:
    """Writes NAME.o and NAME.h into the folder, as `fatmodel export` does. Returns the first.

    It takes the models that `pack` does, and its options but for `variants`, metadata and checks.
    """
    choices = {"target": target, "name": name, "cpu": cpu, "features": features}
    flags = [f"--{key}={value}" for key, value in choices.items() if value is not None]
    _compile("export", flags, model_or_path, Path(folder), **options)
    return Path(folder, f"{name}.o")


def _compile(
    command: str,
    command_flags: list[str],
    model_or_path: Any,
    out: Path,
    *,
    iterations: Iterations = None,
    example_args: Sequence[Any] | None = None,
    shapes: Any = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    relaxed: bool = False,
    signature: str | os.PathLike[str] | None = None,
    example_rows: Any = None,
    contributions: bool = False,
    tolerance: float | None = None,
    check: Check | list[Check] | None = None,
) -> None:
    if shapes is not None and example_args is None and not is_torch_model(model_or_path):
        raise TypeError("shapes describes example_args, which are missing")
    flags = ["--relaxed"] if relaxed else []
    if contributions:
        flags.append("--contributions")
    if tolerance is not None:
        flags.append(f"--tolerance={tolerance}")
    if signature is not None:
        flags += ["--signature", os.fspath(signature)]

    with tempfile.TemporaryDirectory(prefix="fatmodel-") as folder:
        if isinstance(model_or_path, str | os.PathLike):
            source = Path(model_or_path)
            label = str(source)
            source.stat()  # a missing file is a FileNotFoundError
        else:
            source = Path(folder, "model")
            label = getattr(model_or_path, "__name__", type(model_or_path).__name__)
            if is_torch_model(model_or_path):
                dims = save_torch(model_or_path, source, example_args, shapes, dims or {})
            elif example_args is None and is_estimator(model_or_path):
                iterations = save_estimator(model_or_path, source, iterations, example_rows)
                example_rows = None if isinstance(example_rows, np.ndarray) else example_rows
            elif example_args is None:
                iterations = save(model_or_path, source, iterations)
                if facts := describe(model_or_path, example_rows):
                    Path(folder, "object").write_text(facts, "utf-8")
                    flags += ["--object", str(Path(folder, "object"))]
            else:
                source.write_text(export_jax(model_or_path, example_args, shapes), "utf-8")
        if example_rows is not None:
            flags += example_flags(example_rows, Path(folder, "rows.csv"))
        for name, size in (dims or {}).items():
            text = "..".join(map(str, size)) if isinstance(size, tuple | list) else size
            flags += ["--dim", f"{name}={text}"]
        if iterations is not None:
            flags += ["--iterations", str(iterations)]
        if is_torch_model(model_or_path) and (example := example_of(model_or_path, example_args)):
            # Without --relaxed, the baseline takes minutes over a large network.
            compare_with_torch(model_or_path, example, _draft(source, label, [*flags, "--relaxed"]))
        draft = cache(partial(_draft, source, label, flags))
        checks = check_flags(check, Path(folder), draft, is_estimator(model_or_path))
        run_packer(source, label, out, command_flags + flags + checks, command, stacklevel=4)
