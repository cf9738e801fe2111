"""The ops for which torch's exporter writes ONNX that gives other answers than torch does."""

import functools
import math
from typing import Any

import torch
from onnxscript import ir
from onnxscript import opset18 as op
from onnxscript.function_libs.torch_lib.ops import nn

from fatmodel._errors import PackError

_aten = torch.ops.aten
_DIVISOR_ARGUMENT = 6  # of avg_pool2d and avg_pool3d


@functools.wraps(nn.aten_scaled_dot_product_attention.func)
def _attention(
    query: Any, key: Any, value: Any, attn_mask: Any = None, *rest: Any, **options: Any
) -> Any:
    """A query whose keys are all masked gives zeros, not the mean of the values or NaN."""
    result = nn.aten_scaled_dot_product_attention(query, key, value, attn_mask, *rest, **options)
    if attn_mask is None:
        return result
    if attn_mask.dtype.name != "BOOL":
        attn_mask = op.Not(op.Equal(attn_mask, op.CastLike(-math.inf, attn_mask)))
    has_keys = op.ReduceMax(op.CastLike(attn_mask, query), [-1])
    return op.Where(op.CastLike(has_keys, attn_mask), result, op.CastLike(0.0, query))


def _is_small(x: Any) -> Any:
    return op.Less(op.Abs(x), op.CastLike(0.5, x))


def _log1p(x: Any) -> Any:
    """Adding 1 would round a small x away."""
    one, two = op.CastLike(1.0, x), op.CastLike(2.0, x)
    near_zero = op.Mul(two, op.Atanh(op.Div(x, op.Add(two, x))))
    return op.Where(_is_small(x), near_zero, op.Log(op.Add(one, x)))


def _expm1(x: Any) -> Any:
    one, two = op.CastLike(1.0, x), op.CastLike(2.0, x)
    tanh = op.Tanh(op.Div(x, two))
    near_zero = op.Div(op.Mul(two, tanh), op.Sub(one, tanh))
    return op.Where(_is_small(x), near_zero, op.Sub(op.Exp(x), one))


def _log_sigmoid(x: Any) -> Any:
    """The sigmoid itself rounds to 0 or 1 long before its logarithm has to."""
    return op.Neg(op.Softplus(op.Neg(x)))


def _unit(x: Any) -> Any:
    """1 with the sign of x, also of a zero."""
    return op.Sign(op.Add(x, op.Reciprocal(x)))


def _atan2(y: Any, x: Any) -> Any:
    """The sign of a zero chooses between pi and -pi, as in the phase of a real spectrum."""
    zero = op.CastLike(0.0, y)
    ratio = op.Where(op.Equal(op.Abs(y), op.Abs(x)), op.Mul(op.Sign(y), _unit(x)), op.Div(y, x))
    pi = op.CastLike(op.Constant(value=ir.tensor(math.pi, ir.DataType.DOUBLE)), y)
    return op.Add(op.Atan(ratio), op.Where(op.Less(_unit(x), zero), op.Mul(pi, _unit(y)), zero))


TRANSLATIONS = {
    _aten.scaled_dot_product_attention.default: _attention,
    _aten.log1p.default: _log1p,
    _aten.expm1.default: _expm1,
    _aten.log_sigmoid.default: _log_sigmoid,
    _aten.atan2.default: _atan2,
}


def refuse_lost_arguments(exported: Any) -> None:
    for node in exported.graph.nodes:
        pools = node.target in (_aten.avg_pool2d.default, _aten.avg_pool3d.default)
        if pools and any(node.args[_DIVISOR_ARGUMENT:]):
            raise PackError(
                f"{node.name}: torch's exporter ignores divisor_override; scale the result instead"
            )
