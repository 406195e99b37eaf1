"""Operators that make constants, read shapes, or rearrange elements."""

import math

import numpy as np
from onnx import TensorProto, numpy_helper

from draft import require
from recipes import sizes
from recipes.table import recipe
from tensors import DTYPES, F32, I32, I64, is_fixed, least, random_elements
from tolerances import SUMMED


@recipe("Shape Size")
def shape(g, op):
    ends = {name: g.maybe(g.between(-7, 7), 0.4) for name in ("start", "end")}
    g.add(op, g.subject(op, wild=True), **ends)


@recipe("ConstantOfShape")
def constant_of_shape(g, op):
    if g.chance(0.4):
        wanted = g.add("Shape", g.subject(DTYPES, wild=True))
    else:
        wanted = sizes.vector(g, [sizes.count(g, 0, 4) for _ in range(g.between(0, 3))])
    value = np.round(random_elements(g.rng, F32, [1]) ** 2).astype(g.choice(DTYPES))
    g.add(op, input=wanted, value=g.maybe(numpy_helper.from_array(value), 0.8))


@recipe("Range")
def count_up(g, op):
    if g.chance(0.5):
        dtype = g.choice([F32, I32, I64])
        unit = g.choice([1, 0.25]) if dtype == F32 else 1
        numbers = [g.between(-9, 9), g.between(-9, 9), g.choice([1, 2, 3, -1, -4])]
        g.add(op, *(g.constant(number * unit, dtype) for number in numbers), tolerance=SUMMED)
        return
    ends = [g.between(-2, 3), sizes.computed(g, -99)]
    step = g.choice([1, 1, 2, 3, -1, -2])
    operands = [sizes.scalar(g, item) for item in [*(ends if step > 0 else ends[::-1]), step]]
    if g.chance(0.3):
        to = g.choice([TensorProto.FLOAT, TensorProto.INT32])
        operands = [g.add("Cast", x, to=to) for x in operands]
    g.add(op, *operands)


def regrouped(g, old):
    """Sizes for a Reshape, with axes split, swapped and added."""
    new = []
    for size in old:
        factor = g.choice([2, 3])
        splits = is_fixed(size) and size and size % factor == 0 and g.chance(0.5)
        new += [factor, size // factor] if splits else [size]
    if g.chance(0.3):
        g.random.shuffle(new)
    if g.chance(0.3):
        new.insert(g.between(0, len(new)), 1)
    return new


def product(g, factors):
    if is_fixed(*factors):
        return math.prod(factors)
    return g.add("ReduceProd", sizes.vector(g, factors), keepdims=1, noop_with_empty_axes=None)


@recipe("Reshape")
def reshape(g, op):
    x = g.subject(op, wild=True)
    new = regrouped(g, x.shape)
    first = g.between(0, len(new))
    end = g.between(first, len(new))
    merged = -1 if g.chance(0.6) else product(g, new[first:end])
    new[first:end] = [merged] if end > first or g.chance(0.3) else []
    others = [size for size in new if size is not merged]
    require(merged != -1 or all(map(least, others)))  # Beside a 0, any size would do.
    # To qcc only a constant 0 means "copy", so ONNX Runtime must not take a computed one for it.
    allow_zero = g.opset >= 14 and (x.is_ever_empty or g.chance(0.2))
    require(allow_zero or not x.is_ever_empty or is_fixed(*x.shape))
    for i, size in enumerate(x.shape[: len(new)]):
        if not allow_zero and new[i] == size and g.chance(0.4):
            new[i] = 0
    g.add(op, x, shape=sizes.vector(g, new), allowzero=int(allow_zero) or None)


@recipe("Flatten")
def flatten(g, op):
    x = g.subject(op, wild=True)
    g.add(op, x, axis=g.maybe(g.between(-x.rank if g.opset >= 11 else 0, x.rank), 0.8))


@recipe("Squeeze")
def squeeze(g, op):
    x = g.subject(op, wild=True)
    if 1 not in x.shape:
        x = g.add("Unsqueeze", x, axes=[g.between(0, x.rank)])
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = [g.spelled(axis, x.rank) for axis in g.random.sample(ones, g.between(1, len(ones)))]
    # Without axes, qcc keeps a named one; so they may be left out only if no size is named.
    g.add(op, x, axes=axes if g.named_sizes else g.maybe(axes))


@recipe("Unsqueeze")
def unsqueeze(g, op):
    x, count = g.subject(op, wild=True), g.between(1, 2)
    axes = g.random.sample(range(x.rank + count), count)
    g.add(op, x, axes=[g.spelled(axis, x.rank + count) for axis in axes])


@recipe("Transpose")
def transpose(g, op):
    x = g.subject(op, wild=True)
    g.add(op, x, perm=g.maybe(g.random.sample(range(x.rank), x.rank), 0.8))


@recipe("DepthToSpace SpaceToDepth")
def move_blocks(g, op):
    block, dtype = g.between(1, 3), g.choice([F32, F32, *DTYPES])
    factors = [1, block * block, 1, 1] if op == "DepthToSpace" else [1, 1, block, block]
    x = g.operand(dtype, [size * f for size, f in zip(g.shape(4), factors, strict=True)], 0.1)
    g.add(op, x, blocksize=block, mode=g.choice([None, "DCR", "CRD"]))


@recipe("Expand")
def expand(g, op):
    x = g.subject(op, wild=True)
    wanted = [sizes.count(g, 0, 4) if size == 1 and g.chance(0.7) else size for size in x.shape]
    wanted = g.narrower([sizes.count(g, 1, 3) for _ in range(g.between(0, 1))] + wanted)
    g.add(op, x, shape=sizes.vector(g, wanted))


@recipe("Tile")
def tile(g, op):
    x = g.subject(op, wild=True)
    repeats = [sizes.count(g, 0 if g.chance(0.1) else 1, 3) for _ in x.shape]
    g.add(op, x, repeats=sizes.vector(g, repeats))


def parts_like(g, x, axis):
    """Shapes that can be joined to a value's."""
    shapes = [list(x.shape) for _ in range(g.between(0, 3))]
    for shape in shapes:
        shape[axis] = g.choice([g.size(), x.shape[axis]])
    return shapes


@recipe("Concat")
def concat(g, op):
    x = g.subject(op, range(1, 7), wild=True)
    axis = g.axis(x.rank)
    parts = [x, *(g.operand(x.dtype, shape) for shape in parts_like(g, x, axis))]
    g.add(op, *g.random.sample(parts, len(parts)), axis=axis)


@recipe("Split")
def split(g, op):
    x, count = g.subject(op, range(1, 7), wild=True), g.between(1, 3)
    axis = g.axis(x.rank)
    if g.chance(0.4):
        g.add(op, x, axis=axis, num_outputs=count, outputs=[True] * count)
        return
    whole = x.shape[axis]
    parts = [g.between(0, least(whole) // max(count - 1, 1)) for _ in range(count - 1)]
    if is_fixed(whole):
        rest = whole - sum(parts)
    else:
        rest = g.add("Sub", sizes.measured(g, whole), g.constant([sum(parts)], I64))
    parts.insert(g.between(0, len(parts)), rest)
    g.add(op, x, axis=axis, split=sizes.vector(g, parts), outputs=[True] * count)
