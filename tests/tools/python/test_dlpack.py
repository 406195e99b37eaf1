"""Whatever speaks DLPack serves wherever an array does."""

import numpy as np
import pytest

import qcc


class Foreign:
    """Offers DLPack, and nothing else."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("change", [np.copy, np.asfortranarray, np.float64])
def test_as_an_input(digits, change):
    model, x = qcc.load(digits.path), Foreign(change(digits.pixels))
    for found in model(x), model(pixels=x), model({"pixels": x}):
        np.testing.assert_allclose(found, digits.logits(digits.pixels), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "arrange",
    [
        Foreign,
        lambda x: {"pixels": Foreign(x)},
        lambda x: [Foreign(x[:5]), Foreign(x[5:])],
        lambda x: [[Foreign(x), "label"]],
    ],
)
def test_as_calibration_data(digits, arrange):
    seen = qcc.observe(digits.path, calibrate=arrange(digits.pixels), qconfig="minmax")
    expected = [(value.min(), value.max()) for value in digits.layer_inputs(digits.pixels)[:3]]
    np.testing.assert_allclose(list(seen.ranges.values()), expected, rtol=1e-5)


def test_as_an_example(digits):
    model = qcc.compile(digits.path, Foreign(digits.pixels))
    for report in model.report(layers=False), model.report(Foreign(digits.pixels), layers=False):
        assert report.outputs[0].sqnr == pytest.approx(digits.sqnr(model(digits.pixels)), abs=0.1)


def test_one_that_cannot_be_read_is_bad_data(digits):
    dates = Foreign(np.zeros((2, 64), "datetime64[s]"))
    with pytest.raises(qcc.DataError, match=r"input 'pixels'.*DLPack"):
        qcc.load(digits.path)(dates)
    with pytest.raises(qcc.DataError, match=r"calibrate.*DLPack"):
        qcc.compile(digits.path, calibrate=dates)
