"""Every reduction and scan of 20 million equal terms is within 1e-4 of exact arithmetic."""

import numpy as np
import pytest

N = 20_000_000
ROW = f"%r = expand %x {{shape = [1, {N}]}}"
IMAGE = "%i = expand %x {shape = [1, 1, 4000, 5000]}"
ONE = "%one = constant [[[[1.0]]]]"

# The lines that make %y from the scalar %x, and what it should be.
CASES = {
    "sum": (f"{ROW}; %y = sum %r", lambda x: N * x),
    "mean": (f"{ROW}; %y = mean %r", lambda x: x),
    "columns": (f"%r = expand %x {{shape = [{N}, 2]}}; %y = mean %r {{axes = [0]}}", lambda x: x),
    "rms_norm": (
        f"{ROW}; %n = rms_norm %r {{eps = 0.0}}; %y = amax %n",
        lambda x: 1,
    ),
    "cumsum": (
        f"{ROW}; %c = cumsum %r {{axis = 1}}; "
        f"%y = slice %c {{axis = 1, start = 999999, end = {N}, step = 1000000}}",
        lambda x: np.arange(1, 21)[None] * 1e6 * x,
    ),
    "pool after a convolution": (
        f"{IMAGE}; {ONE}; %c = conv2d %i, %one; %y = adaptive_avg_pool2d %c {{size = [1, 1]}}",
        lambda x: x,
    ),
    "matmul": (f"{ROW}; %t = transpose %r; %y = matmul %r, %t", lambda x: N * x * x),
    "scatter": (
        f"%z = constant [0.0]; %at = constant 0; %k = expand %at {{shape = [{N}, 1]}}; "
        f"%u = expand %x {{shape = [{N}]}}; %y = scatter_nd %z, %k, %u {{reduction = add}}",
        lambda x: N * x,
    ),
}


def run(qcc, lines, x):
    model = qcc.folder / "long.qir"
    body = lines.replace("; ", "\n")
    model.write_text(
        f"module @m {{\nmethod @forward(%self, %x: f32[]) {{\n{body}\nreturn %y\n}}\n}}\n"
    )
    return qcc.run(model, {"x": x}, "--quantize=none", "--threads=1")["output"]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("x", [np.float32(0.7), np.float32(0.1)])
def test_sums(qcc, name, x):
    lines, expected = CASES[name]
    np.testing.assert_allclose(run(qcc, lines, x), expected(float(x)), rtol=1e-4)


def test_product(qcc):
    x = np.float32(1 + 2**-22)
    np.testing.assert_allclose(run(qcc, f"{ROW}; %y = prod %r", x), float(x) ** N, rtol=1e-6)
