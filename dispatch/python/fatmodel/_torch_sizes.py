"""Torch traces one path through a model, and notes what that assumed about the sizes.

ONNX drops those notes, so they are checked here against the sizes that the archive will take.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from fatmodel._errors import PackError

Dims = Mapping[str, int | tuple[int, int]]
# Torch says 2 where it means any size: its own calls do not check a lower bound up to that.
_UNCHECKED_LEAST = 2
_MOST_TRIAL_ELEMENTS = 1 << 24  # of the inputs. Limits beyond that are those of torch's kernels.


class Trace:
    """The symbols of an ExportedProgram's inputs, and the conditions on them."""

    def __init__(self, exported: Any, trusts_small_sizes: bool) -> None:
        import sympy

        nodes = {node.name: node for node in exported.graph.find_nodes(op="placeholder")}
        given = [s.arg.name for s in exported.graph_signature.input_specs if s.target is None]
        self.shapes = {name: getattr(nodes[name].meta.get("val"), "shape", ()) for name in given}
        sizes = [n.node for shape in self.shapes.values() for n in shape if hasattr(n, "node")]
        self.example = {size.expr: size.hint for size in sizes if size.expr.is_Symbol}
        self.bounds: dict[Any, tuple[int, float]] = {}
        self.conditions: list[Any] = []
        for symbol in self.example.keys() & exported.range_constraints.keys():
            limits = exported.range_constraints[symbol]
            least = int(limits.lower)
            least = 0 if trusts_small_sizes and least <= _UNCHECKED_LEAST else least
            self.bounds[symbol] = least, int(limits.upper) if limits.upper.is_Integer else math.inf
            self.conditions.append(sympy.Ge(symbol, least, evaluate=False))
            self.conditions += [symbol <= limits.upper] if limits.upper.is_Integer else []
        for known in {id(size.shape_env): size.shape_env for size in sizes}.values():
            asserts = [one for some in known.deferred_runtime_asserts.values() for one in some]
            self.conditions += [known.replace(one.expr) for one in (*known.guards, *asserts)]

    def names(self, program: Any) -> dict[Any, str]:
        """What the ONNXProgram calls each symbol."""
        return {
            size.node.expr: str(name)
            for value in program.model.graph.inputs
            for size, name in zip(self.shapes.get(value.name, ()), value.shape, strict=False)
            if hasattr(size, "node") and size.node.expr in self.example
        }

    def breaches(self, names: Mapping[Any, str], dims: Dims) -> Iterator[tuple[str, int, Any]]:
        """A size's name, a value that the archive would take, and the condition that it breaks."""
        import sympy

        for name in dict.fromkeys(names.values()):
            symbols = {symbol for symbol in names if names[symbol] == name}
            wanted = dims.get(name, (1, math.inf))
            least, most = wanted if isinstance(wanted, tuple | list) else (wanted, wanted)
            for condition in self.conditions:
                if not condition.free_symbols & symbols:
                    continue
                marks = {least, most, *map(int, condition.atoms(sympy.Integer))} - {math.inf}
                marks |= {n for n in self.example.values() if n is not None}
                near = {int(mark) + step for mark in marks for step in (-1, 0, 1)}
                for value in sorted(n for n in near if least <= n <= most):
                    if _is_false(condition, self.example | dict.fromkeys(symbols, value)):
                        yield name, value, condition
                        break


def _is_false(condition: Any, values: Mapping[Any, int | None]) -> bool:
    import sympy

    numbers = {symbol: sympy.Integer(n) for symbol, n in values.items() if n is not None}
    try:
        return condition.xreplace(numbers) is sympy.false
    except ZeroDivisionError:
        return True


def _text(condition: Any, names: Mapping[Any, str]) -> str:
    import sympy

    return str(condition.xreplace({symbol: sympy.Symbol(name) for symbol, name in names.items()}))


def settle_program(trace: Trace, program: Any, dims: Dims) -> Dims:
    """Adds an ExportedProgram's own bounds to `dims`, and refuses sizes that torch would."""
    names = trace.names(program)
    own = {
        names[symbol]: (max(least, 1), int(most))
        for symbol, (least, most) in trace.bounds.items()
        if symbol in names and most < math.inf
    }
    dims = {**own, **dims}
    for name, value, condition in trace.breaches(names, dims):
        if len(condition.free_symbols) == 1:
            raise PackError(
                f"the program was exported only for {_text(condition, names)}, but the size "
                f"{name!r} may be {value}: give it other bounds in dims"
            )
    return dims


def _resized(arguments: Any, trace: Trace, values: Mapping[Any, int | None]) -> Any:
    """The example's elements, repeated to other sizes. None if that is too many."""
    import torch

    leaves, tree = torch.utils._pytree.tree_flatten(arguments)
    for index, shape in enumerate(trace.shapes.values()):
        sizes = [int(n.node.expr.xreplace(values)) if hasattr(n, "node") else n for n in shape]
        if math.prod(sizes) > _MOST_TRIAL_ELEMENTS:
            return None
        for axis, size in enumerate(sizes):
            old = leaves[index]
            if size != old.shape[axis]:
                leaves[index] = old.index_select(axis, torch.arange(size) % old.shape[axis])
    return tree.unflatten(leaves)


def _agrees(module: Any, exported: Any, arguments: Any) -> bool:
    import torch

    def results(function: Any) -> list[Any]:
        copies = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, arguments)
        with torch.no_grad():
            leaves = torch.utils._pytree.tree_leaves(function(*copies))
        return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]

    try:
        wanted = results(module)
    except Exception:  # it has no answer to disagree with
        return True
    traced = exported.module(check_guards=False)
    traced.validate_inputs = False
    try:
        got = results(traced)
        torch.testing.assert_close(got, wanted, rtol=1e-2, atol=1e-3, equal_nan=True)
    except (AssertionError, IndexError, RuntimeError):
        return False
    return True


def check_module(module: Any, arguments: Any, program: Any, dims: Dims) -> None:
    """Most conditions only chose between equal kernels, so a run that breaks one judges it."""
    trace = Trace(program.exported_program, trusts_small_sizes=False)
    names = trace.names(program)
    for (name, value), condition in {(n, v): c for n, v, c in trace.breaches(names, dims)}.items():
        values = trace.example | {symbol: value for symbol in names if names[symbol] == name}
        resized = _resized(arguments, trace, values)
        if resized is not None and not _agrees(module, program.exported_program, resized):
            raise PackError(
                f"the model takes another path when the size {name!r} is {value}, and torch "
                f"exported only the one for {_text(condition, names)}: give the size bounds in "
                "dims that keep to this path, or choose the path with torch.cond"
            )
