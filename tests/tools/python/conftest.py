import numpy as np
import pytest
from safetensors.numpy import load_file


class Digits:
    """The example model, its test data, and its arithmetic in NumPy."""

    def __init__(self, examples):
        self.path, self.data = examples / "digits.qir", examples / "digits-test.npz"
        self.weights = load_file(examples / "digits.safetensors")
        with np.load(self.data) as data:
            self.pixels, self.labels = data["pixels"].astype(np.float32), data["labels"]

    def layer_inputs(self, x):
        """The input of each layer, and last the logits."""
        values = [np.asarray(x, np.float64)]
        for name in ("fc1", "fc2", "fc3"):
            y = values[-1] @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]
            values.append(y if name == "fc3" else np.maximum(y, 0))
        return values

    def logits(self, x):
        return self.layer_inputs(x)[-1]

    def sqnr(self, logits):
        expected = self.logits(self.pixels)
        return 10 * np.log10(np.sum(expected**2) / np.sum((logits - expected) ** 2))


@pytest.fixture
def digits(examples):
    return Digits(examples)
