"""Runs torch.export on a module, to a functional graph of the ops that have rules."""

import contextlib
import functools
import io
import logging
import re
import sys
import warnings
from collections.abc import Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch._subclasses import fake_impls
from torch.export import Dim, ExportedProgram
from torch.types import Number
from torch.utils import _pytree as pytree
from torch.utils._sympy.functions import Mod, PythonMod

from qcc.errors import UnsupportedError
from qcc.torch import free_sizes, rules
from qcc.torch.builder import symbols_in
from qcc.torch.dims import shape_of
from qcc.torch.quantized import QuantizedTensors, stand_ins
from qcc.torch.structure import Fixed, Place, Tree, parts_of, take_apart
from qcc.torch.translate import is_tensor, op_name

ROOT = "module"
_ABOUT_LAYOUT = (">", 1), ("<=", 2**31 - 1)
_TORCH = Path(torch.__file__).parent
_INSIDE_OPS = _TORCH, Path(__file__).parent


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


def _unique_types(
    original: Any, mode: Any, op: Any, x: Any, axis: Any, *rest: Any, **options: Any
) -> Any:
    """PyTorch's own rule gives indices and counts the type of `x`, and misreads a negative axis."""
    values, *others = original(mode, op, x, axis and axis % x.dim(), *rest, **options)
    return values, *(y.new_empty(y.shape, dtype=torch.int64) for y in others)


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
        formulas = torch._meta_registrations
        stack.enter_context(_set(formulas, "pooling_output_shape_pad_lr", free_sizes.pooled_size))
        unique = functools.partial(_unique_types, fake_impls._unique)
        stack.enter_context(_set(fake_impls, "_unique", unique))
        yield


def functional(program: ExportedProgram) -> ExportedProgram:
    with _tracing():
        return program.run_decompositions(rules.decompositions())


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


def trace(flat: FlatModule, tensors: Sequence[torch.Tensor], free: Sequence[list[int]]) -> Any:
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


def _is_about_layout(guard: Any) -> bool:
    """PyTorch's ops ask whether sizes are 1, equal to strides, or beyond 32 bits, so as to choose
    layouts and kernels. Their results do not depend on the answers."""
    frame, condition = guard.sloc.framework_loc, guard.expr
    file = Path(getattr(frame, "filename", ""))
    is_layer = file.is_relative_to(_TORCH / "nn/modules") and file.name != "module.py"
    if is_layer or not any(map(file.is_relative_to, _INSIDE_OPS)):
        return False
    if re.search("strides|contiguous|dense", frame.name):
        return True
    if isinstance(
        condition, sympy.Ne
    ):  # A remainder by a number may decide how many parts to make.
        return not any(mod.args[1].is_Integer for mod in condition.atoms(Mod, PythonMod))
    return isinstance(condition, sympy.Rel) and (condition.rel_op, condition.rhs) in _ABOUT_LAYOUT


def _size_environment(program: ExportedProgram) -> Any:
    """None if every size is fixed."""
    for node in program.graph.find_nodes(op="placeholder"):
        for size in getattr(node.meta.get("val"), "shape", ()):
            if isinstance(size, torch.SymInt):
                return size.node.shape_env
    return None


def stored_assumptions(program: ExportedProgram, inputs: Sequence[Any]) -> list[Any]:
    """A program from a file has its assumptions only as code. Running that on its symbolic
    `inputs` makes PyTorch note them again."""
    environment = _size_environment(program)
    if environment is None or not program._guards_code:
        return []
    known = len(environment.guards)
    if check := getattr(program.module(), "_guards_fn", None):
        check(*inputs)
    return [environment.replace(guard.expr) for guard in environment.guards[known:]]


def assumptions(program: ExportedProgram) -> list[Any]:
    """What the trace took to be true of sizes, beyond their being 2 or more."""
    environment = _size_environment(program)
    if environment is None:
        return []
    guards = [guard.expr for guard in environment.guards if not _is_about_layout(guard)]
    conditions = [environment.replace(guard) for guard in guards]
    for size, bounds in program.range_constraints.items():
        conditions += [size >= bounds.lower] if bounds.lower > 2 else []
        conditions += [size <= bounds.upper] if bounds.upper.is_Integer else []
    return [condition for condition in conditions if condition.free_symbols]
