"""conv1d against NumPy. Small integers keep every sum exact."""

import numpy as np
import pytest


@pytest.mark.parametrize("option", ["--interpret", "-O2"])
@pytest.mark.parametrize(
    ("groups", "stride", "dilation", "pads"),
    [(1, 1, 1, [0, 0]), (2, 3, 2, [1, 4]), (4, 2, 1, [2, 0])],
)
def test_equals_a_sum_over_windows(qcc, tmp_path, option, groups, stride, dilation, pads):
    random = np.random.default_rng(0)
    x, w, b = (
        random.integers(-9, 9, shape).astype(np.float32)
        for shape in [(2, 4, 21), (8, 4 // groups, 3), (8,)]
    )
    attrs = f"groups = {groups}, stride = [{stride}], dilation = [{dilation}], pads = {pads}"
    model = tmp_path / "conv.qir"
    model.write_text(
        "qir 1\nmodule @m {\nmethod @forward(%self, %x: f32[n, 4, length]) {\n"
        f"%w = constant {w.tolist()}\n%b = constant {b.tolist()}\n"
        f"%y = conv1d %x, %w, %b {{{attrs}}}\nreturn %y\n}}\n}}\n"
    )
    padded = np.pad(x, [(0, 0), (0, 0), pads]).reshape(2, groups, 4 // groups, -1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * dilation + 1, axis=-1)
    windows = windows[..., ::stride, ::dilation]
    sums = np.einsum("ngclk,gock->ngol", windows, w.reshape(groups, -1, 4 // groups, 3))
    (y,) = qcc.run(model, {"x": x}, "--quantize=none", option).values()
    np.testing.assert_array_equal(y, sums.reshape(2, 8, -1) + b[:, None])
