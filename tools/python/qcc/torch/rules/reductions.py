"""Reductions, softmax and sorting."""

import functools
import math
from collections.abc import Callable, Sequence

import torch

from qcc.torch.builder import DOUBLE, INDEX, Builder, Value
from qcc.torch.dims import Size
from qcc.torch.rules.control import loop
from qcc.torch.rules.table import rule

Axes = int | Sequence[int] | None


def _listed(x: Value, axes: Axes) -> list[int]:
    axes = [axes] if isinstance(axes, int) else axes or range(x.rank)
    return sorted(axis % x.rank for axis in axes) if x.rank else []


def _numeric(b: Builder, x: Value) -> Value:
    return b.cast(x, torch.uint8) if x.dtype == torch.bool else x


def _reduce(op: str, b: Builder, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
    if not x.rank:
        return x
    y = _numeric(b, b.cast(x, b.dtype))
    return b(op, y, axes=_listed(x, dim), keepdim=keepdim)


def _refuse_empty(b: Builder, x: Value, axes: Axes) -> None:
    """A selection of nothing has no extreme. The inputs' own sizes are tried at 0."""
    for size in filter(b.late.occur_in, (x.shape[axis] for axis in _listed(x, axes))):
        b.require(size >= 1)


def _bound(op: str, b: Builder, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
    _refuse_empty(b, x, dim)
    return _reduce(op, b, x, dim, keepdim)


def _locate(op: str, b: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    _refuse_empty(b, x, dim)
    if dim is None or not x.rank:
        return b.reshape(_locate(op, b, b.along(x, 0, 1), 0), b.shape)
    return b.emit(op, [_numeric(b, x)], {"axis": dim, "keepdim": keepdim}, INDEX)[0]


def _extreme(kind: str, b: Builder, x: Value, dim: int, keepdim: bool = False) -> list[Value]:
    return [_reduce(f"a{kind}", b, x, dim, keepdim), _locate(f"arg{kind}", b, x, dim, keepdim)]


for _op in "sum", "prod", "mean":
    rule(_op)(functools.partial(_reduce, _op))
for _kind in "min", "max":
    rule(f"{_kind}.default a{_kind}")(functools.partial(_bound, f"a{_kind}"))
    rule(f"{_kind}.dim")(functools.partial(_extreme, _kind))
    rule(f"arg{_kind}")(functools.partial(_locate, f"arg{_kind}"))


@rule("any")
def any_(b: Builder, x: Value, dim: Axes = None, keepdim: bool = False) -> Value:
    x = b.cast(x, torch.bool)
    # To `sum` an empty list means every axis, but here it means none.
    return x if b.shape == x.shape else _reduce("amax", b, x, dim, keepdim)


def _mean_square(
    b: Builder, x: Value, deviations: Value, axes: list[int], correction: float | None
) -> Value:
    total = b("sum", b("mul", deviations, deviations), axes=axes, keepdim=len(b.shape) == x.rank)
    count = math.prod(x.shape[axis] for axis in axes) - (1 if correction is None else correction)
    return b("div", total, b("relu", b.cast(count, x.dtype)))


@rule("std_mean.correction")
def std_mean(
    b: Builder, x: Value, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> list[Value]:
    """PyTorch squares in float64. Scaling first keeps squares in float32 from leaving its range."""
    axes = _listed(x, dim)
    mean = b("mean", x, axes=axes, keepdim=True)
    centered = b("sub", x, mean)
    largest = b("amax", b("abs", centered), axes=axes, keepdim=True)
    unit = b("maximum", largest, torch.finfo(x.dtype).tiny)
    spread = b("sqrt", _mean_square(b, x, b("div", centered, unit), axes, correction))
    unit, mean = (b.reshape(y, b.shape, always=True) for y in (unit, mean))
    return [b("mul", spread, unit), mean]


@rule("std.correction")
def std(
    b: Builder, x: Value, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> Value:
    return std_mean(b, x, dim, correction, keepdim)[0]


@rule("var_mean.correction")
def var_mean(
    b: Builder, x: Value, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> list[Value]:
    axes = _listed(x, dim)
    mean = b("mean", x, axes=axes, keepdim=True)
    variance = _mean_square(b, x, b("sub", x, mean), axes, correction)
    return [variance, b.reshape(mean, b.shape, always=True)]


@rule("var.correction")
def var(
    b: Builder, x: Value, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> Value:
    return var_mean(b, x, dim, correction, keepdim)[0]


@rule("linalg_vector_norm")
def vector_norm(
    b: Builder, x: Value, order: float = 2, dim: Axes = None, keepdim: bool = False
) -> Value:
    def over_axes(op: str, terms: Value) -> Value:
        return b(op, terms, axes=_listed(x, dim), keepdim=keepdim)

    x = b.cast(x, b.dtype)
    if math.isinf(order):
        return over_axes("amax" if order > 0 else "amin", b("abs", x))
    if order == 0:
        return over_axes("sum", b.cast(b("ne", x, 0.0), b.dtype))
    if order == 1:
        return over_axes("sum", b("abs", x))
    if order == 2:
        return b("sqrt", over_axes("sum", b("mul", x, x)))
    return b("pow", over_axes("sum", b("pow", b("abs", x), float(order))), 1 / order)


def _softmax(op: str, b: Builder, x: Value, axis: int, half_to_float: bool = False) -> Value:
    return b(op, x, axis=axis) if x.rank else b.reshape(b(op, b.along(x, 0, 1)), (), always=True)


rule("_softmax")(functools.partial(_softmax, "softmax"))
rule("_log_softmax")(functools.partial(_softmax, "log_softmax"))


@rule("cumsum")
def cumsum(b: Builder, x: Value, axis: int) -> Value:
    return b("cumsum", b.cast(x, b.dtype), axis=axis) if x.rank else x


def _scan(
    b: Builder, x: Value, axis: int, combine: Callable[[Builder, Value, Value], Value]
) -> Value:
    """Hillis and Steele's: each turn doubles the stretch that an element has gathered."""
    if not x.rank:
        return x
    axis %= x.rank

    def step(body: Builder, turn: Value, carried: Sequence[Value]) -> list[Value]:
        _, y, stretch = carried
        length = x.shape[axis]
        places = body.shaped(body("sub", body.arange(length), stretch), [length])
        earlier = body.take(y, body.shaped(body("relu", places), [length]), axis)
        exists = body("ge", body.along(places, axis, x.rank), 0)
        y, stretch = body("where", exists, combine(body, earlier, y), y), body("mul", stretch, 2)
        return [body("lt", stretch, body.cast(length, INDEX)), y, stretch]

    x = b.cast(x, DOUBLE if b.dtype.is_floating_point else b.dtype)
    return loop(b, [b.cast(True, torch.bool), x, b.cast(1, INDEX)], step)[1]


@rule("cumprod")
def cumprod(b: Builder, x: Value, axis: int) -> Value:
    return _scan(b, x, axis, lambda body, *factors: body("mul", *factors))


@rule("logcumsumexp")
def logcumsumexp(b: Builder, x: Value, axis: int) -> Value:
    def add_logarithms(body: Builder, *terms: Value) -> Value:
        high, low = body("maximum", *terms), body("minimum", *terms)
        total = body("add", high, body("softplus", body("sub", low, high)))
        return body("where", body("isinf", high), high, total)

    return _scan(b, x, axis, add_logarithms)


@rule("topk")
def topk(
    b: Builder, x: Value, k: Size, axis: int = -1, largest: bool = True, sorted: bool = True
) -> list[Value]:
    if not x.rank:
        return [x, b.cast(0, INDEX)]
    x = _numeric(b, x)
    return b.emit("topk", [x], {"k": k, "axis": axis, "largest": largest}, x.dtype, INDEX)


@rule("sort")
def sort(
    b: Builder, x: Value, dim: int = -1, descending: bool = False, stable: bool = False
) -> list[Value]:
    return topk(b, x, x.shape[dim] if x.rank else 1, dim, descending)
