"""LSTM, GRU and RNN, each compiled once and run at several lengths, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import QuantType, quantize_dynamic

import qcc as package
from graphs import reference
from recurrent_models import GATES, MALFORMED, Layer, malformed
from runs import check_runs, in_float

DIRECTIONS = ["forward", "reverse", "bidirectional"]


def check(layer):
    check_runs(layer.model, layer.feeds(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("given", ["", "b h c", "b lengths h c p"])
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("op", GATES)
def test_layer(op, direction, given):
    check(Layer(op, given, direction=direction))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {"clip": 0.5}),
        ("GRU", {"clip": 0.5}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.5}),
        ("RNN", {"activations": ["Relu", "Sigmoid"]}),
        ("GRU", {"activations": ["Sigmoid", "Softsign", "Sigmoid", "Relu"]}),
        (
            "GRU",
            {
                "activations": ["HardSigmoid", "ScaledTanh", "Sigmoid", "Elu"],
                "activation_alpha": [0.3, 0.9, 0.5],
                "activation_beta": [0.4, 1.2],
            },
        ),
        (
            "LSTM",
            {
                "activations": [
                    "HardSigmoid",
                    "LeakyRelu",
                    "Affine",
                    "Sigmoid",
                    "ThresholdedRelu",
                    "Tanh",
                ],
                "activation_alpha": [0.2, 0.1, 0.25, 0.05],
                "activation_beta": [0.5, 0.125],
            },
        ),
    ],
    ids=str,
)
def test_attributes(op, attributes):
    check(Layer(op, "b h c p", direction="bidirectional", **attributes))


@pytest.mark.parametrize("op", GATES)
def test_batch_first(op):
    """ONNX Runtime has only the other layout, so it is given the same data transposed."""
    plain, first = (Layer(op, "b lengths h c", direction=DIRECTIONS[2], layout=x) for x in (0, 1))

    def swapped(arrays):
        return {name: a.swapaxes(0, 1) if a.ndim == 3 else a for name, a in arrays.items()}

    def oracle(_, feed):
        expected = swapped(reference(plain.model, swapped(feed)))
        return expected | {"y": expected["y"].transpose(2, 0, 1, 3)}

    check_runs(first.model, map(swapped, plain.feeds()), oracle, rtol=1e-4, atol=1e-4)


def test_no_steps_leave_the_states_as_they_were():
    layer = Layer("LSTM", "b h c", direction="bidirectional")
    feed = layer.feed(0, 2)
    found = in_float(layer.model).run(feed)
    assert found["y"].shape == (0, 2, 2, 6)
    np.testing.assert_array_equal([found["last_h"], found["last_c"]], [feed["h"], feed["c"]])


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("length", [-1, 8])
def test_a_length_outside_the_sequence_is_an_error(op, length):
    layer = Layer(op, "lengths")
    with pytest.raises(package.Error, match="'layer'"):
        in_float(layer.model).run(layer.feed(7, 2) | {"lengths": np.int32([7, length])})


def decibels(found, expected):
    return 10 * np.log10(np.sum(expected**2) / np.sum((found - expected) ** 2))


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("op", GATES)
def test_int8_by_default(op, direction, tmp_path):
    layer = Layer(op, "b lengths h c", 56, 64, direction=direction)
    program = package.compile(layer.model, threads=1)
    program.save(tmp_path / "int8.qir")
    text = (tmp_path / "int8.qir").read_text()
    assert text.count("= linear_dynamic ") == layer.ways * (3 if op == "GRU" else 2)
    assert "= linear " not in text
    for feed in layer.feeds():
        found = program.run(feed)
        for name, expected in reference(layer.model, feed).items():
            assert decibels(found[name], expected) > 28


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("codes", "per_channel"),
    [(QuantType.QInt8, False), (QuantType.QInt8, True), (QuantType.QUInt8, False)],
)
def test_lstm_that_onnx_runtime_quantized(direction, codes, per_channel, tmp_path):
    """With 7 bits, so that its products do not saturate on AVX2."""
    layer, path = Layer("LSTM", "b h c p", 24, 32, direction=direction), tmp_path / "int8.onnx"
    quantize_dynamic(
        layer.model, path, per_channel=per_channel, reduce_range=True, weight_type=codes
    )
    model = onnx.load(path)
    assert [node.op_type for node in model.graph.node] == ["DynamicQuantizeLSTM"]
    # A state that lies near the middle of two codes may go either way, and later steps carry that.
    check_runs(model, layer.feeds(), atol=0.02)
    check_runs(model, [layer.feed(1, 3)], atol=1e-4)


@pytest.mark.parametrize(("node", "message"), MALFORMED)
def test_malformed_node(node, message):
    with pytest.raises(package.Error, match=message):
        in_float(malformed(node))
