"""ONNX Runtime's ReduceMin and ReduceMax skip NaN, and an export must not."""

import numpy as np
import pytest

from exports import export
from graphs import EVERY_LAYER, floats, parse, reference, save


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("op", "expected"), [("ReduceMax", np.max), ("ReduceMin", np.min)])
def test_an_extreme(qcc, op, expected, dtype):
    element = "float" if dtype is np.float32 else "double"
    text = f"g ({element}[4, 19] x) => (y) {{ y = {op}<keepdims = 0>(x, axes) }}"
    _, model = export(qcc, save(qcc, parse(text, axes=np.int64([1]))))
    x = floats(4, 19).astype(dtype)
    x[0, 3], x[1, 18], x[2, 4:6] = np.nan, np.nan, (np.inf, -np.inf)
    np.testing.assert_array_equal(reference(model, {"x": x})["y"], expected(x, 1), strict=True)


@pytest.mark.parametrize("optimized", [False, True])
def test_dynamic_layers(qcc, optimized):
    text = "g (float[4, 32] x) => (y) { h = MatMul(x, w) r = Relu(h) y = MatMul(r, w) }"
    _, model = export(
        qcc, save(qcc, parse(text, w=floats(32, 32))), "--quantize=dynamic", EVERY_LAYER
    )
    x = floats(4, 32)
    expected = reference(model, {"x": x}, optimized)["y"]
    x[1, 5] = expected[1] = np.nan
    np.testing.assert_array_equal(reference(model, {"x": x}, optimized)["y"], expected)
