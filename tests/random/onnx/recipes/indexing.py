"""Operators that pick elements by position."""

import numpy as np

from draft import require
from recipes import sizes
from recipes.table import recipe
from tensors import DTYPES, F32, I32, I64, is_fixed, least
from tolerances import EXACT, SUMMED

FARTHEST = [2**63 - 1, -(2**63), 2**31 - 1, -(2**31), 1000, -1000]


def positions(g, shape, size, dtypes=(I32, I64, I64)):
    """Indices that lie within an axis in every run."""
    bound = least(size)
    return g.integers(g.choice(dtypes), shape, -bound if g.opset >= 11 else 0, bound - 1)


def slice_bound(g):
    if g.chance(0.15):
        return sizes.computed(g, -99)
    return g.choice(FARTHEST) if g.chance(0.25) else g.between(-6, 6)


@recipe("Slice")
def strided_slice(g, op):
    x = g.subject(op, range(1, 7), wild=True)
    axes = g.axes(x.rank)[: g.between(1, 3)]
    steps = [g.choice([1, 1, 2, 3, -1, -2] if g.opset >= 10 else [1]) for _ in axes]
    starts, ends = [], []
    for step in steps:
        ordinary = [g.between(0, 1), g.choice([-1, 3, 1000])][:: 1 if step > 0 else -1]
        start, end = ordinary if g.chance(0.5) else (slice_bound(g), slice_bound(g))
        # ONNX Runtime takes the largest int32 or int64 for "to the far end", even going backward.
        require(step > 0 or end not in (2**63 - 1, 2**31 - 1))
        starts.append(start)
        ends.append(end)
    bounds = {"starts": sizes.vector(g, starts), "ends": sizes.vector(g, ends)}
    g.add(op, x, **bounds, axes=g.maybe(axes, 0.8), steps=g.maybe(steps, 0.8))


@recipe("Pad")
def pad(g, op):
    mode = g.choice([None, "constant", "edge", "reflect", *["wrap"] * (g.opset >= 19)])
    constant = mode in (None, "constant")
    x = g.subject(op, range(1, 6), wild=True, empty=constant)
    axes = g.maybe(g.axes(x.rank)) if g.opset >= 18 else None
    pads = [0 if g.chance(0.4) else sizes.count(g, 0, 3) for _ in 2 * (axes or x.shape)]
    cropped = g.between(0, len(pads) - 1)
    if g.chance(0.2) and least(x.shape[(2 * (axes or [*range(x.rank)]))[cropped]]) > 1:
        pads[cropped] = -1
    value = g.operand(x.dtype, []) if g.opset >= 11 and g.chance(0.5) else None
    given = {"pads": sizes.vector(g, pads), "constant_value": value, "value": g.maybe(1.5)}
    g.add(op, x, **given, axes=axes, mode=mode)


@recipe("Gather")
def gather(g, op):
    x = g.subject(op, range(1, 6), wild=True)
    axis = g.axis(x.rank)
    if g.chance(0.15):
        last = g.add("Sub", sizes.scalar(g, x.shape[axis]), g.constant(1, I64))
        g.add(op, x, last, axis=axis)
    else:
        g.add(op, x, positions(g, g.shape(g.between(0, 2)), x.shape[axis]), axis=axis)


def within(g, shape):
    return [
        size if g.chance(0.6) else g.between(min(1, least(size)), least(size)) for size in shape
    ]


@recipe("GatherElements")
def gather_elements(g, op):
    x = g.subject(op, range(1, 6), wild=True)
    axis, shape = g.axis(x.rank), within(g, x.shape)
    shape[axis] = g.size()
    g.add(op, x, positions(g, shape, x.shape[axis]), axis=axis)


@recipe("GatherND")
def gather_nd(g, op):
    x = g.subject(op, range(1, 6), wild=True)
    batch = g.between(0, x.rank - 1) if g.opset >= 12 else 0
    depth = g.between(1, x.rank - batch)
    shape = [*x.shape[:batch], *g.shape(g.between(0, 2)), depth]
    bound = min(map(least, x.shape[batch : batch + depth]))
    g.add(op, x, positions(g, shape, bound, [I64]), batch_dims=batch or None)


def scatter(g, op, x, indices, shape, reduction, **named):
    tolerance = SUMMED if reduction in ("add", "mul") else EXACT
    updates = g.operand(x.dtype, shape)
    g.add(op, x, indices, updates, reduction=reduction, tolerance=tolerance, **named)


def any_reduction(g):
    known = {16: ["none", "add", "mul"], 18: ["max", "min"]}
    return g.choice([None, *(name for v, names in known.items() if v <= g.opset for name in names)])


def distinct(g, shape, axis, size):
    """Indices that differ along an axis, since the order of updates is open."""
    wide = [*shape]
    wide[axis] = size
    chosen = g.rng.random(wide).argsort(axis).take(range(shape[axis]), axis)
    return chosen - size * g.rng.integers(0, 2, shape) * (g.opset >= 11)


@recipe("ScatterElements")
def scatter_elements(g, op):
    x, reduction = g.subject(op, range(1, 5)), any_reduction(g)
    axis, shape = g.axis(x.rank), within(g, x.shape)
    bound = least(x.shape[axis])
    shape[axis] = g.between(0, min(bound, 3))
    if reduction in (None, "none"):
        require(is_fixed(x.shape[axis]))
        indices = g.fresh(g.choice([I32, I64]), shape, lambda s: distinct(g, s, axis, bound))
    else:
        indices = positions(g, shape, bound)
    scatter(g, op, x, indices, shape, reduction, axis=axis)


@recipe("ScatterND")
def scatter_nd(g, op):
    x, reduction = g.subject(op, range(1, 5)), any_reduction(g)
    depth = g.between(1, x.rank)
    bounds = [least(size) for size in x.shape[:depth]]
    require(all(bounds))
    count = g.between(0, min(np.prod(bounds), 3))
    outer = g.choice([[count], [1, count], *[[]] * (count == 1)])

    def draw(shape):
        flat = g.rng.choice(np.prod(bounds), count, replace=reduction not in (None, "none"))
        return np.stack(np.unravel_index(flat, bounds), -1).reshape(shape)

    indices = g.fresh(I64, [*outer, depth], draw)
    scatter(g, op, x, indices, outer + x.shape[depth:], reduction)


@recipe("ReverseSequence")
def reverse_sequence(g, op):
    x, time = g.subject(op, range(2, 5), wild=True, empty=False), g.between(0, 1)
    lengths = g.integers(I64, [x.shape[1 - time]], 0, least(x.shape[time]))
    g.add(op, x, lengths, time_axis=time, batch_axis=1 - time)


@recipe("Trilu")
def trilu(g, op):
    x = g.subject(op, range(2, 6), wild=True)
    g.add(op, x, g.integers(I64, [], -4, 4) if g.chance(0.7) else None)


@recipe("OneHot")
def one_hot(g, op):
    # Before opset 11 a negative index is out of range, but ONNX Runtime counts it from the end.
    shape = g.shape(g.between(0, 3))
    indices = g.integers(g.choice([I64, I64, I32, F32]), shape, -6 * (g.opset >= 11), 6, 0.2)
    depth = sizes.count(g, 1, 5)
    if isinstance(depth, int):
        depth = g.constant(g.choice([depth, [depth]]), g.choice([I64, I64, I32, F32]))
    values = g.operand(g.choice([F32, I64, *DTYPES]), [2])
    g.add(op, indices, depth, values, axis=g.maybe(g.axis(len(shape) + 1)))
