"""Ops that make a tensor from numbers and sizes."""

from typing import Any

import sympy

from qcc.torch.builder import INDEX, Builder, Operand, Value
from qcc.torch.rules.table import rule


def filled(b: Builder, value: Operand) -> Value:
    return b.expand(b.convert(value, b.traced_type), b.shape)


@rule("scalar_tensor")
def scalar_tensor(b: Builder, value: Operand) -> Value:
    return filled(b, value)


@rule("full full_like fill")
def full(b: Builder, like: Any, value: Operand) -> Value:
    return filled(b, value)


@rule("empty empty_strided empty_permuted empty_like")
def empty(b: Builder, *layout: Any) -> Value:
    return filled(b, 0)


@rule("arange")
def arange(b: Builder, first: Operand, end: Operand = None, step: Operand = 1) -> Value:
    start = 0 if end is None else first
    is_whole = all(sympy.sympify(x).is_integer for x in (start, step))
    dtype = b.dtype if b.dtype.is_floating_point and not is_whole else INDEX
    y = b.cast(b.arange(b.shape[0]), dtype)
    y = y if step == 1 else b("mul", y, b.operand(step, dtype))
    return b.convert(y if start == 0 else b("add", y, b.operand(start, dtype)), b.traced_type)
