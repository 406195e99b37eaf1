"""Trains the network in digits.qir. Needs numpy, safetensors and scikit-learn.

Writes digits.safetensors, and the held-out samples as digits-test.npz (`pixels`, `labels`).

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak, from the UCI Machine Learning Repository (CC BY 4.0).
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import save
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).parent
BRIGHTEST = 16
SEED = 0


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    train_pixels, test_pixels, train_labels, test_labels = train_test_split(
        pixels.astype(np.float32), labels, test_size=0.25, stratify=labels, random_state=SEED
    )
    network = MLPClassifier((128, 64), alpha=0.01, max_iter=500, random_state=SEED)
    network.fit(train_pixels / BRIGHTEST, train_labels)
    print(f"held-out accuracy: {network.score(test_pixels / BRIGHTEST, test_labels):.2%}")

    weights = {}
    for i, (weight, bias) in enumerate(zip(network.coefs_, network.intercepts_, strict=True), 1):
        weights[f"fc{i}.weight"] = np.ascontiguousarray(weight.T)
        weights[f"fc{i}.bias"] = bias
    weights["fc1.weight"] /= BRIGHTEST  # So that the model takes pixels as they are.
    (FOLDER / "digits.safetensors").write_bytes(save(weights))
    np.savez_compressed(FOLDER / "digits-test.npz", pixels=test_pixels, labels=test_labels)


if __name__ == "__main__":
    main()
