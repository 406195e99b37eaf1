"""A weight that the file has quantized keeps its codes and scales."""

import numpy as np
import onnx
import pytest

from graphs import codes, floats, parse, reference, save


@pytest.mark.parametrize(
    "layer",
    ["y = MatMul(x, w)", "y = Gemm(x, w)", "t = Transpose(w) y = Gemm<transB = 1>(x, t)"],
)
@pytest.mark.parametrize("calibrate", [False, True])
def test_small_blocks_survive(qcc, layer, calibrate):
    q, scales = codes(np.int8, 64, 16), np.repeat(np.float32([[1], [1e-4]]), 16, axis=1)
    nodes = f"w = DequantizeLinear<axis = 0, block_size = 32>(q, s) {layer}"
    model = parse(f"g (float[n, 64] x) => (y) {{ {nodes} }}", 21, q=q, s=scales)
    x = floats(8, 64) * (np.arange(64) >= 32)
    np.savez(qcc.folder / "data.npz", x=x)
    options = [f"--calibrate={qcc.folder / 'data.npz'}"] * calibrate
    y = qcc.run(save(qcc, model), {"x": x}, *options)["y"]
    np.testing.assert_allclose(y, x @ (q * np.repeat(scales, 32, axis=0)), atol=1e-6)


@pytest.mark.parametrize("zero_point", [0, 7])
def test_small_blocks_survive_an_export(qcc, zero_point):
    q, scales = codes(np.int8, 64, 16), np.repeat(np.float32([[1], [1e-4]]), 16, axis=1)
    nodes = "w = DequantizeLinear<axis = 0, block_size = 32>(q, s, z) y = MatMul(x, w)"
    zeros = np.full(scales.shape, zero_point, np.int8)
    model = parse(f"g (float[n, 64] x) => (y) {{ {nodes} }}", 21, q=q, s=scales, z=zeros)
    exported, inputs = qcc.folder / "exported.onnx", {"x": floats(8, 64) * (np.arange(64) >= 32)}
    qcc.command(save(qcc, model), "-o", exported)
    for found in qcc.run(exported, inputs), reference(onnx.load(exported), inputs):
        np.testing.assert_allclose(found["y"], reference(model, inputs)["y"], atol=1e-6)
