"""Files with 4-bit weights in blocks, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import qcc
from graphs import assert_same, codes, floats, reference

IDS = np.int64([[3, 0, -1], [7, 7, 2]])
TYPES = {"int4": (TensorProto.INT4, -8), "uint4": (TensorProto.UINT4, 0)}


def typed(kind, *shape):
    element, least = TYPES[kind]
    values = np.random.default_rng(shape).integers(least, least + 16, shape)
    return helper.make_tensor("", element, shape, values.ravel().tolist())


def model_of(nodes, x, **constants):
    tensors = []
    for name, value in constants.items():
        if value is not None:
            tensors.append(numpy_helper.from_array(value) if hasattr(value, "shape") else value)
            tensors[-1].name = name
    for node in nodes:
        node.input[:] = ["" if constants.get(name, 0) is None else name for name in node.input]
    port = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "blocked", [port], [result], tensors)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def fused(op, inputs, **attributes):
    return helper.make_node(op, inputs.split(), ["y"], domain="com.microsoft", **attributes)


def unrounded_inputs(depth, block):
    """Whole numbers with 127 in each block, which 8 bits hold as they are."""
    x = np.float32(codes(np.int8, 2, 5, depth, low=-127))
    x[..., ::block] = 127
    return x / 64


def check_layer(model, x):
    expected = reference(model, {"x": x})
    compiled = qcc.compile(model)
    assert "linear_int4" in compiled.ir and "dequantize" not in compiled.ir
    assert_same(compiled.run({"x": x}), expected, atol=1e-3)
    assert_same(qcc.compile(model, quantize="none").run({"x": x}), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("depth", "block", "has_zeros"), [(96, 32, False), (96, 32, True), (200, 128, True)]
)
def test_matmul_n_bits(depth, block, has_zeros):
    x, blocks = unrounded_inputs(depth, block), -(-depth // block)
    model = model_of(
        [fused("MatMulNBits", "x w s z g b", K=depth, N=70, bits=4, block_size=block)],
        x,
        w=codes(np.uint8, 70, blocks, block // 2),
        s=floats(70 * blocks),  # Half of them are negative.
        z=codes(np.uint8, 70 * -(-blocks // 2)) if has_zeros else None,
        g=None,
        b=floats(70, seed=1),
    )
    check_layer(model, x)


@pytest.mark.parametrize(
    ("kind", "depth", "axis", "has_zeros"),
    [("int4", 96, 0, False), ("int4", 75, 1, True), ("uint4", 75, 0, True)],
)
def test_dequantize_linear(kind, depth, axis, has_zeros):
    x, order = unrounded_inputs(depth, 32)[0], -1 if axis else 1
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "s", "z"], ["real"], axis=axis, block_size=32),
        helper.make_node("Gemm", ["x", "real"], ["y"], transB=1)
        if axis
        else helper.make_node("MatMul", ["x", "real"], ["y"]),
    ]
    z = typed(kind, *(3, 70)[::order]) if has_zeros else None
    w, s = typed(kind, *(depth, 70)[::order]), floats(*(3, 70)[::order])
    check_layer(model_of(nodes, x, w=w, s=s, z=z), x)


def check_lookup(model):
    assert_same(qcc.compile(model).run({"x": IDS}), reference(model, {"x": IDS}))


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("kind", [*TYPES, 4, 8])
def test_gather_block_quantized(kind, has_zeros):
    if kind in TYPES:
        bits, w, z = 4, typed(kind, 9, 40), typed(kind, 9, 3)
    else:
        bits, w, z = kind, codes(np.uint8, 9, 5 * kind), codes(np.uint8, 9, -(-3 * kind // 8))
    node = fused("GatherBlockQuantized", "w x s z", bits=bits, block_size=16)
    check_lookup(model_of([node], IDS, w=w, s=floats(9, 3), z=z if has_zeros else None))


def test_only_the_rows_that_are_looked_up_are_widened():
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "s"], ["real"], block_size=16),
        helper.make_node("Gather", ["real", "x"], ["y"]),
    ]
    model = model_of(nodes, IDS, w=typed("int4", 9, 48), s=floats(9, 3))
    check_lookup(model)
    assert "f32[9, 48]" not in qcc.compile(model).ir


def test_too_few_codes_are_refused():
    x = floats(2, 64)
    node = fused("MatMulNBits", "x w s", K=64, N=4, bits=4, block_size=32)
    with pytest.raises(qcc.ModelError):
        qcc.compile(model_of([node], x, w=codes(np.uint8, 4, 2, 15), s=floats(8)))
