"""The SQNR by column, masked padding and top-1 agreement, against NumPy on real runs' outputs."""

import json

import numpy as np
import onnx
import pytest
from fragile import Network, column_sqnr, sqnr
from onnx import helper

INT8 = "--qconfig=per_channel_dynamic"


def measure(qcc, model, inputs, *options):
    """The only output's findings, its values in float, and its values with the options."""
    [exact] = qcc.run(model, inputs, "--quantize=none").values()
    [found] = qcc.run(model, inputs, *options).values()
    done = qcc.command(model, f"--input={qcc.folder / 'inputs.npz'}", *options, "--json")
    [output] = json.loads(done.stdout)["accuracy"]["outputs"]
    return output, exact, found


def normal(net, *shape):
    return {"x": net.random.standard_normal(shape, np.float32)}


def detector(folder):
    """Sixteen large coordinates beside sixteen scores from a fragile layer."""
    net = Network(32)
    x = net.op("Relu", "x")
    boxes = net.op("Add", net.op("Mul", net.seeded(x, (16, 32), "boxes"), 100), 3000)
    scores = net.op("Sigmoid", net.seeded(x, (16, 32), "scores", fragile=True))
    model = net.save(folder / "m.onnx", y=net.op("Concat", boxes, scores, axis=1))
    return model, normal(net, 200, 32)


def test_boxes_do_not_hide_scores(qcc, tmp_path):
    model, inputs = detector(tmp_path)
    output, exact, found = measure(qcc, model, inputs, INT8)
    assert output["sqnr_db"] == pytest.approx(sqnr(exact, found), abs=1e-3)
    assert output["column_sqnr_db"] == pytest.approx(column_sqnr(exact, found), abs=1e-3)
    assert output["column_sqnr_db"] < 15 < 60 < output["sqnr_db"]
    assert output["top1_agreement"] is None
    done = qcc.command(model, f"--input={tmp_path / 'inputs.npz'}", INT8)
    assert f"({output['column_sqnr_db']:.1f} by column)" in done.stdout
    assert "is far from float" in done.stderr


def test_a_budget_mends_scores_beside_boxes(qcc, tmp_path):
    model, inputs = detector(tmp_path)
    _, exact, found = measure(qcc, model, inputs, INT8, "--min-sqnr=35")
    assert column_sqnr(exact, found) >= 35
    np.testing.assert_allclose(found[:, 16:], exact[:, 16:], atol=1e-3)


@pytest.mark.parametrize("last", ["offset", "relu", "vector", "axis 1", "wide"])
def test_what_counts_as_a_column(qcc, tmp_path, last):
    net = Network(12, 32) if last == "axis 1" else Network(32)
    weight = net.random.standard_normal((32, 2048 if last == "wide" else 16))
    y = net.op("MatMul", net.op("Relu", "x"), weight)
    if last == "relu":
        y = net.op("Relu", net.op("Sub", y, [1000, *range(15)]))
    elif last == "vector":
        y = net.op("ReduceMean", y, axes=[1], keepdims=0)
    else:
        y = net.op("Add", y, 1000 * np.arange(12)[:, None] if last == "axis 1" else 1e4)
    inputs = normal(net, 40, 12, 32) if last == "axis 1" else normal(net, 300, 32)
    output, *values = measure(qcc, net.save(tmp_path / "m.onnx", y=y), inputs, INT8)
    if last in ("vector", "wide"):
        values = [a[:, None] if last == "vector" else a[:, ::2] for a in values]
    assert output["column_sqnr_db"] == pytest.approx(column_sqnr(*values, axis=1), abs=1e-3)


def test_few_rows_are_not_judged_by_column(qcc, tmp_path):
    model, inputs = detector(tmp_path)
    output, _, _ = measure(qcc, model, {"x": inputs["x"][:7]}, INT8)
    assert (output["column_sqnr_db"], output["warning"]) == (None, None)


@pytest.mark.parametrize(
    ("name", "axes", "kept", "is_mask"),
    [
        ("attention_mask", ["batch", "length"], 1, True),
        ("attention_mask", ["mask_batch", "length"], 1, True),
        ("attention_mask", ["batch", "source_length"], 1, False),
        ("ids", ["batch", "length"], 1, False),
        ("mask", ["batch", "length"], 2, False),
        ("pad_mask", ["batch", "length"], 1, False),
    ],
)
def test_padding_is_left_out(qcc, tmp_path, name, axes, kept, is_mask):
    net = Network("length", 32)
    y = net.op("MatMul", net.op("Relu", "x"), net.random.standard_normal((32, 16)))
    model = onnx.load(net.save(tmp_path / "m.onnx", logits=y))
    port = helper.make_tensor_value_info(name, onnx.TensorProto.INT64, axes)
    model.graph.input.append(port)
    onnx.save(model, tmp_path / "m.onnx")
    real = np.arange(20) < np.array([[20], [3], [11], [7]])
    inputs = normal(net, 4, 20, 32) | {name: np.int64(kept * real)}
    inputs["x"][~real] *= 100
    output, *values = measure(qcc, tmp_path / "m.onnx", inputs, INT8)
    exact, found = (a[real] if is_mask else a for a in values)
    assert output["sqnr_db"] == pytest.approx(sqnr(exact, found), abs=1e-3)
    assert output["top1_agreement"] == pytest.approx(np.mean(exact.argmax(-1) == found.argmax(-1)))
    if is_mask:
        assert output["column_sqnr_db"] == pytest.approx(column_sqnr(exact, found), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "last", "is_classifier"),
    [
        ("y", "Identity", True),
        ("y", "Softmax", True),
        ("Scores", "Sigmoid", True),
        ("y", "Tanh", False),
        ("image_embeds", "Identity", False),
    ],
)
def test_top1_agreement(qcc, tmp_path, name, last, is_classifier):
    net = Network(32)
    y = net.op(last, net.seeded(net.op("Relu", "x"), (16, 32), "head", fragile=True))
    model = net.save(tmp_path / "m.onnx", **{name: y})
    output, exact, found = measure(qcc, model, normal(net, 200, 32), INT8)
    share = np.mean(exact.argmax(1) == found.argmax(1))
    assert 0 < share < 1
    assert output["top1_agreement"] == (pytest.approx(share) if is_classifier else None)
    summary = qcc.command(model, f"--input={tmp_path / 'inputs.npz'}", INT8).stdout
    assert (f"top-1 {100 * share:.1f}%" in summary) == is_classifier
