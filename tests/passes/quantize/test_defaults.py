"""Default int8 on kinds of model that plain int8 ruins, against ONNX Runtime in float."""

import json

import numpy as np
import onnx
import pytest

from graphs import parse, reference, save

F = np.float32


@pytest.fixture
def random():
    return np.random.default_rng(3)


def weights(random, *shape):
    """They keep a signal's size. A matrix is [in, out], and a filter [out, in, ...]."""
    fan_in = shape[0] if len(shape) == 2 else np.prod(shape[1:])
    return (random.normal(size=shape) / np.sqrt(fan_in)).astype(F)


def outcome(qcc, model, x, *options, calibration=None):
    """The SQNR about each channel's mean, and each layer's reason for being float, or None."""
    if calibration is not None:
        np.save(qcc.folder / "calibration.npy", calibration.astype(F))
        options = (f"--calibrate={qcc.folder / 'calibration.npy'}", *options)
    inputs, report = {"x": x.astype(F)}, qcc.folder / "report.json"
    found = qcc.run(save(qcc, model), inputs, f"--report={report}", *options)["y"]
    exact = reference(model, inputs)["y"]
    others = (0, *range(2, exact.ndim))
    noise = ((found - exact) ** 2).mean(others) / exact.var(others)
    layers = json.loads(report.read_text())["layers"]
    reasons = [None if layer["weight_dtype"] == "i8" else layer["reason"] for layer in layers]
    return -10 * np.log10(noise.mean() + 1e-30), reasons


# ---- Convolutions with no data ----

CONVOLUTIONS = {
    "pointwise": ("a = Tanh(x) y = Conv(a, w, b)", 1),
    "strided": ("a = Tanh(x) y = Conv<strides=[2, 3]>(a, w, b)", 1),
    "padded pixel": ("a = Tanh(x) y = Conv<pads=[1, 0, 1, 0]>(a, w, b)", 1),
    "signed": ("a = Neg(x) y = Conv<pads=[1, 1, 1, 1]>(a, w, b)", 3),
    "positive": ("a = Relu(x) y = Conv<pads=[2, 2, 2, 2], dilations=[2, 2]>(a, w)", 3),
}


def convolution(random, name):
    body, side = CONVOLUTIONS[name]
    return parse(
        f"g (float[n,32,height,width] x) => (y) {{ {body} }}",
        w=weights(random, 24, 32, side, side),
        b=random.normal(size=24).astype(F),
    )


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_convolution_needs_no_calibration(qcc, random, name):
    decibels, reasons = outcome(qcc, convolution(random, name), random.normal(size=(2, 32, 9, 11)))
    assert reasons == [None]
    assert 33 < decibels < 60


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_no_scale_spans_a_batch(qcc, random, name):
    path, x = save(qcc, convolution(random, name)), random.normal(size=(3, 32, 7, 8)).astype(F)
    x[1] *= 1000
    x[2, 5, 0, 0] = np.nan
    together = qcc.run(path, {"x": x})["y"]
    np.testing.assert_array_equal(together[:1], qcc.run(path, {"x": x[:1]})["y"])
    np.testing.assert_array_equal(together, qcc.run(path, {"x": x}, "--interpret")["y"])
    assert np.isnan(together[2]).any()


@pytest.mark.parametrize("name", ["strided", "signed"])
def test_a_dynamic_convolution_is_saved_and_exported(qcc, random, name):
    path = save(qcc, convolution(random, name))
    inputs = {"x": random.normal(size=(2, 32, 7, 8)).astype(F)}
    expected = qcc.run(path, inputs)["y"]
    for file in ("int8.qmod", "int8.onnx"):
        qcc.command(path, "-o", qcc.folder / file)
    np.testing.assert_array_equal(qcc.run(qcc.folder / "int8.qmod", inputs)["y"], expected)
    exported = reference(onnx.load(qcc.folder / "int8.onnx"), inputs)["y"]
    np.testing.assert_allclose(exported, expected, atol=5e-3)


# ---- Fragile layers ----


@pytest.mark.parametrize(
    ("before", "after", "shape", "reason"),
    [
        ("Tanh(x)", "y = Identity(p)", (8, 64), "too few"),
        ("Tanh(x)", "y = Identity(p)", (64, 4), "too few"),
        ("Identity(x)", "y = Identity(p)", (30, 64), "few raw inputs"),
        ("Softmax(x)", "y = Identity(p)", (64, 64), "probabilities"),
        ("Sub(x, one)", "y = Identity(p)", (30, 64), "few raw inputs"),
        ("Exp(logs)", "y = Identity(p)", (64, 64), "probabilities"),
        ("Tanh(x)", "s = Abs(p) y = Pow(s, low)", (64, 64), "low power"),
        ("Tanh(x)", "s = Mul(p, p) y = Log(s)", (64, 64), "logarithm"),
        ("Tanh(x)", "t = Transpose(p) u = Cos(t) y = Transpose(u)", (64, 64), "angle"),
        ("Tanh(x)", "y = Div(one, p)", (64, 64), "divisor"),
        ("Tanh(x)", "y = Div(p, one)", (64, 64), None),
        ("Tanh(x)", "r = Relu(p) s = Add(r, one) y = Log(s)", (64, 64), None),
        ("Tanh(x)", "y = LogSoftmax(p)", (64, 64), None),
        ("Tanh(x)", "n = ReduceL2(p, last) y = Div(p, n)", (64, 64), None),
        ("Identity(x)", "y = Identity(p)", (64, 64), None),
    ],
)
def test_the_graph_shows_what_is_fragile(qcc, random, before, after, shape, reason):
    body = f"logs = LogSoftmax(x) h = {before} p = MatMul(h, w) {after}"
    text = f"g (float[n,{shape[0]}] x) => (y) {{ {body} }}"
    model = parse(text, w=weights(random, *shape), one=F(1), low=F(0.2), last=[-1])
    x = random.normal(size=(20, shape[0]))
    (found,) = outcome(qcc, model, x)[1]
    assert reason in found if reason else found is None
    assert outcome(qcc, model, x, "--qconfig=*=default")[1] == [None]


def test_a_bank_of_filters_hands_fragility_on(qcc, random):
    text = """g (float[n,64] x) => (y) {
        a = MatMul(x, w) p = Mul(a, a) m = MatMul(p, bank) y = Log(m) }"""
    model = parse(text, w=weights(random, 64, 64), bank=abs(weights(random, 64, 16)))
    assert outcome(qcc, model, random.normal(size=(9, 64)))[1] == ["it feeds a logarithm"] * 2


@pytest.mark.parametrize(("stride", "is_spared"), [(4, True), (1, False)])
def test_only_layers_before_a_vocoder_stay_in_float(qcc, random, stride, is_spared):
    model = parse(
        f"""g (float[n,32,t] x) => (y) {{
            a = Tanh(x)  [before] b = Conv(a, w)  c = Tanh(b)
            d = ConvTranspose<strides=[{stride}]>(c, up)  e = Tanh(d)  [after] y = Conv(e, v)
        }}""",
        w=weights(random, 32, 32, 1),
        up=weights(random, 32, 32, 4),
        v=weights(random, 32, 32, 1),
    )
    before, _, after = outcome(qcc, model, random.normal(size=(2, 32, 9)))[1]
    assert ("vocoder" in (before or "")) == is_spared
    assert after is None


def one_layer(w):
    return parse(f"g (float[n,{len(w)}] x) => (y) {{ y = MatMul(x, w) }}", w=w.astype(F))


@pytest.mark.parametrize("odd_unit", [1e-4, 1e4])
def test_a_wide_table_of_unlike_units(qcc, random, odd_unit):
    units = np.where(np.arange(80) % 16, 1, odd_unit)
    model = one_layer(weights(random, 80, 32) / units[:, None])
    assert outcome(qcc, model, units * random.normal(size=(50, 80)))[0] > 30


def test_a_series_far_from_zero(qcc, random):
    w = weights(random, 96, 24)
    series = 300 + random.normal(size=(50, 96))
    assert outcome(qcc, one_layer(w - w.mean(0) + 1 / 96), series)[0] > 30


def test_a_level_that_the_bias_cancels(qcc, random):
    w = weights(random, 96, 24)
    model = parse("g (float[n,96] x) => (y) { y = Gemm(x, w, b) }", w=w, b=-1000 * w.sum(0))
    assert outcome(qcc, model, 1000 + random.normal(size=(50, 96)))[0] > 30


# ---- Outliers ----


@pytest.mark.parametrize("side", [1, 3])
def test_a_convolution_of_unlike_channels(qcc, random, side):
    sizes = np.exp(1.5 * random.normal(size=(48, 1, 1))).astype(F)
    text = "g (float[n,3,14,14] x) => (y) { a = Conv(x, e) h = Relu(a) y = Conv(h, k) }"
    e, k = weights(random, 48, 3, 3, 3) * sizes[:, None], weights(random, 16, 48, side, side)
    model, x = parse(text, e=e, k=k / sizes), random.normal(size=(2, 3, 14, 14))
    decibels, reasons = outcome(qcc, model, x)
    assert (decibels > 30, reasons[1]) == (True, None)
    assert outcome(qcc, model, x, "--skip-pass=smooth-outliers")[0] < 15


GATED = """g (float[n,128] x) => (y) { g = MatMul(x, a) s = Sigmoid(g) t = Mul(g, s)
    u = MatMul(x, b) h = Mul(t, u) y = MatMul(h, c) }"""


def test_outliers_that_the_weights_show(qcc, random):
    b, c = weights(random, 128, 320), weights(random, 320, 64)
    b[:, 7] *= 1000
    c[7] /= 1000
    model = parse(GATED, a=weights(random, 128, 320), b=b, c=c)
    decibels, reasons = outcome(qcc, model, random.normal(size=(30, 128)))
    assert (decibels > 30, reasons) == (True, [None] * 3)


def test_rotating_spreads_outliers_that_nothing_shows(qcc, random):
    a, b = weights(random, 128, 320), weights(random, 128, 320)
    a[5] = b[5] = 0
    model = parse(GATED, a=a, b=b, c=weights(random, 320, 64))
    x = random.normal(size=(30, 128))
    x[:, 5] = 40
    plain = outcome(qcc, model, x, "--skip-pass=rotate-inputs")[0]
    assert outcome(qcc, model, x)[0] > plain + 3


@pytest.mark.parametrize("gain", [10, 100])
def test_a_gain_that_evens_out_a_small_channel(qcc, random, gain):
    gains = np.where(np.arange(128) % 32, 1, gain).astype(F)
    text = "g (float[n,128] x) => (y) { h = RMSNormalization(x, g) y = MatMul(h, w) }"
    model = parse(text, 23, g=gains, w=weights(random, 128, 64))
    assert outcome(qcc, model, random.normal(size=(30, 128)) / gains)[0] > 33


# ---- With data ----


@pytest.mark.parametrize("activation", ["HardSwish", "Softplus", "Tanh"])
def test_channels_are_equalized_through_any_activation(qcc, random, activation):
    sizes = np.where(np.arange(32) % 4, 0.5, 60).astype(F)[:, None, None, None]
    text = f"""g (float[n,16,12,12] x) => (y) {{ a = Conv(x, e) t = {activation}(a) h = Mul(t, s)
        d = Conv<group=32>(h, k) y = Conv(d, p) }}"""
    model = parse(
        text,
        e=weights(random, 32, 16, 1, 1),
        s=sizes[:, 0],
        k=weights(random, 32, 1, 3, 3) / sizes,
        p=weights(random, 16, 32, 1, 1),
    )
    x, data = random.normal(size=(2, 16, 12, 12)), random.normal(size=(24, 16, 12, 12))
    decibels, reasons = outcome(qcc, model, x, "--min-sqnr=0", calibration=data)
    assert (decibels > 22, reasons) == (True, [None] * 3)
    assert outcome(qcc, model, x, "--skip-pass=equalize-channels", calibration=data)[0] < 12


def test_a_few_samples_stretch_no_channel(qcc, random):
    text = "g (float[n,64] x) => (y) { a = Gemm(x, w, b) h = Relu(a) y = MatMul(h, v) }"
    bias = np.full(512, -1.5, F)
    model = parse(text, w=weights(random, 64, 512), b=bias, v=weights(random, 512, 32))
    x, data = random.normal(size=(200, 64)), random.normal(size=(16, 64))
    plain = outcome(qcc, model, x, "--skip-pass=equalize-channels", calibration=data)[0]
    assert outcome(qcc, model, x, calibration=data)[0] > plain - 1


def rows_of_unlike_sizes(random, count):
    return random.normal(size=(count, 64)) * np.where(np.arange(count) % 8, 1, 500)[:, None]


def test_a_model_under_the_floor_is_mended(qcc, random):
    text = "g (float[n,64] x) => (y) { h = MatMul(x, w) y = LpNormalization(h) }"
    model, choice = parse(text, w=weights(random, 64, 32)), qcc.folder / "choice.qconfig"
    x, data = rows_of_unlike_sizes(random, 24), rows_of_unlike_sizes(random, 40)
    assert outcome(qcc, model, x, "--skip-pass=all", calibration=data)[0] < 10
    mended, reasons = outcome(qcc, model, x, f"--save-qconfig={choice}", calibration=data)
    assert (mended > 30, reasons) == (True, [None])
    assert "\nmixed\n" in choice.read_text()
    assert json.loads((qcc.folder / "report.json").read_text())["layers"][0]["reason"].startswith(
        "dynamic"
    )
    assert outcome(qcc, model, x, f"--qconfig={choice}", calibration=data)[0] == mended


def test_what_no_scale_serves_is_mended_with_float(qcc, random):
    w = weights(random, 64, 32)
    text = "g (float[n,64] x) => (y) { h = Abs(x) y = MatMul(h, w) }"
    model, data = parse(text, w=w - w.mean(0)), 500 + random.normal(size=(40, 64))
    decibels, reasons = outcome(qcc, model, data[:20] + 1, calibration=data)
    assert (decibels > 50, reasons) == (True, ["kept for the floor"])
    assert outcome(qcc, model, data, "--qconfig=*=default", calibration=data)[1] == [None]
