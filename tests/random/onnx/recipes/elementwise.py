"""Arithmetic, logic, activations and casts."""

import numpy as np
from onnx import TensorProto, helper

import schemas
from draft import require
from recipes.table import recipe
from tensors import BOOL, DTYPES, F32, U8
from tolerances import EXACT, ROUNDED, SUMMED


def partner(g, x):
    return g.operand(x.dtype, g.compatible(x.shape))


def shuffled(g, *operands):
    return g.random.sample(operands, len(operands))


@recipe("Ceil Floor Identity IsInf IsNaN Not Round")
def exact_on_anything(g, op):
    g.add(op, g.subject(op, wild=True))


@recipe("Abs Neg Relu Sign ThresholdedRelu")
def exact(g, op):
    g.add(op, g.subject(op))


@recipe(
    """Celu Cos Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Log Mish Reciprocal Selu Sigmoid
    Sin Softplus Softsign Sqrt Tan Tanh""",
    microsoft="Gelu",
)
def rounded(g, op):
    g.add(op, g.subject(op), tolerance=ROUNDED)


@recipe("Swish")
def swish(g, op):
    """ONNX Runtime has it at one opset only."""
    alpha = g.choice([None, 1.0, 0.5, -2.0])

    def meaning(node):
        gate = {"alpha": alpha or 1.0, "domain": "com.microsoft"}
        return [helper.make_node("QuickGelu", node.input, node.output, **gate)]

    g.add(op, g.subject(op), alpha=alpha, meaning=meaning, tolerance=ROUNDED)


@recipe(microsoft="QuickGelu")
def quick_gelu(g, op):
    g.add(op, g.subject(op), alpha=g.choice([None, 1.0, 0.5]), tolerance=ROUNDED)


@recipe(microsoft="BiasGelu FastGelu")
def biased_gelu(g, op):
    x = g.subject(op, range(1, 5), empty=False)
    bias = g.operand(F32, x.shape[-1:]) if "Bias" in op or g.chance(0.5) else None
    g.add(op, x, bias, tolerance=ROUNDED)


@recipe("And Equal Greater GreaterOrEqual Less LessOrEqual Or Xor")
def logic(g, op):
    x = g.subject(op, wild=True)
    g.add(op, *shuffled(g, x, partner(g, x)))


@recipe("Add Mul Sub")
def arithmetic(g, op):
    x = g.subject(op, wild=True, such=lambda x: x.is_tame or x.dtype == F32)
    identity = g.chance(0.1) and g.constant(g.choice([0, 1]), x.dtype)
    g.add(op, *shuffled(g, x, identity or partner(g, x)))


@recipe("Div Mod")
def division(g, op):
    x = g.subject(op)
    divisors = [1, 2, 3, 7] if x.dtype == U8 else [1, 2, 3, 7, -2, -5]
    if x.dtype == F32 and op == "Div":
        y = partner(g, x)
    else:
        y = g.fresh(x.dtype, g.compatible(x.shape), lambda shape: g.rng.choice(divisors, shape))
    g.add(op, x, y, fmod=g.choice([None, 0, 1, 1]))


@recipe("Pow")
def power(g, op):
    x = g.subject(op)
    dtype, shape = g.choice(schemas.input_types(op, g.opset, 1)), g.compatible(x.shape)
    if x.dtype == dtype == F32 and g.chance(0.6):
        y = g.uniform(shape, -2, 3) if g.chance(0.5) else g.constant(g.choice([0.5, 2, -1]), F32)
    else:
        y = g.integers(dtype, shape, -2 if x.dtype == F32 and dtype != U8 else 0, 3)
    g.add(op, x, y, tolerance=ROUNDED)


@recipe("Max Mean Min Sum")
def variadic(g, op):
    x = g.subject(op)
    others = [g.operand(x.dtype, g.narrower(x.shape)) for _ in range(g.between(0, 3))]
    g.add(op, *shuffled(g, x, *others), tolerance=EXACT if op in ("Max", "Min") else SUMMED)


@recipe("Where")
def where(g, op):
    x = g.subject(DTYPES, wild=True)
    condition = g.operand(BOOL, g.compatible(x.shape))
    g.add(op, condition, *shuffled(g, x, g.operand(x.dtype, g.narrower(x.shape))))


@recipe("PRelu")
def prelu(g, op):
    x = g.subject(op)
    g.add(op, x, g.operand(x.dtype, g.narrower(x.shape)))


@recipe("Clip")
def clip(g, op):
    x = g.subject(op)
    if g.opset < 11:
        g.add(op, x, min=g.choice([None, 0.0, -1.5]), max=g.choice([None, 0.5, 6.0]))
    else:
        g.add(op, x, *(g.operand(x.dtype, []) if g.chance(0.7) else None for _ in range(2)))


@recipe("Cast CastLike")
def cast(g, op):
    x = g.subject(op, wild=True)
    like = g.subject(DTYPES, wild=True) if op == "CastLike" else None
    dtype = like.dtype if like else g.choice(DTYPES)
    if x.dtype == F32 and dtype.kind in "iu":  # ONNX leaves a float out of range undefined.
        require(x.is_tame and (dtype != U8 or np.all(x.elements >= 0)))
    if dtype == F32 and g.real != TensorProto.FLOAT:  # The oracle would not round to a half.
        require(x.dtype.itemsize == 1)
    g.add(op, x, *filter(None, [like]), to=helper.np_dtype_to_tensor_dtype(dtype))


@recipe("Dropout")
def dropout(g, op):
    x = g.subject(op, wild=True)
    # Before opset 12, ONNX Runtime leaves the mask unwritten.
    if g.opset < 12:
        g.add(op, x, ratio=g.maybe(0.25))
        return
    training = g.chance(0.3)
    ratio = g.constant(0 if training else 0.25, F32) if training or g.chance(0.5) else None
    mode = g.constant(training) if g.chance(0.6) else None
    g.add(op, x, ratio, mode, outputs=[True] * g.between(1, 2))
