"""Large weights stay in their file until they are quantized, and go once they are packed."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
import safetensors.numpy

import qcc as package
from qcc._library import native
from qcc._options import Options

# Each has a weight of 2^16 elements or more. Odd sizes leave remainders in every loop.
NETWORKS = {
    "smoothed": (
        """(float[n, 259] x) => (float[n, 259] y) {
            a = LayerNormalization(x, gain, shift)
            b = MatMul(a, up)
            c = Relu(b)
            d = Gemm<transB = 1>(c, down)
            y = Mul(d, gain) }""",
        {"x": [4, 259], "gain": [259], "shift": [259], "up": [259, 301], "down": [259, 301]},
    ),
    "gated": (
        """(float[n, 256] x) => (float[n, 320] y) {
            t = Tanh(x)
            a = MatMul(t, left)
            b = MatMul(t, right)
            y = Mul(a, b) }""",
        {"x": [4, 256], "left": [256, 320], "right": [256, 320]},
    ),
    "convolutional": (
        """(float[n, 64, 4, 4] x) => (float[n, 64, 4, 4] y) {
            t = Tanh(x)
            a = Conv(t, w)
            b = Mul(a, gain)
            c = Relu(b)
            y = ConvTranspose(c, back) }""",
        {"x": [4, 64, 4, 4], "w": [120, 64, 3, 3], "gain": [120, 1, 1], "back": [120, 64, 3, 3]},
    ),
    "tied": (
        """(float[n, 256] x) => (float[n, 256] y) {
            t = Tanh(x)
            scores = Gemm<transB = 1>(t, table)
            best = ArgMax<axis = 1, keepdims = 0>(scores)
            y = Gather(table, best) }""",
        {"x": [4, 256], "table": [300, 256]},
    ),
    "branching": (
        """(float[n, 256] x) => (float[n, 256] y) {
            total = ReduceSum<keepdims = 0>(x)
            least = ReduceMin<keepdims = 0>(x)
            is_more = Greater(total, least)
            y = If(is_more) <
                then_branch = a () => (float[n, 256] p) { p = MatMul(x, w) },
                else_branch = b () => (float[n, 256] q) { q = Gemm<transB = 1>(x, w) }> }""",
        {"x": [4, 256], "w": [256, 256]},
    ),
}


def build(text, weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def network(name):
    text, shapes = NETWORKS[name]
    random = np.random.default_rng(0)
    arrays = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    x = arrays.pop("x")
    return build(text, arrays), x, arrays


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "options",
    [{}, {"quantize": "none"}, {"qconfig": "compact"}, {"calibrate": "x.npy"}],
    ids=["dynamic", "float", "compact", "static"],
)
@pytest.mark.parametrize("name", NETWORKS)
def test_a_file_gives_what_its_bytes_give(name, options):
    """Bytes are copied whole, and here quantized on one thread."""
    model, x, _ = network(name)
    np.save("x.npy", x)
    options = options | {"interpret": True, "cache": False}
    expected = package.compile(model.SerializeToString(), threads=1, **options)(x)
    onnx.save(model, "m.onnx", save_as_external_data=bool(options.get("qconfig")), location="w")
    lazy = package.compile("m.onnx", threads=3, **options)
    for path in ["m.onnx", "w"]:
        Path(path).write_bytes(b"")
    np.testing.assert_array_equal(lazy(x), expected)


def test_codes_round_to_even_and_saturate(qcc):
    w = np.random.default_rng(0).integers(-254, 255, (257, 259)).astype(np.float32) / 2
    w[:, 0] = np.where(np.arange(257) % 2, 127.5, -127.5)  # The scales are then 1.
    w[::3] *= np.float32(0.37)
    text = "(float[n, 259] x) => (float[n, 257] y) { t = Tanh(x) y = MatMul(t, w) }"
    onnx.save(build(text, {"w": w.T.copy()}), "m.onnx")
    qcc.command("m.onnx", "-o", "m.qmod")
    (codes,) = (t for t in safetensors.numpy.load_file("m.qmod").values() if t.shape == w.shape)
    scales = np.abs(w).max(axis=1, keepdims=True) / np.float32(127.5)
    np.testing.assert_array_equal(codes, np.clip(np.rint(w * (1 / scales)), -128, 127))


def test_a_packed_weight_stays_for_a_later_lookup(qcc):
    model, x, weights = network("tied")
    onnx.save(model, "m.onnx")
    table = weights["table"]
    found = qcc.run("m.onnx", {"x": x}, "--quantize=none")["y"]
    np.testing.assert_array_equal(found, table[np.argmax(np.tanh(x) @ table.T, axis=1)])


def test_layers_of_unlike_rows_share_a_weight(qcc):
    """On some CPUs they want different forms, so the first may not free the codes."""
    text = """(float[1, 512] x, float[24, 512] z) => (float[1, 600] y, float[24, 600] v) {
        a = Tanh(x) b = Tanh(z) y = MatMul(a, w) v = MatMul(b, w) }"""
    random = np.random.default_rng(0)
    onnx.save(build(text, {"w": random.standard_normal((512, 600), np.float32)}), "m.onnx")
    inputs = {"x": random.standard_normal((1, 512), np.float32)}
    inputs["z"] = random.standard_normal((24, 512), np.float32)
    np.testing.assert_equal(qcc.run("m.onnx", inputs), qcc.run("m.onnx", inputs, "--interpret"))


def test_a_change_while_quantizing_is_an_error():
    model, x, _ = network("gated")
    onnx.save(model, "m.onnx")
    with pytest.raises(package.FileError, match=r"m\.onnx.*it changed while it was being read"):
        package.compile("m.onnx", calibrate=[x], progress=lambda *_: os.utime("m.onnx", (1, 1)))


@pytest.mark.parametrize(
    ("options", "most"), [(["--interpret"], 0.6), (["--calibrate=x.npy"], 1.5)]
)
def test_memory_grows_little_with_the_floats(qcc, options, most):
    random = np.random.default_rng(0)
    np.save("x.npy", random.standard_normal((2, 512), np.float32))

    def peak(layers):
        """Each layer has a mebibyte of floats."""
        steps = "".join(
            f" m{i} = MatMul(t{i}, w{i}) t{i + 1} = Add(t{i}, m{i})" for i in range(layers)
        )
        text = f"(float[n, 512] x) => (float[n, 512] t{layers}) {{ t0 = Tanh(x){steps} }}"
        weights = random.standard_normal((layers, 512, 512), np.float32) / 500
        onnx.save(build(text, {f"w{i}": w for i, w in enumerate(weights)}), "m.onnx")
        return json.loads(qcc.command("m.onnx", "--json", *options).stdout)["peak_rss_mb"]

    assert peak(66) - peak(2) < most * 64


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_constant_of_qir_stays_in_its_file_too(dtype, tmp_path):
    random = np.random.default_rng(0)
    weight, x = random.standard_normal((301, 259)).astype(dtype), random.random((3, 301), "f4")
    path, weights = tmp_path / "m.qir", tmp_path / "m.safetensors"
    safetensors.numpy.save_file({"before": np.ones(3, dtype), "w": weight}, weights)
    path.write_text(
        """weights "m.safetensors" module @m { method @forward(%self, %x: f32[n, 301]) {
        %w = constant weights("w")
        %y = matmul %x, %w
        return %y } }"""
    )
    assert package.load(path)(x) == pytest.approx(x @ weight.astype("f8"), abs=1e-4)
    eager = package.compile(package.load(path)._write("qmod"))
    assert package.compile(path)(x).tobytes() == eager(x).tobytes()

    options = Options(Options.spell({"lazy_weights": True})).handle
    module = native.load(options, bytes(path))
    weights.write_bytes(b"")
    with pytest.raises(package.FileError, match="changed while it was being read"):
        native.quantize(module, options)
