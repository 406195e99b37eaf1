"""Convolutions and pools."""

import operator

from draft import require
from recipes.table import recipe
from tensors import F32, is_fixed, least
from tolerances import EXACT, SUMMED


def image(g, kind):
    """Only its batch may be empty, and its channels are fixed, as the size of a weight is."""
    ranks = g.choice([[3], [4], [4], [5], [3, 4, 5], [3, 4, 5]])
    return g.subject(
        kind, ranks, such=lambda x: is_fixed(x.shape[1]) and all(map(least, x.shape[1:]))
    )


def window(g, sizes, dilates=True, must_fit=True):
    """A kernel's shape, and the attributes that place it on an image of these sizes."""
    auto_pad = g.choice([None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    padded, same = auto_pad in (None, "NOTSET") and g.chance(0.7), "SAME" in (auto_pad or "")
    kernel, dilations, before, after = [], [], [], []
    for size in sizes:
        taps, dilation = g.choice([1, 2, 3, 3, 4]), g.choice([1, 1, 2]) if dilates else 1
        pads = [g.between(0, taps - 1) * padded for _ in range(2)]
        dilation = min(dilation, least(size))  # Or a window might hold only padding.
        if must_fit and not same and (taps - 1) * dilation >= least(size) + sum(pads):
            taps, dilation, pads = min(taps, least(size)), 1, [0, 0]
        for items, item in zip(
            (kernel, dilations, before, after), (taps, dilation, *pads), strict=True
        ):
            items.append(item)
    return kernel, {
        "auto_pad": auto_pad,
        "pads": before + after if padded else None,
        "strides": g.maybe([g.between(1, 3) for _ in sizes], 0.6),
        "dilations": dilations if max(dilations) > 1 else None,
    }


def is_placed_right(kernel, named):
    """With SAME, ONNX Runtime's pools and ConvTranspose go wrong where a stride skips elements."""
    skips = any(map(operator.lt, kernel, named["strides"] or kernel))
    return not (skips and "SAME" in (named["auto_pad"] or ""))


def groups_for(g, channels):
    divisors = [n for n in range(2, 34) if channels % n == 0]
    groups = g.choice(divisors) if divisors and g.chance(0.5) else 1
    return groups, channels // groups


def convolution(g, x):
    """The shape of a weight, and the attributes."""
    kernel, named = window(g, x.shape[2:])
    groups, members = groups_for(g, x.shape[1])
    named |= {"kernel_shape": g.maybe(kernel), "group": groups if groups > 1 else g.maybe(1)}
    return [groups * g.choice([1, 1, 2, 3, 9]), members, *kernel], named


@recipe("Conv")
def conv(g, op):
    x = image(g, op)
    shape, named = convolution(g, x)
    bias = g.operand(F32, shape[:1], 0.9) if g.chance(0.6) else None
    g.add(op, x, g.uniform(shape, -0.5, 0.5, 0.85), bias, **named, tolerance=SUMMED)


@recipe("ConvTranspose")
def conv_transpose(g, op):
    x = image(g, op)
    kernel, named = window(g, x.shape[2:], must_fit=False)
    groups, _ = groups_for(g, x.shape[1])
    members, strides = g.between(1, 3), named["strides"] or [1] * len(kernel)
    require(is_placed_right(kernel, named))
    if g.chance(0.3):
        named["output_padding"] = [g.between(0, stride - 1) for stride in strides]
    if is_fixed(*x.shape[2:]) and g.chance(0.2):
        pairs = zip(x.shape[2:], strides, strict=True)
        named["output_shape"] = [size * stride + g.between(-1, 1) for size, stride in pairs]
    weight = g.uniform([x.shape[1], members, *kernel], -0.5, 0.5, 0.85)
    bias = g.operand(F32, [groups * members], 0.9) if g.chance(0.6) else None
    g.add(op, x, weight, bias, **named, group=groups, tolerance=SUMMED)


@recipe("AveragePool MaxPool")
def pool(g, op):
    x = image(g, op)
    kernel, named = window(g, x.shape[2:], dilates=g.takes(op, "dilations"))
    if named["auto_pad"] not in (None, "NOTSET"):
        require(is_placed_right(kernel, named))
        # With auto_pad, ONNX Runtime's sizes go by ceil_mode and not by dilations, unlike ONNX's.
        named |= {"ceil_mode": g.maybe(0), "dilations": None}
    outputs = [True] * (g.between(1, 2) if op == "MaxPool" and g.opset >= 8 else 1)
    tolerance = EXACT if op == "MaxPool" else SUMMED
    g.add(op, x, kernel_shape=kernel, **named, outputs=outputs, tolerance=tolerance)


@recipe("GlobalAveragePool GlobalMaxPool")
def global_pool(g, op):
    g.add(op, image(g, op), tolerance=EXACT if "Max" in op else SUMMED)
