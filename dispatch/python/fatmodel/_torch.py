"""PyTorch's models reach the packer as ONNX, and its tensors reach a call through DLPack."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fatmodel._torch_sizes import Dims, Trace, check_module, settle_program


def is_torch_model(model: object) -> bool:
    kinds = (
        ("torch.nn", "Module"),
        ("torch.export", "ExportedProgram"),
        ("torch.onnx", "ONNXProgram"),
    )
    return any(isinstance(model, getattr(sys.modules.get(m), name, ())) for m, name in kinds)


def _dynamic_axes(shape: Any) -> Any:
    """From "batch, 12, ..." to {0: "batch"}. Torch's own forms stay as they are."""
    if not isinstance(shape, str):
        return shape
    sizes = [size.strip() for size in shape.strip("() ,").split(",")]
    if "..." in sizes[:-1]:
        raise ValueError(f"in the shape {shape!r}, only the last size may be ...")
    return {i: s for i, s in enumerate(sizes) if s not in ("", "_", "...") and not s.isdigit()}


def _restore_names(exported: Any, program: Any) -> None:
    """Torch calls Dim("seq") something like s81, and keeps the name only in its shape environment.
    A program that was saved and loaded has lost it."""
    names = {}
    for node in exported.graph.find_nodes(op="placeholder"):
        sizes = getattr(getattr(node.meta.get("val"), "fake_mode", None), "shape_env", None)
        for symbol, (source, *_) in getattr(sizes, "var_to_sources", {}).items():
            given = getattr(sizes, "source_name_to_debug_name", {})
            names[str(symbol)] = given.get(source.name, str(symbol))
    _rename(program, names)


def _rename(program: Any, names: dict[str, str]) -> None:
    for value in program.model.graph.inputs:
        value.shape = type(value.shape)(
            size
            if isinstance(size, int)
            else re.sub(r"\w+", lambda word: names.get(word[0], word[0]), str(size))
            for size in value.shape
        )


def _apply_names(program: Any, arguments: tuple[Any, ...], axes: tuple[Any, ...]) -> None:
    """Torch leaves all sizes unnamed if an argument is no tensor, such as a flag."""
    torch = sys.modules["torch"]
    shapes = iter(Trace(program.exported_program, trusts_small_sizes=False).shapes.values())
    names: dict[str, str] = {}
    for argument, given in zip(arguments, axes, strict=False):
        own = [next(shapes) for _ in torch.utils._pytree.tree_leaves(argument)]
        if isinstance(argument, torch.Tensor) and isinstance(given, dict):
            names |= {str(own[0][i]): name for i, name in given.items() if isinstance(name, str)}
    _rename(program, {old: new for old, new in names.items() if old.isidentifier()})


def _to_onnx(model: Any, arguments: tuple[Any, ...], shapes: Any) -> Any:
    from fatmodel._torch_ops import TRANSLATIONS, refuse_lost_arguments

    axes = tuple(map(_dynamic_axes, shapes)) if isinstance(shapes, list | tuple) else shapes
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "# (ONNX model has different number|The axis name)")
        program = sys.modules["torch"].onnx.export(
            model,
            arguments,
            dynamic_shapes=axes,
            dynamo=True,
            verbose=False,
            custom_translation_table=TRANSLATIONS,
        )
    refuse_lost_arguments(program.exported_program)
    if isinstance(axes, tuple):
        _apply_names(program, arguments, axes)
    return program


@contextmanager
def in_eval_mode(module: Any) -> Iterator[None]:
    training = [part for part in module.modules() if part.training]
    try:
        for part in training:
            part.training = False
        yield
    finally:
        for part in training:
            part.training = True


def as_arguments(example_args: Any) -> tuple[Any, ...]:
    torch = sys.modules["torch"]
    return tuple(torch.tensor(x) if isinstance(x, np.ndarray) else x for x in example_args or ())


def save_torch(model: Any, path: Path, example_args: Any, shapes: Any, dims: Dims) -> Dims:
    """Writes `path`, and the weights beside it. Returns the sizes to pack it with."""
    torch = sys.modules["torch"]
    if isinstance(model, torch.nn.Module) and not isinstance(example_args, list | tuple):
        raise TypeError("packing a torch Module needs example_args: a tuple of its arguments")
    arguments = as_arguments(example_args)
    program = model
    if isinstance(model, torch.nn.Module):
        with in_eval_mode(model):
            program = _to_onnx(model, arguments, shapes)
            check_module(model, arguments, program, dims)
    elif isinstance(model, torch.export.ExportedProgram):
        trace = Trace(model, trusts_small_sizes=True)
        program = _to_onnx(model, arguments, shapes)
        _restore_names(model, program)
        dims = settle_program(trace, program, dims)
    elif shapes is not None:
        raise TypeError(
            "an ONNXProgram has its shapes already: give torch.onnx.export dynamic_shapes"
        )
    program.save(path, external_data=True)
    return dims


def from_dlpack(tensor: Any) -> NDArray[Any] | None:
    """A view of a tensor's memory; None for what NumPy converts by itself."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor):
        only_dlpack = hasattr(tensor, "__dlpack__") and not hasattr(tensor, "__array__")
        return np.from_dlpack(tensor) if only_dlpack else None
    if tensor.device.type != "cpu":
        raise TypeError(f"a tensor is on {tensor.device}; call .cpu() on it first")
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.dtype != torch.bfloat16:
        return np.from_dlpack(tensor)
    from fatmodel._tensors import numpy_dtype

    return np.from_dlpack(tensor.view(torch.int16)).view(numpy_dtype("bfloat16"))
