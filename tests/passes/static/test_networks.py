"""Small networks, quantized by qcc or by ONNX Runtime, against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from graphs import floats, parse, reference, save

SAME = "<pads = [1,1,1,1]>"
HALVE = "<kernel_shape = [2,2], strides = [2,2]>"
NETWORKS = {
    "residual": f"""
        a = Conv{SAME}(x, first, b) r = Relu(a) p = MaxPool{HALVE}(r)
        c = Conv{SAME}(p, w1, b) d = Add(c, p) e = Relu(d)
        f = Conv{SAME}(e, w2, b) g = Conv(e, point) h = Add(f, g) i = Relu(h)
        j = GlobalAveragePool(i) k = Flatten(j) y = Gemm(k, dense, b)""",
    "mobile": f"""
        a = Conv{SAME}(x, first, b) r = Clip(a, zero, six)
        c = Conv<group = 8, pads = [1,1,1,1]>(r, depthwise, b) s = Sigmoid(c) d = Mul(c, s)
        m = GlobalAveragePool(d) n = Conv(m, point, b) gate = HardSigmoid(n) e = Mul(d, gate)
        f = Conv(e, point) g = HardSwish(f) h = AveragePool{HALVE}(g) y = Conv(h, w1)""",
    "unet": f"""
        a = Conv{SAME}(x, first, b) skip = Relu(a) p = MaxPool{HALVE}(skip)
        c = Conv{SAME}(p, w1, b) d = Relu(c) e = ConvTranspose<strides = [2,2]>(d, up, b)
        f = Resize(d, , twice) g = Concat<axis = 1>(skip, e, f) h = Pad(g, pads)
        y = Conv(h, join)""",
}


def network(name):
    shapes = {
        "first": (8, 3, 3, 3),
        "w1": (8, 8, 3, 3),
        "w2": (8, 8, 3, 3),
        "point": (8, 8, 1, 1),
        "depthwise": (8, 1, 3, 3),
        "up": (8, 8, 2, 2),
        "join": (4, 24, 3, 3),
        "dense": (8, 8),
        "b": (8,),
    }
    constants = {
        key: floats(*shape, seed=i) / np.float32(np.prod(shape[1:]) ** 0.5)
        for i, (key, shape) in enumerate(shapes.items())
    }
    constants |= {"zero": np.float32(0), "six": np.float32(6), "twice": np.float32([1, 1, 2, 2])}
    constants["pads"] = [0, 0, 1, 1, 0, 0, 1, 1]
    used = {k: v for k, v in constants.items() if k in re.findall(r"\w+", NETWORKS[name])}
    model = parse(f"g (float[n,3,12,12] x) => (y) {{ {NETWORKS[name]} }}", **used)
    return onnx.shape_inference.infer_shapes(model)


SAMPLES = floats(16, 3, 12, 12)
INPUTS = {"x": floats(3, 3, 12, 12, seed=1)}


def sqnr(expected, found):
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((expected - found) ** 2), 1e-30))


def calibration(qcc, samples=SAMPLES):
    np.savez(qcc.folder / "samples.npz", x=samples)
    return f"--calibrate={qcc.folder / 'samples.npz'}"


def stored_types(qcc, path, *options):
    """The element types of the kernels' results, in order, but for those of one pixel."""
    plan = qcc.command(path, "--print-after=plan-memory", *options).stderr
    return re.findall(r"= fused .* : q?(\w+)\[(?!n, 1, 1,)", plan)


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.rest = iter(SAMPLES)

    def get_next(self):
        return next(({"x": sample[None]} for sample in self.rest), None)


def quantized_by_onnx_runtime(qcc, name, form="QDQ", codes="QUInt8"):
    path = qcc.folder / "quantized.onnx"
    quantization.quantize_static(
        save(qcc, network(name)),
        path,
        Reader(),
        quant_format=quantization.QuantFormat[form],
        per_channel=True,
        activation_type=quantization.QuantType[codes],
        reduce_range=form == "QOperator",  # Its integer kernels saturate on 8-bit weights.
    )
    return path


@pytest.mark.parametrize("name", NETWORKS)
def test_at_least_as_accurate_as_onnx_runtime(qcc, name):
    inputs = {"x": SAMPLES}
    expected = reference(network(name), inputs)["y"]
    theirs = reference(onnx.load(quantized_by_onnx_runtime(qcc, name)), inputs)["y"]
    ours = qcc.run(save(qcc, network(name)), inputs, calibration(qcc))["y"]
    assert sqnr(expected, ours) >= sqnr(expected, theirs)


@pytest.mark.parametrize("name", NETWORKS)
def test_only_codes_pass_between_layers(qcc, name):
    types = stored_types(qcc, save(qcc, network(name)), calibration(qcc))
    while types[-1] == "f32":
        types.pop()
    assert len(types) > 4
    assert set(types) == {"u8"}


@pytest.mark.parametrize("name", NETWORKS)
def test_every_way_of_running_gives_the_same_bits(qcc, name):
    path, data = save(qcc, network(name)), calibration(qcc)
    expected = qcc.run(path, INPUTS, data, "--interpret")["y"]
    np.testing.assert_array_equal(qcc.run(path, INPUTS, data)["y"], expected)
    qcc.command(path, data, "-o", qcc.folder / "saved.qir")
    np.testing.assert_array_equal(qcc.run(qcc.folder / "saved.qir", INPUTS, "-O0")["y"], expected)


@pytest.mark.parametrize("codes", ["QUInt8", "QInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_quantized_files_run_as_integer_kernels(qcc, form, codes):
    path = quantized_by_onnx_runtime(qcc, "residual", form, codes)
    model = onnx.load(path)
    expected = reference(model, INPUTS)["y"]
    step = next(t for t in model.graph.initializer if t.name == "y_scale")
    found = qcc.run(path, INPUTS)["y"]
    assert np.abs(found - expected).max() <= 1.01 * onnx.numpy_helper.to_array(step)
    assert "5 of 5 layers" in qcc.command(path, "--quantize=none").stdout
    assert set(stored_types(qcc, path)[:-1]) == {"u8"}


def test_presets_mix(qcc):
    path = save(qcc, network("residual"))
    options = calibration(qcc), "--qconfig=y=per_channel_dynamic", "--qconfig=a=float"
    text = qcc.command(path, *options, "--print-after=fold-prepack").stderr
    layers = re.findall(r"= (conv2d\w*|linear\w*) ", text)
    assert layers == ["conv2d", *3 * ["conv2d_int8"], "linear_dynamic"]
    expected = reference(network("residual"), INPUTS)["y"]
    assert sqnr(expected, qcc.run(path, INPUTS, *options)["y"]) > 30


def test_nan_names_the_data_and_the_layer(qcc):
    model = parse("g (float[n,2] x) => (y) { h = Log(x) y = MatMul(h, w) }", w=floats(2, 2))
    model.graph.node[1].name = "head"
    data = calibration(qcc, np.float32([[1, 2], [3, -4]]))
    message = qcc.command(save(qcc, model), data, status=1).stderr
    assert re.match(r".*samples.npz.*'head'.*found NaN", message, re.DOTALL)


def test_a_static_preset_needs_data(qcc):
    message = qcc.command(save(qcc, network("residual")), "--qconfig=x86", status=2).stderr
    assert "'x86' is static, and needs calibration data" in message
