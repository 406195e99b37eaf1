"""Runs a graph as compiled regions, with PyTorch's ops between them."""

import logging
import operator
import threading
import weakref
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from qcc.errors import DataError, ModelError, UnsupportedError
from qcc.torch.backend import notices, weights
from qcc.torch.backend.partition import Stages, symbol_sources
from qcc.torch.backend.region import CompiledRegion, Outline
from qcc.torch.backend.settings import Settings
from qcc.torch.translate import is_tensor, op_name

# Once weights have changed this often, new ones must last for some calls to be worth compiling.
EAGER_RECOMPILES = 2
SETTLING_CALLS = 10

_log = logging.getLogger("qcc.torch")


class _Plan:
    """The regions of a graph, and a module that calls them and runs the rest."""

    def __init__(self, module: GraphModule, weight_nodes: set[Node], settings: Settings) -> None:
        self.outlines: list[Outline] = []
        self._weights = weight_nodes | set(module.graph.find_nodes(op="get_attr"))
        self._stages = Stages(module.graph, weight_nodes, settings.blocks)
        self._graph = torch.fx.Graph()
        self._regions, self._arguments = map(self._graph.placeholder, ["regions", "arguments"])
        self._copies = {
            node: self._graph.call_function(operator.getitem, (self._arguments, i))
            for i, node in enumerate(module.graph.find_nodes(op="placeholder"))
        }
        stages = self._stages.stages()
        hosts = [node for stage, nodes in stages.items() if stage % 2 == 0 for node in nodes]
        self.left_to_pytorch = list(dict.fromkeys(map(op_name, hosts)))
        _log.info("left to PyTorch: %s", ", ".join(self.left_to_pytorch) or "nothing")
        self._read_by = {
            stage: set(self._stages.reach(nodes, with_numbers=stage % 2 == 0))
            for stage, nodes in (stages | {-2: [module.graph.output_node()]}).items()
        }
        for stage, nodes in stages.items():
            self._add_region(stage, nodes) if stage % 2 else self._copy(nodes)
        self._copy([module.graph.output_node()])
        self.run = GraphModule(module, self._graph).forward

    def _copy(self, nodes: Sequence[Node]) -> None:
        for node in self._stages.reach(nodes, with_numbers=True):
            if node not in self._copies:
                self._copies[node] = self._graph.node_copy(node, self._copies.__getitem__)

    def _add_region(self, stage: int, nodes: Sequence[Node]) -> None:
        reached = self._stages.reach(nodes, with_numbers=False)
        constants = [node for node in reached if node in self._weights]
        own = {*nodes, *filter(self._stages.floats, reached)} - self._weights
        inputs = [node for node in reached if node not in own and node not in self._weights]
        wanted = set().union(*(read for other, read in self._read_by.items() if other != stage))
        outputs = [node for node in nodes if node in wanted]
        if not outputs:
            return
        region = self._graph.call_function(operator.getitem, (self._regions, len(self.outlines)))
        operands = self._arguments, *map(self._copies.__getitem__, inputs)
        results = self._graph.call_method("__call__", (region, *operands))
        for i, node in enumerate(outputs):
            self._copies[node] = self._graph.call_function(operator.getitem, (results, i))
        self.outlines.append(Outline(sorted(own), inputs, constants, outputs))


@dataclass
class _Variant:
    """The regions for one set of weights. Modules of a class share their graph."""

    checksums: tuple[int, ...]
    wait: int  # The calls still to go before compiling.
    regions: list[CompiledRegion] | None = None


class CompiledGraph:
    def __init__(self, module: GraphModule, positions: Collection[int], settings: Settings) -> None:
        self._module, self._settings = module, settings
        placeholders = module.graph.find_nodes(op="placeholder")
        self._positions = {
            placeholders[i]: i
            for i in sorted(positions)
            if is_tensor(placeholders[i])
            and all(isinstance(size, int) for size in placeholders[i].meta["val"].shape)
        }
        self._plan: _Plan | None = None  # Made in the first call, once tensors are real again.
        self._watched: list[int] = []
        self._variants: dict[tuple[Any, ...], _Variant] = {}
        self._changes = 0
        self._lock = threading.RLock()

    def __call__(self, arguments: list[Any]) -> Any:
        with self._lock:
            plan = self._plan or self._make_plan()
            regions = self._regions_for(plan, arguments)
        if regions is not None:
            try:
                return plan.run(regions, arguments)
            except DataError as error:  # PyTorch either copes, or raises what its users expect.
                _log.info("running this call in PyTorch: %s", error)
        return self._module(*arguments)

    def _make_plan(self) -> _Plan:
        plan = _Plan(self._module, set(self._positions), self._settings)
        used = {node for outline in plan.outlines for node in outline.weights}
        self._watched = [i for node, i in self._positions.items() if node in used]
        self._plan = plan
        return plan

    def _regions_for(self, plan: _Plan, arguments: list[Any]) -> list[CompiledRegion] | None:
        tensors = [arguments[i] for i in self._watched]
        places, checksums = weights.examine(tensors)
        variant = self._variants.get(places)
        if not variant:
            for tensor in tensors:
                weakref.finalize(tensor.untyped_storage(), _forget, weakref.ref(self), places)
        elif variant.checksums != checksums:
            self._changes += 1
        if not variant or variant.checksums != checksums:
            wait = SETTLING_CALLS if self._changes > EAGER_RECOMPILES else 0
            variant = self._variants[places] = _Variant(checksums, wait)
        if variant.wait == 0:
            variant.regions = self._compile(plan, arguments)
        variant.wait -= 1
        return variant.regions

    def forget(self, places: tuple[Any, ...]) -> None:
        self._changes += self._variants.pop(places, None) is not None

    def _compile(self, plan: _Plan, arguments: list[Any]) -> list[CompiledRegion] | None:
        graph = self._module.graph
        values = {node: arguments[i] for node, i in self._positions.items()}
        for node in graph.find_nodes(op="get_attr"):
            values[node] = operator.attrgetter(node.target)(self._module)
        sources, regions = symbol_sources(graph), []
        try:
            for outline in plan.outlines:
                regions.append(CompiledRegion(outline, values, sources, self._settings))
        except (ModelError, UnsupportedError) as error:
            notices.warn_of_error(error)
            return None
        for compiled in regions:
            _log.info("compiled %s", compiled.region)
            if self._settings.on_region:
                self._settings.on_region(compiled.region)
        if regions:
            notices.warn_if_all_float([compiled.region for compiled in regions], self._settings)
        elif plan.left_to_pytorch:
            notices.warn_of_no_region(plan.left_to_pytorch)
        return regions


def _forget(graph: "weakref.ref[CompiledGraph]", places: tuple[Any, ...]) -> None:
    if alive := graph():
        alive.forget(places)
