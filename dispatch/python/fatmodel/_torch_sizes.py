"""Torch traces one path through a model, and notes what that assumed about the sizes.

ONNX drops those notes, so they are checked here against the sizes that the archive will take.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fatmodel._errors import PackError

Dims = Mapping[str, int | tuple[int, int]]
# Torch says 2 where it means any size: its own calls do not check a lower bound up to that.
_UNCHECKED_LEAST = 2
_MOST_TRIAL_ELEMENTS = 1 << 24  # of an input. Beyond that a model is traced again, and not run.


class Breach(NamedTuple):
    """Sizes that the archive would take, and a condition that they break."""

    condition: Any
    sizes: dict[str, int]  # by name; all others are the example's

    def text(self, verb: str) -> str:
        return " and ".join(f"the size {name!r} {verb} {n}" for name, n in self.sizes.items())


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

    def values(self, names: Mapping[Any, str], sizes: Mapping[str, int]) -> dict[Any, Any]:
        return self.example | {s: sizes[name] for s, name in names.items() if name in sizes}

    def _trials(
        self, condition: Any, name: str, others: list[str], dims: Dims
    ) -> Iterator[dict[str, int]]:
        """A size near the condition's numbers: first alone, then with others at their bounds."""
        import sympy

        least, most = _bounds(name, dims)
        marks = {least, most, *map(int, condition.atoms(sympy.Integer)), *self.example.values()}
        near = {n + step for n in marks - {None, math.inf} for step in (-1, 0, 1)}
        for ends in itertools.product(*((None, *_bounds(other, dims)) for other in others)):
            rest = {o: n for o, n in zip(others, ends, strict=True) if n not in (None, math.inf)}
            yield from ({name: n, **rest} for n in sorted(near) if least <= n <= most)

    def breaches(self, names: Mapping[Any, str], dims: Dims) -> Iterator[Breach]:
        """For each condition, the first breach that each of its sizes leads to."""
        for condition in self.conditions:
            named = {names[symbol] for symbol in condition.free_symbols & names.keys()}
            for name in sorted(named):
                for sizes in self._trials(condition, name, sorted(named - {name}), dims):
                    if _is_false(condition, self.values(names, sizes)):
                        yield Breach(condition, sizes)
                        break


def _bounds(name: str, dims: Dims) -> tuple[Any, Any]:
    wanted = dims.get(name, (1, math.inf))
    return wanted if isinstance(wanted, tuple | list) else (wanted, wanted)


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
    if breach := next(trace.breaches(names, dims), None):
        raise PackError(
            f"the program was exported only for {_text(breach.condition, names)}, but "
            f"{breach.text('may be')}: give other bounds in dims"
        )
    return dims


def _resized(arguments: Any, shapes: list[list[int]]) -> Any:
    """The example's elements, repeated to other sizes."""
    import torch

    leaves, tree = torch.utils._pytree.tree_flatten(arguments)
    for index, sizes in enumerate(shapes):
        for axis, size in enumerate(sizes):
            old = leaves[index]
            if size != old.shape[axis]:
                leaves[index] = old.index_select(axis, torch.arange(size) % old.shape[axis])
    return tree.unflatten(leaves)


def _traces_alike(module: Any, arguments: Any, trace: Trace, shapes: list[list[int]]) -> bool:
    """Whether torch writes the same code for these shapes as for the example's."""
    import torch

    leaves, tree = torch.utils._pytree.tree_flatten(arguments)
    axes = [
        {axis: torch.export.Dim.AUTO for axis, n in enumerate(shape) if hasattr(n, "node")} or None
        for shape in trace.shapes.values()
    ]
    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        large = [
            torch.empty(sizes, dtype=leaf.dtype) if isinstance(leaf, torch.Tensor) else leaf
            for leaf, sizes in zip(leaves, shapes, strict=True)
        ]

    def code(inputs: list[Any]) -> str:
        program = torch.export.export(
            module, tree.unflatten(inputs), dynamic_shapes=tree.unflatten(axes)
        )
        return str(program.graph_module.code)

    try:
        return code(large) == code(leaves)
    except Exception:  # whatever the model raises, its path is then unknown
        return False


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
    breaches = {frozenset(breach.sizes.items()): breach for breach in trace.breaches(names, dims)}
    for breach in breaches.values():
        values = trace.values(names, breach.sizes)
        shapes = [
            [int(n.node.expr.xreplace(values)) if hasattr(n, "node") else n for n in shape]
            for shape in trace.shapes.values()
        ]
        if not (
            _traces_alike(module, arguments, trace, shapes)
            if max(map(math.prod, shapes)) > _MOST_TRIAL_ELEMENTS
            else _agrees(module, program.exported_program, _resized(arguments, shapes))
        ):
            raise PackError(
                f"the model takes another path when {breach.text('is')}, and torch exported only "
                f"the one for {_text(breach.condition, names)}: give the size bounds in "
                "dims that keep to this path, or choose the path with torch.cond"
            )
