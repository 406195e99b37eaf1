"""Convolutions on 16-bit codes, against ONNX Runtime in float."""

import json

import numpy as np
import onnx
import pytest

from graphs import parse, reference, save

LAYERS = {
    "strided": ("Conv<strides=[2]>", (128, 24, 3)),
    "dilated": ("Conv<dilations=[3], pads=[9, 9]>", (32, 24, 7)),
    "grouped": ("Conv<group=2, pads=[6, 6]>", (32, 16, 13)),
    "transposed": ("ConvTranspose<strides=[4], pads=[2, 2]>", (24, 32, 8)),
}


def layer(name, weight=None):
    op, shape = LAYERS[name]
    if weight is None:
        weight = np.random.default_rng(0).normal(size=shape) / 8
    channels = 32 if name == "grouped" else 24
    text = f"g (float[n,{channels},length] x) => (y) {{ a = Neg(x) y = {op}(a, w) }}"
    return parse(text, w=np.broadcast_to(weight, shape).astype(np.float32)), channels


def noise(channels, batch=2):
    return np.random.default_rng(1).normal(size=(batch, channels, 50)).astype(np.float32)


def decibels(found, exact):
    return 10 * np.log10((exact**2).sum() / (((found - exact) ** 2).sum() + 1e-30))


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_near_float_and_its_samples_are_independent(qcc, name):
    model, channels = layer(name)
    path, x = save(qcc, model), noise(channels, 4)
    x[1] *= 1e6
    x[2] = 0
    x[3, 5, 7] = np.nan
    y, exact = qcc.run(path, {"x": x})["y"], reference(model, {"x": x})["y"]
    assert all(65 < decibels(y[i], exact[i]) < 95 for i in range(2))
    assert not y[2].any() and np.isnan(y[3][np.isnan(exact[3])]).all()
    np.testing.assert_array_equal(y[:1], qcc.run(path, {"x": x[:1]}, "--interpret")["y"])


@pytest.mark.parametrize("name", ["strided", "grouped"])
def test_the_greatest_sum_does_not_wrap(qcc, name):
    model, channels = layer(name, weight=1)
    x = np.ones((1, channels, 50), np.float32)
    found = qcc.run(save(qcc, model), {"x": x})["y"]
    np.testing.assert_allclose(found, reference(model, {"x": x})["y"], 1e-3)


def test_the_report_says_so_and_a_tight_budget_undoes_it(qcc):
    model, channels = layer("dilated")
    path, report, x = save(qcc, model), qcc.folder / "report.json", noise(channels)
    qcc.run(path, {"x": x}, f"--report={report}")
    assert "16-bit" in json.loads(report.read_text())["layers"][0]["reason"]
    for option in ["--min-sqnr=100", "--qconfig=*=float"]:
        found = qcc.run(path, {"x": x}, option)["y"]
        assert decibels(found, reference(model, {"x": x})["y"]) > 100


def test_it_is_exported_in_float(qcc):
    model, channels = layer("transposed")
    qcc.command(save(qcc, model), "-o", qcc.folder / "exported.onnx")
    inputs = {"x": noise(channels)}
    found = reference(onnx.load(qcc.folder / "exported.onnx"), inputs)["y"]
    assert decibels(found, reference(model, inputs)["y"]) > 100
