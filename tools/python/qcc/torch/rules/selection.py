"""Ops whose results have sizes that depend on values."""

import math

import numpy as np
import torch

from qcc.errors import UnsupportedError
from qcc.torch.builder import DOUBLE, FLOAT, INDEX, Builder, Value
from qcc.torch.dims import is_symbolic
from qcc.torch.rules.table import rule
from qcc.torch.rules.views import select


@rule("nonzero.default")
def nonzero(b: Builder, x: Value) -> Value:
    count = b.new_size()
    rows = b.emit("nonzero", [b.cast(x, torch.bool)], {"binds": [count]}, INDEX)[0]
    return b.shaped(rows, (count, x.rank))


def _distinct(b: Builder, x: Value) -> list[Value]:
    """For the slices along the first axis: where each distinct one first occurs, which of those
    each slice is, and how often each occurs."""
    if x.dtype.is_floating_point and x.rank == 1:  # To PyTorch no two NaNs are the same.
        tags = b.shaped(
            b("where", b("isnan", x), b.cast(b.arange(x.shape[0]), x.dtype), 0.0), x.shape
        )
        x = b.cat([b.unsqueeze(x, 1), b.unsqueeze(tags, 1)], 1)
    count = b.new_size()
    results = b.emit("unique", [x], {"binds": [count]}, INDEX, INDEX, INDEX)
    return list(map(b.shaped, results, [(count,), x.shape[:1], (count,)]))


def _runs(b: Builder, x: Value) -> list[Value]:
    """As `_distinct`, but only neighbours count as the same."""
    length = x.shape[0]
    rows, places = b.reshape(x, (length, math.prod(x.shape[1:]))), b.arange(length)
    before = b.take(rows, b.shaped(b("sub", places, 1), [length]))
    differences = b("sum", b.cast(b("ne", rows, before), INDEX), axes=[1])
    begins = b.shaped(b("logical_or", b("gt", differences, 0), b("eq", places, 0)), [length])
    firsts = select(b, nonzero(b, begins), 1, 0)
    which = b("sub", b("cumsum", b.cast(begins, INDEX), axis=0), 1)
    bounds = b.cat([firsts, b.reshape(b.cast(length, INDEX), [1])], 0)
    counts = b("sub", b.narrow(bounds, 0, 1, firsts.shape[0]), firsts)
    return [firsts, b.shaped(which, [length]), b.shaped(counts, firsts.shape)]


@rule("unique", "qcc")
def unique(b: Builder, x: Value, consecutive: bool, axis: int | None) -> list[Value]:
    slices = b.along(x, 0, 1) if axis is None else b.move_axis(x, axis, 0)
    firsts, which, counts = (_runs if consecutive else _distinct)(b, slices)
    values = b.move_axis(b.take(slices, firsts), 0, axis or 0)
    return [values, b.reshape(which, x.shape) if axis is None else which, counts]


def _suppress(
    b: Builder, boxes: Value, scores: Value, overlap: float, threshold: float | None = None
) -> Value:
    """The boxes[n, 4] that stay for each row of scores[classes, n], best first."""
    if DOUBLE in (boxes.dtype, scores.dtype) or is_symbolic(overlap):
        raise UnsupportedError("expected boxes in float32, and a fixed threshold")
    # To torchvision a box whose corners are the wrong way round overlaps nothing.
    low, high = b.narrow(boxes, 1, 0, 2), b.narrow(boxes, 1, 2, 2)
    boxes = b.cat([low, b.shaped(b("maximum", low, high), low.shape)], 1)
    # torchvision compares a float with a double. Rounding that down keeps each verdict.
    limit = np.float32(overlap)
    limit = np.nextafter(limit, np.float32(-np.inf)) if float(limit) > overlap else limit
    operands = b.unsqueeze(boxes, 0), b.unsqueeze(scores, 0), float(limit), threshold
    count = b.new_size()
    kept = b.emit("nms", operands, {"most": boxes.shape[0], "binds": [count]}, INDEX)[0]
    return select(b, b.shaped(kept, (count, 3)), 1, 2)


def _sorted(b: Builder, x: Value, descending: bool) -> list[Value]:
    results = b.emit("topk", [x], {"k": x.shape[0], "largest": descending}, x.dtype, INDEX)
    return [b.shaped(y, x.shape) for y in results]


@rule("nms", "qcc")
@rule("nms", "torchvision")
def nms(
    b: Builder, boxes: Value, scores: Value, overlap: float, classes: Value | None = None
) -> Value:
    if classes is None:
        return _suppress(b, boxes, b.unsqueeze(scores, 0), overlap)
    # Each class gets a row of scores, in which its boxes have their ranks and the others 0.
    order, count = _sorted(b, scores, descending=True)[1], scores.shape[0]
    firsts, which, _ = _distinct(b, b.take(classes, order))
    is_member = b("eq", b.unsqueeze(b.arange(firsts.shape[0]), 1), which)
    ranks = b.cast(b("sub", b.operand(count, INDEX), b.arange(count)), FLOAT)
    rows = b.shaped(b("where", is_member, ranks, 0.0), (firsts.shape[0], count))
    kept = _suppress(b, b.take(boxes, order), rows, overlap, 0.0)
    return b.take(order, _sorted(b, kept, descending=False)[0])
