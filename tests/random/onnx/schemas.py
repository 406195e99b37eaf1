"""What ONNX's schemas say of an operator at an opset, and random values for its attributes."""

from functools import cache

import onnx

from tensors import BOOL, F32, I8, I32, I64, U8

MICROSOFT = "com.microsoft."
TYPES = {"float": F32, "int8": I8, "uint8": U8, "int32": I32, "int64": I64, "bool": BOOL}

FLAGS = """ceil_mode count_include_pad detect_negative detect_positive exclusive interleaved
    is_causal keepdims largest noop_with_empty_axes reverse saturate select_last_index
    storage_order upper"""

# For the attributes that suit any operands. A recipe gives the others.
CHOICES = {name: [0, 1] for name in FLAGS.split()} | {
    "alpha": [1.0, 0.5, 0.1, 2.0, -0.75],
    "approximate": ["none", "tanh"],
    "beta": [1.0, 0.0, 0.5, -1.25],
    "cubic_coeff_a": [-0.5, -0.75],
    "epsilon": [1e-3, 0.1],
    "extrapolation_value": [0.0, -3.5],
    "gamma": [1.0, 2.5, -0.5],
    "momentum": [0.5, 0.99],
    "nearest_mode": ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
    "p": [1, 2],
    "qk_matmul_output_mode": [0, 1, 2, 3],
    "scale": [1.0, 0.25],
    "seed": [1],
    "softcap": [0.0, 2.0],
    "stash_type": [1],
}


@cache
def exists(op, opset):
    if op.startswith(MICROSOFT):
        return opset >= 13
    return onnx.defs.has(op, opset) and not onnx.defs.get_schema(op, opset).deprecated


@cache
def input_names(op, opset):
    return [] if "." in op else [x.name for x in onnx.defs.get_schema(op, opset).inputs]


@cache
def attribute_names(op, opset):
    return [] if "." in op else sorted(onnx.defs.get_schema(op, opset).attributes)


@cache
def input_types(op, opset, index=0):
    if op.startswith(MICROSOFT):
        return [F32]
    allowed = onnx.defs.get_schema(op, opset).inputs[index].types
    return [dtype for name, dtype in TYPES.items() if f"tensor({name})" in allowed]


def random_attributes(random, op, opset):
    names = [name for name in attribute_names(op, opset) if name in CHOICES]
    return {name: random.choice(CHOICES[name]) for name in names if random.random() < 0.6}
