"""Runs torch.export on a module, to a functional graph of the ops that have rules."""

import contextlib
import io
import logging
import sys
import warnings
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.types import Number

from qcc.errors import UnsupportedError
from qcc.torch import free_sizes, rules
from qcc.torch.builder import symbols_in
from qcc.torch.dims import shape_of
from qcc.torch.internals import pytree
from qcc.torch.quantized import QuantizedTensors, stand_ins
from qcc.torch.structure import Fixed, Place, Tree, parts_of, take_apart
from qcc.torch.translate import is_tensor, op_name

ROOT = "module"


def _is_unchanged(argument: Any, before: dict[Place, Any]) -> bool:
    after = parts_of(argument)
    return after.keys() == before.keys() and all(after[place] is before[place] for place in after)


class FlatModule(torch.nn.Module):
    """Calls a module with flat tensors, and notes the structure of what it returns."""

    def __init__(
        self, module: torch.nn.Module, arguments: dict[str, Tree], by_position: int
    ) -> None:
        super().__init__()
        self.add_module(ROOT, module)
        self.arguments, self.by_position = arguments, by_position
        self.notes = _Notes()

    @property
    def inner(self) -> Any:
        return getattr(self, ROOT)

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with free_sizes.Equivalents(), QuantizedTensors() as quantized:
            rest = iter(tensors)
            values = {name: quantized.build(tree, rest) for name, tree in self.arguments.items()}
            before = {name: parts_of(value) for name, value in values.items()}
            given = list(values.items())
            args = [value for _, value in given[: self.by_position]]
            result = self.inner(*args, **dict(given[self.by_position :]))
        self.notes.returned = None
        for name, value in given:
            if value is result and isinstance(value, MutableMapping):
                self.notes.returned = name
            elif not _is_unchanged(value, before[name]):
                raise UnsupportedError(
                    f"it adds, removes or replaces items of its argument '{name}', which the "
                    "caller of a compiled model would not see; return them instead"
                )
        outputs: dict[Place, torch.Tensor] = {}
        self.notes.results = quantized.mark(take_apart(result, (), outputs), iter(outputs.values()))
        self.notes.places = list(outputs)
        return tuple(map(quantized.codes, outputs.values()))


class _Notes:
    """torch.export undoes changes to a module's own attributes."""

    results: Tree = Fixed(None)
    places: Sequence[Place] = ()
    returned: str | None = None


@contextlib.contextmanager
def _set(owner: Any, name: str, value: Any) -> Iterator[None]:
    old = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, old)


@contextlib.contextmanager
def for_inference(flat: FlatModule) -> Iterator[None]:
    """Leaves the module as it found it."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(stand_ins(flat))
        for module in flat.modules():
            # Not `eval()`, which some modules refuse, and others answer by changing weights.
            stack.enter_context(_set(module, "training", False))
            # A Hugging Face decoder would return its cache, which is no tensor.
            if getattr(getattr(module, "config", None), "use_cache", False):
                stack.enter_context(_set(module.config, "use_cache", False))
        yield


@contextlib.contextmanager
def _tracing() -> Iterator[None]:
    """An attempt that fails is followed by another, and must not fill the terminal."""
    with contextlib.ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.enter_context(warnings.catch_warnings(action="ignore", category=FutureWarning))
        # By now such attributes are known to be mere caches.
        warnings.filterwarnings("ignore", "The tensor attributes? .* assigned during export")
        yield


def functional(program: ExportedProgram) -> ExportedProgram:
    with _tracing():
        return program.run_decompositions(rules.decompositions() | free_sizes.UNIQUE_OPS)


@contextlib.contextmanager
def _traceable_nms() -> Iterator[None]:
    """Replaces the functions' code, since a module may have imported them under any name."""
    with contextlib.ExitStack() as stack:
        if boxes := sys.modules.get("torchvision.ops.boxes"):
            for new in free_sizes.nms, free_sizes.batched_nms:
                stack.enter_context(_set(getattr(boxes, new.__name__), "__code__", new.__code__))
        yield


@torch.library.custom_op("qcc::literal", mutates_args=())  # type: ignore[untyped-decorator]
def _literal(items: Sequence[Number], shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.tensor(items, dtype=dtype).reshape(shape)


_literal.register_fake(lambda items, shape, dtype: torch.empty(shape, dtype=dtype))


def _spell_out_literals(branch: torch.fx.GraphModule) -> None:
    """PyTorch cannot decompose a branch or loop that holds a `torch.tensor([...])`."""
    lift = torch.ops.aten.lift_fresh_copy.default
    for node in branch.graph.find_nodes(op="call_function", target=lift):
        source = node.args[0]
        x = getattr(branch, source.target)
        node.target = torch.ops.qcc.literal.default
        node.args = x.flatten().tolist(), list(x.shape), x.dtype
        if not source.users:
            branch.graph.erase_node(source)
            delattr(branch, source.target)
    branch.recompile()


def trace(flat: torch.nn.Module, tensors: Sequence[torch.Tensor], free: Sequence[list[int]]) -> Any:
    shapes = tuple(dict.fromkeys(axes, Dim.AUTO) for axes in free)
    with _tracing(), _traceable_nms():
        program = torch.export.export(
            flat, tuple(tensors), dynamic_shapes=(shapes,) if any(free) else None, strict=False
        )
    for branch in program.graph_module.children():
        for module in branch.modules():
            _spell_out_literals(module)
    return program


def keep_free_axes(program: ExportedProgram) -> None:
    """Stops `squeeze` from removing an axis that an input leaves free, as qcc's ranks are fixed.
    Running the graph then shows whether that matters."""
    inputs = filter(is_tensor, program.graph.find_nodes(op="placeholder"))
    free = symbols_in(shape_of(node.meta["val"]) for node in inputs)
    for node in program.graph.nodes:
        if op_name(node) == "aten.squeeze":
            x, *rest = node.args
            shape = shape_of(x.meta["val"])
            axes = pytree.tree_leaves(rest) if rest else range(len(shape))
            node.target = torch.ops.aten.squeeze.dims
            node.args = x, [a for a in axes if shape and shape[a] not in free]
    program.graph_module.recompile()
