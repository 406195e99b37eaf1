"""Models that are quantized already."""

import numpy as np
import pytest

from graphs import check, codes, floats, imported, one_node, parse, save

F = np.float32


def qparams(name, scale, zero_point, dtype=np.uint8):
    return {f"{name}_scale": F(scale), f"{name}_zero": np.asarray(zero_point, dtype)}


def run_node(qcc, op, inputs, constants, **attributes):
    model = one_node(op, inputs, constants, **attributes)
    return qcc.run(save(qcc, model), inputs)["y"]


def test_ties_round_to_even_before_the_zero_point(qcc):
    y = run_node(
        qcc, "QuantizeLinear", {"x": F([1, 3, 5, -1, -3, -5])}, qparams("y", 2, 1, np.int8)
    )
    assert y.tolist() == [1, 3, 3, 1, -1, -1]


def test_huge_values_saturate(qcc):
    inputs = {"x": F([1e10, np.inf, -1e10, -np.inf])}
    assert run_node(qcc, "QuantizeLinear", inputs, qparams("y", 0.25, 7)).tolist() == [
        255,
        255,
        0,
        0,
    ]


def test_quantizing_divides(qcc):
    assert run_node(qcc, "QuantizeLinear", {"x": F([1.55])}, qparams("y", 0.1, 0)).tolist() == [15]


def test_pairs_of_products_do_not_saturate(qcc):
    y = run_node(
        qcc, "MatMulInteger", {"a": np.uint8([[250, 250]])}, {"b": np.int8([[120], [120]])}
    )
    assert y.tolist() == [[60000]]


@pytest.mark.parametrize("a_type", [np.uint8, np.int8])
@pytest.mark.parametrize("b_type", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "a_zero_shape", "b_zero_shape"),
    [
        ((2, 5, 70), (70, 9), (), ()),
        ((5, 70), (70, 9), (5,), (9,)),
        ((70,), (70, 9), (1,), (1,)),
        ((2, 5, 7), (2, 7, 3), (2, 5, 1), (2, 1, 3)),
    ],
)
def test_matmul_integer_is_exact(qcc, a_type, b_type, a_shape, b_shape, a_zero_shape, b_zero_shape):
    a, b = codes(a_type, *a_shape), codes(b_type, *b_shape)
    a_zero, b_zero = codes(a_type, *a_zero_shape), codes(b_type, *b_zero_shape)
    y = run_node(qcc, "MatMulInteger", {"a": a}, {"b": b, "a_zero": a_zero, "b_zero": b_zero})
    by_row = a_zero[:, None] if a_zero.ndim == 1 and a.ndim == 2 else a_zero
    np.testing.assert_array_equal(y, (a.astype(int) - by_row) @ (b.astype(int) - b_zero))


@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, 0), (np.uint8, 128)])
def test_dynamic_layer(qcc, dtype, zero_point):
    model = parse(
        """g (float[n, 40] x) => (y) {
            q, scale, zero = DynamicQuantizeLinear(x)
            sum = MatMulInteger(q, w, zero, w_zero)
            real = Cast<to = 1>(sum)
            scales = Mul(scale, w_scale)
            y = Mul(real, scales)
        }""",
        w=codes(dtype, 40, 6, low=zero_point - 63, high=zero_point + 63),
        **qparams("w", 0.01, zero_point, dtype),
    )
    text = imported(qcc, model)
    assert "linear_int8" in text
    assert "reduce_rows" not in text  # A symmetric weight needs no correction.
    check(qcc, model, {"x": floats(3, 40)}, rtol=0, atol=0)


QDQ_GEMM = """g (float[n, k] x) => (y) {{
    q = QuantizeLinear(x, x_scale, x_zero)
    a = DequantizeLinear(q, x_scale, x_zero)
    b = DequantizeLinear<axis = 1>(w, w_scale, w_zero)
    c = DequantizeLinear<axis = 0>(bias, bias_scale)
    product = Gemm<alpha = {alpha}>(a, b, c)
    y = QuantizeLinear(product, y_scale, y_zero)
}}"""


def test_weight_keeps_its_codes(qcc):
    scales = np.linspace(0.01, 0.02, 6, dtype=F)
    model = parse(
        QDQ_GEMM.format(alpha=1.0),
        w=codes(np.int8, 20, 6),
        bias=codes(np.int32, 6, low=-999, high=999),
        bias_scale=scales * F(0.02),
        **qparams("x", 0.02, 120),
        **qparams("w", scales, np.zeros(6), np.int8),
        **qparams("y", 0.1, 128),
    )
    assert "i8[6, 20]" in imported(qcc, model)
    check(qcc, model, {"x": floats(4, 20)}, codes_apart=1)


def test_alpha_is_kept(qcc):
    model = parse(
        QDQ_GEMM.format(alpha=2.0),
        w=np.int8([[4]]),
        bias=np.int32([10]),
        bias_scale=F(1),
        **qparams("x", 1, 0),
        **qparams("w", 1, 0, np.int8),
        **qparams("y", 1, 0),
    )
    assert qcc.run(save(qcc, model), {"x": F([[3]])})["y"].tolist() == [[34]]


def test_quantized_table_is_looked_up_first(qcc):
    model = parse(
        """g (int64[n] tokens) => (y) {
            table = DequantizeLinear(w, w_scale, w_zero)
            y = Gather(table, tokens)
        }""",
        w=codes(np.uint8, 50, 4),
        **qparams("w", 0.1, 100),
    )
    assert "index_select %w, %tokens" in imported(qcc, model)
    check(qcc, model, {"tokens": np.array([49, 3])})


X, Y = qparams("x", 0.03, 120), qparams("y", 0.05, 110)
OTHER = {"b": codes(np.uint8, 2, 4, 5, 6)[::-1].copy(), **qparams("b", 0.02, 130)}
WEIGHT = {"w": codes(np.int8, 6, 3, low=-63, high=63), **qparams("w", 0.01, 0, np.int8)}


@pytest.mark.parametrize(
    ("op", "constants", "attributes"),
    [
        ("QLinearMatMul", X | WEIGHT | Y, {}),
        ("com.microsoft.QLinearAdd", X | OTHER | Y, {}),
        ("com.microsoft.QLinearMul", X | OTHER | Y, {}),
        ("com.microsoft.QLinearSigmoid", X | qparams("y", 1 / 256, 0), {}),
        ("com.microsoft.QLinearLeakyRelu", X | Y, {"alpha": 0.2}),
        ("com.microsoft.QLinearSoftmax", X | qparams("y", 1 / 256, 0), {"axis": -1, "opset": 13}),
        ("com.microsoft.QLinearSoftmax", X | qparams("y", 1 / 256, 0), {"axis": 2, "opset": 11}),
        ("com.microsoft.QLinearGlobalAveragePool", X | Y, {"channels_last": 0}),
        ("com.microsoft.QLinearGlobalAveragePool", X | Y, {"channels_last": 1}),
    ],
)
def test_qlinear_operator(qcc, op, constants, attributes):
    inputs = {"x": codes(np.uint8, 2, 4, 5, 6)}
    check(qcc, one_node(op, inputs, constants, **attributes), inputs, codes_apart=1)


@pytest.mark.parametrize(
    "node",
    [
        "QLinearConcat<axis = 1>(y_scale, y_zero, x, x_scale, x_zero, b, b_scale, b_zero)",
        "QLinearWhere(mask, x, x_scale, x_zero, b, b_scale, b_zero, y_scale, y_zero)",
    ],
)
def test_qlinear_operator_of_several_inputs(qcc, node):
    text = f"g (uint8[2, 4, 5, 6] x) => (y) {{ y = com.microsoft.{node} }}"
    model = parse(text, **X, **OTHER, **Y, mask=floats(5, 6) > 0)
    check(qcc, model, {"x": codes(np.uint8, 2, 4, 5, 6)}, codes_apart=1)


@pytest.mark.parametrize("result", [Y, {}])
@pytest.mark.parametrize("alpha", [1.0, 0.5])
@pytest.mark.parametrize("bias", [[900, -2000, 0], 900, [[900], [-2000], [0], [70]]])
def test_qgemm(qcc, result, alpha, bias):
    inputs = {"x": codes(np.uint8, 4, 6)}
    weight = {"w": WEIGHT["w"].T.copy(), **qparams("w", [0.01, 0.02, 0.03], [0, 0, 0], np.int8)}
    constants = X | weight | {"bias": np.int32(bias)} | result
    model = one_node("com.microsoft.QGemm", inputs, constants, transB=1, alpha=alpha)
    check(qcc, model, inputs, codes_apart=1)


def test_qlinear_softmax_takes_the_last_axis_by_default(qcc):
    inputs = {"x": codes(np.uint8, 2, 3, 4)}
    constants = X | qparams("y", 1 / 256, 0)
    model = one_node("com.microsoft.QLinearSoftmax", inputs, constants, opset=11)
    check(qcc, model, inputs, codes_apart=1)


def test_fused_dynamic_products(qcc):
    model = parse(
        """g (float[n, 6] x) => (y, z) {
            y = com.microsoft.DynamicQuantizeMatMul(x, w, w_scale, w_zero, bias)
            q, scale, zero = DynamicQuantizeLinear(x)
            z = com.microsoft.MatMulIntegerToFloat(q, w, scale, w_scale, zero, w_zero, bias)
        }""",
        **WEIGHT,
        bias=floats(3),
    )
    check(qcc, model, {"x": floats(4, 6)})
