"""Small networks, quantized by qcc or by ONNX Runtime, against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from graphs import EVERY_LAYER, floats, parse, reference, save
from networks import INPUTS, NETWORKS, SAMPLES, calibration, network


def sqnr(expected, found):
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((expected - found) ** 2), 1e-30))


def stored_types(qcc, path, *options):
    """The element types of the kernels' results, in order, but for those of one pixel."""
    plan = qcc.command(path, "--print-after=plan-memory", *options).stderr
    return re.findall(r"= fused .* : q?(\w+)\[(?!n, 1[],])", plan)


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
    ours = qcc.run(save(qcc, network(name)), inputs, calibration(qcc), EVERY_LAYER)["y"]
    assert sqnr(expected, ours) >= sqnr(expected, theirs)


@pytest.mark.parametrize("name", NETWORKS)
def test_only_codes_pass_between_layers(qcc, name):
    types = stored_types(qcc, save(qcc, network(name)), calibration(qcc), EVERY_LAYER)
    while types[-1] == "f32":
        types.pop()
    assert len(types) > 4
    assert set(types) == {"u8"}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("layers", [[], [EVERY_LAYER]], ids=["some", "all"])
def test_every_way_of_running_gives_the_same_bits(qcc, name, layers):
    path, options = save(qcc, network(name)), (calibration(qcc), *layers)
    expected = qcc.run(path, INPUTS, *options, "--interpret")["y"]
    np.testing.assert_array_equal(qcc.run(path, INPUTS, *options)["y"], expected)
    qcc.command(path, *options, "-o", qcc.folder / "saved.qir")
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
    options = calibration(qcc), EVERY_LAYER, "--qconfig=y=per_channel_dynamic", "--qconfig=a=float"
    text = qcc.command(path, *options, "--print-after=fold-prepack").stderr
    layers = re.findall(r"= (conv2d\w*|linear\w*) ", text)
    assert layers == ["conv2d", *3 * ["conv2d_int8"], "linear_dynamic"]
    expected = reference(network("residual"), INPUTS)["y"]
    assert sqnr(expected, qcc.run(path, INPUTS, *options)["y"]) > 30


def test_a_window_on_one_pixel_stays_static(qcc):
    """As at the end of a ResNet for small images. It has no dynamic form."""
    text = "g (float[n,16,1,1] x) => (y) { y = Conv<pads = [1,1,1,1]>(x, w) }"
    path = save(qcc, parse(text, w=floats(16, 16, 3, 3)))
    assert "1 of 1 layer" in qcc.command(path, calibration(qcc, floats(32, 16, 1, 1))).stdout


def test_nan_names_the_data_and_the_layer(qcc):
    model = parse("g (float[n,2] x) => (y) { h = Log(x) y = MatMul(h, w) }", w=floats(2, 2))
    model.graph.node[1].name = "head"
    data = calibration(qcc, np.float32([[1, 2], [3, -4]]))
    message = qcc.command(save(qcc, model), data, EVERY_LAYER, status=1).stderr
    assert re.match(r".*samples.npz.*'head'.*found NaN", message, re.DOTALL)


def test_a_static_preset_needs_data(qcc):
    message = qcc.command(save(qcc, network("residual")), "--qconfig=x86", status=2).stderr
    assert "'x86' is static, and needs calibration data" in message
