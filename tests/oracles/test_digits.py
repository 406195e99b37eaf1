"""The example, on the samples that its training never saw."""

import numpy as np
import pytest
import safetensors.numpy


@pytest.fixture
def held_out(examples):
    return dict(np.load(examples / "digits-test.npz"))


@pytest.fixture
def exact_logits(examples, held_out):
    weights = safetensors.numpy.load_file(examples / "digits.safetensors")
    x = held_out["pixels"].astype(np.float64)
    for layer in ("fc1", "fc2", "fc3"):
        y = x @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
        x = np.maximum(y, 0)
    return y


@pytest.fixture
def logits(qcc, examples, held_out):
    inputs = {"pixels": held_out["pixels"]}
    return lambda *options: qcc.run(examples / "digits.qir", inputs, *options)["logits"]


def test_float_equals_numpy(logits, exact_logits):
    np.testing.assert_allclose(logits("--quantize=none"), exact_logits, rtol=0, atol=1e-4)


def test_int8_is_within_half_a_point_of_float(logits, exact_logits, held_out):
    quantized = logits("-O2")
    assert np.abs(quantized - exact_logits).max() > 1e-3, "nothing was quantized"

    def accuracy(scores):
        return 100 * np.mean(scores.argmax(axis=1) == held_out["labels"])

    assert accuracy(exact_logits) > 97
    assert abs(accuracy(quantized) - accuracy(exact_logits)) <= 0.5
