"""Cutting a model at inner values."""

import pickle

import numpy as np
import pytest

import qcc
from graphs import floats, parse, save
from runs import in_float

X, W = floats(2, 4), floats(4, 3)
MODEL = parse(
    """g (float[n, 4] x, string[n] text) => (y) {
        [layer] h = MatMul(x, w)
        r = Relu(h)
        y = local.Unknown(r, text)
    }""",
    w=W,
)


def test_command(qcc):
    found = qcc.run(save(qcc, MODEL), {"x": X}, "--quantize=none", "--outputs=r,h")
    assert list(found) == ["r", "h"]
    np.testing.assert_allclose(found["h"], X @ W, atol=1e-6)
    np.testing.assert_array_equal(found["r"], np.maximum(found["h"], 0))


def test_python_drops_what_is_no_longer_needed():
    model = pickle.loads(pickle.dumps(in_float(MODEL, outputs=["h", "x"])))
    assert [port.name for port in model.inputs + model.outputs] == ["x", "h", "x"]
    np.testing.assert_allclose(model(X)[0], X @ W, atol=1e-6)


def test_name_with_a_comma():
    model = parse("g (float[2, 4] x) => (x) { y = Neg(x) }")
    model.graph.node[0].output[0] = "a,b"
    np.testing.assert_array_equal(in_float(model, outputs="a,b", interpret=True)(X), -X)


def test_each_cut_has_its_own_entry_in_the_cache(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(MODEL.SerializeToString())
    for name in ("h", "r", "h"):
        model = qcc.compile(path, outputs=name, cache=True, cache_dir=tmp_path / "cache")
        assert [port.name for port in model.outputs] == [name]
    assert list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize(
    ("source", "names", "message"),
    [
        (MODEL, "h,ghost", "names 'ghost', but the main graph has no such value"),
        (MODEL, "h,", "names '', but"),
        (MODEL, "layer", "the node of that name gives 'h'"),
        (b"module @m { method @forward(%self, %x: f32[2]) { return %x } }", "x", "an ONNX model"),
    ],
    ids=["unknown", "empty", "node", "qir"],
)
def test_bad_cut(source, names, message):
    with pytest.raises(qcc.UsageError, match=message):
        in_float(source, outputs=names)
