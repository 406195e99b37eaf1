"""A stored model that uses every op and attribute keeps its meaning, which NumPy gives here.

The models also use some internal ops, which are not promised: whoever changes one of those takes
its lines out of them."""

import math
import re

import numpy as np
import pytest

import qcc
from inventory import INPUTS, op_records

PATH = INPUTS / "every-op.qir"
TEXT = PATH.read_text()
# The names of what each method returns.
RESULTS = {
    method: names.replace("%", "").split(", ")
    for method, names in re.findall(r"^  method @(\w+).*?^    return ([^\n]*)", TEXT, re.M | re.S)
    if method != "unknown"
}

a = np.float32([[-2.5, 0.3, 1.7, -0.6], [0.5, 2.2, -1.1, 3.4], [1.2, -0.2, 0.9, -1.9]])
b = np.float32([[0.7, 0.3, -1.3, -0.6], [2.0, -0.9, 0.4, 1.5], [-0.5, 1.1, 0.9, 0.8]])
row, positive = np.float32([0.6, -1.4, 0.2, 2.1]), np.float32([0.25, 0.5, 2, 0.125])
special, flat = np.float32([np.nan, -np.inf, 3, -2]), np.ones(2048, np.float32)
zeros, ties = np.int32([0, 1, -2, 3]), np.int32([[1, 5, 2], [1, 3, 4]])
indices, bias = np.int64([[2], [-1], [0]]), np.float32([0.5, -1])
image8 = (np.arange(32) * 89 % 256).astype(np.uint8).reshape(1, 2, 4, 4)
codes = (np.arange(16) * 57 % 255 - 127).astype(np.int8).reshape(4, 4)
filters8 = codes[:2].reshape(2, 1, 2, 2)
image, filters, square = image8 / np.float32(64) - 2, filters8 / np.float32(64), codes / 64
centred = image8.astype(np.int32) - 9


def windows(x, fill=0, rows=2):
    """[N, C, H, W, KH, KW], for the one stride, dilation and padding that the model uses."""
    x = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 1)], constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(x, (2, 3), axis=(2, 3))
    return every[:, :, : 2 * rows : 2, :, :, ::2]


def convolved(x, w):
    return np.einsum("nchwij,cij->nchw", windows(x), w[:, 0].astype(x.dtype))


def convolved_back(x, w):
    y = np.zeros((1, 2, 9, 6), x.dtype)
    for i, j in np.ndindex(2, 2):
        y[:, :, i : i + 7 : 2, 2 * j : 2 * j + 4] += x * w[:, :, i, j, None]
    return y[:, :, 1:, :-1]


def convolved_line():
    line = np.pad(image.reshape(2, 16), [(0, 0), (1, 0)])
    every = np.lib.stride_tricks.sliding_window_view(line, 7, axis=1)[:, ::2, ::2]
    return (np.einsum("clk,ck->cl", every, filters.reshape(2, 4)) + bias[:, None])[None]


def channels_last(x):
    return x.transpose(0, 2, 3, 1)


def cubic_resize():
    d = np.abs(np.linspace(0, 3, 7)[:, None] - np.arange(4))
    near, far = 1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2
    weights = np.where(d <= 1, near, np.where(d < 2, far, 0))
    return weights @ row / weights.sum(1)


def scattered():
    y = a.copy()
    np.add.at(y, indices[:, 0], a)
    return y


def fake(scale, zero):
    return (np.clip(np.rint(a / scale) + zero, -4, 3) - zero) * scale


sigmoid = 1 / (1 + np.exp(-a))
softmax = np.exp(a) / np.exp(a).sum(0)
q_scale = (a.max() - a.min()) / 127
q_zero = np.rint(-a.min() / q_scale)
q = np.rint(a / q_scale + q_zero)
sums = (q - q_zero) @ codes.T
paddle_codes = np.clip(np.rint(a * 50), -100, 100)
summary = [np.minimum(a.min(0), 0), np.maximum(a.max(0), 0), a.sum(0), (a * a).sum(0)]

EXPECTED = {
    "add": a + b,
    "sub": a - b,
    "mul": a * b,
    "div": a / b,
    "remainder": a % b,
    "fmod": np.fmod(a, b),
    "minimum": np.minimum(a, b),
    "maximum": np.maximum(a, b),
    "neg": -a,
    "abs": abs(a),
    "sign": np.sign(a),
    "reciprocal": 1 / a,
    "floor": np.floor(a),
    "ceil": np.ceil(a),
    "round": np.rint(a),
    "cast": np.trunc(a),
    "copy": a,
    "detach": a,
    "pow": positive**a,
    "sqrt": positive**0.5,
    "rsqrt": positive**-0.5,
    "log": np.log(positive),
    "exp": np.exp(a),
    "sin": np.sin(a),
    "cos": np.cos(a),
    "erf": np.vectorize(math.erf)(a),
    "tanh": np.tanh(a),
    "eq": a == b,
    "ne": a != b,
    "lt": a < b,
    "le": a <= b,
    "gt": a > b,
    "ge": a >= b,
    "isnan": np.isnan(special),
    "isinf": np.isinf(special),
    "and": a == b,
    "or": (a <= b) | np.isinf(special),
    "xor": a != b,
    "not": a >= b,
    "where": np.where(a < b, a, 7),
    "relu": np.maximum(a, 0),
    "leaky_relu": np.maximum(a, a / 4),
    "prelu": np.where(a < 0, a * b, a),
    "clamp": a.clip(-0.5, 1),
    "hardtanh": a.clip(-0.25, 0.5),
    "hardsigmoid": (a / 2 + 0.25).clip(0, 1),
    "hardswish": a * (a / 6 + 0.5).clip(0, 1),
    "sigmoid": sigmoid,
    "silu": a * sigmoid,
    "gelu": a / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a**3))),
    "softplus": np.log1p(np.exp(a)),
    "elu": np.where(a < 0, 2 * np.expm1(a), a),
    "softmax": softmax,
    "log_softmax": np.log(softmax),
    "layer_norm": (a - a.mean(1)[:, None]) / np.sqrt(a.var(1)[:, None] + 0.5) * positive + row,
    "rms_norm": a / np.sqrt((a * a).mean(1)[:, None] + 0.5) * row,
    "batch_norm": (a - row) * row / np.sqrt(positive + 0.5) + positive,
    "reshape": a.reshape(6, 2),
    "flatten": image.reshape(1, 8, 4),
    "unsqueeze": a[:, None],
    "squeeze": image[0],
    "permute": channels_last(image),
    "transpose": image.swapaxes(1, 3),
    "narrow": a[:, 3::-2],
    "slice": a[:, -4:9:3],
    "expand": [a, a],
    "expect_shape": a,
    "check_size": a,
    "constant": [[1, 2], [3, 4]],
    "sizes": [1, 1, 2, 5, 3],
    "arange": [0, 1, 2, 3],
    "cat": np.hstack([a, b]),
    "pad": np.pad(a, [(1, 0), (2, 1)], "reflect"),
    "extend": np.pad(a, [(1, 0), (2, 1)], constant_values=7),
    "index_select": a[:, indices],
    "gather": np.take_along_axis(a, indices, 1),
    "gather_nd": a[range(3), indices[:, 0]],
    "scatter_nd": scattered(),
    "cumsum": a.sum(1)[:, None] - a.cumsum(1),
    "topk": np.sort(a, 0)[:2],
    "topk_at": np.argsort(a, 0)[:2],
    "resize": cubic_resize(),
    "resize_taps": [np.arange(7) * 4 // 7],
    "reduce_rows": a.prod(1)[:, None],
    "sum": [a.sum(0)],
    "prod": [a.prod(0)],
    "amin": [a.min(0)],
    "amax": [a.max(0)],
    "mean": [a.mean(0)],
    "argmax": [[1, 0, 1]],
    "argmin": [[1, 1, 0]],
    "linear": a @ square.T + row,
    "matmul": a @ square,
    "conv1d": convolved_line(),
    "conv2d": convolved(image, filters) + bias[:, None, None],
    "conv_transpose2d": convolved_back(image, filters) + bias[:, None, None],
    "max_pool2d": windows(image, -np.inf, rows=3).max((4, 5)),
    "avg_pool2d": windows(image).mean((4, 5)),
    "avg_pool2d_int8": windows(centred).mean((4, 5)),
    "adaptive_avg_pool2d": image.reshape(1, 2, 2, 1, 8).mean(4),
    "convolve": convolved(image, filters).sum(1)[..., None],
    "depthwise": channels_last(convolved(image, filters)),
    "window_sum": channels_last(windows(image).sum((4, 5))),
    "window_max": channels_last(windows(image, -np.inf).max((4, 5))),
    "convolve_int8": convolved(centred, filters8).sum(1)[..., None],
    "depthwise_int8": channels_last(convolved(centred, filters8)),
    "conv2d_int8": convolved(centred, filters8),
    "conv_transpose2d_int8": convolved_back(centred, filters8),
    "scale": 4 / 127,
    "zero": round(127 / 4),
    "check_qparams": positive,
    "check_zero_point": zeros,
    "quantize": np.rint(a * 8) + zeros,
    "per_tensor": np.rint(a * 8 + 9).clip(0, 255),
    "per_channel": np.rint(a / positive) + zeros,
    "round_to_codes": np.trunc(a + np.sign(a) / 2).clip(-1, 2),
    "dequantize": (codes - zeros[:, None]) * positive[:, None],
    "decode": (codes - zeros) * positive,
    "dequantize_product": codes * positive / 8 + row,
    "requantize": (np.rint((codes + row) * positive) + 9).clip(3, 99),
    "flip_codes": codes.astype(int) + 128,
    "fake": fake(positive, zeros),
    "fake_channels": fake(positive, zeros),
    "fake_tensor": fake(0.25, 1),
    "fake_cached": fake(0.25, 1),
    "mask": fake(0.25, 1) == np.rint(a * 4) / 4,
    "q": q,
    "q_scale": q_scale,
    "q_zero": q_zero,
    "linear_int8": sums,
    "w": codes,
    "w_scale": positive,
    "w_zero": [0] * 4,
    "w_bias": row,
    "linear_dynamic": sums * q_scale * positive + row,
    "quant_linear": np.maximum(paddle_codes @ codes / (100**2 * 0.5 * positive) + row, 0),
    "low": -2,
    "high": 3,
    "histogram": flat + np.histogram(a, 2048, (-4, 4))[0],
    # As in PyTorch, one bin always goes. Of evenly spread values, a second would not pay.
    "best_low": -4,
    "best_high": 4 - 1 / 256,
    "trimmed_low": -4 + 511 / 256,  # A quarter of the 2,047 values outside the fullest bin.
    "trimmed_high": 4 - 511 / 256,
    "summary": [*summary, [3] * 4, [3] * 4],
    "get_attr": 1.5,
    "set_attr": 2.5,
    "call_method": 2 * a,
    "fused": np.maximum(a * b, 0),
    "host": -a,
}


@pytest.mark.parametrize("method", RESULTS)
def test_each_op_keeps_its_meaning(method):
    model = qcc.load(PATH, method=method, threads=1)
    found = model.run(**{port.name: globals()[port.name] for port in model.inputs})
    for name, y in zip(RESULTS[method], found.values(), strict=True):
        assert y.shape == np.shape(EXPECTED[name]), name
        np.testing.assert_allclose(y, EXPECTED[name], rtol=2e-6, atol=2e-6, err_msg=name)


def test_erfc_keeps_its_meaning():
    expected = np.vectorize(math.erfc)(a)
    np.testing.assert_allclose(qcc.load(INPUTS / "erfc.qir")(a), expected, rtol=2e-7)


def test_attention_keeps_its_meaning():
    mask = np.triu(np.full((3, 3), -np.inf, np.float32), 1)
    weights = np.exp(2 * np.tanh(a @ a.T / 4) + mask)
    whole, ranged, power, short = qcc.load(INPUTS / "attention.qir")(a, mask)
    for y in (whole, ranged):
        np.testing.assert_allclose(y, weights / weights.sum(1, keepdims=True) @ a, atol=1e-3)
    np.testing.assert_allclose(power, np.exp(a), rtol=1e-4)
    np.testing.assert_array_equal(short, np.rint(a * 10 + 0.25))


def test_placing_tokens_keeps_its_meaning():
    past, new = np.float32([1, 2, 3, 4]).reshape(2, 1, 2, 1), np.float32([5, 6]).reshape(2, 1, 1, 1)
    placed = qcc.load(INPUTS / "attention.qir", method="placed")(past, new, np.int64([2, 1]))
    assert placed.ravel().tolist() == [1, 2, 5, 3, 6, 0]


def drawn(stream, index):
    """SplitMix64 from the seed 5, split once for the stream and once for the index."""
    z = 5
    for step in (stream, index):
        z = (z + (step + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        z ^= z >> 31
    return (z >> 11) / 2**53


def test_the_further_functions_keep_their_meaning():
    x, i, j = np.float32([0.5, -0.25, 0.75, -0.875]), np.int32([5, -6, -7, 9]), [1, 2, 32, -1]
    u, v = (np.array([drawn(stream, index) for index in range(2)]) for stream in (3, ~3))
    expected = [
        *(f(x) for f in (np.log1p, np.expm1, np.sinh, np.cosh, np.asinh, abs)),
        *(f(x) for f in (np.atanh, np.asin, np.acos, np.atan)),
        np.atan2(x, -0.5),
        *(i & j, i | j, i ^ j, ~i, [10, -24, 0, 0], [2, -2, -1, 0]),
        u,
        np.sqrt(-2 * np.log(1 - u)) * np.cos(2 * np.pi * v),
        np.fft.irfft(x.view(np.complex64), 3)[:, None],
        x.view(np.int32),
        [[[0.125, 0.75]]],
        i.astype(np.uint64),
    ]
    found = qcc.load(INPUTS / "functions.qir")(x, i, np.int32(j))
    for y, exact in zip(found, expected, strict=True):
        np.testing.assert_allclose(y, exact, rtol=2e-6)


def test_control_flow_keeps_its_meaning():
    model = qcc.load(INPUTS / "control.qir")
    assert [y.tolist() for y in model(np.float32([1, -2, 3]))] == [
        [1, -2, 3, 1, -2, 3],
        [4, 8, 16],
        [[0], [2]],
        [2, 1],
        [3, 1],
        [[0, 0, 2], [0, 0, 0]],
        [1, -2, 3],
    ]
    with pytest.raises(qcc.DataError, match="the sum must be positive"):
        model(np.float32([1, -2, 0]))


def test_quantizing_images_keeps_its_meaning():
    codes = qcc.load(INPUTS / "images.qir")(np.float32([[[[1, -4]], [[5, 1]]]]))
    assert [y.ravel().tolist() for y in codes] == [
        [51, 0, 255, 255],
        [153, 26, 255, 153],
        [51, 0, 255, 51],
    ]


def test_4_bit_codes_keep_their_meaning():
    levels = [-32, -25, -19, -15, -11, -8, -5, -2, 1, 4, 7, 10, 14, 18, 24, 31]
    pairs = np.uint8([0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE] * 2).reshape(1, 2, 8)
    by_levels = np.r_[np.multiply(levels, 0.5), np.multiply(levels, -2)]
    by_steps = np.r_[(np.arange(16) - 8) * 0.5, (np.arange(16) - 3) * -2]
    x = np.float32([[127, *[1.25] * 15, -254, *[3] * 15]])
    rounded = np.float32([127, *[1] * 15, -254, *[4] * 15])
    found = qcc.load(INPUTS / "int4.qir")(x, pairs)
    expected = [by_levels, by_steps, [rounded @ by_levels], [rounded @ by_steps]]
    for y, exact in zip(found, expected, strict=True):
        np.testing.assert_array_equal(y[0], exact)


def test_the_hadamard_transform_keeps_its_meaning():
    matrix = np.array([[(-1) ** (i & j).bit_count() / 8 for j in range(64)] for i in range(64)])
    x = np.float32(np.arange(256).reshape(2, 128) ** 2 % 101)
    found = qcc.load(INPUTS / "hadamard.qir")(x)
    np.testing.assert_array_equal(found.reshape(4, 64), x.reshape(4, 64) @ matrix)


def test_16_bit_codes_keep_their_meaning():
    x = np.float32([[[[1, -2, 4]], [[0.5, 3, -1]]]])
    plain, transposed, pairs, sums = qcc.load(INPUTS / "int16.qir")(x)
    np.testing.assert_allclose(plain.ravel(), [3.5, 16.5, 21, -1.5], atol=2e-3)
    expected = [3.5, -6, 13, 12, -1, 0, 1.5, 11, -7, -17, 9, 0]
    np.testing.assert_allclose(transposed.ravel(), expected, atol=2e-3)
    assert pairs.view(np.int16).ravel().tolist() == [10000, 5000, -20000, 30000, 32767, -10000]
    assert sums.ravel().tolist() == [15000, -32767]


def test_every_expected_value_is_checked():
    assert sorted(name for names in RESULTS.values() for name in names) == sorted(EXPECTED)


def test_the_other_float_types_keep_their_meaning():
    half, brain, taps = qcc.load(INPUTS / "floats.qir")(np.array([2049.0, 257.0]))
    assert (half.tolist(), brain.tolist()) == ([2048, 257], [2048, 256])
    np.testing.assert_allclose(taps, [[1, 1 / 3, 2 / 3], [0, 2 / 3, 1 / 3]], 1e-14)


def test_the_stored_models_use_every_op_and_attribute():
    """A new one goes in a new file, since a stored file never changes."""
    text = "".join(path.read_text() for path in INPUTS.glob("*.qir"))
    for op, _, attributes in op_records():
        uses = " ".join(re.findall(rf"^ *(?:%[^=\n]*= )?{op}\b.*", text, re.M))
        assert uses, op
        for name in (re.match(r"\w+", attribute)[0] for attribute in attributes):
            assert re.search("@" if name == "member" else rf"[{{ ]{name} = ", uses), (op, name)
