"""Ops that only move data. Memory formats mean nothing here: qcc chooses its own layouts."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import sympy

from qcc.errors import UnsupportedError
from qcc.torch.builder import Builder, Value, with_size
from qcc.torch.dims import Size, divide, is_symbolic, plain
from qcc.torch.rules.table import rule


@rule("clone alias detach lift_fresh_copy")
def identity(b: Builder, x: Value) -> Value:
    return x


@rule("_to_copy")
def convert(b: Builder, x: Value) -> Value:
    return b.convert(x, b.traced_type, b.traced_arguments[0])


@rule("copy")
def copy(b: Builder, x: Value, source: Value, non_blocking: bool = False) -> Value:
    return b.expand(b.convert(source, b.traced_type, b.traced_arguments[1]), b.shape)


@rule("view.default _unsafe_view")
def view(b: Builder, x: Value, shape: Sequence[Size]) -> Value:
    return b.reshape(x, b.shape)


@rule("expand")
def expand(b: Builder, x: Value, shape: Sequence[Size], implicit: bool = False) -> Value:
    return b.expand(x, b.shape)


rule("permute")(Builder.permute)
rule("unsqueeze")(Builder.unsqueeze)


@rule("squeeze")
def squeeze(b: Builder, x: Value, axes: int | Sequence[int] | None = None) -> Value:
    axes = range(x.rank) if axes is None else [axes] if isinstance(axes, int) else axes
    for axis in sorted((axis % x.rank for axis in axes if x.rank), reverse=True):
        if x.shape[axis] == 1:
            x = b.squeeze(x, axis)
        else:
            b.require(sympy.Ne(x.shape[axis], 1))
    return x


def from_start(b: Builder, index: Size, size: Size) -> Size:
    """Counts a negative index from the end."""
    if sympy.sympify(index).is_nonnegative:
        return index
    if sympy.sympify(index).is_negative:
        return index + size
    if b.late.occur_in(index):
        return index + size * sympy.Min(sympy.Max(-index, 0), 1)
    if sympy.sympify(index - 1).is_negative or index.could_extract_minus_sign():
        b.require(index < 0)
        return index + size
    b.require(index >= 0)
    return index


def slice_start(b: Builder, start: Size | None, size: Size) -> Size:
    start = from_start(b, start or 0, size)
    if not is_symbolic(start) and not is_symbolic(size):
        return min(max(start, 0), size)
    return sympy.Max(start, 0)


def _clamped(b: Builder, bound: Size, size: Size) -> Size:
    """A slice's bound, as a place from 0 to `size`."""
    if sympy.sympify(bound).is_nonnegative:
        return size if bound == sys.maxsize else plain(sympy.Min(bound, size))
    return plain(sympy.Min(sympy.Max(from_start(b, bound, size), 0), size))


def _slice_by_values(b: Builder, x: Value, axis: int, start: Size, end: Size, step: int) -> Value:
    """PyTorch only makes up a symbol for the size of such a slice."""
    size = x.shape[axis]
    start, end = _clamped(b, start or 0, size), size if end is None else _clamped(b, end, size)
    span = end if start == 0 else sympy.Max(end - start, 0)
    return b.narrow(x, axis, start, divide(span + step - 1, step), step)


@rule("slice")
def slice_(
    b: Builder, x: Value, axis: int = 0, start: Size = None, end: Size = None, step: int = 1
) -> Value:
    if is_symbolic(step):
        raise UnsupportedError("expected a fixed step")
    if any(map(b.late.occur_in, (x.shape[axis], start, end))):
        return _slice_by_values(b, x, axis, start, end, step)
    size = b.shape[axis]
    if size in (0, x.shape[axis]):
        return b.narrow(x, axis, 0, size)
    if not is_symbolic(start):
        return b.narrow(x, axis, slice_start(b, start, x.shape[axis]), size, step)
    y = b("slice", x, axis=axis, start=start, end=x.shape[axis] if end is None else end, step=step)
    return b("expect_shape", y, shape=b.shape)


@rule("select")
def select(b: Builder, x: Value, axis: int, index: Size) -> Value:
    return b.squeeze(b.narrow(x, axis, from_start(b, index, x.shape[axis]), 1), axis)


@rule("split_with_sizes")
def split(b: Builder, x: Value, sizes: Sequence[Size], axis: int = 0) -> list[Value]:
    starts = itertools.accumulate(sizes, initial=0)
    return [b.narrow(x, axis, start, size) for start, size in zip(starts, sizes, strict=False)]


@rule("cat")
def cat(b: Builder, parts: Sequence[Value], axis: int = 0) -> Value:
    # An empty vector may be joined to anything.
    return b.cat([b.cast(part, b.dtype) for part in parts if part.rank == len(b.shape)], axis)


@rule("flip")
def flip(b: Builder, x: Value, axes: Sequence[int]) -> Value:
    for axis in axes if x.rank else ():
        if x.shape[axis] not in (0, 1):
            x = b.narrow(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


@rule("roll")
def roll(b: Builder, x: Value, shifts: Sequence[Size], axes: Sequence[int] = ()) -> Value:
    if not axes:
        return b.reshape(roll(b, b.reshape(x, [sympy.prod(x.shape)]), shifts, [0]), b.shape)
    for shift, axis in zip(shifts, axes, strict=True):
        size = x.shape[axis]
        kept = -shift % size if size != 0 else 0
        x = b.cat([b.narrow(x, axis, kept, size - kept), b.narrow(x, axis, 0, kept)], axis)
    return x


def tiled(b: Builder, x: Value, axis: int, count: Size, interleave: bool = False) -> Value:
    if count == 1:
        return x
    new = axis % x.rank + interleave
    spread = b.unsqueeze(x, new)
    spread = b.expand(spread, with_size(spread.shape, new, count))
    return b.reshape(spread, with_size(x.shape, axis, x.shape[axis] * count))


@rule("repeat")
def repeat(b: Builder, x: Value, counts: Sequence[Size]) -> Value:
    x = b.reshape(x, (*[1] * (len(counts) - x.rank), *x.shape))
    for axis, count in enumerate(counts):
        x = tiled(b, x, axis, count)
    return x


@rule("constant_pad_nd")
def pad(b: Builder, x: Value, amounts: Sequence[Size], value: Any = 0, mode: str = "") -> Value:
    """PyTorch lists the amounts in pairs, from the last axis back."""
    if all(amount == 0 for amount in amounts):
        return x
    unpadded = [0] * (x.rank - len(amounts) // 2)
    ends = {"before": [*unpadded, *amounts[-2::-2]], "after": [*unpadded, *amounts[::-2]]}
    if mode:
        return b("pad", x, **ends, mode=mode)
    return b("pad", x, b.operand(value, x.dtype) if value else None, **ends)


@rule("reflection_pad1d reflection_pad2d reflection_pad3d")
def reflection_pad(b: Builder, x: Value, amounts: Sequence[Size]) -> Value:
    return pad(b, x, amounts, mode="reflect")


@rule("replication_pad1d replication_pad2d replication_pad3d")
def replication_pad(b: Builder, x: Value, amounts: Sequence[Size]) -> Value:
    return pad(b, x, amounts, mode="edge")


@rule("_pad_circular")
def circular_pad(b: Builder, x: Value, amounts: Sequence[Size]) -> Value:
    return pad(b, x, amounts, mode="wrap")
