"""Folded layers against ONNX Runtime, which is told to fold nothing."""

import numpy as np
import onnx
import onnxruntime
import pytest

MODEL = """<ir_version: 8, opset_import: ["": 17]>
g (float[n, 4, h, w] x) => (float[n, 6, a, b] y) {{
    padded = Pad(x, pads)
    z = {op}<group = 2, strides = [2, 1], pads = [1, 0, 0, 1]>(padded, weight)
    y = BatchNormalization(z, scale, bias, mean, variance)
}}"""


@pytest.mark.parametrize(("op", "shape"), [("Conv", (6, 2, 3, 3)), ("ConvTranspose", (4, 3, 3, 3))])
def test_padding_and_norm_fold_to_the_same_result(qcc, tmp_path, op, shape):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(MODEL.format(op=op))
    constants = {
        name: random.uniform(0.5, 2, 6).astype(np.float32)
        for name in ("scale", "bias", "mean", "variance")
    }
    constants["weight"] = random.standard_normal(shape, np.float32)
    constants["pads"] = np.array([0, 0, 5, 0, 0, 0, 1, 7])  # Some windows hold only padding.
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    path = tmp_path / "model.onnx"
    onnx.save(model, path)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    inputs = {"x": random.standard_normal((2, 4, 9, 8), np.float32)}
    (expected,) = onnxruntime.InferenceSession(path, options).run(None, inputs)
    np.testing.assert_allclose(qcc.run(path, inputs, "--quantize=none")["y"], expected, atol=2e-5)
    folded = qcc.command(path, "--quantize=none", "--interpret", "--print-after=fold-batch-norm")
    assert "= conv" in folded.stderr
    assert "= batch_norm" not in folded.stderr
