"""From a module or an ExportedProgram to a QIR file."""

import inspect
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from qcc._samples import arguments_of
from qcc.errors import Error, UnsupportedError, UsageError
from qcc.torch import axes, guards, internals, program, tracing, writer
from qcc.torch.builder import DOUBLE
from qcc.torch.dims import Shape, Size, is_symbolic, shape_of
from qcc.torch.internals import pytree
from qcc.torch.small_sizes import Comparison
from qcc.torch.snapshot import preserved
from qcc.torch.state import refuse_remembered_sizes, refuse_state
from qcc.torch.structure import Exported, Place, is_quantized, port_name, take_apart
from qcc.torch.translate import Translator

_log = logging.getLogger("qcc.torch")


def _write(translator: Translator, conditions: Sequence[Any], name: str, folder: Path) -> Path:
    translator.add_checks(conditions)
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    path = folder / f"{name}.qir"
    writer.write(translator.method, name, path)
    return path


def _positional_names(module: torch.nn.Module, count: int) -> list[str]:
    parameters = inspect.signature(module.forward).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    return names + [f"{rest}_{i}" for i in range(count - len(names))]


def _takes(flat: tracing.FlatModule, inputs: dict[Place, torch.Tensor]) -> bool:
    try:
        with preserved(flat.inner):
            flat(*(x.clone() for x in inputs.values()))
    except Exception:
        return False
    return True


def _narrow_refused_doubles(
    flat: tracing.FlatModule, inputs: dict[Place, torch.Tensor]
) -> dict[Place, torch.Tensor]:
    """NumPy makes doubles by default. Those that the module refuses get its parameters' type."""
    floats = (weight.dtype for weight in flat.parameters() if weight.is_floating_point())
    dtype = next(floats, DOUBLE)
    doubles = {place: x for place, x in inputs.items() if x.dtype == DOUBLE}
    if not doubles or dtype == DOUBLE or _takes(flat, inputs):
        return inputs
    inputs = inputs | {place: x.to(dtype) for place, x in doubles.items()}
    for place, x in doubles.items():
        if _takes(flat, inputs | {place: x}):
            inputs[place] = x
    return inputs


@dataclass
class _Attempt:
    """A module traced with some axes free."""

    flat: tracing.FlatModule
    inputs: dict[Place, torch.Tensor]
    plan: axes.Plan

    def __post_init__(self) -> None:
        self.tensors = [axes.widened(place, x, self.plan) for place, x in self.inputs.items()]
        free = [[axis for at, axis in self.plan if at == place] for place in self.inputs]
        with preserved(self.flat.inner):
            traced = tracing.trace(self.flat, self.tensors, free)
        self.results, self.places = self.flat.notes.results, self.flat.notes.places
        self.returned = self.flat.notes.returned
        self.own_guards = guards.own_guards(traced)
        self.program = tracing.functional(traced)
        tracing.keep_free_axes(self.program)
        shapes = (shape_of(node.meta["val"]) for node in program.user_inputs(self.program))
        self.shapes: dict[Place, Shape] = dict(zip(self.inputs, shapes, strict=True))

    def translate(self) -> tuple[Translator, list[Any]]:
        """Also returns the conditions on sizes under which the translation holds."""
        symbols, bounds = self._read_plan()
        inputs, outputs = list(self.inputs), self.places
        translator = program.translate(self.program, tracing.ROOT, inputs, outputs, symbols)
        shapes = list(self.shapes.values())
        comparison = Comparison(self.flat, self.program, self.results, self.tensors, shapes)
        own = self.own_guards + bounds
        conditions = guards.conditions(self.program, own, comparison.finds_no_difference)
        conditions = translator.usable(conditions + comparison.conditions(conditions))
        self.smallest = comparison.smallest
        self._check_example(translator, conditions)
        return translator, conditions

    def _read_plan(self) -> tuple[dict[Size, str], list[Any]]:
        symbols, bounds = {}, []
        for (place, axis), freedom in self.plan.items():
            size = self.shapes[place][axis]
            if not is_symbolic(size) and freedom.required:
                raise UsageError(
                    f"dynamic_shapes: the module fixes the size of axis {axis} of "
                    f"'{port_name(place)}'"
                )
            if is_symbolic(size) and size.is_Symbol and freedom.name:
                symbols[size] = freedom.name
            bounds += [sympy.Ge(size, freedom.least)] if freedom.least else []
            bounds += [sympy.Le(size, freedom.most)] if freedom.most else []
        return symbols, bounds

    def _check_example(self, translator: Translator, conditions: Sequence[Any]) -> None:
        """What was traced on a widened example must take the example itself."""
        pairs = [
            (size, actual)
            for value, x in zip(translator.method.inputs, self.inputs.values(), strict=True)
            for size, actual in zip(value.shape, x.shape, strict=True)
        ]
        values = {size: actual for size, actual in pairs if is_symbolic(size) and size.is_Symbol}
        for condition in [*(sympy.Eq(*pair) for pair in pairs), *conditions]:
            if not condition.subs(values):
                names = {k: sympy.Symbol(v) for k, v in translator.method.symbol_names.items()}
                raise UsageError(
                    "dynamic_shapes: the example does not fit the free sizes, which need "
                    f"{condition.subs(names)}"
                )


def _first_that_works(
    flat: tracing.FlatModule, inputs: dict[Place, torch.Tensor], plans: Sequence[axes.Plan]
) -> tuple[_Attempt, Translator, list[Any]]:
    name = type(flat.inner).__name__
    for plan in plans:
        try:
            attempt = _Attempt(flat, inputs, plan)
            return attempt, *attempt.translate()
        except Exception as error:
            if plan is not plans[-1]:
                _log.info("%s: trying with fewer sizes free, after: %s", name, error)
                continue
            if isinstance(error, Error):
                raise type(error)(f"{name}: {error}") from None
            if isinstance(error, GuardOnDataDependentSymNode):
                raise UnsupportedError(
                    f"{name}: its control flow depends on the values in a tensor, which "
                    "torch.export cannot trace; write it with torch.cond or torch.while_loop, "
                    'or use torch.compile(module, backend="qcc")'
                ) from error
            cause = str(error).strip().partition("\n")[0]
            raise UsageError(f"{name}: torch.export failed on the example: {cause}") from error
    raise AssertionError("no plans")


def _export_module(module: torch.nn.Module, example: Any, shapes: Any, folder: Path) -> Exported:
    module = internals.unwrapped(module)
    if isinstance(module, torch.jit.ScriptModule):
        raise UnsupportedError("expected a module written in Python, found a TorchScript one")
    if example is None:
        raise UsageError("expected example_inputs, on which to trace the module")
    args, kwargs = arguments_of(example)
    positional = _positional_names(module, len(args))
    given = dict(zip(positional, args, strict=False))
    given |= {name: kwargs[name] for name in positional if name in kwargs} | kwargs
    inputs: dict[Place, torch.Tensor] = {}
    arguments = {name: take_apart(value, (name,), inputs) for name, value in given.items()}
    inputs = {place: x.int_repr() if is_quantized(x) else x for place, x in inputs.items()}
    if shapes is None:
        plans = axes.default_plans(inputs)
    else:
        plans = [axes.given_plan(shapes, [*list(given)[: len(args)], *kwargs], inputs)]
    flat = tracing.FlatModule(module, arguments, len(args))
    with tracing.for_inference(flat):
        inputs = _narrow_refused_doubles(flat, inputs)
        refuse_state(flat, [axes.widened(place, x, plans[0]) for place, x in inputs.items()])
        attempt, translator, conditions = _first_that_works(flat, inputs, plans)
        if attempt.smallest:
            refuse_remembered_sizes(flat, attempt.tensors, attempt.smallest)
    path = _write(translator, conditions, type(module).__name__, folder)
    written = tuple(program.written_inputs(attempt.program))
    return Exported(path, positional, arguments, attempt.results, written, attempt.returned)


def _traced_values(nodes: Sequence[Any], spec: Any) -> Any:
    """The structure that torch.export flattened, around stand-ins for its tensors."""
    values = [node.meta["val"] if isinstance(node, torch.fx.Node) else node for node in nodes]
    return pytree.tree_unflatten(values, spec)


def _export_program(exported: ExportedProgram, folder: Path) -> Exported:
    names = exported.module_call_graph[0].signature.forward_arg_names
    symbolic = [node.meta["val"] for node in program.user_inputs(exported)]
    own = guards.own_guards(exported) + guards.stored_guards(exported, symbolic)
    graph = tracing.functional(exported)
    args, kwargs = _traced_values(program.user_inputs(graph), graph.call_spec.in_spec)
    positional = (names or [f"args_{i}" for i in range(len(args))])[: len(args)]
    inputs: dict[Place, torch.Tensor] = {}
    outputs: dict[Place, torch.Tensor] = {}
    given = dict(zip(positional, args, strict=True)) | kwargs
    arguments = {name: take_apart(value, (name,), inputs) for name, value in given.items()}
    returned = _traced_values(program.user_outputs(graph), graph.call_spec.out_spec)
    results = take_apart(returned, (), outputs)
    translator = program.translate(graph, "", list(inputs), list(outputs), {})
    conditions = translator.usable(guards.conditions(graph, own))
    path = _write(translator, conditions, "model", folder)
    return Exported(path, positional, arguments, results, tuple(program.written_inputs(graph)))


def export_module(source: Any, example_inputs: Any, dynamic_shapes: Any, folder: Path) -> Exported:
    """Writes a module, or an ExportedProgram, into `folder` as QIR and its weights.

    Args:
        example_inputs: A tensor, a tuple of arguments, or a dictionary of them by name.
        dynamic_shapes: As for torch.export.export, where a string may stand for a Dim. With None,
            batch and length are free wherever the module allows it.
    """
    if not isinstance(source, ExportedProgram):
        return _export_module(source, example_inputs, dynamic_shapes, Path(folder))
    if dynamic_shapes is not None:
        raise UsageError("dynamic_shapes: an ExportedProgram has its own")
    return _export_program(source, Path(folder))
