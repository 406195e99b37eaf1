"""Products, convolutions and norms."""

import math
from collections.abc import Sequence

import torch

from qcc.errors import UnsupportedError
from qcc.torch.builder import DOUBLE, Builder, Value
from qcc.torch.dims import Size, divide, is_symbolic
from qcc.torch.rules.elementwise import scaled
from qcc.torch.rules.table import rule

Ints = Sequence[int]


def _expect_floats(b: Builder) -> None:
    if not b.dtype.is_floating_point:
        raise UnsupportedError(f"expected floats, found {b.dtype}")


def fixed(*numbers: Size) -> None:
    if any(map(is_symbolic, numbers)):
        raise UnsupportedError("a stride, dilation or group count may not depend on sizes")


@rule("linear.default")
def linear(b: Builder, x: Value, weight: Value, bias: Value | None = None) -> Value:
    _expect_floats(b)
    if weight.rank == 2 and (bias is None or bias.shape == weight.shape[:1]):
        return b("linear", x, weight, bias)
    y = matmul(b, x, b.move_axis(weight, 0, -1))
    return b("add", y, bias) if bias else y


@rule("matmul.default mm.default bmm.default")
def matmul(b: Builder, x: Value, y: Value) -> Value:
    _expect_floats(b)
    matrix = y.expanded_from
    if matrix and matrix.shape == y.shape[-2:] and x.shape[:-2] == y.shape[:-2]:
        y = matrix  # A decomposed `linear` repeats its weight for each sample.
    if min(x.rank, y.rank) > 1:
        return b("matmul", x, y)
    x = b.unsqueeze(x, 0) if x.rank == 1 else x
    y = b.unsqueeze(y, 1) if y.rank == 1 else y
    return b.reshape(b("matmul", x, y), b.shape, always=True)


@rule("addmm.default baddbmm.default")
def addmm(b: Builder, bias: Value, x: Value, y: Value, beta: float = 1, alpha: float = 1) -> Value:
    product: Value = scaled(b, matmul(b, x, y), alpha)
    return b("add", product, scaled(b, bias, beta)) if beta else product


def _convolve_volume(
    b: Builder, x: Value, weight: Value, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Value:
    """Each output plane is a 2-D convolution, whose channels are the planes that it reads."""
    batch, outputs, depth, *plane = b.shape
    taps = weight.shape[2]
    if padding[0]:
        ends = [0, 0, padding[0], 0, 0]
        shape = (*x.shape[:2], x.shape[2] + 2 * padding[0], *x.shape[3:])
        x = b.shaped(b("pad", x, before=ends, after=ends), shape)
    planes = [b.narrow(x, 2, tap * dilation[0], depth, stride[0]) for tap in range(taps)]
    stack = b.move_axis(b.cat([b.unsqueeze(part, 3) for part in planes], 3), 2, 1)
    stack = b.reshape(stack, (batch * depth, x.shape[1] * taps, *x.shape[3:]))
    weight = b.reshape(weight, (outputs, weight.shape[1] * taps, *weight.shape[3:]))
    window = {"stride": stride[1:], "dilation": dilation[1:], "pads": [*padding[1:]] * 2}
    y = b.reshape(
        b("conv2d", stack, weight, groups=groups, **window), (batch, depth, outputs, *plane)
    )
    return b.move_axis(y, 1, 2)


@rule("convolution")
def convolution(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Value:
    _expect_floats(b)
    fixed(*stride, *dilation, *output_padding, groups)
    axes = x.rank - 2
    stride, padding, dilation, output_padding = (
        [*items] * (axes // len(items)) for items in (stride, padding, dilation, output_padding)
    )
    window = {"groups": groups, "stride": stride, "dilation": dilation, "pads": [*padding] * 2}
    if not transposed and axes <= 2:
        return b(f"conv{axes}d", x, weight, bias, **window)
    if not transposed:
        y = _convolve_volume(b, x, weight, stride, padding, dilation, groups)
        return b("add", y, b.along(bias, 1, x.rank)) if bias else y
    if axes == 2:
        return b("conv_transpose2d", x, weight, bias, **window, output_padding=output_padding)
    if axes > 2:
        raise UnsupportedError("qcc has no transposed convolution in three dimensions")
    planar = [1, *stride], [0, *padding], [1, *dilation], True, [0, *output_padding], groups
    y = convolution(b, b.unsqueeze(x, 2), b.unsqueeze(weight, 2), bias, *planar)
    return b("squeeze", y, axis=2)


def _or_filled(b: Builder, vector: Value | None, value: float, shape: Sequence[Size]) -> Value:
    return vector or b.expand(b.cast(value, b.dtype), shape)


def _affine(b: Builder, x: Value, weight: Value | None, bias: Value | None) -> Value:
    """By channel."""
    x = b("mul", x, b.along(weight, 1, len(b.shape))) if weight else x
    return b("add", x, b.along(bias, 1, len(b.shape))) if bias else x


@rule("_native_batch_norm_legit_no_training")
def batch_norm(
    b: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    eps: float,
) -> list[Value]:
    weight, bias = _or_filled(b, weight, 1, mean.shape), _or_filled(b, bias, 0, mean.shape)
    if x.dtype == DOUBLE:  # An attribute would round `eps` to f32.
        variance, eps = b("add", variance, float(eps)), 0.0
    return [b("batch_norm", x, weight, bias, mean, variance, eps=eps)]


def _norm_rows(
    b: Builder,
    op: str,
    x: Value,
    eps: float,
    weight: Value | None = None,
    bias: Value | None = None,
) -> Value:
    """`layer_norm` or `rms_norm`. For doubles it is spelled out, so that `eps` is one too."""
    if x.dtype != DOUBLE:
        return b(op, x, weight, bias, eps=eps)
    if op == "layer_norm":
        x = b("sub", x, b("mean", x, axes=[-1], keepdim=True))
    mean_square = b("mean", b("mul", x, x), axes=[-1], keepdim=True)
    y = b("mul", x, b("rsqrt", b("add", mean_square, float(eps))))
    y = b("mul", y, weight) if weight else y
    return b("add", y, bias) if bias else y


def _standardized(b: Builder, x: Value, rows: Sequence[Size], eps: float) -> Value:
    """Each of the leading `rows` gets mean 0 and variance 1."""
    flat = b.reshape(x, (*rows, divide(math.prod(x.shape), math.prod(rows))))
    return b.reshape(_norm_rows(b, "layer_norm", flat, eps), x.shape)


@rule("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(
    b: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    training: bool,
    momentum: float,
    eps: float,
) -> list[Value]:
    if x.shape[0] == 1:  # This is how instance norms arrive.
        return [_affine(b, _standardized(b, x, x.shape[:2], eps), weight, bias)]
    y = _standardized(b, b.move_axis(x, 1, 0), x.shape[1:2], eps)
    return [_affine(b, b.move_axis(y, 0, 1), weight, bias)]


@rule("native_group_norm")
def group_norm(
    b: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    batch: Size,
    channels: Size,
    pixels: Size,
    groups: Size,
    eps: float,
) -> list[Value]:
    return [_affine(b, _standardized(b, x, (batch, groups), eps), weight, bias)]


def _norm(
    b: Builder, op: str, x: Value, axes: int, parameters: Sequence[Value | None], eps: float
) -> Value:
    width = math.prod(x.shape[-axes:])
    vectors = [vector and b.reshape(vector, [width]) for vector in parameters]
    y = _norm_rows(b, op, b.reshape(x, (*x.shape[:-axes], width)), eps, *vectors)
    return y if axes == 1 else b.reshape(y, x.shape)


@rule("native_layer_norm")
def layer_norm(
    b: Builder,
    x: Value,
    shape: Sequence[Size],
    weight: Value | None,
    bias: Value | None,
    eps: float,
) -> list[Value]:
    weight = _or_filled(b, weight, 1, shape) if bias else weight
    return [_norm(b, "layer_norm", x, len(shape), [weight, bias], eps)]


@rule("rms_norm")
def rms_norm(
    b: Builder,
    x: Value,
    shape: Sequence[Size],
    weight: Value | None = None,
    eps: float | None = None,
) -> Value:
    eps = torch.finfo(x.dtype).eps if eps is None else eps
    weight = weight and b.cast(weight, x.dtype)
    return _norm(b, "rms_norm", x, len(shape), [weight], eps)
