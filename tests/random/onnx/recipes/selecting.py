"""Operators whose results have a size that depends on data."""

from recipes.table import recipe
from tensors import BOOL, I64, least


@recipe("NonZero")
def non_zero(g, op):
    g.add(op, g.subject(op, range(1, 5), wild=True))


@recipe("Compress")
def compress(g, op):
    x = g.subject(op, range(1, 5), wild=True)
    axis = g.maybe(g.axis(x.rank), 0.7)
    size = x.shape[axis or 0]
    length = size if axis is not None and g.chance(0.7) else min(least(y) for y in x.shape)
    g.add(op, x, g.operand(BOOL, [length], 0.2), axis=axis)


@recipe("Unique")
def unique(g, op):
    x = g.subject(op, range(1, 4), empty=False)
    outputs = [True, *(g.chance(0.6) for _ in range(3))]
    g.add(op, x, outputs=outputs, axis=g.maybe(g.axis(x.rank)), sorted=g.maybe(g.between(0, 1)))


@recipe("NonMaxSuppression")
def non_max_suppression(g, op):
    images, classes, count = g.shape(3)
    boxes = g.uniform([images, count, 4], 0.1, 1, 0.1)
    scores = g.uniform([images, classes, count], 0, 1, 0.1)
    limits = [g.integers(I64, [1], 0, 5), g.uniform([1], 0, 0.6), g.maybe(g.uniform([1], 0, 0.6))]
    g.add(op, boxes, scores, *limits, center_point_box=g.maybe(g.between(0, 1)))
