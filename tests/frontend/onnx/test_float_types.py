"""Doubles stay doubles, and a cast to a 16-bit float rounds."""

import ml_dtypes
import numpy as np
import pytest

from graphs import parse, save

HALVES = {10: np.float16, 16: ml_dtypes.bfloat16}
EDGES = [
    0,
    -0.0,
    2049,
    2051,
    65519.99,
    65520,
    -7e4,
    2.0**-25,
    1.1 * 2.0**-25,
    3.4e38,
    np.inf,
    np.nan,
]


def test_time_of_day(qcc):
    model = parse(
        "g (double[3] x) => (y) { t = Add(x, start) y = Mod<fmod = 1>(t, day) }",
        start=np.float64(1767225600),
        day=np.float64(86400),
    )
    y = qcc.run(save(qcc, model), {"x": np.array([1, 30, 59.5])})["y"]
    np.testing.assert_array_equal(y, np.array([1, 30, 59.5]), strict=True)


def test_a_layer_of_doubles_is_not_quantized(qcc):
    w, x = np.random.default_rng(0).normal(size=(2, 64, 64))
    model = save(qcc, parse("g (double[n, 64] x) => (y) { y = MatMul(x, w) }", w=w))
    np.testing.assert_allclose(qcc.run(model, {"x": x})["y"], x @ w, atol=1e-13)


@pytest.mark.parametrize("exported", [False, True])
def test_doubles_are_interpolated(qcc, exported):
    resize = 'Resize<mode = "linear", coordinate_transformation_mode = "align_corners">'
    text = f"g (double[1, 1, 1, 2] x) => (y) {{ y = {resize}(x, , , sizes) }}"
    path = save(qcc, parse(text, sizes=np.int64([1, 1, 1, 4])))
    if exported:
        qcc.command(path, "-o", path := qcc.folder / "exported.onnx")
    y = qcc.run(path, {"x": np.array([[[[1e9, 1e9 + 1]]]])})["y"]
    np.testing.assert_allclose(y.ravel(), 1e9 + np.arange(4) / 3, rtol=1e-15)


@pytest.mark.parametrize("to", HALVES)
def test_casts_round_and_overflow(qcc, to):
    bits = np.random.default_rng(to).integers(0, 2**32, 20000, np.uint32)
    x = np.concatenate([np.float32(EDGES), bits.view(np.float32)])
    model = parse(f"g (float[n] x) => (y) {{ h = Cast<to = {to}>(x) y = Cast<to = 1>(h) }}")
    with np.errstate(all="ignore"):
        expected = x.astype(HALVES[to]).astype(np.float32)
    y = qcc.run(save(qcc, model), {"x": x})["y"]
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(np.signbit(y[:2]), [False, True])


def test_a_double_is_rounded_once(qcc):
    model = parse("g (double[1] x) => (y) { y = Cast<to = 10>(x) }")
    assert qcc.run(save(qcc, model), {"x": np.array([2049 + 1e-9])})["y"] == 2050


@pytest.mark.parametrize(("like", "expected"), [("Neg(half)", 2048), ("Cast<to = 1>(half)", 2049)])
def test_cast_like_follows_the_type_that_the_file_means(qcc, like, expected):
    model = parse(
        f"g (float[1] x, float16[1] half) => (y) {{ like = {like} y = CastLike(x, like) }}"
    )
    inputs = {"x": np.float32([2049]), "half": np.float32([1])}
    assert qcc.run(save(qcc, model), inputs)["y"] == expected
