"""Checks the symbolic shapes of a graph at given sizes, without computing anything.

PyTorch simplifies shapes by its guards: under `length <= 8`, that of `x[:8]` is `length`. So each
op is run alone on fake tensors, and has to accept them and give the shapes that were traced.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from qcc.torch import internals
from qcc.torch.dims import Shape, Size, is_symbolic, plain, shape_of
from qcc.torch.internals import pytree
from qcc.torch.size_samples import Point


class _TensorType(NamedTuple):
    shape: Shape
    dtype: torch.dtype


class _Call(NamedTuple):
    """An op with the types of its operands and results. A model's layers repeat the same few."""

    op: Any
    structure: Any  # Of the arguments and options, whose leaves are the operands.
    operands: tuple[Any, ...]
    results: tuple[Shape, ...]

    def sizes(self) -> set[Size]:
        """Those that are symbolic, and the symbolic numbers among the operands."""
        shapes = [x.shape if isinstance(x, _TensorType) else (x,) for x in self.operands]
        return {size for shape in (*shapes, *self.results) for size in shape if is_symbolic(size)}

    def holds(self, value_of: Callable[[Size], Any]) -> bool:
        def made(x: Any) -> Any:
            if isinstance(x, _TensorType):
                return torch.empty(list(map(value_of, x.shape)), dtype=x.dtype)
            return value_of(x) if is_symbolic(x) else x

        try:
            args, kwargs = pytree.tree_unflatten(list(map(made, self.operands)), self.structure)
            expected = tuple(tuple(map(value_of, shape)) for shape in self.results)
            return _shapes(self.op(*args, **kwargs)) == expected
        except Exception:
            return False


def _shapes(results: Any) -> tuple[Shape, ...]:
    return tuple(shape_of(x) for x in pytree.tree_leaves(results) if isinstance(x, torch.Tensor))


def _described(operand: Any) -> Any:
    value = operand.meta.get("val") if isinstance(operand, Node) else operand
    is_tensor = isinstance(value, torch.Tensor)
    return _TensorType(shape_of(value), value.dtype) if is_tensor else plain(value)


def _calls(program: ExportedProgram) -> Iterator[_Call]:
    """Those in branches and loops too."""
    graphs = (m.graph for m in program.graph_module.modules() if isinstance(m, GraphModule))
    for node in (node for graph in graphs for node in graph.nodes):
        if isinstance(node.target, internals.OpOverload):
            operands, structure = pytree.tree_flatten((node.args, node.kwargs))
            results = _shapes(node.meta.get("val"))
            yield _Call(node.target, structure, tuple(map(_described, operands)), results)


def _example(program: ExportedProgram) -> Point:
    """The value that each symbol was traced with. An input's size may be such as `2 * half`."""
    inputs = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    sizes = (size for x in inputs for size in getattr(x, "shape", ()) if is_symbolic(plain(size)))
    traced = {plain(size): internals.example_value(size) for size in sizes}
    example = {size: value for size, value in traced.items() if size.is_Symbol}
    for size, value in traced.items():
        if len(unknown := size.free_symbols - example.keys()) == 1:
            symbol, rest = unknown.pop(), size.subs(example)
            if (factor := rest.diff(symbol)).is_Integer and factor:
                example[symbol] = int((value - rest.subs(symbol, 0)) / factor)
    return example


class InferredShapes:
    def __init__(self, program: ExportedProgram) -> None:
        self.example = _example(program)
        self._calls = [
            call
            for call in {str(call): call for call in _calls(program)}.values()
            if call.sizes() and all(x.free_symbols <= self.example.keys() for x in call.sizes())
        ]
        self._mode = internals.FakeTensorMode()

    def sizes(self) -> set[Size]:
        """The symbolic sizes of the graph's tensors."""
        types = [x for call in self._calls for x in call.operands if isinstance(x, _TensorType)]
        shapes = [x.shape for x in types] + [s for call in self._calls for s in call.results]
        return {size for shape in shapes for size in shape if is_symbolic(size)}

    def hold_at(self, point: Point) -> bool:
        """An op that cannot be run like this even at the example's sizes shows nothing."""
        there, at_example = map(_evaluator, (point, self.example))
        with self._mode:
            return all(call.holds(there) or not call.holds(at_example) for call in self._calls)


def _evaluator(point: Point) -> Callable[[Size], Any]:
    values = {symbol: sympy.Integer(value) for symbol, value in point.items()}
    return functools.cache(lambda size: plain(size.xreplace(values)) if is_symbolic(size) else size)
