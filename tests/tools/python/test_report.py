"""Measuring and steering accuracy, against the digits model's arithmetic in NumPy."""

import json
import pickle

import numpy as np
import pytest

import qcc


def column_sqnr(digits, model):
    exact = np.float64(qcc.compile(digits.path, quantize="none")(digits.pixels))
    ratios = np.square(exact - model(digits.pixels)).mean(axis=0) / exact.var(axis=0)
    return -10 * np.log10(ratios.mean())


@pytest.mark.parametrize("data", ["inputs", "example", "calibration"])
def test_the_report_measures_what_numpy_does(digits, data):
    x = digits.pixels
    model = qcc.compile(
        digits.path,
        x if data == "example" else None,
        calibrate=iter([x]) if data == "calibration" else None,
    )
    report = model.report({"pixels": x} if data == "inputs" else None, layers=False)
    [output] = report.outputs
    assert (output.name, report.samples) == ("logits", 1)
    assert output.sqnr == pytest.approx(digits.sqnr(model(x)), abs=0.01)


def test_the_report_judges_columns_and_classes(digits):
    model = qcc.compile(digits.path, digits.pixels)
    exact = np.float64(qcc.compile(digits.path, quantize="none")(digits.pixels))
    found = model(digits.pixels)
    [output] = model.report(layers=False).outputs
    assert output.column_sqnr == pytest.approx(column_sqnr(digits, model), abs=0.01)
    assert output.top1_agreement == np.mean(exact.argmax(1) == found.argmax(1))


def test_the_report_shows_each_layer(digits, tmp_path):
    model = qcc.compile(digits.path, calibrate=digits.pixels[:20], qconfig={"fc2": "float"})
    report = model.report()
    kinds = {layer.name: layer.weight_dtype for layer in report.layers}
    assert kinds == {"fc1": np.int8, "fc2": np.float32, "fc3": np.int8}
    assert 20 < report.layers[0].own_sqnr < 80
    assert "fc3" in str(report)
    report.save(tmp_path / "report.json")
    assert len(json.loads((tmp_path / "report.json").read_text())["layers"]) == 3


def test_a_report_needs_data_and_the_float_model(digits):
    model = qcc.compile(digits.path)
    with pytest.raises(qcc.UsageError):
        model.report()
    with pytest.raises(qcc.UsageError, match="no float model"):
        pickle.loads(pickle.dumps(model)).report(digits.pixels)


def test_min_sqnr_is_reached_on_a_one_shot_iterator(digits):
    x = digits.pixels
    wanted = digits.sqnr(qcc.compile(digits.path, calibrate=[x])(x)) + 1
    model = qcc.compile(digits.path, calibrate=iter([x]), min_sqnr=wanted)
    assert digits.sqnr(model(x)) >= wanted
    assert model.quantization.sqnr == pytest.approx(column_sqnr(digits, model), abs=0.01)
    assert "float" in model.quantization.qconfig
    assert {layer.weight_dtype.name for layer in model.layers} == {"int8", "float32"}
