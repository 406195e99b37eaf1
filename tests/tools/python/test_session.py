"""qcc.InferenceSession, against ONNX Runtime's."""

import numpy as np
import onnx
import onnxruntime
import pytest

import qcc
from graphs import floats, parse

X = floats(3, 4)


def sessions(model):
    contents = model.SerializeToString()
    return qcc.InferenceSession(contents), onnxruntime.InferenceSession(contents)


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


@pytest.fixture(scope="module")
def pair():
    model = parse(
        """network (float[n, 4] x, int64[?] i, float16[2] h, float[4, 5] w)
                => (float[n, 5] y, int64[?] j, float16[2] g, bool any) {
             y = MatMul(x, w)  j = Neg(i)  g = Add(h, h)
             most = ReduceMax<keepdims = 0>(x)  any = Cast<to = 9>(most) }""",
        w=floats(4, 5),
    )
    model.producer_name, model.domain, model.doc_string = "maker", "org.example", "Größe"
    model.model_version, model.graph.doc_string = 7, "a graph"
    onnx.helper.set_model_props(model, {"character": "一\n二\n ", "empty": ""})
    return sessions(model)


FEED = {"x": X, "i": np.array([1, -2]), "h": np.array([1.5, 60000], np.float16)}


def test_inputs_and_outputs(pair):
    own, peer = pair
    assert described(own.get_inputs()) == described(peer.get_inputs())
    assert described(own.get_outputs()) == described(peer.get_outputs())


def test_metadata(pair):
    own, peer = (session.get_modelmeta() for session in pair)
    assert len(vars(own)) == 7
    assert vars(own) == {name: getattr(peer, name) for name in vars(own)}


@pytest.mark.parametrize("names", [None, [], ["g"], ["any", "y", "any"]])
def test_run(pair, names):
    found, expected = (session.run(names, FEED) for session in pair)
    assert type(found) is list
    for a, b in zip(found, expected, strict=True):
        assert (type(a), a.dtype, a.shape) == (type(b), b.dtype, b.shape)
        np.testing.assert_allclose(a, b, atol=1e-5)


def test_results_outlive_the_next_run(pair):
    (first,) = pair[0].run(["j"], FEED)
    pair[0].run(output_names=["j"], input_feed=FEED | {"i": [5, 6]}, run_options=None)
    assert first.tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [(["z"], FEED, "no output 'z'"), (None, {"x": X}, "'i'"), (None, FEED | {"x": X.T}, "'x'")],
)
def test_mistakes(pair, names, feed, message):
    with pytest.raises(ValueError, match=message):
        pair[0].run(names, feed)


@pytest.mark.parametrize(
    ("kind", "classes", "keys"),
    [
        ("string", 'classlabels_strings = ["no", "yes"]', 'classlabels_strings = ["no", "yes"]'),
        ("int64", "classlabels_ints = [7, -3]", "classlabels_int64s = [7, -3]"),
    ],
)
def test_classifier(kind, classes, keys):
    model = parse(
        f"""m (float[n, 4] x) => ({kind}[n] label, seq(map({kind}, float)) chances) {{
              label, p = ai.onnx.ml.LinearClassifier<{classes}, intercepts = [0.0, 0.5],
                  coefficients = [1.0, 2.0, 3.0, -4.0, -1.0, 0.5, -2.0, 1.0]>(x)
              chances = ai.onnx.ml.ZipMap<{keys}>(p) }}"""
    )
    own, peer = sessions(model)
    assert described(own.get_outputs()) == described(peer.get_outputs())
    (labels, maps), expected = own.run(None, {"x": X}), peer.run(None, {"x": X})
    assert (labels.dtype, labels.tolist()) == (expected[0].dtype, expected[0].tolist())
    assert maps == [pytest.approx(row, abs=1e-5) for row in expected[1]]


def test_labels_from_a_tensor_of_strings():
    model = parse(
        """m (float[n, 4] x) => (string[n] label) {
             best = ArgMax<axis = 1>(x)
             picked = ai.onnx.ml.ArrayFeatureExtractor(classes, best)
             label = Reshape(picked, flat) }""",
        classes=np.array(["a", "b", "ç", "d"], object),
        flat=[-1],
    )
    own, peer = (session.run(None, {"x": X})[0].tolist() for session in sessions(model))
    assert own == peer


def test_arguments_and_defaults(tmp_path):
    model = parse("m (float[n, 256] x) => (y) { y = MatMul(x, w) }", w=floats(256, 256))
    onnx.save(model, path := tmp_path / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = qcc.InferenceSession(path, options, [("CPUExecutionProvider", {})], None)
    assert described(session.get_outputs()) == [("y", "tensor(float)", ["n", 256])]
    assert [layer.weight_dtype for layer in session.model.layers] == [np.int8]
    in_float = qcc.InferenceSession(str(path), sess_options=options, quantize="none")
    assert [layer.weight_dtype for layer in in_float.model.layers] == [np.float32]


def test_what_optimum_asks_for(digits):
    session = qcc.InferenceSession(digits.path)
    session.set_providers(["CPUExecutionProvider"], provider_options=[{}])
    assert session.get_provider_options() == {session.get_providers()[0]: {}}
    assert session._model_path == str(digits.path)


def test_a_saved_model(digits):
    session = qcc.InferenceSession(digits.path)
    (port,) = session.get_inputs()
    assert (port.type, port.shape[1:]) == ("tensor(float)", [64])
    assert digits.sqnr(session.run(None, {port.name: digits.pixels})[0]) > 30
