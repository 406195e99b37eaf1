"""One of qcc's stages, as a model of its own."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node

import qcc
from qcc.torch import writer
from qcc.torch.backend.settings import Settings
from qcc.torch.dims import Size
from qcc.torch.internals import HigherOrderOperator, OpOverload, example_value
from qcc.torch.translate import Translator, module_calls, op_name, subgraph

_OPS = OpOverload, HigherOrderOperator


@dataclass(frozen=True)
class Region:
    """What `on_region` is given."""

    ops: tuple[str, ...]  # Such as "aten.linear", in order.
    modules: tuple[str, ...]  # The paths of those that the ops come from.
    model: qcc.Model

    def __str__(self) -> str:
        where = f" of {', '.join(self.modules)}" if self.modules else ""
        return f"{', '.join(dict.fromkeys(self.ops))}{where}: {self.model!r}"


@dataclass(frozen=True)
class Outline:
    nodes: Sequence[Node]
    inputs: Sequence[Node]
    weights: Sequence[Node]
    outputs: Sequence[Node]


def _axis_order(node: Node) -> list[int] | None:
    """Outermost first, if PyTorch would have laid the result out otherwise than qcc does."""
    traced = node.meta["val"]
    sizes, strides = (list(map(example_value, x)) for x in (traced.shape, traced.stride()))
    order = sorted(range(len(sizes)), key=lambda axis: -strides[axis])
    long_axes = [axis for axis in order if sizes[axis] != 1]
    return None if long_axes == sorted(long_axes) else order


class CompiledRegion:
    def __init__(
        self,
        outline: Outline,
        weights: Mapping[Node, torch.Tensor],
        sources: Mapping[Size, tuple[int, int]],
        settings: Settings,
    ) -> None:
        translator = Translator()
        translator.symbols.allow(list(sources))
        for node in outline.inputs:
            translator.add_input(node, node.name)
        for node in itertools.filterfalse(subgraph, outline.weights):
            translator.add_weight(node, f"{node.name}:", weights[node])
        for node in outline.nodes:
            translator.add_node(node)
        for node in outline.outputs:
            translator.add_output(node, node.name)
        translator.add_checks(translator.usable([]))
        lines = [inner for line in translator.method.lines for inner in line.nested()]
        options = settings.for_modules(line.scope[-1].path for line in lines if line.scope)
        with tempfile.TemporaryDirectory(prefix="qcc-") as folder:
            path = Path(folder) / "region.qir"
            symbols = writer.write(translator.method, "region", path)
            # The weights' file is about to lose its name, so nothing can change it.
            model = qcc.compile(path, **{**options, "map_weights": True})
        ops = [node for node in outline.nodes if isinstance(node.target, _OPS)]
        paths = (frame.path for node in ops for frame in module_calls(node)[-1:] if frame.path)
        self.region = Region(tuple(map(op_name, ops)), tuple(dict.fromkeys(paths)), model)
        self._sources = [sources[symbol] for symbol in symbols]
        self._orders = list(map(_axis_order, outline.outputs))

    def __call__(self, arguments: Sequence[Any], *inputs: torch.Tensor) -> list[torch.Tensor]:
        """`arguments` are those of the whole graph."""
        sizes = [torch.empty(arguments[at].shape[axis], 0) for at, axis in self._sources]
        outputs = self.region.model.run(*inputs, *sizes).values()
        return list(map(_laid_out, outputs, self._orders))


def _laid_out(array: Any, order: list[int] | None) -> torch.Tensor:
    x = torch.as_tensor(array)
    return x if order is None else torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)
