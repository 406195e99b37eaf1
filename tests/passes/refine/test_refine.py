"""What each accuracy pass buys on a model made for it, against NumPy or ONNX Runtime's float."""

import json

import numpy as np
import pytest

from graphs import EVERY_LAYER, floats, parse, reference, save

SAME = "<pads = [1,1,1,1]>"


def sqnr(expected, found):
    return 10 * np.log10(np.sum(expected**2) / np.sum((expected - found) ** 2))


def calibration(qcc, inputs):
    np.savez(qcc.folder / "samples.npz", **inputs)
    return f"--calibrate={qcc.folder / 'samples.npz'}"


def with_and_without(qcc, model, inputs, name, *options):
    """The SQNR with the pass, and without it."""
    path, expected = save(qcc, model), reference(model, inputs)["y"]
    skips = [], [f"--skip-pass={name}"]
    runs = (qcc.run(path, inputs, EVERY_LAYER, *options, *skip) for skip in skips)
    return [sqnr(expected, outputs["y"]) for outputs in runs]


def kernel_count(qcc, path, *options):
    plan = qcc.command(path, "--print-after=plan-memory", EVERY_LAYER, *options).stderr
    return plan.count("= fused")


def block():
    gain, bias = np.ones(32, np.float32), floats(32, seed=1) / 8
    gain[3], bias[7] = 40, 30
    weight = floats(32, 32, seed=2)
    weight[[3, 7]] /= 40
    text = """g (float[n,32] x) => (y, h) {
        h = LayerNormalization(x, gain, bias) y = MatMul(h, w) }"""
    return parse(text, gain=gain, bias=bias, w=weight)


def test_smoothing_tames_outliers_in_the_same_kernels(qcc):
    smooth, plain = with_and_without(qcc, block(), {"x": floats(64, 32)}, "smooth-outliers")
    assert smooth > plain + 12
    path = save(qcc, block())
    assert kernel_count(qcc, path) == kernel_count(qcc, path, "--skip-pass=all")


def test_rotating_keeps_the_product(qcc):
    text = "g (float[n,128] x) => (y) { a = MatMul(x, w) b = MatMul(x, v) y = Mul(a, b) }"
    model = parse(text, w=floats(128, 16), v=floats(128, 16, seed=1))
    rotated, plain = with_and_without(qcc, model, {"x": floats(64, 128)}, "rotate-inputs")
    assert rotated > 35 and rotated != plain


def language_model():
    table, gain = floats(500, 32), np.float32([9, *31 * [1]])
    text = """g (int64[n] ids) => (y, rows) {
        rows = Gather(table, ids) h = LayerNormalization(rows, gain) y = MatMul(h, tied) }"""
    return parse(text, table=table, gain=gain, tied=table.T.copy())


@pytest.mark.parametrize("preset", ["default", "compact"])
def test_a_device_gets_the_same_bits(qcc, preset):
    path, inputs = save(qcc, language_model()), {"ids": np.arange(0, 500, 7)}
    prepared, option = qcc.folder / "prepared.qmod", f"--qconfig={preset}"
    qcc.command(path, option, "--quantize=prepare-on-device", "-o", prepared)
    expected = qcc.run(path, inputs, option, "--interpret")["y"]
    np.testing.assert_array_equal(qcc.run(prepared, inputs)["y"], expected)


def test_a_table_is_rounded_by_rows(qcc):
    table = floats(50, 24) * np.logspace(-3, 3, 50, dtype=np.float32)[:, None]
    model = parse("g (int64[a,b] ids) => (y) { y = Gather(table, ids) }", table=table)
    ids = np.arange(-50, 50).reshape(4, 25)
    scales = np.abs(table).max(1, keepdims=True) / np.float32(127.5)
    expected = (np.clip(np.rint(table * (1 / scales)), -128, 127) * scales)[ids]
    found = qcc.run(save(qcc, model), {"ids": ids}, "--qconfig=compact")["y"]
    np.testing.assert_array_equal(found, expected)


def test_a_tied_table_is_stored_once(qcc):
    path, inputs = save(qcc, language_model()), {"ids": np.arange(500)}
    saved = qcc.folder / "compact.qmod"
    qcc.command(path, "--qconfig=compact", "-o", saved)
    data = saved.read_bytes()
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    assert [t["dtype"] for t in header.values() if t.get("shape") == [500, 32]] == ["I8"]
    expected, found = reference(language_model(), inputs), qcc.run(saved, inputs)
    assert min(sqnr(expected[name], found[name]) for name in expected) > 30


def test_the_report_says_that_a_layer_is_tied(qcc):
    path, report = save(qcc, language_model()), qcc.folder / "report.json"
    qcc.run(path, {"ids": np.arange(9)}, "--qconfig=compact", f"--report={report}")
    [layer] = json.loads(report.read_text())["layers"]
    assert layer["reason"] == "it shares an embedding table's codes"


def test_a_table_with_a_padding_row_is_not_tied_to_a_layer_without_one(qcc):
    weight = floats(20, 16)
    table = weight * (np.arange(20) > 0)[:, None]
    text = "g (int64[n] ids) => (y, rows) { rows = Gather(table, ids) y = MatMul(rows, w) }"
    path = save(qcc, parse(text, table=table, w=weight.T.copy()))
    rows = qcc.run(path, {"ids": np.arange(20)}, "--qconfig=compact")["rows"]
    assert not rows[0].any()
    assert sqnr(table, rows) > 40


def test_the_bias_takes_back_the_mean_error(qcc):
    """Inputs that are codes already leave only the weights' error."""
    x = np.random.default_rng(0).integers(200, 256, (256, 64)).astype(np.float32)
    weight = floats(64, 8)
    path = save(qcc, parse("g (float[n,64] x) => (y) { y = MatMul(x, w) }", w=weight))
    scales = np.abs(weight).max(0) / np.float32(127.5)
    rounded = np.clip(np.rint(weight * (1 / scales)), -128, 127) * scales
    expected = x @ rounded + x.mean(0) @ (weight - rounded)
    found = qcc.run(path, {"x": x}, calibration(qcc, {"x": x}))["y"]
    assert np.abs(expected - x @ rounded).max() > 1
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_each_group_is_corrected_by_its_own_means(qcc):
    x = np.random.default_rng(0).integers(200, 256, (16, 2, 32, 16)).astype(np.float32)
    x[:, 1] -= 200
    weight = floats(2, 4, 32)
    text = "g (float[n,64,4,4] x) => (y) { y = Conv<group = 2>(x, w) }"
    path, inputs = save(qcc, parse(text, w=weight.reshape(8, 32, 1, 1))), x.reshape(16, 64, 4, 4)
    scales = np.abs(weight).max(2, keepdims=True) / np.float32(127.5)
    rounded = np.clip(np.rint(weight * (1 / scales)), -128, 127) * scales
    expected = rounded @ x + (weight - rounded) @ x.mean((0, 3))[..., None]
    found = qcc.run(path, {"x": inputs}, calibration(qcc, {"x": inputs}))["y"]
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=0.01)


@pytest.mark.parametrize(("size", "reach"), [(1, 1), (4, 12)])
def test_the_bias_takes_back_nothing_for_taps_on_padding(qcc, size, reach):
    """Only the middle tap ever meets the image."""
    window = f"<pads = {[reach] * 4}, dilations = {[reach] * 2}>"
    text = f"g (float[n,32,{size},{size}] x) => (y) {{ y = Conv{window}(x, w) }}"
    model, inputs = parse(text, w=floats(32, 32, 3, 3)), {"x": abs(floats(16, 32, size, size)) + 1}
    options = calibration(qcc, inputs), "--skip-pass=balance-rounding"
    corrected, plain = with_and_without(qcc, model, inputs, "correct-bias", *options)
    assert corrected >= plain


def test_a_flat_image_meets_half_a_step_of_error(qcc):
    weight = floats(16, 1, 5, 5)
    path = save(qcc, parse("g (float[n,1,5,5] x) => (y) { y = Conv(x, w) }", w=weight))
    inputs = {"x": np.full((1, 1, 5, 5), 255, np.float32)}
    white_and_black = {"x": np.concatenate([inputs["x"], 0 * inputs["x"]])}
    options = calibration(qcc, white_and_black), "--skip-pass=correct-bias"
    step = np.abs(weight).max((1, 2, 3)) / 127.5

    def worst_error(*skip):
        found = qcc.run(path, inputs, *options, *skip)["y"].ravel() / 255
        return np.abs((found - weight.sum((1, 2, 3))) / step).max()

    assert worst_error() <= 0.501
    assert worst_error("--skip-pass=balance-rounding") > 1.5


SIZES = np.float32([1, 1 / 64] * 4)
UNEQUAL = {
    "residual": f"""a = Conv{SAME}(x, narrow) r = Relu(a) c = Conv(r, both) d = Add(c, r)
        p = MaxPool<kernel_shape = [2,2]>(d) y = Conv(p, wide)""",
    "depthwise": "a = Conv(x, narrow) r = LeakyRelu(a) y = Conv<group = 8>(r, each)",
    "cat": """a = Conv(x, plain) s = Tanh(a) t = Mul(s, small) b = Conv(x, plain)
        c = Concat<axis = 1>(b, t) y = Conv(c, joined)""",
}


def unequal(body):
    rows, columns = SIZES[:, None, None, None], SIZES[:, None, None]
    constants = {
        "narrow": floats(8, 3, 3, 3) * rows,
        "both": floats(8, 8, 1, 1, seed=1) * rows / columns / 3,
        "wide": floats(8, 8, 1, 1, seed=2) / columns,
        "each": floats(8, 1, 3, 3, seed=3) / rows,
        "plain": floats(8, 3, 3, 3, seed=4) / 5,
        "small": np.float32(0.01),
        "joined": floats(8, 16, 1, 1, seed=5) * np.repeat(np.float32([1, 100]), 8)[:, None, None],
    }
    used = {name: value for name, value in constants.items() if f"{name})" in body}
    return parse(f"g (float[n,3,8,8] x) => (y) {{ {body} }}", **used)


@pytest.mark.parametrize("name", UNEQUAL)
def test_narrow_channels_are_stretched_in_the_same_kernels(qcc, name):
    model, inputs = unequal(UNEQUAL[name]), {"x": floats(16, 3, 8, 8, seed=9)}
    data = calibration(qcc, inputs)
    equal, plain = with_and_without(qcc, model, inputs, "equalize-channels", data)
    assert equal > plain + 12
    path = save(qcc, model)
    assert kernel_count(qcc, path, data) == kernel_count(qcc, path, data, "--skip-pass=all")


def equalized_and_not(qcc, body):
    inputs = {"x": floats(4, 3, 8, 8, seed=9)}
    options = calibration(qcc, inputs), "--interpret"
    return with_and_without(qcc, unequal(body), inputs, "equalize-channels", *options)


@pytest.mark.parametrize("step", ["Tanh(a)", "Max(a, small)", "Mul(a, a)", "Softmax<axis=1>(a)"])
def test_channels_are_stretched_after_an_op_that_would_change_a_factor(qcc, step):
    equal, plain = equalized_and_not(qcc, f"a = Conv(x, narrow) r = {step} y = Conv(r, wide)")
    assert equal > max(plain + 3, 30)


TWO_READERS = "a = Conv(x, narrow) r = Relu(a) c = Conv(r, wide) t = {}(r) y = Concat<axis=1>(c, t)"


def test_a_factor_is_undone_for_an_elementwise_reader(qcc):
    equal, plain = equalized_and_not(qcc, TWO_READERS.format("Tanh"))
    assert equal > max(plain + 12, 30)


def test_no_channel_is_stretched_if_one_reader_cannot_undo_it(qcc):
    body = TWO_READERS.format("Softmax<axis=1>")
    path, inputs = save(qcc, unequal(body)), {"x": floats(4, 3, 8, 8, seed=9)}
    options = calibration(qcc, inputs), EVERY_LAYER, "--interpret"
    expected = qcc.run(path, inputs, *options, "--skip-pass=equalize-channels")["y"]
    np.testing.assert_array_equal(qcc.run(path, inputs, *options)["y"], expected)


def test_a_sigmoid_keeps_small_results(qcc):
    text = "g (float[n,16] x) => (y) { s = Sigmoid(x) y = MatMul(s, w) }"
    model, inputs = parse(text, w=floats(16, 4)), {"x": floats(64, 16) / 2 - 9}
    found = qcc.run(save(qcc, model), inputs, calibration(qcc, inputs), EVERY_LAYER)["y"]
    assert sqnr(reference(model, inputs)["y"], found) > 30
