"""All that the front end takes from PyTorch's private names, for want of public ones.

Nothing here changes PyTorch's code. A new release that moves one of these is met in this file.
"""

import traceback
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses import FakeTensorMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._sympy.functions import FloorDiv, PythonMod

__all__ = [
    "FakeTensorMode",
    "FloorDiv",
    "HigherOrderOperator",
    "OpOverload",
    "PythonMod",
    "TorchDispatchMode",
    "pytree",
]

MODULE_TABLES = {"_modules", "_parameters", "_buffers"}  # Where a module keeps its members.

# Ops


def schema(op: OpOverload) -> torch.FunctionSchema:
    return op._schema


def is_composite(op: Any) -> bool:
    """Whether PyTorch defines the op by others, yet can be told to leave it whole."""
    from torch._export.utils import _is_preservable_cia_op

    return bool(_is_preservable_cia_op(op))


# Symbolic sizes. ShapeEnv, which holds all that is known of them, is public; the way to it is not.


def expression(number: Any) -> Any:
    """A SymInt, SymFloat or SymBool in SymPy."""
    return number.node.expr


def example_value(size: int | torch.SymInt) -> int:
    """What a size was in the inputs that were traced."""
    return int(size.node.hint if isinstance(size, torch.SymInt) else size)


def shape_environment(number: Any) -> Any:
    return number.node.shape_env


def guards(environment: Any) -> list[tuple[Any, Path]]:
    """Each condition on sizes that the trace met, with the file that asked, if that is known."""
    return [
        (guard.expr, Path(getattr(guard.sloc.framework_loc, "filename", "")))
        for guard in environment.guards
    ]


def stored_guards(program: torch.export.ExportedProgram) -> Callable[..., Any] | None:
    """A function of the program's flat inputs that checks their sizes."""
    return getattr(program.module(), "_guards_fn", None) if program._guards_code else None


# torch.func


def is_transforming() -> bool:
    """Whether the caller is within `vmap`, `grad` or the like, whose tensors have no memory."""
    return bool(torch._C._are_functorch_transforms_active())


# Memory


def mark_copy_on_write(x: torch.Tensor) -> None:
    torch._lazy_clone(x)


def is_copy_on_write(x: torch.Tensor) -> bool:
    return bool(torch._C._is_cow_tensor(x))


# torch.compile. Dynamo is slow to import, so these import it when they are called.


def unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    """The module that torch.compile has wrapped, or else the module itself."""
    return getattr(module, "_orig_mod", module)


def module_being_compiled() -> torch.nn.Module | None:
    """What was given to torch.compile, if that is a module. A backend is not told, but is called
    from within the module's wrapper."""
    from torch._dynamo.eval_frame import OptimizedModule

    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is OptimizedModule.__call__.__code__:
            return unwrapped(frame.f_locals["self"])
    return None


def compile_for_inference(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    compiler: Callable[[torch.fx.GraphModule, Collection[int]], Callable[[list[Any]], Any]],
    decompositions: Mapping[Any, Any],
    kept_composites: Iterable[Any],
) -> Any:
    """Has AOTAutograd turn Dynamo's graph into a functional one of ATen ops.

    `compiler` gets that graph, and the positions of those inputs that are weights. It returns a
    function of the list of inputs. It is not called if AOTAutograd traces for training.
    """
    from torch._dynamo.backends.common import aot_autograd
    from torch._export.utils import _special_op_to_preserve_cia
    from torch.export.exported_program import _override_composite_implicit_decomp

    def compile_functional(functional: torch.fx.GraphModule, inputs: Any) -> Any:
        facts = torch._guards.TracingContext.get().fw_metadata
        weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
        function: Any = compiler(functional, weights)
        function._boxed_call = True
        return function

    backend = aot_autograd(
        inference_compiler=compile_functional,
        fw_compiler=lambda functional, inputs: functional,
        decompositions=decompositions,
    )
    kept = dict.fromkeys(kept_composites, _special_op_to_preserve_cia)
    with _override_composite_implicit_decomp(kept):
        return backend(graph, example_inputs)
