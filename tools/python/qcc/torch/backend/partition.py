"""Divides a functional graph into stages, which qcc and PyTorch take in turn."""

import operator
from collections.abc import Callable, Collection, Iterable, Iterator

import torch
from torch.fx import Node

from qcc.errors import UnsupportedError
from qcc.torch.builder import DOUBLE, TYPE_NAMES
from qcc.torch.dims import Size, is_symbolic, shape_of
from qcc.torch.internals import pytree
from qcc.torch.translate import Translator, is_control, is_number, is_random, is_tensor, subgraph


def symbol_sources(graph: torch.fx.Graph) -> dict[Size, tuple[int, int]]:
    """For each symbol, an argument and an axis of it that has that size."""
    return {
        size: (position, axis)
        for position, node in enumerate(graph.find_nodes(op="placeholder"))
        if is_tensor(node)
        for axis, size in enumerate(shape_of(node.meta["val"]))
        if is_symbolic(size) and size.is_Symbol
    }


def _is_native(node: Node) -> bool:
    """16-bit floats would be computed in f32, and PyTorch has the faster kernels for doubles."""
    tensors = [x for x in pytree.tree_leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]
    return all(x.is_cpu and x.dtype in TYPE_NAMES and x.dtype != DOUBLE for x in tensors)


def _inner_nodes(node: Node) -> Iterator[Node]:
    """Those of its branches or its body."""
    for graph in filter(None, map(subgraph, node.all_input_nodes)):
        for inner in graph.nodes:
            yield inner
            yield from _inner_nodes(inner)


def _fits(node: Node, translator: Translator, is_blocked: Callable[[Node], bool]) -> bool:
    """A size or number that depends on values cannot pass from qcc to PyTorch, nor back.
    Random numbers stay with PyTorch's generator."""
    inner = list(_inner_nodes(node))
    results = pytree.tree_leaves(node.meta.get("val"))
    return (
        all(map(_is_native, [node, *node.all_input_nodes, *inner]))
        and not any(map(is_blocked, inner))
        and not is_random(node)
        and all(isinstance(x, torch.Tensor) for x in results if is_control(node))
        and all(translator.symbols.knows(size) for x in results for size in getattr(x, "shape", ()))
    )


def _supported(graph: torch.fx.Graph, is_blocked: Callable[[Node], bool]) -> set[Node]:
    translator, supported = Translator(), set()
    translator.symbols.allow(list(symbol_sources(graph)))
    for node in graph.nodes:
        if node.op == "call_function" and node.users and not is_number(node):
            is_part = node.target is operator.getitem
            if node.args[0] in supported if is_part else not is_blocked(node):
                try:
                    if _fits(node, translator, is_blocked):
                        translator.add_node(node)
                        supported.add(node)
                        continue
                except UnsupportedError:
                    pass
        translator.assume(node)
    return supported


def _is_ordered(node: Node) -> bool:
    return not node.users or is_random(node)


class Stages:
    """Even stages are PyTorch's and odd ones qcc's; each node takes the earliest that it can.

    Views, sizes, and what follows from the weights alone have no stage. They are repeated wherever
    they are needed, so PyTorch sees the aliases and strides that it traced, and qcc sees constants.
    """

    def __init__(
        self, graph: torch.fx.Graph, weights: Collection[Node], is_blocked: Callable[[Node], bool]
    ) -> None:
        self.stage_of: dict[Node, int] = {}
        self._ready: dict[Node, int] = {}  # The stage that makes a value, or what it is a view of.
        self._supported = _supported(graph, is_blocked)
        self._fixed = {*weights, *graph.find_nodes(op="get_attr")}
        self._last_ordered = 0
        for node in graph.nodes:
            if node.op == "call_function":
                self._place(node)

    def _floats(self, node: Node) -> bool:
        if is_number(node):
            is_size = node.target is torch.ops.aten.sym_size.int
            return bool(node.users) and (is_size or all(map(is_number, node.all_input_nodes)))
        if node not in self._supported:
            return False
        if all(x in self._fixed or is_number(x) for x in node.all_input_nodes):
            self._fixed.add(node)
            return True
        if node.target is operator.getitem:
            return node.args[0] not in self.stage_of
        is_view = not is_control(node) and node.target.is_view
        return is_view or node.target is torch.ops.aten._unsafe_view.default

    def _place(self, node: Node) -> None:
        in_qcc = node in self._supported
        # qcc works sizes out from its own inputs.
        operands = [x for x in node.all_input_nodes if not (in_qcc and is_number(x))]
        stage = max((self._ready.get(x, 0) for x in operands), default=0)
        if not self._floats(node):
            stage += stage % 2 != in_qcc
            if not in_qcc and _is_ordered(node):
                stage = self._last_ordered = max(stage, self._last_ordered)
            self.stage_of[node] = stage
        self._ready[node] = stage

    def floats(self, node: Node) -> bool:
        return node.op != "placeholder" and node not in self.stage_of

    def stages(self) -> dict[int, list[Node]]:
        nodes: dict[int, list[Node]] = {stage: [] for stage in sorted({*self.stage_of.values()})}
        for node, stage in self.stage_of.items():
            nodes[stage].append(node)
        return nodes

    def reach(self, nodes: Iterable[Node], with_numbers: bool) -> list[Node]:
        """These nodes, the floating ones that they need, and what all those read; in order."""
        pending, found = list(nodes), set(nodes)
        while pending:
            for x in pending.pop().all_input_nodes:
                if x not in found and (with_numbers or not is_number(x)):
                    found.add(x)
                    pending += [x] if self.floats(x) else []
        return sorted(found)
