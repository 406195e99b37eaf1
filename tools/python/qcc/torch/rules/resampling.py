"""Pooling and interpolation."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from qcc.errors import UnsupportedError
from qcc.torch.builder import DOUBLE, FLOAT, INDEX, Builder, Value, with_size
from qcc.torch.dims import Size, divide, is_symbolic
from qcc.torch.rules.layers import Ints, fixed
from qcc.torch.rules.table import rule

# Up to this height plus width, PyTorch finds the nearest pixel with a kernel of its own, in f32.
_SMALL_IMAGE = 128


def _pool(b: Builder, op: str, x: Value, **attributes: Any) -> Value:
    if x.rank == 4:
        return b(op, x, **attributes)
    return b("squeeze", b(op, b.unsqueeze(x, 0), **attributes), axis=0)


def _pair(items: Sequence[Size]) -> list[Size]:
    return [items[0], items[-1]]


def _window(kernel: Ints, stride: Ints, padding: Ints, ceil: bool) -> dict[str, Any]:
    stride = _pair(stride or kernel)
    fixed(*stride)
    pads = _pair(padding) * 2
    return {"kernel": _pair(kernel), "stride": stride, "pads": pads, "ceil_mode": ceil}


@rule("max_pool2d_with_indices")
def max_pool(
    b: Builder,
    x: Value,
    kernel: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil_mode: bool = False,
) -> list[Value]:
    if not x.dtype.is_floating_point and x.dtype not in (torch.int8, torch.uint8):
        raise UnsupportedError(f"expected floats or bytes, found {x.dtype}")
    window = _window(kernel, stride, padding, ceil_mode)
    return [_pool(b, "max_pool2d", x, **window, dilation=_pair(dilation))]


@rule("max_pool", "qcc")
def max_pool_alone(b: Builder, x: Value, *window: Any) -> Value:
    return max_pool(b, x, *window)[0]


@rule("avg_pool", "qcc")
@rule("avg_pool2d")
def avg_pool(
    b: Builder,
    x: Value,
    kernel: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    if not x.dtype.is_floating_point or (divisor_override and ceil_mode):
        raise UnsupportedError("expected floats, and no divisor_override in ceil_mode")
    window = _window(kernel, stride, padding, ceil_mode)
    count_include_pad = count_include_pad or bool(divisor_override)
    y = _pool(b, "avg_pool2d", x, **window, count_include_pad=count_include_pad)
    return b("mul", y, math.prod(_pair(kernel)) / divisor_override) if divisor_override else y


@rule("adaptive_avg_pool2d _adaptive_avg_pool2d")
def adaptive_avg_pool(b: Builder, x: Value, size: Sequence[Size]) -> Value:
    if b.shape == x.shape:
        return x
    return _pool(b, "adaptive_avg_pool2d", x, size=b.shape[-2:])


@rule("adaptive_avg_pool3d _adaptive_avg_pool3d")
def adaptive_avg_pool3d(b: Builder, x: Value, size: Sequence[Size]) -> Value:
    *outer, depth, height, width = x.shape
    if tuple(size) == (1, 1, 1):
        return b("mean", x, axes=[-3, -2, -1], keepdim=True)
    planes = b.reshape(x, (math.prod(outer), depth, height, width))
    planes = b("adaptive_avg_pool2d", planes, size=size[1:])
    pixels = size[1] * size[2]
    columns = b.reshape(planes, (math.prod(outer), 1, depth, pixels))
    return b.reshape(b("adaptive_avg_pool2d", columns, size=[size[0], pixels]), b.shape)


def _adaptive_max(b: Builder, x: Value, axis: int, size: Size) -> Value:
    length = x.shape[axis]
    shape = with_size(x.shape, axis, size)
    if size == 1:
        return b.shaped(b("amax", x, axes=[axis], keepdim=True), shape)
    # Every window is read at the width of the widest, by repeating its last element.
    edges = b("mul", b.along(b.arange(size), 0, 2), b.operand(length, INDEX))
    count = b.operand(size, INDEX)
    last = b("div", b("add", edges, b.operand(length - 1, INDEX)), count)
    places = b("add", b("div", edges, count), b.arange(divide(length, size) + 2))
    windows = b("index_select", x, b("minimum", places, last), axis=axis)
    return b.shaped(b("amax", windows, axes=[axis % x.rank + 1]), shape)


@rule("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(b: Builder, x: Value, sizes: Sequence[Size]) -> list[Value]:
    for axis in range(-len(sizes), 0):
        x = _adaptive_max(b, x, axis, sizes[axis])
    return [x]


def _effective(b: Builder, factor: float, size: Size, shortcuts: Sequence[int]) -> float:
    """PyTorch ignores a factor's fraction if that adds no element, for the whole parts listed."""
    whole = int(factor)
    if whole == factor or whole not in shortcuts:
        return factor
    if not is_symbolic(size):
        return whole if int(size * factor) == size * whole else factor
    least = math.ceil(1 / (factor - whole))
    if least > 2:  # One element is only repeated, whatever the factor.
        b.require(size >= least)
    return factor


def _scale_factors(arguments: Sequence[Any]) -> Sequence[float]:
    """One for each axis, or none. An op takes them as a list, or one by one."""
    is_list = len(arguments) == 1 and not isinstance(arguments[0], float)
    factors = (arguments[0] or []) if is_list else arguments
    if any(is_symbolic(factor) for factor in factors):
        raise UnsupportedError("expected fixed scale factors")
    return [] if None in factors else factors


def _resize(
    b: Builder, x: Value, factors: Sequence[Any], shortcuts: Sequence[int] = (), **attributes: Any
) -> Value:
    """PyTorch maps coordinates by the factors that it was given, not by the ratios of sizes."""
    if not x.dtype.is_floating_point:
        raise UnsupportedError(f"expected floats, found {x.dtype}")
    factors, scales = _scale_factors(factors), None
    if any(factor != int(factor) for factor in factors):
        pairs = zip(factors, x.shape[2:], strict=True)
        factors = [_effective(b, factor, size, shortcuts) for factor, size in pairs]
        scales = b.constant(torch.tensor([1, 1, *factors], dtype=x.dtype))
    return b("resize", x, scales, shape=b.shape, **attributes)


def _only_repeats(size: Size, new_size: Size, factor: float | None) -> bool:
    """Whether PyTorch's float32 coordinates repeat each pixel equally often."""
    count = divide(new_size, size) if size != 0 else 0
    is_whole = not is_symbolic(count) and count * size == new_size and factor in (None, count)
    return bool(is_whole and count and float(np.float32(1 / count)) >= 1 / count)


def _sources(
    b: Builder, real: torch.dtype, exact: bool, size: Size, new_size: Size, factor: float | None
) -> Value:
    """Rounded to float32 as in PyTorch, since that decides between two pixels at their border."""
    if factor:
        step = b.operand(1 / factor, real)
    else:
        step = b("div", b.cast(size, real), b.cast(new_size, real))
    places = b.cast(b.arange(new_size), real)
    return b.cast(b("mul", b("add", places, 0.5) if exact else places, step), FLOAT)


def _nearest_indices(
    b: Builder, exact: bool, size: Size, new_size: Size, factor: float | None
) -> Value:
    sources = _sources(b, DOUBLE if b.dtype == DOUBLE else FLOAT, exact, size, new_size, factor)
    if b.dtype == DOUBLE and len(b.shape) == 4:
        is_small = b("le", b.cast(sum(b.shape[2:]), INDEX), _SMALL_IMAGE)
        sources = b("where", is_small, _sources(b, FLOAT, exact, size, new_size, factor), sources)
    return b("minimum", b.cast(sources, INDEX), b.operand(size - 1, INDEX))


def _nearest_factors(b: Builder, exact: bool, x: Value, factors: Sequence[float]) -> list[Any]:
    if not factors:
        return [None] * (x.rank - 2)
    shortcuts = (1, 2) if x.rank == 4 and not exact else ()
    used = [_effective(b, *pair, shortcuts) for pair in zip(factors, x.shape[2:], strict=True)]
    # PyTorch takes those shortcuts only for small images, or for channels-last ones.
    extent = sum(b.shape[2:])
    if used != list(factors) and (is_symbolic(extent) or extent > _SMALL_IMAGE):
        raise UnsupportedError("at this size, PyTorch's result depends on the memory format")
    return used


def _nearest(exact: bool, b: Builder, x: Value, size: Any, *arguments: Any) -> Value:
    factors = _nearest_factors(b, exact, x, _scale_factors(arguments))
    axes = list(zip(x.shape[2:], b.shape[2:], factors, strict=True))
    if all(_only_repeats(*axis) for axis in axes):
        mapping = {"coordinates": "asymmetric", "rounding": "floor"}
        return b("resize", x, shape=b.shape, mode="nearest", **mapping)
    for i in reversed(range(len(axes))):
        x = b("index_select", x, _nearest_indices(b, exact, *axes[i]), axis=2 + i)
    return x


def _interpolate(
    options: dict[str, Any], b: Builder, x: Value, size: Any, align_corners: bool, *factors: Any
) -> Value:
    if align_corners and options.get("antialias"):
        raise UnsupportedError("qcc cannot both antialias and align corners")
    if align_corners:
        return _resize(b, x, [], **options, coordinates="align_corners")
    shortcuts = (1,) if options["mode"] == "linear" or options.get("antialias") else ()
    return _resize(b, x, factors, shortcuts, **options)


_ANTIALIAS = {"antialias": True, "exclude_outside": True}
for _rank in "123":
    rule(f"upsample_nearest{_rank}d")(functools.partial(_nearest, False))
    rule(f"_upsample_nearest_exact{_rank}d")(functools.partial(_nearest, True))
_INTERPOLATIONS: dict[str, dict[str, Any]] = {
    "upsample_linear1d upsample_bilinear2d upsample_trilinear3d": {"mode": "linear"},
    "upsample_bicubic2d": {"mode": "cubic"},
    "_upsample_bilinear2d_aa": {"mode": "linear", **_ANTIALIAS},
    "_upsample_bicubic2d_aa": {"mode": "cubic", "cubic_a": -0.5, **_ANTIALIAS},
}
for _names, _options in _INTERPOLATIONS.items():
    rule(_names)(functools.partial(_interpolate, _options))


@rule("grid_sampler_2d grid_sampler_3d")
def grid_sample(b: Builder, x: Value, grid: Value, mode: int, padding: int, aligned: bool) -> Value:
    modes, paddings = ("linear", "nearest", "cubic"), ("zeros", "border", "reflection")
    return b(
        "grid_sample", x, grid, mode=modes[mode], padding=paddings[padding], align_corners=aligned
    )
