"""However a causal mask is written, attention takes memory in proportion to the tokens."""

import json

import numpy as np
import pytest

from graphs import floats, parse, save

PRODUCTS = (
    "t = Transpose<perm = [0, 1, 3, 2]>(x) s = MatMul(x, t) {} p = Softmax(m) y = MatMul(p, x)"
)
LENGTH = "n = Shape<start = 2, end = 3>(x) square = Concat<axis = 0>(n, n) "
MODELS = {
    "the operator": "y = Attention<is_causal = 1, scale = 1.0>(x, x, x)",
    "a triangle": LENGTH
    + PRODUCTS.format("all = Expand(hidden, square) u = Trilu(all, one) m = Add(s, u)"),
    "positions": LENGTH
    + PRODUCTS.format(
        "size = Squeeze(n) i = Range(zero, size, one) c = Unsqueeze(i, last) "
        "seen = LessOrEqual(i, c) "
        "bias = Where(seen, shown, hidden) wide = Unsqueeze(bias, first) m = Add(s, wide)"
    ),
}
CONSTANTS = {
    "hidden": np.float32(-np.inf),
    "shown": np.float32(0),
    "zero": np.int64(0),
    "one": np.int64(1),
    "last": np.int64([1]),
    "first": np.int64([0, 1]),
}


@pytest.mark.parametrize("name", MODELS)
def test_causal_attention(qcc, name):
    text = f"g (float[1, 1, length, 16] x) => (y) {{ {MODELS[name]} }}"
    model = save(qcc, parse(text, 23, **CONSTANTS))
    x = floats(1, 1, 300, 16) / 2
    weights = np.tril(np.exp(x @ x.swapaxes(2, 3)))
    expected = weights / weights.sum(-1, keepdims=True) @ x
    np.testing.assert_allclose(qcc.run(model, {"x": x})["y"], expected, atol=1e-5)

    peaks = []
    for length in (300, 8192):
        np.savez(qcc.folder / "x.npz", x=floats(1, 1, length, 16))
        done = qcc.command(model, f"--input={qcc.folder / 'x.npz'}", "--threads=1", "--json")
        peaks.append(json.loads(done.stdout)["peak_rss_mb"])
    assert peaks[1] - peaks[0] < 32  # As bools, the mask alone would take 64.
