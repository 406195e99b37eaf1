"""The phase of a spectrum, as PyTorch exports it."""

import numpy as np

from graphs import floats, parse
from runs import in_float

ANGLE = """
    re = Gather<axis = 3>(z, zero)  im = Gather<axis = 3>(z, one)
    slope = Div(im, re)  a = Atan(slope)  above = Add(a, pi)  below = Sub(a, pi)
    is_up = Greater(im, none)  left = Where(is_up, above, below)
    is_left = Less(re, none)  y = Where(is_left, left, a)
"""
CONSTANTS = {"zero": 0, "one": 1, "size": 10, "none": np.float32(0), "pi": np.float32(np.pi)}


def test_real_bins_and_silence_have_numpys_phase():
    text = f"g (float[1, 40, 1] x) => (y) {{ z = STFT(x, size, , size) {ANGLE} }}"
    frames = floats(4, 10)
    frames[0], frames[1], frames[2] = 0, -np.abs(frames[1]), frames[2] - np.resize([9, -9], 10)
    found = in_float(parse(text, 20, **CONSTANTS))(frames.reshape(1, 40, 1))
    np.testing.assert_allclose(found[0], np.angle(np.fft.rfft(frames) + 0j), atol=1e-4)


def test_other_points_keep_the_files_own_arithmetic():
    model = parse(f"g (float[1, 1, 2, 2] z) => (y) {{ {ANGLE} }}", 20, **CONSTANTS)
    found = in_float(model)(np.float32([[[[-1, 0], [0, 0]]]]))
    np.testing.assert_array_equal(found.ravel(), np.float32([-np.pi, np.nan]))
