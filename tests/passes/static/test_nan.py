"""A sample that holds NaN comes out of a static model as NaN, and leaves the others alone."""

import numpy as np
import pytest

from exports import export
from graphs import EVERY_LAYER, floats, parse, reference, save

WEIGHTS = {"w": floats(8, 8), "v": floats(8, 8, seed=1), "k": floats(8, 8, 3, 3)}
MODELS = {
    "rows": ((4, 8), "h = MatMul(x, w) r = Relu(h) y = MatMul(r, v)"),
    "tokens": ((4, 5, 8), "h = MatMul(x, w) r = Tanh(h) y = MatMul(r, v)"),
    "images": (
        (4, 8, 8, 8),
        "a = Conv<pads = [1, 1, 1, 1]>(x, k) r = Relu(a) m = MaxPool<kernel_shape = [2, 2]>(r) "
        "b = Conv(m, k) p = GlobalAveragePool(b) f = Flatten(p) y = MatMul(f, w)",
    ),
    "transposed": ((4, 8), "h = MatMul(x, w) t = Transpose(h) y = Transpose(t)"),
}


def calibrated(qcc, shape, nodes, x):
    source = save(qcc, parse(f"g (float{list(shape)} x) => (y) {{ {nodes} }}", **WEIGHTS))
    np.savez(qcc.folder / "data.npz", x=x)
    model = qcc.folder / "static.qmod"
    qcc.command(source, f"--calibrate={qcc.folder / 'data.npz'}", EVERY_LAYER, "-o", model)
    return model


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("engine", ["-O0", "-O2", "--interpret"])
def test_only_its_own_sample_is_spoiled(qcc, name, engine):
    shape, nodes = MODELS[name]
    x = floats(*shape)
    model = calibrated(qcc, shape, nodes, x)
    expected = qcc.run(model, {"x": x}, engine)["y"]
    assert np.isfinite(expected).all()
    place = (2, 3) if name == "tokens" else (2,)
    x[place].flat[5] = expected[place] = np.nan
    np.testing.assert_array_equal(qcc.run(model, {"x": x}, engine)["y"], expected)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("optimized", [False, True])
def test_an_export_keeps_it(qcc, name, optimized):
    shape, nodes = MODELS[name]
    x = floats(*shape)
    _, model = export(qcc, calibrated(qcc, shape, nodes, x))
    x[0].flat[:2] = np.inf, -np.inf
    expected = reference(model, {"x": x}, optimized)["y"]
    assert np.isfinite(expected).all()
    place = (2, 3) if name == "tokens" else (2,)
    x[place].flat[5] = expected[place] = np.nan
    np.testing.assert_array_equal(reference(model, {"x": x}, optimized)["y"], expected)


def test_nan_that_the_model_makes(qcc):
    x = abs(floats(4, 8)) + 1
    model = calibrated(
        qcc,
        x.shape,
        "h = MatMul(x, w) e = Abs(h) s = Sub(x, e) t = Add(s, e) l = Log(t) y = MatMul(l, v)",
        x,
    )
    x[1, 0] = -1
    assert np.isnan(qcc.run(model, {"x": x})["y"]).all(1).tolist() == [False, True, False, False]


def test_nan_that_the_model_replaces(qcc):
    x = floats(4, 8)
    nodes = "n = IsNaN(x) z = Constant<value_float = 0.0>() c = Where(n, z, x) y = MatMul(c, w)"
    model = calibrated(qcc, x.shape, nodes, x)
    x[1, 0] = 0
    expected = qcc.run(model, {"x": x})["y"]
    x[1, 0] = np.nan
    np.testing.assert_array_equal(qcc.run(model, {"x": x})["y"], expected)


def test_nan_that_passes_a_float_op_first(qcc):
    x = floats(4, 8)
    model = calibrated(qcc, x.shape, "s = Sin(x) y = MatMul(s, w)", x)
    x[1, 0] = np.nan
    assert np.isnan(qcc.run(model, {"x": x})["y"]).all(1).tolist() == [False, True, False, False]
