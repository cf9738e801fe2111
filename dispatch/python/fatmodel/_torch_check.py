"""Torch's exporter can change a model's answers, so the example is run through both."""

import sys
from typing import Any

import numpy as np

from fatmodel._errors import PackError
from fatmodel._model import Model
from fatmodel._tensors import as_array
from fatmodel._torch import as_arguments, in_eval_mode

# Of an output's largest magnitude. The rounding of a deep bfloat16 network stays below this.
_TOLERANCE = 0.05
_NOISE = 1e-4  # an output that should be 0 may carry this much rounding


def _tensors(tree: Any) -> list[Any]:
    torch = sys.modules["torch"]
    return [x for x in torch.utils._pytree.tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _torch_answers(model: Any, arguments: Any, keywords: Any) -> list[Any]:
    torch = sys.modules["torch"]
    module = model if isinstance(model, torch.nn.Module) else model.module()
    copies = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, (arguments, keywords))
    with in_eval_mode(module), torch.no_grad():
        return _tensors(module(*copies[0], **copies[1]))


def _compare(name: str, got: Any, wanted: Any) -> None:
    got, wanted = got.astype(float), wanted.astype(float)
    allowed = _NOISE + _TOLERANCE * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    if got.shape != wanted.shape:
        difference = f"has the shape {got.shape}, not {wanted.shape}"
    elif len(wrong := np.argwhere(~np.isclose(got, wanted, 0, allowed, equal_nan=True))):
        at = tuple(wrong[0].tolist())
        difference = f"is {got[at]:g} at {list(at)}, not {wanted[at]:g}"
    else:
        return
    raise PackError(
        f"what torch exported does not give torch's answers on the example: output {name!r} "
        f"{difference}. If the example only has ties, as for topk, give another. To pack the "
        "exported graph as it is, give pack the result of torch.onnx.export"
    )


def example_of(model: Any, example_args: Any) -> tuple[Any, Any] | None:
    """Arguments and keywords. An ONNXProgram has no other answers than its graph's."""
    torch = sys.modules["torch"]
    if isinstance(model, torch.nn.Module):
        return as_arguments(example_args), {}
    is_exported = isinstance(model, torch.export.ExportedProgram)
    return model.example_inputs if is_exported else None


def compare_with_torch(model: Any, example: tuple[Any, Any], draft: Model) -> None:
    try:
        results = draft(*(tensor.cpu() for tensor in _tensors(example)))
    except (
        TypeError,
        ValueError,
    ):  # the example is outside the bounds, or has a number that varies
        return
    results = results if isinstance(results, tuple) else (results,)
    answers = _torch_answers(model, *example)
    if len(answers) == len(results):  # numbers that the model returns are outputs too
        for spec, got, wanted in zip(draft.outputs, results, answers, strict=True):
            _compare(spec.name, got, as_array(wanted.cpu()))
