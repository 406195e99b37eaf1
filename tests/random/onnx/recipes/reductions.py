"""Reductions, searches and norms."""

import numpy as np

from draft import require
from recipes import sizes
from recipes.table import recipe
from tensors import F32, I32, I64, is_fixed, least
from tolerances import EXACT, SUMMED


@recipe(
    """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare"""
)
def reduce(g, op):
    # On integers, ONNX Runtime's ReduceLogSumExp rounds each power down.
    x = g.subject([F32] if op == "ReduceLogSumExp" else op)
    if op == "ReduceLogSum":  # The logarithm would amplify the error of a sum that cancels.
        x = g.add("Abs", x)
        require(x.dtype == F32 or (x.elements.all() and not x.is_ever_empty))  # No integer is -inf.
    require(op != "ReduceMean" or not x.is_ever_empty)  # ONNX leaves the mean of nothing open.
    if op == "ReduceProd":
        require(np.log2(np.maximum(np.abs(x.elements), 1)).sum() < (100 if x.dtype == F32 else 31))
    axes = g.maybe(g.axes(x.rank, fewest=0), 0.8)
    g.add(op, x, axes=axes, tolerance=EXACT if op in ("ReduceMax", "ReduceMin") else SUMMED)


@recipe("ArgMax ArgMin")
def search(g, op):
    x = g.subject(op, range(1, 7))
    axis = g.maybe(g.axis(x.rank), 0.8)
    require(least(x.shape[axis or 0]) > 0)
    g.add(op, x, axis=axis)


@recipe("CumSum")
def running_sum(g, op):
    x = g.subject(op, range(1, 7))
    g.add(op, x, g.constant(g.axis(x.rank), g.choice([I32, I64])), tolerance=SUMMED)


@recipe("TopK")
def top_k(g, op):
    x = g.subject(op, range(1, 6))
    axis = g.maybe(g.axis(x.rank))
    size = x.shape[-1 if axis is None else axis]
    k = size if g.chance(0.3) else g.between(0, least(size))
    require(g.opset >= 10 or is_fixed(k))
    given = {"K": sizes.vector(g, [k])} if g.opset >= 10 else {"k": k}
    g.add(op, x, **given, axis=axis, outputs=[True, True])


@recipe("LogSoftmax LpNormalization Softmax")
def along_axis(g, op):
    x = g.subject(op, range(1, 6))
    axis = g.maybe(g.axis(x.rank), 0.8)
    require(axis is not None or x.rank > 1 or g.opset >= 13)  # The default was axis 1.
    g.add(op, x, axis=axis, tolerance=SUMMED)


def with_spread(g, op, ranks):
    """A variance near 0 would amplify the rounding of the mean, so epsilon is kept large."""
    return g.subject(op, ranks, empty=False), g.choice([0.05, 0.5])


@recipe("LayerNormalization RMSNormalization")
def layer_norm(g, op):
    x, epsilon = with_spread(g, op, range(1, 6))
    axis = g.maybe(g.axis(x.rank))
    shape = x.shape[-1 if axis is None else axis :]
    is_layer = op == "LayerNormalization"
    count = g.between(1, 2) if is_layer else 1
    affine = [g.operand(F32, g.narrower(x.shape) if g.chance(0.3) else shape) for _ in range(count)]
    outputs = g.choice([[1], [1], [1, 1], [1, 0, 1], [1, 1, 1]]) if is_layer else [1]
    g.add(op, x, *affine, axis=axis, epsilon=epsilon, outputs=outputs, tolerance=SUMMED)


@recipe("GroupNormalization InstanceNormalization")
def group_norm(g, op):
    x, epsilon = with_spread(g, op, range(3, 6))
    channels = x.shape[1]
    groups = g.choice(
        [n for n in range(1, 6) if n == 1 or (is_fixed(channels) and channels % n == 0)]
    )
    affine = [g.operand(F32, [channels]) for _ in range(2)]
    g.add(op, x, *affine, num_groups=groups, epsilon=epsilon, tolerance=SUMMED)


@recipe("BatchNormalization")
def batch_norm(g, op):
    x = g.subject(op, range(2, 6))
    training = g.opset >= 14 and not x.is_ever_empty and g.chance(0.15)
    shape = x.shape[1:2]
    constant = g.choice([1, 1, 0.5])
    statistics = [
        *(g.operand(F32, shape, constant) for _ in range(3)),
        g.uniform(shape, 0.2, 2, constant),
    ]
    named = {"training_mode": 1, "epsilon": 0.1, "outputs": [1, 1, 1]} if training else {}
    g.add(op, x, *statistics, **named, tolerance=SUMMED)


@recipe("LRN")
def local_response_norm(g, op):
    """ONNX Runtime takes only four axes and an odd size."""
    named = {"alpha": g.maybe(0.1), "beta": g.maybe(0.5), "bias": g.maybe(2.0)}
    g.add(op, g.subject(op, [4]), size=g.choice([1, 3, 5]), **named, tolerance=SUMMED)
