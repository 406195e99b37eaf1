"""Older opsets and rarer forms, which ONNX's node tests leave out, against ONNX Runtime."""

import numpy as np
import pytest

from graphs import assert_same, check, codes, floats, imported, one_node, parse, reference, save

IMAGE = floats(2, 4, 5, 6)
SCALES = np.float32([1, 1, 2, 1.5])

# The opset, the operator, its constant inputs, and its attributes.
FORMS = [
    (7, "Upsample", {}, {"scales": [1.0, 1.0, 2.0, 3.0]}),
    (9, "Upsample", {"scales": SCALES}, {}),
    (9, "Upsample", {"scales": SCALES}, {"mode": "linear"}),
    (10, "Resize", {"scales": SCALES}, {}),
    (10, "Resize", {"scales": np.float32([1, 1, 0.6, 0.7])}, {}),
    (10, "Resize", {"scales": np.float32([1, 1, 0.6, 2])}, {"mode": "linear"}),
    (11, "Resize", {"roi": floats(0), "scales": floats(0), "sizes": [2, 4, 7, 3]}, {}),
    (
        11,
        "Resize",
        {"roi": floats(0), "scales": SCALES},
        {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"},
    ),
    (
        12,
        "Resize",
        {"roi": floats(0), "scales": SCALES},
        {"coordinate_transformation_mode": "tf_half_pixel_for_nn"},
    ),
    (9, "Slice", {}, {"starts": [1, -3], "ends": [100, -1], "axes": [1, 3]}),
    (9, "Slice", {}, {"starts": [1], "ends": [2]}),
    (9, "Pad", {}, {"pads": [0, 0, 1, 2, 0, 0, 0, -1], "value": 1.5}),
    (9, "Pad", {}, {"pads": [0, 0, 1, 2, 0, 0, 3, 1], "mode": "reflect"}),
    (9, "Clip", {}, {"min": -0.5}),
    (9, "Clip", {}, {"min": -0.5, "max": 0.25}),
    (11, "Clip", {"min": None, "max": np.float32(0.25)}, {}),
    (9, "Softmax", {}, {}),
    (11, "Softmax", {}, {"axis": -2}),
    (13, "Softmax", {}, {"axis": 1}),
    (11, "LogSoftmax", {}, {"axis": 2}),
    (9, "Unsqueeze", {}, {"axes": [5, 0]}),
    (9, "ReduceSum", {}, {"axes": [1, 3], "keepdims": 0}),
    (13, "ReduceMean", {}, {"axes": [-1]}),
    (13, "ReduceL2", {}, {}),
    (9, "Flatten", {}, {"axis": 4}),
    (9, "Dropout", {}, {"ratio": 0.3}),
    (9, "PRelu", {"slope": floats(4, 1, 1)}, {}),
    (9, "DepthToSpace", {}, {"blocksize": 2}),
    (9, "BatchNormalization", {name: floats(4, seed=ord(name)) ** 2 for name in "sbmv"}, {}),
    (18, "GroupNormalization", {"scale": floats(2), "bias": floats(2, seed=1)}, {"num_groups": 2}),
    (17, "LayerNormalization", {"scale": floats(5, 6)}, {"axis": 2}),
    (12, "Celu", {}, {"alpha": 0.5}),
    (12, "Celu", {}, {"alpha": -1.5}),
    (13, "Gather", {"index": -2}, {"axis": 2}),
    (13, "MatMul", {"w": floats(6, 3)}, {}),
    (13, "MatMul", {"w": floats(6)}, {}),
    (13, "MatMul", {"w": floats(4, 6, 2)}, {}),
    (13, "Tile", {"repeats": [1, 2, 0, 3]}, {}),
    (12, "Einsum", {"w": floats(6, 4, 3)}, {"equation": "bchw,wco->boh"}),
    (12, "Einsum", {"w": floats(6, 3), "v": floats(5, 3)}, {"equation": "...hw,wo,ho->...o"}),
    (12, "Einsum", {"w": floats(5, 3)}, {"equation": "bchw,ha"}),
    (13, "com.microsoft.Gelu", {}, {}),
    (13, "com.microsoft.BiasGelu", {"bias": floats(6)}, {}),
    (13, "com.microsoft.FastGelu", {"bias": floats(6)}, {}),
    (13, "com.microsoft.QuickGelu", {}, {}),
]


@pytest.mark.parametrize(("opset", "op", "constants", "attributes"), FORMS)
def test_form(qcc, opset, op, constants, attributes):
    inputs = {"x": IMAGE}
    check(qcc, one_node(op, inputs, constants, opset, **attributes), inputs)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [("Split", {"axis": 1, "split": [1, 3]}), ("Split", {"axis": 3}), ("TopK", {"k": 2})],
)
def test_two_outputs_in_opset_9(qcc, op, attributes):
    inputs = {"x": IMAGE}
    check(qcc, one_node(op, inputs, version=9, outputs=["a", "b"], **attributes), inputs)


@pytest.mark.parametrize("bias", [(), (1,), (3,), (1, 3), (4, 1), (4, 3)])
@pytest.mark.parametrize(("alpha", "flipped"), [(1.0, 0), (1.0, 1), (0.5, 0)])
def test_gemm_with_a_weight(qcc, bias, alpha, flipped):
    inputs = {"x": floats(4, 5)}
    constants = {"w": floats(3, 5) if flipped else floats(5, 3), "c": floats(*bias)}
    model = one_node("Gemm", inputs, constants, alpha=alpha, beta=2.0, transB=flipped)
    assert "= linear %x" in imported(qcc, model)
    check(qcc, model, inputs)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_matmul(qcc, dtype):
    inputs = {"a": codes(dtype, 2, 3, 5, low=-99, high=99), "b": codes(dtype, 5, 4, low=0, high=9)}
    check(qcc, one_node("MatMul", inputs), inputs)


@pytest.mark.parametrize(
    ("op", "logarithms"), [("ReduceLogSum", [2, 3]), ("ReduceLogSumExp", [5, 20])]
)
def test_logarithms_of_integers(qcc, op, logarithms):
    inputs = {"x": np.int32([[4, 4, 4], [20, 0, 1]])}
    model = one_node(op, inputs, {"axes": [1]}, keepdims=0)
    assert_same(qcc.run(save(qcc, model), inputs), {"y": np.int32(logarithms)})


@pytest.mark.parametrize(
    ("reduction", "ufunc"),
    [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("min", np.minimum)],
)
def test_scattering_booleans(qcc, reduction, ufunc):
    inputs = {
        "x": np.array([False, False, True, True]),
        "indices": np.int64([0, 0, 0, 1, 2, 2, 3]),
        "updates": np.array([True, True, False, False, False, True, True]),
    }
    expected = inputs["x"].copy()
    ufunc.at(expected, inputs["indices"], inputs["updates"])
    model = one_node("ScatterElements", inputs, reduction=reduction)
    assert_same(qcc.run(save(qcc, model), inputs), {"y": expected})


def test_shared_weight_is_transposed_once(qcc):
    model = parse(
        """g (float[n, 80] x) => (y) {
            alias = Identity(w)
            h = MatMul(x, w)
            y = MatMul(h, alias)
        }""",
        w=floats(80, 80) / 8,
    )
    text = imported(qcc, model)
    assert (text.count("= constant"), text.count("= linear")) == (1, 2)
    check(qcc, model, {"x": floats(3, 80)})


def test_tied_embedding_is_not_copied(qcc):
    model = parse(
        """g (int64[n] tokens) => (y) {
            h = Gather(table, tokens)
            flipped = Transpose(table)
            y = MatMul(h, flipped)
        }""",
        table=floats(600, 8),
    )
    text = imported(qcc, model)
    assert text.count("= constant") == 1
    assert "linear %h, %table" in text
    check(qcc, model, {"tokens": np.array([599, 0, 7])})


def test_attributes_whose_kind_is_left_out(qcc):
    model = parse(
        """g (float[2, 4, 5, 6] x) => (y) {
            a = LeakyRelu<alpha = 0.25>(x)
            b = Transpose<perm = [0, 1, 3, 2]>(a)
            c = DepthToSpace<blocksize = 2, mode = "CRD">(b)
            scale = Constant<value = float[1] {3.0}>()
            shift = Constant<value_floats = [0.5]>()
            d = Mul(c, scale)
            y = Add(d, shift)
        }"""
    )
    expected = reference(model, {"x": IMAGE})
    for node in model.graph.node:
        for attribute in node.attribute:
            attribute.ClearField("type")
    assert_same(qcc.run(save(qcc, model), {"x": IMAGE}), expected)
