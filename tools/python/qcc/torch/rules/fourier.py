"""Fourier transforms, and the ops on complex tensors that surround them.

A complex tensor is held as a real one with a last axis of size 2, so `b.shape` has that axis too.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from qcc.torch.builder import Builder, Operand, Value
from qcc.torch.dims import Size
from qcc.torch.rules.table import COMPLEX, rule
from qcc.torch.rules.views import slice_


def _parts(b: Builder, z: Value) -> list[Value]:
    """Real and imaginary, each with a last axis of size 1."""
    return [b.narrow(z, z.rank - 1, part, 1) for part in (0, 1)]


def _joined(b: Builder, *parts: Value) -> Value:
    """From such parts, which broadcast."""
    shape = (*b.shape[:-1], 1)
    return b.cat([b.shaped(b("expand", x, shape=shape), shape) for x in parts], len(shape) - 1)


def _operand_parts(b: Builder, x: Operand, traced: torch.dtype | None) -> list[Value]:
    if traced and traced.is_complex:
        return _parts(b, b.cast(x, b.dtype))
    real, imaginary = (x.real, x.imag) if isinstance(x, complex) else (x, 0)
    return [b.unsqueeze(b.cast(real, b.dtype), -1), b.cast(imaginary, b.dtype)]


def _both_parts(b: Builder, *operands: Operand) -> list[list[Value]]:
    return [_operand_parts(b, *x) for x in zip(operands, b.traced_arguments, strict=True)]


# Transforms. PyTorch's `norm` is the power of the square root of the length that divides a result.


def _transform(b: Builder, z: Value, axis: int, length: Size, norm: int, **kind: bool) -> Value:
    inverse, onesided = kind.get("inverse", False), kind.get("onesided", False)
    z = b.move_axis(z, axis, -2)
    bins = length // 2 + 1 if onesided and not inverse else length
    shape = (*z.shape[:-2], bins, 1 if onesided and inverse else 2)
    y = b("dft", z, length=length, **kind)
    if power := 2 * inverse - norm:
        y = b("mul", y, b("pow", b.cast(length, z.dtype), power / 2))
    return b.move_axis(b.shaped(y, shape), -2, axis)


@rule("_fft_c2c", COMPLEX)
def complex_transform(b: Builder, z: Value, axes: Sequence[int], norm: int, forward: bool) -> Value:
    for axis in axes:
        z = _transform(b, z, axis, z.shape[axis], norm, inverse=not forward)
    return z


@rule("_fft_r2c", COMPLEX)
def real_transform(b: Builder, x: Value, axes: Sequence[int], norm: int, onesided: bool) -> Value:
    z = _transform(b, b.unsqueeze(x, -1), axes[-1], x.shape[axes[-1]], norm, onesided=onesided)
    return complex_transform(b, z, axes[:-1], norm, forward=True)


@rule("_fft_c2r", COMPLEX)
def real_inverse(b: Builder, z: Value, axes: Sequence[int], norm: int, length: Size) -> Value:
    z = complex_transform(b, z, axes[:-1], norm, forward=False)
    return b.squeeze(_transform(b, z, axes[-1], length, norm, inverse=True, onesided=True), -1)


# Arithmetic.


@rule("complex", COMPLEX)
def from_parts(b: Builder, real: Value, imaginary: Value) -> Value:
    return _joined(b, b.unsqueeze(real, -1), b.unsqueeze(imaginary, -1))


@rule("polar", COMPLEX)
def polar(b: Builder, size: Value, angle: Value) -> Value:
    size, angle = b.unsqueeze(size, -1), b.unsqueeze(angle, -1)
    return _joined(b, *(b("mul", size, b(op, angle)) for op in ("cos", "sin")))


@rule("abs", COMPLEX)
def magnitude(b: Builder, z: Value) -> Value:
    """In float64, where the squares of float32 cannot overflow."""
    x, y = (b.cast(part, torch.float64) for part in _parts(b, z))
    return b.reshape(b("sqrt", b("add", b("mul", x, x), b("mul", y, y))), b.shape, always=True)


@rule("angle", COMPLEX)
def phase(b: Builder, z: Value) -> Value:
    return b.reshape(b("atan2", *reversed(_parts(b, z))), b.shape, always=True)


@rule("angle")
def real_phase(b: Builder, x: Value) -> Value:
    x = b.cast(x, b.dtype)
    angle = b("mul", b.cast(b("lt", x, 0.0), b.dtype), math.pi)
    return b("where", b("isnan", x), x, angle)


@rule("_conj _conj_physical", COMPLEX)
def conjugate(b: Builder, z: Value) -> Value:
    return b("mul", z, b.constant(torch.tensor([1, -1], dtype=z.dtype)))


@rule("mul", COMPLEX)
def multiply(b: Builder, x: Operand, y: Operand) -> Value:
    (p, q), (r, s) = _both_parts(b, x, y)
    real = b("sub", b("mul", p, r), b("mul", q, s))
    return _joined(b, real, b("add", b("mul", p, s), b("mul", q, r)))


@rule("add", COMPLEX)
def add(b: Builder, x: Operand, y: Operand) -> Value:
    (p, q), (r, s) = _both_parts(b, x, y)
    return _joined(b, b("add", p, r), b("add", q, s))


# Views.


@rule("view_as_real view_as_complex clone alias detach", COMPLEX)
@rule("view _unsafe_view unsqueeze squeeze", COMPLEX)
def same_elements(b: Builder, z: Value, *sizes: Any) -> Value:
    return b.reshape(z, b.shape)


@rule("permute", COMPLEX)
def permute(b: Builder, z: Value, axes: Sequence[int]) -> Value:
    return b.permute(z, [*(axis % len(axes) for axis in axes), len(axes)])


@rule("slice", COMPLEX)
def cut(b: Builder, z: Value, axis: int = 0, *bounds: Any) -> Any:
    return slice_(b, z, axis % (z.rank - 1), *bounds)
