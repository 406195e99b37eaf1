"""Checks on values, and on the sizes that come from them."""

from dataclasses import dataclass
from typing import Any

import sympy
import torch

from qcc.torch.builder import INDEX, Builder, Value
from qcc.torch.dims import as_check, is_symbolic
from qcc.torch.rules.selection import nonzero


@dataclass(frozen=True)
class Assertion:
    condition: Any  # A tensor with one element, or an expression of sizes and items.
    message: str


def guarded(b: Builder, x: Value, condition: Any) -> Value:
    """`x`, from lines that fail unless the condition holds. Their layer's name is the message.

    An `if` with a `fail` would do too, but would keep all that leads to the condition in float.
    """
    if is_symbolic(condition) and condition.free_symbols.isdisjoint(b.late.items):
        return b.shaped(b("check_size", x, **vars(as_check(condition))), x.shape)
    fails = b("logical_not", b.reshape(b.cast(condition, torch.bool), ()))
    if any(map(b.late.occur_in, x.shape)):  # An empty result would have no index checked.
        failures = nonzero(b, b.reshape(fails, [1])).shape[0]
        return guarded(b, x, sympy.Eq(failures, 0))
    # In a stack of one, the index 1 is out of range.
    return b.shaped(b("index_select", b.unsqueeze(x, 0), b.cast(fails, INDEX), wrap=False), x.shape)
