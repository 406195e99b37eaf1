"""A weight that the file has quantized keeps its codes and scales."""

import numpy as np
import pytest

from graphs import codes, floats, parse, save


@pytest.mark.parametrize(
    "layer",
    ["y = MatMul(x, w)", "y = Gemm(x, w)", "t = Transpose(w) y = Gemm<transB = 1>(x, t)"],
)
@pytest.mark.parametrize("calibrate", [False, True])
def test_small_blocks_survive(qcc, layer, calibrate):
    q, scales = codes(np.int8, 64, 16), np.repeat(np.float32([[1], [1e-4]]), 16, axis=1)
    model = parse(
        f"g (float[n, 64] x) => (y) {{ w = DequantizeLinear<axis = 0, block_size = 32>(q, s) {layer} }}",
        21,
        q=q,
        s=scales,
    )
    x = floats(8, 64) * (np.arange(64) >= 32)
    np.savez(qcc.folder / "data.npz", x=x)
    options = [f"--calibrate={qcc.folder / 'data.npz'}"] * calibrate
    y = qcc.run(save(qcc, model), {"x": x}, *options)["y"]
    np.testing.assert_allclose(y, x @ (q * np.repeat(scales, 32, axis=0)), atol=1e-6)
