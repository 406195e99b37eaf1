"""Observers and quantized ops, against what record_pytorch_static.py recorded and by hand."""

import re
from pathlib import Path

import numpy as np
import pytest

RECORDING = np.load(Path(__file__).parent / "Inputs" / "pytorch-static.npz")


def write(qcc, parameters, body):
    path = qcc.folder / "model.qir"
    path.write_text(f"module @m {{\n method @forward(%self, {parameters}) {{\n{body}\n}}\n}}\n")
    return path


def observed(qcc, samples, preset):
    """The scale and zero point that calibration gives the input of a layer."""
    samples = np.asarray(samples, np.float32)
    body = """
        %finite = ne %x, 99.0
        %h = where %finite, %x, inf
        %w = constant [[1.0]]
        %y = linear %h, %w
        return %y"""
    path = write(qcc, "%x: f32[batch, n, 1], %other: f32[batch, 2]", body)
    # Some input must vary, even where the layer's does not.
    np.savez(qcc.folder / "samples.npz", x=samples[..., None], other=[[0, 1]] * len(samples))
    saved = qcc.folder / "saved.qir"
    data = f"--calibrate={qcc.folder / 'samples.npz'}"
    qcc.command(path, data, f"--qconfig={preset}", "-o", saved)
    text = saved.read_text()
    names = re.search(r"quantize_per_tensor %h, (%\w+), (%\w+)", text).groups()
    scale, zero_point = (re.search(rf"{name} = constant (\S+)", text)[1] for name in names)
    return np.float32(scale), int(zero_point)


@pytest.mark.parametrize("data", ["normal", "rectified", "mirrored"])
@pytest.mark.parametrize(
    "preset", ["minmax", "moving_average", "default_static", "histogram", "x86", "qnnpack"]
)
def test_observers_match_pytorch(qcc, data, preset):
    scale, zero_point = observed(qcc, RECORDING[f"samples/{data}"], preset)
    expected = RECORDING[f"qparams/{data}/{preset}"]
    # PyTorch places a histogram's edges in f32, and qcc in f64.
    tolerance = 1e-6 if preset in ("histogram", "x86", "qnnpack") else 0
    assert scale == pytest.approx(expected[0], rel=tolerance, abs=0)
    assert zero_point == expected[1]


@pytest.mark.parametrize(
    ("samples", "preset", "scale", "zero_point"),
    [
        ([[-1, 2]], "minmax", 3 / 255, 85),
        ([[-1, 2]], "default_static", 3 / 127, 42),
        ([[0, 0]], "minmax", 2**-23, 0),
        ([[0, 0]], "histogram", 2**-23, 0),
        ([[5, 5], [5, 5]], "percentile", 5 / 255, 0),
        ([[0, 1], [0, 101]], "moving_average", 2 / 255, 0),
        ([[-1, 2, 99]], "minmax", 3 / 255, 85),  # The model turns 99 into infinity.
        ([[99, 99], [-1, 2], [99, 99]], "moving_average", 3 / 255, 85),
        ([[99, 99], [-1, 2]], "percentile", 3 / 255, 85),
    ],
)
def test_observers_by_hand(qcc, samples, preset, scale, zero_point):
    assert observed(qcc, samples, preset) == (np.float32(scale), zero_point)


def test_percentile_drops_rare_outliers(qcc):
    samples = np.random.default_rng(0).uniform(0, 1, (3, 50_000))
    samples[1, 0] = 16
    scale, _ = observed(qcc, samples, "percentile")
    assert 255 * scale == pytest.approx(1, abs=2 * 16 / 2048)


def test_percentile_keeps_a_sparse_tensor(qcc):
    samples = np.eye(2, 200_000)
    assert observed(qcc, samples, "percentile") == (np.float32(1 / 255), 0)


CONV = "conv2d %x, %w, %bias {pads = [1, 1, 1, 1]}"
NEW, KEPT = "0.07, 120", "0.1, 61"
OPS = {
    "conv": (CONV, NEW, 0),
    "conv_relu": ("relu %convolved", NEW, 0),
    "add": ("add %x, %other", NEW, 1),  # PyTorch's vector body and tail differ by that much.
    "mul": ("mul %x, %other", NEW, 0),
    "cat": ("cat %x, %other {axis = 1}", NEW, 0),
    "max_pool": ("max_pool2d %x {kernel = [3, 3], stride = [2, 2], pads = [1, 1, 1, 1]}", KEPT, 0),
    "avg_pool": ("avg_pool2d %x {kernel = [2, 2], stride = [2, 2]}", KEPT, 0),
}


@pytest.mark.parametrize("name", OPS)
def test_quantized_ops_match_pytorch(qcc, name):
    op, qparams, codes_apart = OPS[name]
    body = f"""
        %codes = constant {RECORDING["weight"].tolist()} : i8[8, 8, 3, 3]
        %scales = constant {RECORDING["scales"].tolist()}
        %zeros = constant {[0] * 8}
        %w = dequantize %codes, %scales, %zeros {{axis = 0}}
        %bias = constant {RECORDING["bias"].tolist()}
        %x = dequantize %a, 0.1, 61
        %other = dequantize %b, 0.03, 70
        %convolved = {CONV}
        %real = {op}
        %y = quantize_per_tensor %real, {qparams} {{dtype = u8}}
        return %y"""
    path = write(qcc, "%a: u8[1, 8, 6, 6], %b: u8[1, 8, 6, 6]", body)
    (found,) = qcc.run(path, {key: RECORDING[key] for key in "ab"}).values()
    np.testing.assert_allclose(found.astype(int), RECORDING[f"op/{name}"], 0, codes_apart)
