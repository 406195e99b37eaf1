"""The table of rules.

A rule takes a builder and then the op's arguments, in which tensors are values and sizes are
numbers or expressions. It returns the op's result, or a list of its leading results.

Where a size of a result depends on values, PyTorch has a symbol for it that qcc does not know yet.
The rule must then give that result its shape, in terms of sizes that it knows or binds.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from qcc.torch.free_sizes import RECURRENT
from qcc.torch.internals import HigherOrderOperator, OpOverload, is_composite, schema

Rule = TypeVar("Rule", bound=Callable[..., Any])

_RULES: dict[str, Callable[..., Any]] = {}

# The namespace of rules for ATen ops with a complex operand or result.
COMPLEX = "complex.aten"


def rule(names: str, namespace: str = "aten") -> Callable[[Rule], Rule]:
    """Registers a function for each op named, such as `max.dim`, or `add` with all overloads."""

    def register(function: Rule) -> Rule:
        _RULES.update({f"{namespace}.{name}": function for name in names.split()})
        return function

    return register


def find(op: Any) -> Callable[..., Any] | None:
    if isinstance(op, HigherOrderOperator):
        return _RULES.get(f"higher_order.{op.name()}")
    if not isinstance(op, OpOverload) or schema(op).is_mutable:
        return None
    return _RULES.get(str(op)) or _RULES.get(str(op.overloadpacket))


def find_complex(op: Any) -> Callable[..., Any] | None:
    if not isinstance(op, OpOverload) or schema(op).is_mutable:
        return None
    return _RULES.get(f"complex.{op.overloadpacket}")


def _assert_with_message(condition: torch.Tensor) -> None:
    """PyTorch takes the form without a message for dead code."""
    torch.ops.aten._assert_async.msg(condition, "Expected a tensor with a single nonzero value")


@functools.cache
def _defaults() -> dict[Any, Callable[..., Any]]:
    table = dict(torch.export.default_decompositions().materialize())
    table |= {getattr(torch.ops.aten, kind).input: op for kind, op in RECURRENT.items()}
    table[torch.ops.aten._assert_async.default] = _assert_with_message
    return table


def decompositions(composites: bool = True) -> dict[Any, Callable[..., Any]]:
    """PyTorch's decompositions to core ATen, for the ops that have no rule."""
    return {
        op: function
        for op, function in _defaults().items()
        if not find(op) and (composites or not is_composite(op))
    }


def kept_composites() -> list[Any]:
    """The ops with a rule that PyTorch would take apart unless it is told not to."""
    return [op for op in _defaults() if find(op) and is_composite(op)]
