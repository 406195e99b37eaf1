"""Operators on codes, and float operators between DequantizeLinear and QuantizeLinear."""

import math

import numpy as np
from onnx import helper

from draft import require
from recipes.products import gemm_shapes, right_shape
from recipes.rearranging import parts_like
from recipes.table import RECIPES, recipe
from recipes.windows import convolution, image, is_placed_right, window
from tensors import BOOL, F32, I8, I32, U8, is_fixed, least
from tolerances import CODES, SUMMED

BYTES = [U8, I8]
SANDWICHED = """Add AveragePool Clip Concat Flatten Gather GlobalAveragePool HardSwish LeakyRelu
    MaxPool Mul Pad ReduceMean Relu Reshape Resize Sigmoid Slice Softmax Tanh Transpose"""

# ---- Scales, zero points and weights ----


def scale(g, shape=(), typical=0.03):
    if g.chance(0.2):  # A power of two makes ties.
        return g.constant(
            np.full([least(size) for size in shape], 2 ** round(math.log2(typical))), F32
        )
    return g.uniform(list(shape), typical / 3, typical * 2, 0.9)


def zero_point(g, dtype, shape=()):
    limits = np.iinfo(dtype)
    middle = 128 if dtype == U8 else 0
    low, high = g.choice([(middle, middle), (limits.min, limits.min), (limits.min, limits.max)])
    return g.integers(dtype, list(shape), low, high, 0.9)


def qparams(g, dtype, shape=(), typical=0.03, optional=False):
    zero = None if optional and g.chance(0.2) else zero_point(g, dtype, shape)
    return [scale(g, shape, typical), zero]


def weight(g, shape):
    """On AVX2, ONNX Runtime's products saturate unless int8 weights keep to 7 bits."""
    dtype = g.choice(BYTES)
    return g.integers(dtype, shape, *((0, 255) if dtype == U8 else (-64, 63)), 0.85)


def weight_qparams(g, w, channels):
    return qparams(g, w.dtype, [channels] if g.chance(0.5) else [], 0.004)


def left_codes(g):
    """ONNX Runtime leaves an integer sum of no products unwritten."""
    return g.subject(BYTES, range(1, 5), such=lambda x: least(x.shape[-1]))


def bias_codes(g, shape):
    return g.integers(I32, shape, -5000, 5000, 0.9) if g.chance(0.6) else None


# ---- Quantizing and dequantizing ----


def grouping(g, op, x):
    """The shape of the qparams for a tensor, an axis or blocks, and the attributes."""
    if not x.rank or g.opset < 13 or g.chance(0.5):
        return g.choice([[], [], [], [1]]), {}
    axis = g.axis(x.rank)
    if not g.takes(op, "block_size") or not is_fixed(x.shape[axis]) or g.chance(0.6):
        return [x.shape[axis]], {"axis": axis}
    shape, block = list(x.shape), g.between(1, 4)
    shape[axis] = -(-shape[axis] // block)
    return shape, {"axis": axis, "block_size": block}


@recipe("QuantizeLinear", microsoft="QuantizeLinear")
def quantize(g, op):
    x, dtype = g.subject([F32]), g.choice(BYTES)
    shape, named = grouping(g, op, x)
    factor, zero = qparams(g, dtype, shape, optional=True)
    if not zero and g.takes(op, "output_dtype"):
        named["output_dtype"] = helper.np_dtype_to_tensor_dtype(dtype)
    g.add(op, x, factor, zero, **named)


@recipe("DequantizeLinear", microsoft="DequantizeLinear")
def dequantize(g, op):
    x = g.subject([*BYTES, *BYTES, I32])
    shape, named = grouping(g, op, x)
    given = [scale(g, shape)] if x.dtype == I32 else qparams(g, x.dtype, shape, optional=True)
    g.add(op, x, *given, **named)


@recipe("DynamicQuantizeLinear")
def quantize_dynamically(g, op):
    x = g.subject(op, empty=False)
    g.add(op, x, outputs=[True] * 3)
    codes, factor, zero = g.steps[-1].results
    if x.rank and g.chance(0.6):
        w = weight(g, [x.shape[-1], g.size()])
        w_scale, w_zero = weight_qparams(g, w, w.shape[1])
        sums = g.add("Cast", g.add("MatMulInteger", codes, w, zero, w_zero), to=1)
        g.add("Mul", sums, g.add("Mul", factor, w_scale))


# ---- Sandwiches ----


def round_trip(g, x, given=None):
    given = given or qparams(g, g.choice(BYTES))
    return g.add("DequantizeLinear", g.add("QuantizeLinear", x, *given, tolerance=CODES), *given)


def real_weight(g, shape, axis):
    w = g.integers(g.choice(BYTES), shape, -128, 127, 1)
    factor, zero = weight_qparams(g, w, shape[axis]) if g.opset >= 13 else qparams(g, w.dtype)
    return g.add("DequantizeLinear", w, factor, zero, axis=axis), factor


def real_bias(g, channels, input_scale, weight_scale):
    if not (input_scale.is_constant and weight_scale.is_constant and g.chance(0.6)):
        return g.operand(F32, [channels], 1) if g.chance(0.5) else None
    factor = g.constant(input_scale.arrays[0] * weight_scale.arrays[0])
    return g.add("DequantizeLinear", g.integers(I32, [channels], -5000, 5000, 1), factor, axis=0)


def quantized_layer(g, op):
    given = qparams(g, g.choice(BYTES))
    x = image(g, [F32]) if op == "Conv" else g.subject([F32], [2] if op == "Gemm" else range(1, 5))
    x = round_trip(g, x, given)
    if op == "Conv":
        (shape, named), axis = convolution(g, x), 0
    elif op == "Gemm":
        named, shape, _ = gemm_shapes(g, x)
        axis = 0 if named["transB"] else 1
    else:
        shape, named, axis = [x.shape[-1], g.size()], {}, 1
    w, factor = real_weight(g, shape, g.choice([axis] * 5 + [1 - axis]))
    bias = (
        []
        if op == "MatMul"
        else [
            real_bias(g, shape[axis], given[0], factor)
            if factor.shape in ([], [shape[axis]])
            else None
        ]
    )
    g.add(op, x, w, *bias, **named, tolerance=SUMMED)


def sandwich(g, _):
    """Scales often repeat, as they do around an operator that only moves elements."""
    given = qparams(g, g.choice(BYTES))
    if g.chance(0.5):
        quantized_layer(g, g.choice(["Conv", "Conv", "Gemm", "MatMul"]))
    else:
        round_trip(g, g.subject([F32], range(1, 5)), given)
    for op in g.random.sample(SANDWICHED.split(), g.between(0, 2)):
        if g.exists(op):
            g.attempt(RECIPES[op], op)
    if g.chance(0.8):
        round_trip(g, g.subject([F32]), g.maybe(given))


# ---- Integer products ----


@recipe("MatMulInteger")
def matmul_integer(g, op):
    a = left_codes(g)
    b = weight(g, right_shape(g, a))
    columns = [b.shape[-1]] if b.rank == 2 and g.chance(0.5) else []
    zeros = [zero_point(g, a.dtype, g.choice([[], [1]])), zero_point(g, b.dtype, columns)]
    g.add(op, a, b, *(g.maybe(zero, 0.8) for zero in zeros))


@recipe("ConvInteger")
def conv_integer(g, op):
    x = image(g, BYTES)
    shape, named = convolution(g, x)
    w = weight(g, shape)
    require((x.dtype, w.dtype) != (I8, U8))  # ONNX Runtime swaps these, and saturates.
    g.add(op, x, w, *(g.maybe(zero_point(g, y.dtype), 0.8) for y in (x, w)), **named)


@recipe(microsoft="DynamicQuantizeMatMul MatMulIntegerToFloat")
def matmul_to_float(g, op):
    is_dynamic = "Dynamic" in op
    a = g.subject([F32] if is_dynamic else BYTES, range(2, 5), empty=False)
    b = weight(g, [a.shape[-1], g.size()])
    b_scale, b_zero = weight_qparams(g, b, b.shape[1])
    given = [b_scale, g.maybe(b_zero, 0.8)]
    if not is_dynamic:
        a_scale, a_zero = qparams(g, a.dtype, optional=True)
        given = [a_scale, given[0], a_zero, given[1]]
    g.add(op, a, b, *given, g.maybe(g.operand(F32, b.shape[1:])), tolerance=SUMMED)


# ---- Operators with quantized results ----


def with_qparams(g, x, optional=False):
    return [x, *qparams(g, x.dtype, optional=optional)]


@recipe("QLinearMatMul")
def qlinear_matmul(g, op):
    a = left_codes(g)
    b = weight(g, right_shape(g, a))
    right = weight_qparams(g, b, b.shape[-1]) if b.rank == 2 else qparams(g, b.dtype, (), 0.004)
    g.add(op, *with_qparams(g, a), b, *right, *qparams(g, a.dtype), tolerance=CODES)


@recipe("QLinearConv")
def qlinear_conv(g, op):
    x = image(g, BYTES)
    shape, named = convolution(g, x)
    w = weight(g, shape)
    right = [w, scale(g, g.choice([[], shape[:1]]), 0.004), zero_point(g, w.dtype)]
    operands = [*with_qparams(g, x), *right, *qparams(g, x.dtype), bias_codes(g, shape[:1])]
    g.add(op, *operands, **named, tolerance=CODES)


@recipe(microsoft="QGemm")
def qgemm(g, op):
    a = g.subject(BYTES, [2], empty=False)
    flips, shape, result = gemm_shapes(g, a)
    b = weight(g, shape)
    operands = [*with_qparams(g, a), b, *weight_qparams(g, b, result[1])]
    operands.append(bias_codes(g, g.choice([result[1:], g.narrower(result)])))
    operands += qparams(g, a.dtype) if g.chance(0.6) else []
    g.add(op, *operands, **flips, alpha=g.maybe(0.5), tolerance=CODES)


@recipe(microsoft="QLinearAdd QLinearMul")
def qlinear_binary(g, op):
    a = g.subject(BYTES)
    b = g.operand(a.dtype, g.compatible(a.shape))
    g.add(op, *with_qparams(g, a), *with_qparams(g, b), *qparams(g, a.dtype), tolerance=CODES)


def qlinear_unary(g, op, x, typical=0.03, optional=False, **named):
    result = qparams(g, x.dtype, (), typical, optional)
    g.add(op, *with_qparams(g, x, optional), *result, **named, tolerance=CODES)


@recipe(microsoft="QLinearLeakyRelu QLinearSigmoid")
def qlinear_activation(g, op):
    named = {"alpha": g.maybe(0.25)} if "Leaky" in op else {}
    qlinear_unary(g, op, g.subject(BYTES), 0.01, optional=True, **named)


@recipe(microsoft="QLinearSoftmax")
def qlinear_softmax(g, op):
    x = g.subject(BYTES, range(1, 5))
    result = [g.constant(1 / 256, F32), g.constant(np.iinfo(x.dtype).min, x.dtype)]
    named = {"axis": g.maybe(g.axis(x.rank), 0.8), "opset": g.choice([11, 13])}
    g.add(op, *with_qparams(g, x), *result, **named, tolerance=CODES)


@recipe(microsoft="QLinearAveragePool QLinearGlobalAveragePool")
def qlinear_pool(g, op):
    x, last = g.subject(BYTES, range(3, 6), empty=False), g.between(0, 1)
    named = {}
    if "Global" not in op:
        kernel, named = window(g, x.shape[2 - last : x.rank - last], dilates=False)
        require(is_placed_right(kernel, named))
        named |= {"kernel_shape": kernel, "count_include_pad": g.maybe(1)}
        # ONNX Runtime counts taps that lie beyond the padding.
        named["ceil_mode"] = None if named["auto_pad"] or named["count_include_pad"] else g.maybe(1)
    qlinear_unary(g, op, x, **named, channels_last=last)


@recipe(microsoft="QLinearReduceMean")
def qlinear_reduce_mean(g, op):
    """ONNX Runtime defines it, but has no kernel."""
    x, keep = g.subject(BYTES, range(1, 5), empty=False), g.between(0, 1)
    axes = g.axes(x.rank)
    require(g.opset < 18)

    def meaning(node):
        return [
            helper.make_node("DequantizeLinear", node.input[:3], ["real"]),
            helper.make_node("ReduceMean", ["real"], ["mean"], axes=axes, keepdims=keep),
            helper.make_node("QuantizeLinear", ["mean", *node.input[3:]], node.output),
        ]

    qlinear_unary(g, op, x, axes=axes, keepdims=keep, meaning=meaning)


@recipe(microsoft="QLinearConcat")
def qlinear_concat(g, op):
    x = g.subject(BYTES, range(1, 5))
    axis = g.axis(x.rank)
    parts = [x, *(g.operand(x.dtype, shape) for shape in parts_like(g, x, axis))]
    operands = [operand for part in parts for operand in with_qparams(g, part)]
    g.add(op, *qparams(g, x.dtype), *operands, axis=axis, tolerance=CODES)


@recipe(microsoft="QLinearWhere")
def qlinear_where(g, op):
    x = g.subject(BYTES)
    condition, y = g.operand(BOOL, g.narrower(x.shape)), g.operand(x.dtype, g.narrower(x.shape))
    operands = [condition, *with_qparams(g, x), *with_qparams(g, y), *qparams(g, x.dtype)]
    # ONNX Runtime crashes on other qparams.
    require(all(q.is_constant for q in operands[2:4] + operands[5:]))
    g.add(op, *operands, tolerance=CODES)
