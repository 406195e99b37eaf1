"""Arithmetic, comparisons and activations, with PyTorch's promotion of types."""

import functools
import math
from typing import Any

import torch

from qcc.torch.builder import DOUBLE, FLOAT, HALF_FORMATS, Builder, Operand, Value
from qcc.torch.dims import is_symbolic
from qcc.torch.rules.table import rule

BOOL = torch.bool
_ON_BOOLS = {"add": "logical_or", "mul": "logical_and"}
_ON_BOOLS |= {"maximum": "logical_or", "minimum": "logical_and"}


def _in_result_type(op: str, b: Builder, *operands: Operand) -> Value:
    return b(_ON_BOOLS.get(op, op) if b.dtype == BOOL else op, *b.alike(b.dtype, *operands))


for _op in (
    *("neg", "abs", "reciprocal", "sqrt", "rsqrt", "exp", "log", "sin", "cos", "erf", "erfc"),
    *("tanh", "log1p", "expm1", "sinh", "cosh", "asinh", "acosh", "atanh"),
    *("asin", "acos", "atan", "atan2"),
    *("sigmoid", "relu", "silu", "mul", "remainder", "fmod"),
    *("minimum", "maximum", "logical_and", "logical_or", "logical_xor", "logical_not"),
):
    rule(_op)(functools.partial(_in_result_type, _op))
rule("_prelu_kernel")(functools.partial(_in_result_type, "prelu"))
rule("max.other")(functools.partial(_in_result_type, "maximum"))
rule("min.other")(functools.partial(_in_result_type, "minimum"))


def _rounding(op: str, b: Builder, x: Value) -> Value:
    return b(op, x) if x.dtype.is_floating_point else x


def _bitwise(op: str, b: Builder, *operands: Operand) -> Value:
    return _in_result_type(f"logical_{op}" if b.dtype == BOOL else f"bitwise_{op}", b, *operands)


def _stand_in(x: Operand, dtype: torch.dtype | None) -> Any:
    if isinstance(x, Value):
        return torch.empty([1] * min(x.rank, 1), dtype=dtype, device="meta")
    return (1 if x.is_integer else 1.0) if is_symbolic(x) else x


def _compare(op: str, b: Builder, x: Operand, y: Operand) -> Value:
    dtype = torch.result_type(*map(_stand_in, (x, y), b.traced_arguments))
    if dtype in HALF_FORMATS:  # Or else `x.half() == 0.1` could never hold.
        return b(op, b.convert(x, dtype), b.convert(y, dtype))
    return b(op, *b.alike(torch.uint8 if dtype == BOOL else dtype, x, y))


def _classify(op: str, b: Builder, x: Value) -> Value:
    return b(op, x if x.dtype == DOUBLE else b.cast(x, FLOAT))


for _op in "floor", "ceil", "round":
    rule(f"{_op}.default")(functools.partial(_rounding, _op))
for _op in "and", "or", "xor", "not":
    rule(f"bitwise_{_op}")(functools.partial(_bitwise, _op))
for _op in "left", "right":
    rule(f"bitwise_{_op}_shift __{_op[0]}shift__")(
        functools.partial(_in_result_type, f"shift_{_op}")
    )
for _op in "eq", "ne", "lt", "le", "gt", "ge":
    rule(_op)(functools.partial(_compare, _op))
for _op in "isnan", "isinf":
    rule(_op)(functools.partial(_classify, _op))


def scaled(b: Builder, x: Operand, factor: Operand) -> Operand:
    return x if factor == 1 else _in_result_type("mul", b, x, factor)


@rule("add")
def add(b: Builder, x: Operand, y: Operand, alpha: Operand = 1) -> Value:
    return _in_result_type("add", b, x, scaled(b, y, alpha))


@rule("sub")
def sub(b: Builder, x: Operand, y: Operand, alpha: Operand = 1) -> Value:
    return _in_result_type("sub", b, x, scaled(b, y, alpha))


@rule("trunc")
def trunc(b: Builder, x: Value) -> Value:
    if not x.dtype.is_floating_point:
        return x
    return b("where", b("lt", x, 0.0), b("ceil", x), b("floor", x))


@rule("div")
def div(b: Builder, x: Operand, y: Operand, rounding_mode: str | None = None) -> Value:
    x, y = b.alike(b.dtype, x, y)
    if rounding_mode != "floor":
        return trunc(b, b("div", x, y)) if rounding_mode else b("div", x, y)
    # Taking the remainder off first keeps 1 // 0.1 at 9, though 1 / 0.1 rounds to 10.
    rest = b("fmod", x, y)
    truncated = _rounding("round", b, b("div", b("sub", x, rest), y))
    floored = b("sub", truncated, b.cast(b("ne", rest, b("remainder", x, y)), b.dtype))
    if not b.dtype.is_floating_point or (isinstance(y, float) and y):
        return floored
    return b("where", b("eq", b.cast(y, b.dtype), 0.0), b("div", x, y), floored)


@rule("pow")
def power(b: Builder, x: Operand, exponent: Operand) -> Value:
    return _in_result_type("pow", b, x, exponent)


@rule("sign")
def sign(b: Builder, x: Value) -> Value:
    if x.dtype.is_floating_point:
        return b("where", b("isnan", x), 0.0, b("sign", x))
    return x if x.dtype == BOOL else b("sign", x)


@rule("where.self")
def where(b: Builder, condition: Value, x: Operand, y: Operand) -> Value:
    return b("where", b.cast(condition, BOOL), *b.alike(b.dtype, x, y))


@rule("masked_fill")
def masked_fill(b: Builder, x: Value, mask: Value, value: Operand) -> Value:
    return where(b, mask, value, x)


@rule("clamp")
def clamp(b: Builder, x: Value, min: Operand = None, max: Operand = None) -> Value:
    if min is None:
        return _in_result_type("minimum", b, x, max)
    if max is None:
        return _in_result_type("maximum", b, x, min)
    return _in_result_type("clamp", b, x, min, max)


# QIR's float attributes are f32. For doubles, the rules below pass such numbers as operands.


@rule("hardsigmoid")
def hardsigmoid(b: Builder, x: Value) -> Value:
    if x.dtype == DOUBLE:
        return b("div", b("clamp", b("add", x, 3.0), 0.0, 6.0), 6.0)
    return _in_result_type("hardsigmoid", b, x)


@rule("hardswish")
def hardswish(b: Builder, x: Value) -> Value:
    if x.dtype == DOUBLE:
        return b("mul", x, hardsigmoid(b, x))
    return _in_result_type("hardswish", b, x)


@rule("hardtanh")
def hardtanh(b: Builder, x: Value, low: float = -1, high: float = 1) -> Value:
    if x.dtype != FLOAT:
        return clamp(b, x, low, high)
    return b("hardtanh", x, min=b.operand(low, FLOAT), max=b.operand(high, FLOAT))


@rule("leaky_relu")
def leaky_relu(b: Builder, x: Value, slope: float = 0.01) -> Value:
    if x.dtype == DOUBLE:
        return b("prelu", x, float(slope))
    return b("leaky_relu", x, slope=float(slope))


@rule("gelu")
def gelu(b: Builder, x: Value, approximate: str = "none") -> Value:
    return b("gelu", x) if approximate == "none" else b("gelu", x, approximate=approximate)


@rule("elu")
def elu(b: Builder, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    if input_scale != 1:
        x = b("where", b("gt", x, 0.0), x, scaled(b, x, input_scale))
    if x.dtype == DOUBLE:
        return scaled(b, b("prelu", b("elu", x), float(alpha)), scale)
    return scaled(b, b("elu", x, alpha=float(alpha)), scale)


@rule("softplus")
def softplus(b: Builder, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    steep = scaled(b, x, beta)
    y: Value = scaled(b, b("softplus", steep), 1 / beta)
    if beta == 1 and threshold >= 17 and x.dtype == FLOAT:  # From 17 on, it rounds to x anyway.
        return y
    return b("where", b("gt", steep, b.operand(threshold, x.dtype)), x, y)


def _logarithm(base: float, b: Builder, x: Value) -> Value:
    """Exact at the powers of the base, since a floor or ceiling often follows."""
    x = b.cast(x, b.dtype)
    y = b("div", b("log", x), math.log(base))
    whole = b("round", y)
    return b("where", b("eq", power(b, base, whole), x), whole, y)


rule("log2")(functools.partial(_logarithm, 2))
rule("log10")(functools.partial(_logarithm, 10))


@rule("exp2")
def exp2(b: Builder, x: Value) -> Value:
    return power(b, 2, x)


@rule("tan")
def tan(b: Builder, x: Value) -> Value:
    x = b.cast(x, b.dtype)
    return b("div", b("sin", x), b("cos", x))
