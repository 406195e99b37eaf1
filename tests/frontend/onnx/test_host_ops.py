"""Custom operators that Python supplies."""

import gc
import pickle

import numpy as np
import pytest

import qcc
from graphs import floats, parse
from runs import in_float

X, W = floats(8, 64), floats(64, 16) / 8
MODEL = parse(
    """g (float[n, 64] x) => (y, int64[n] best) {
        s, best = local.Swish<beta = 1.5, mode = "fast", steps = [1, 2]>(x)
        y = MatMul(s, w)
    }""",
    w=W,
)


def swish(x, *, beta, mode, steps):
    assert (mode, steps) == ("fast", [1, 2])
    return x / (1 + np.exp(-beta * x)), x.argmax(1)


EXPECTED = swish(X, beta=1.5, mode="fast", steps=[1, 2])[0] @ W


@pytest.mark.parametrize("interpret", [False, True])
def test_operator(interpret):
    ops = {"local.Swish": lambda x, **attributes: swish(x, **attributes)}
    model = in_float(MODEL, host_ops=ops, interpret=interpret)
    ops.clear()
    gc.collect()
    y, best = model(X)
    np.testing.assert_allclose(y, EXPECTED, atol=1e-5)
    np.testing.assert_array_equal(best, X.argmax(1))


def test_calibrating_saving_and_loading(tmp_path):
    ops = {"local.Swish": swish}
    model = qcc.compile(MODEL, calibrate=[X, X], qconfig="*=default", host_ops=ops, progress=False)
    assert [layer.weight_dtype for layer in model.layers] == [np.int8]
    np.testing.assert_allclose(model(X)[0], EXPECTED, atol=0.1)
    model.save(tmp_path / "m.qmod")
    np.testing.assert_array_equal(qcc.load(tmp_path / "m.qmod", host_ops=ops)(X)[0], model(X)[0])
    with pytest.raises(qcc.UsageError, match="a pickle cannot hold host_ops"):
        pickle.dumps(model)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x, **_: {}["key"], KeyError, "key"),
        (lambda x, **_: x, qcc.UsageError, "expected 2 results from local.Swish, found 1"),
        (lambda x, **_: (x[0], x), qcc.UsageError, r"expected float32\[8, 64\].*\[64\]"),
        (lambda x, **_: (x, x[:, 0]), qcc.UsageError, r"expected int64\[8\].*float32\[8\]"),
        (None, qcc.UsageError, "an operator's name and a function"),
    ],
)
def test_failure(function, error, message):
    with pytest.raises(error, match=message):
        in_float(MODEL, host_ops={"local.Swish": function}, interpret=True)(X)
