"""Small inputs that int8 tools tend to get wrong. Expected values are exact arithmetic."""

import numpy as np
import pytest

from graphs import EVERY_LAYER, parse, save


def f32(*values, shape=None):
    return np.array(values, np.float32).reshape(shape or -1)


def run(qcc, model, *options, **inputs):
    outputs = list(qcc.run(save(qcc, model), inputs, *options).values())
    return outputs[0] if len(outputs) == 1 else outputs


def run_static(qcc, model, layers, *options, **inputs):
    """Calibrates on the inputs themselves, and expects that many layers to become int8."""
    data = qcc.folder / "calibration.npz"
    np.savez(data, **inputs)
    options = (f"--calibrate={data}", EVERY_LAYER, *options)
    summary = qcc.command(save(qcc, model), f"--input={data}", *options).stdout
    assert f"{layers} of {layers} layer" in summary
    return run(qcc, model, *options, **inputs)


def test_all_zero_weight_channel(qcc):
    model = parse(
        """g (float[1,2,1,1] x) => (y) { h = Conv(x, w, b) y = Conv(h, identity) }""",
        w=f32(0, 0, 0.5, 0.25, shape=(2, 2, 1, 1)),
        b=f32(0.75, 0),
        identity=f32(1, 0, 0, 1, shape=(2, 2, 1, 1)),
    )
    y = run_static(qcc, model, 2, x=f32(1, 2, shape=(1, 2, 1, 1)))
    np.testing.assert_allclose(y.ravel(), [0.75, 1], atol=0.02)


@pytest.mark.parametrize(("tail", "layers"), [("Identity(h)", 1), ("MatMul(h, one)", 2)])
def test_bias_too_large_for_int32(qcc, tail, layers):
    model = parse(
        f"g (float[1,2] x) => (y) {{ h = Gemm(x, w, b) y = {tail} }}",
        w=f32(1e-8, -1e-8, shape=(2, 1)),
        b=f32(3),
        one=f32(1, shape=(1, 1)),
    )
    y = run_static(qcc, model, layers, x=f32(0, 2.55, shape=(1, 2)))
    np.testing.assert_allclose(y, [[3]], atol=0.03)


def test_folding_into_a_shared_weight(qcc):
    model = parse(
        """g (float[1,1,1,1] x) => (y, z) {
            h = Conv(x, w)
            y = BatchNormalization<epsilon = 0.0>(h, three, one, zero, one)
            z = Conv(x, w)
        }""",
        w=f32(2, shape=(1, 1, 1, 1)),
        three=f32(3),
        one=f32(1),
        zero=f32(0),
    )
    x = f32(1, shape=(1, 1, 1, 1))
    assert np.ravel(run(qcc, model, "--quantize=none", x=x)).tolist() == [7, 2]
    data = qcc.folder / "calibration.npz"
    np.savez(data, x=np.concatenate([x, x / 2]))
    found = run(qcc, model, f"--calibrate={data}", EVERY_LAYER, x=x)
    np.testing.assert_allclose(np.ravel(found), [7, 2], rtol=0.01)


def test_padding_under_a_zero_point(qcc):
    model = parse(
        "g (uint8[1,1,2,2] x) => (y) { y = ConvInteger<pads = [1,1,1,1]>(x, w, z) }",
        w=np.ones((1, 1, 3, 3), np.uint8),
        z=np.uint8(100),
    )
    assert run(qcc, model, x=np.full((1, 1, 2, 2), 101, np.uint8)).ravel().tolist() == [4] * 4


POOL = "AveragePool<kernel_shape = [3], strides = [3], ceil_mode = 1, count_include_pad = 1>"


def test_pool_window_past_the_edge(qcc):
    x = f32(3, 6, 9, 1, 2, 3, 12, shape=(1, 1, 7))
    model = parse(f"g (float[1,1,7] x) => (y) {{ y = {POOL}(x) }}")
    assert run(qcc, model, x=x).ravel().tolist() == [6, 2, 12]
    model = parse(
        f"""g (float[1,1,7] x) => (y) {{
            q = QuantizeLinear(x, s, z) r = DequantizeLinear(q, s, z) y = {POOL}(r)
        }}""",
        s=np.float32(0.5),
        z=np.uint8(9),
    )
    assert run(qcc, model, x=x).ravel().tolist() == [6, 2, 12]


def test_channel_axis_is_not_0(qcc):
    model = parse(
        "g (float[1,2,1,1] x) => (y) { y = ConvTranspose(x, w) }",
        w=f32(1, 0.01, 100, 1, 0.01, 100, shape=(2, 3, 1, 1)),
    )
    y = run_static(qcc, model, 1, x=f32(1, 2, shape=(1, 2, 1, 1)))
    np.testing.assert_allclose(y.ravel(), [3, 0.03, 300], rtol=0.025)


@pytest.mark.parametrize("masked", [-np.inf, np.finfo(np.float32).min])
def test_infinite_mask_under_calibration(qcc, masked):
    model = parse(
        """g (float[1,4] x) => (y) {
            h = MatMul(x, eye) s = Add(h, mask) p = Softmax(s) y = MatMul(p, eye)
        }""",
        eye=np.eye(4, dtype=np.float32),
        mask=f32(0, 0, masked, masked),
    )
    y = run_static(qcc, model, 2, x=f32(1, 2, 3, 4, shape=(1, 4)))
    np.testing.assert_allclose(y.ravel(), [0.269, 0.731, 0, 0], atol=0.01)


@pytest.mark.parametrize("masked", [-1e4, -1e9, np.finfo(np.float32).min])
def test_masked_feature_map(qcc, masked):
    model = parse(
        """g (float[1,1,1,4] x) => (y, z) {
            h = Conv(x, one) s = Add(h, mask)
            p = MaxPool<kernel_shape = [1,2], strides = [1,2]>(s) y = Conv(p, one)
            r = Relu(s) z = Conv(r, one)
        }""",
        one=f32(1, shape=(1, 1, 1, 1)),
        mask=f32(0, masked, masked, 0),
    )
    y, z = run_static(qcc, model, 3, x=f32(1, 2, 3, 4, shape=(1, 1, 1, 4)))
    np.testing.assert_allclose(y.ravel(), [1, 4], atol=0.05)
    np.testing.assert_allclose(z.ravel(), [1, 0, 0, 4], atol=0.05)


def test_empty_tensor(qcc):
    model = parse(
        """g (float[1,4] x) => (y) {
            none = Slice(x, two, two, one) all = Concat<axis = 1>(x, none) y = MatMul(all, w)
        }""",
        two=[2],
        one=[1],
        w=np.ones((4, 1), np.float32),
    )
    y = run_static(qcc, model, 1, x=f32(1, 2, 3, 4, shape=(1, 4)))
    np.testing.assert_allclose(y, [[10]], atol=0.1)


def quantized(qcc, x, scale, zero_point):
    text = "g (float[n] x) => (y) { y = QuantizeLinear(x, s, z) }"
    return run(qcc, parse(text, s=np.float32(scale), z=zero_point), x=x).tolist()


def test_ties(qcc):
    assert quantized(qcc, f32(1, 3, 5, -1, -3, -5), 2, np.int8(1)) == [1, 3, 3, 1, -1, -1]


def test_overflow_before_the_clamp(qcc):
    assert quantized(qcc, f32(1e10, np.inf, -1e10, -np.inf), 0.25, np.uint8(7)) == [255, 255, 0, 0]


def test_16_bit_saturation(qcc):
    text = "g (uint8[1,2] x) => (y) { y = MatMulInteger(x, w) }"
    model = parse(text, w=np.full((2, 1), 120, np.int8))
    assert run(qcc, model, x=np.full((1, 2), 250, np.uint8)).tolist() == [[60000]]


@pytest.mark.parametrize("length", [1, 63, 64, 65, 257])
def test_vector_body_and_tail_agree(qcc, length):
    ops = {"sum": "Add(a, b)", "product": "Mul(a, b)", "curve": "Sigmoid(a)", "ramp": "Relu(a)"}
    body = " ".join(f"{n}_f = {op} {n} = QuantizeLinear({n}_f, sy, z)" for n, op in ops.items())
    model = parse(
        f"""g (uint8[256,n] x, uint8[256,n] other) => ({", ".join(ops)}) {{
            a = DequantizeLinear(x, sa, z) b = DequantizeLinear(other, sb, z) {body}
        }}""",
        sa=np.float32(0.1),
        sb=np.float32(0.3),
        sy=np.float32(0.2),
        z=np.uint8(120),
    )
    x = np.arange(256, dtype=np.uint8)[:, None].repeat(length, 1)
    results = run(qcc, model, x=x, other=x * np.uint8(7))
    for y in results:
        assert (y == y[:, :1]).all()
    assert np.abs(results[3] - (120 + np.maximum(x - 120.0, 0) / 2)).max() <= 0.5


def test_all_zero_activation(qcc):
    model = parse(
        "g (float[1,3] x) => (y) { h = Relu(x) y = Gemm(h, w, b) }",
        w=f32(1, 2, 3, 4, 5, 6, shape=(3, 2)),
        b=f32(0.5, -1),
    )
    x = f32(-1, -2, -3, shape=(1, 3))
    assert run(qcc, model, "--quantize=dynamic", EVERY_LAYER, x=x).tolist() == [[0.5, -1]]
    assert run_static(qcc, model, 1, x=x).tolist() == [[0.5, -1]]


@pytest.mark.parametrize("source", ["Identity(x)", "MatMul(xr, eye)"])
def test_relu_is_not_dropped(qcc, source):
    model = parse(
        f"""g (float[1,2] x) => (y) {{
            xq = QuantizeLinear(x, s, z) xr = DequantizeLinear(xq, s, z)
            eye = DequantizeLinear(twos, s, z)
            h = {source} r = Relu(h) q = QuantizeLinear(r, s, z) y = DequantizeLinear(q, s, z)
        }}""",
        s=np.float32(0.5),
        z=np.int8(0),
        twos=2 * np.eye(2, dtype=np.int8),
    )
    assert run(qcc, model, x=f32(2, -3, shape=(1, 2))).tolist() == [[2, 0]]


def test_a_rewrite_keeps_an_attribute(qcc):
    model = parse(
        """g (uint8[1,1] x) => (y) {
            a = DequantizeLinear(x, s) b = DequantizeLinear(four, s) c = DequantizeLinear(ten, s)
            h = Gemm<alpha = 2.0>(a, b, c) y = QuantizeLinear(h, s)
        }""",
        s=np.float32(1),
        four=np.int8([[4]]),
        ten=np.int32([10]),
    )
    assert run(qcc, model, x=np.uint8([[3]])).tolist() == [[34]]


@pytest.mark.parametrize("source", ["Identity(x)", "DequantizeLinear(q, s, z)"])
def test_a_rewrite_keeps_the_padding_value(qcc, source):
    model = parse(
        f"""g (float[1,1,2,2] x) => (y) {{
            q = QuantizeLinear(x, s, z) h = {source} p = Pad(h, pads)
            y = MaxPool<kernel_shape = [2,2], strides = [2,2]>(p)
        }}""",
        s=np.float32(1),
        z=np.int8(20),
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
    )
    assert run(qcc, model, x=np.full((1, 1, 2, 2), -5, np.float32)).ravel().tolist() == [0] * 4


def test_unlike_values_do_not_share_a_scale(qcc):
    model = parse(
        """g (float[1,1,1,64] x) => (y) {
            boxes = Conv(x, wide) scores = Conv(x, narrow)
            both = Concat<axis = 1>(boxes, scores) y = Reshape(both, shape)
        }""",
        wide=f32(640, shape=(1, 1, 1, 1)),
        narrow=f32(1, shape=(1, 1, 1, 1)),
        shape=[2, 64],
    )
    x = np.linspace(0, 1, 64, dtype=np.float32)
    y = run_static(qcc, model, 2, x=x.reshape(1, 1, 1, 64))
    np.testing.assert_allclose(y[1], x, atol=0.01)


def test_parts_that_are_split_again_keep_their_scales(qcc):
    model = parse(
        """g (float[1,1,1,64] x) => (y, z) {
            boxes = Conv(x, wide) scores = Conv(x, one) both = Concat<axis = 1>(boxes, scores)
            a, b = Split<axis = 1>(both, sizes) y = Conv(a, one) z = Conv(b, one)
        }""",
        wide=f32(640, shape=(1, 1, 1, 1)),
        one=f32(1, shape=(1, 1, 1, 1)),
        sizes=[1, 1],
    )
    x = np.linspace(0, 1, 64, dtype=np.float32)
    _, scores = run_static(qcc, model, 4, x=x.reshape(1, 1, 1, 64))
    np.testing.assert_allclose(scores.ravel(), x, atol=0.01)
