"""PyTorch's models reach the packer as ONNX, and its tensors reach a call through DLPack."""

import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
    for value in program.model.graph.inputs:
        value.shape = type(value.shape)(
            size
            if isinstance(size, int)
            else re.sub(r"\w+", lambda word: names.get(word[0], word[0]), str(size))
            for size in value.shape
        )


def _export(model: Any, example_args: Any, shapes: Any) -> Any:
    torch = sys.modules["torch"]
    is_module = isinstance(model, torch.nn.Module)
    if is_module and not isinstance(example_args, list | tuple):
        raise TypeError("packing a torch Module needs example_args: a tuple of its arguments")
    arguments = tuple(
        torch.tensor(x) if isinstance(x, np.ndarray) else x for x in example_args or ()
    )
    axes = tuple(map(_dynamic_axes, shapes)) if isinstance(shapes, list | tuple) else shapes
    training = [part for part in model.modules() if part.training] if is_module else []
    try:
        for part in training:
            part.training = False
        program = torch.onnx.export(
            model, arguments, dynamic_shapes=axes, dynamo=True, verbose=False
        )
    finally:
        for part in training:
            part.training = True
    if not is_module:
        _restore_names(model, program)
    return program


def save_torch(model: Any, path: Path, example_args: Any, shapes: Any) -> None:
    """Writes `path`, and the weights beside it. A Module is exported as in eval mode."""
    if not isinstance(model, getattr(sys.modules.get("torch.onnx"), "ONNXProgram", ())):
        model = _export(model, example_args, shapes)
    elif shapes is not None:
        raise TypeError(
            "an ONNXProgram has its shapes already: give torch.onnx.export dynamic_shapes"
        )
    model.save(path, external_data=True)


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
