"""Trains a scikit-learn pipeline on one of its own tables, and exports it with skl2onnx.

python export_tabular.py OUTPUT.onnx KIND
"""

import sys
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn import datasets, linear_model, neural_network, pipeline, preprocessing

KINDS = {
    "logistic": (datasets.load_breast_cancer, linear_model.LogisticRegression()),
    "perceptron": (datasets.load_digits, neural_network.MLPClassifier((256, 128), random_state=0)),
}


def export(output: Path, kind: str) -> None:
    load, estimator = KINDS[kind]
    rows, labels = load(return_X_y=True)
    rows = rows.astype(np.float32)
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), estimator)
    model.fit(rows[::2], labels[::2])  # The other rows are for judging.
    output.write_bytes(to_onnx(model, rows[:1], options={"zipmap": False}).SerializeToString())


if __name__ == "__main__":
    export(Path(sys.argv[1]), sys.argv[2])
