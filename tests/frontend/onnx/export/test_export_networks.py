"""Exports of quantized networks."""

import numpy as np
import pytest
from onnx import numpy_helper

from exports import codes_apart, compare_layers, export, operators
from graphs import EVERY_LAYER, assert_same, floats, parse, reference, save
from networks import INPUTS, NETWORKS, calibration, network

TOKENS = {"x": floats(2, 7, 16, seed=1)}


def perceptron():
    """It has a wide layer, whose pairs of products would saturate 16 bits."""
    model = parse(
        """g (float[batch, length, 16] x) => (float[batch, length, 8] y) {
            a = MatMul(x, w1) b = Add(a, b1) c = Relu(b) d = MatMul(c, w2) e = Add(d, x)
            f = LayerNormalization(e, gain) g = MatMul(f, w3) y = Add(g, b3) }""",
        w1=np.sign(floats(16, 64)),
        b1=floats(64),
        w2=floats(64, 16),
        gain=floats(16),
        w3=floats(16, 8),
        b3=floats(8),
    )
    for node, name in zip(
        model.graph.node,
        ["up.0", "up.1", "act", "down", "sum", "norm", "head", "shift"],
        strict=True,
    ):
        node.name = name
    return model


def assert_layers_agree(qcc, path, inputs, *options):
    for layers in compare_layers(qcc, path, inputs, *options):
        assert len(layers) > 3
        assert max(layer.max() for layer in layers) <= 1
        assert max(np.mean(layer > 0.5) for layer in layers) < 0.02


def integer_layers(qcc, path):
    quantized = qcc.folder / "reloaded.qir"
    qcc.command(path, "-o", quantized)
    words = quantized.read_text().split()
    assert not {"conv2d", "conv_transpose2d", "linear", "matmul"} & set(words)
    return sum(word.endswith("_int8") and "pool" not in word for word in words)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("preset", ["default", "default_static"])
def test_static_layers_are_within_one_code(qcc, name, preset):
    path = save(qcc, network(name))
    assert_layers_agree(qcc, path, INPUTS, calibration(qcc), f"--qconfig=*={preset}")


@pytest.mark.parametrize(
    "node",
    [
        "pad %codes, 7 {before = [0, 0, 1, 0], after = [0, 0, 0, 2]}",
        "clamp %codes, 80, 130",
        "index_select %codes, %order {axis = 1}",
    ],
)
def test_ops_on_codes_keep_their_zero_point(qcc, node):
    path = qcc.folder / "model.qir"
    path.write_text(
        f"""module @m {{ method @forward(%self, %x: f32[2, 3, 4, 4]) {{
             %order = constant [2, 0] : i64[2]
             %codes = quantize_per_tensor %x, 0.03125, 100 {{dtype = u8}}
             %y = {node}
             return %y }} }}"""
    )
    x = floats(2, 3, 4, 4)
    codes = np.clip(np.rint(x * 32) + 100, 0, 255).astype(np.uint8)
    expected = {
        "pad": np.pad(codes, [(0, 0), (0, 0), (1, 0), (0, 2)], constant_values=7),
        "clamp": np.clip(codes, 80, 130),
        "index_select": codes[:, [2, 0]],
    }
    (found,) = reference(export(qcc, path)[1], {"x": x}).values()
    np.testing.assert_array_equal(found, expected[node.split()[0]], strict=True)


def test_an_average_that_stays_codes(qcc):
    """Each window's codes add up to a multiple of 4, so no mean is near a tie."""
    path = qcc.folder / "model.qir"
    path.write_text(
        """module @m { method @forward(%self, %x: f32[1, 2, 2, 2]) {
             %codes = quantize_per_tensor %x, 0.25, 100 {dtype = u8}
             %real = dequantize %codes, 0.25, 100
             %mean = avg_pool2d %real {kernel = [2, 2]}
             %y = quantize_per_tensor %mean, 0.25, 100 {dtype = u8}
             return %y } }"""
    )
    x = np.float32([1, 2, 3, 6, -5, -1, 0, -2]).reshape(1, 2, 2, 2)
    _, model = export(qcc, path)
    (found,) = reference(model, {"x": x}).values()
    assert found.ravel().tolist() == [100 + 12, 100 - 8]
    assert "Cast" not in operators(model)


@pytest.mark.parametrize("name", NETWORKS)
def test_static_layers_lie_between_dequantize_and_quantize(qcc, name):
    original = network(name)
    path, model = export(qcc, save(qcc, original), calibration(qcc), EVERY_LAYER)
    producers = {node.output[0]: node for node in model.graph.node}
    layers = [
        n for n in model.graph.node if n.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")
    ]
    assert len(layers) == sum(op.startswith(("Conv", "Gemm")) for op in operators(original))
    for layer in layers:
        assert [producers[x].op_type for x in layer.input[:2]] == ["DequantizeLinear"] * 2
    assert producers[layers[0].input[2]].op_type == "DequantizeLinear"
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in producers:
            assert producers[node.input[0]].op_type == "QuantizeLinear"
            assert producers[node.input[0]].input[1:] == node.input[1:]
    assert "Cast" not in operators(model)
    assert integer_layers(qcc, path) == len(layers)


def test_static_linear_layers(qcc):
    path, options = save(qcc, perceptron()), (calibration(qcc, floats(8, 7, 16)), EVERY_LAYER)
    assert_layers_agree(qcc, path, TOKENS, *options)
    target, model = export(qcc, path, *options)
    assert operators(model).count("Gemm") == 1  # The one whose result is quantized at once.
    assert integer_layers(qcc, target) == 3


def test_onnx_runtimes_fused_kernels_do_not_saturate(qcc):
    path, options = save(qcc, perceptron()), (calibration(qcc, floats(8, 7, 16)), EVERY_LAYER)
    expected = qcc.run(path, TOKENS, *options)["y"]
    found = reference(export(qcc, path, *options)[1], TOKENS, optimized=True)["y"]
    assert np.median(codes_apart(found, expected)) < 0.1


@pytest.mark.parametrize("preset", ["default", "default_dynamic", "per_channel_dynamic"])
def test_dynamic_layers_are_within_one_code(qcc, preset):
    path = save(qcc, perceptron())
    assert_layers_agree(qcc, path, TOKENS, f"--qconfig=*={preset}")
    target, model = export(qcc, path, f"--qconfig=*={preset}")
    assert operators(model).count("MatMulInteger") == integer_layers(qcc, target) == 3


@pytest.mark.parametrize("options", [[EVERY_LAYER], ["--quantize=none"]])
def test_dynamic_and_float_exports_load_back_to_the_same_bits(qcc, options):
    path = save(qcc, perceptron())
    target, _ = export(qcc, path, *options)
    for inputs in ({"x": floats(40, 50, 16)}, {"x": np.zeros((1, 1, 16), "f4")}):
        assert_same(qcc.run(target, inputs, *options), qcc.run(path, inputs, *options), 0, 0)


def test_a_row_does_not_depend_on_its_batch(qcc):
    _, model = export(qcc, save(qcc, perceptron()), EVERY_LAYER)
    x = TOKENS["x"] * np.float32([1, 1000])[:, None, None]
    alone = reference(model, {"x": x[:1]})
    assert_same({"y": reference(model, {"x": x})["y"][:1]}, alone)


@pytest.mark.parametrize("mode", ["none", "dynamic", "static"])
def test_names_are_kept(qcc, mode):
    original = perceptron()
    samples = [calibration(qcc, floats(8, 7, 16))] if mode == "static" else []
    _, model = export(qcc, save(qcc, original), f"--quantize={mode}", EVERY_LAYER, *samples)
    assert model.graph.input == original.graph.input
    assert model.graph.output == original.graph.output
    products = [n.name for n in model.graph.node if n.op_type.startswith(("MatMul", "Gemm"))]
    assert products == ["up.0", "down", "head"]
    assert "norm" in [node.name for node in model.graph.node]


def test_dim_fixes_a_size(qcc):
    _, model = export(qcc, save(qcc, perceptron()), "--dim=batch=4")
    assert [d.dim_value for d in model.graph.output[0].type.tensor_type.shape.dim] == [4, 0, 8]


def test_outputs_that_are_inputs_constants_or_repeats(qcc):
    path = qcc.folder / "model.qir"
    path.write_text(
        """module @m { method @forward(%self, %x: f32[n], %unused: i64[])
               -> (%same: f32[n], %a: f32[n], %b: f32[n], %c: f32[n], %fixed: i32[2]) {
             %y = relu %x
             %k = constant [1, 2] : i32[2]
             return %x, %y, %y, %y, %k } }"""
    )
    x = floats(5)
    found = reference(export(qcc, path)[1], {"x": x, "unused": np.array(0)})
    expected = {"same": x} | dict.fromkeys("abc", np.maximum(x, 0)) | {"fixed": np.int32([1, 2])}
    assert_same(found, expected, 0, 0)


def test_a_shared_weight_is_written_once(qcc):
    model = parse(
        "g (float[n, 32] x) => (y) { a = MatMul(x, w) y = MatMul(a, w) }", w=floats(32, 32)
    )
    for mode in ("none", "dynamic"):
        tensors = export(qcc, save(qcc, model), f"--quantize={mode}", EVERY_LAYER)[
            1
        ].graph.initializer
        assert [numpy_helper.to_array(t).shape for t in tensors].count((32, 32)) == 1


def test_a_blocked_node_is_exported_as_what_it_is(qcc):
    original = perceptron()
    _, model = export(qcc, save(qcc, original), "--quantize=none", "--block=node:norm")
    assert_same(reference(model, TOKENS), reference(original, TOKENS), 1e-4, 1e-4)


def test_a_custom_operator_is_refused(qcc):
    path = qcc.folder / "model.qir"
    path.write_text(
        """module @m { method @forward(%self, %x: f32[2]) {
             %y = custom %x {op = "com.example.Swish"} : f32[2]
             return %y } }"""
    )
    message = qcc.command(path, "-o", qcc.folder / "out.onnx", status=1).stderr
    assert "cannot export 'com.example.Swish'" in message
    assert not (qcc.folder / "out.onnx").exists()


@pytest.mark.parametrize("head", ["other", "turned"], ids=["apart", "tied"])
def test_an_int8_table_stays_int8(qcc, head):
    original = parse(
        f"""g (int64[batch, length] x) => (y) {{
            turned = Transpose(table) rows = Gather(table, x) y = MatMul(rows, {head}) }}""",
        table=floats(300, 64),
        other=floats(64, 300),
    )
    path, inputs = save(qcc, original), {"x": np.array([[0, 299, 7], [5, 5, 100]])}
    expected = qcc.run(path, inputs, "--qconfig=compact")
    target, model = export(qcc, path, "--qconfig=compact")
    tensors = [numpy_helper.to_array(tensor) for tensor in model.graph.initializer]
    assert [tensor.itemsize for tensor in tensors if tensor.size == 300 * 64] == [1, 1]
    assert codes_apart(reference(model, inputs)["y"], expected["y"]).max() <= 1
    assert_same(qcc.run(target, inputs), expected, 0, 0)
