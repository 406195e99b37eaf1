"""Integer attention against NumPy's, in f64."""

import numpy as np
import pytest

MODEL = """module @m {{
method @forward(%self, %q: f32[m, 64], %k: f32[n, 64], %v: f32[n, 64], %mask: f32[m, n]) {{
  %y = attention %q, %k, %v, %mask {{scale = 0.125, cap = {cap}}}
  return %y
}}
}}
"""


def expected(q, k, v, mask, cap=0.0):
    scores = q.astype(np.float64) @ k.T / 8
    scores = (cap * np.tanh(scores) if cap else scores) + mask
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def run(qcc, q, k, v, mask, cap=0.0):
    model = qcc.folder / "attention.qir"
    model.write_text(MODEL.format(cap=cap))
    inputs = {
        name: x.astype(np.float32)
        for name, x in zip(("q", "k", "v", "mask"), (q, k, v, mask), strict=True)
    }
    return qcc.run(model, inputs, "--quantize=none")["output"]


def decibels(found, true):
    return 10 * np.log10((true**2).sum() / ((found - true) ** 2).sum())


@pytest.mark.parametrize("cap", [0.0, 3.0])
def test_tokens_of_unlike_sizes_with_outlying_channels(qcc, cap):
    rng = np.random.default_rng(0)
    q, k, v = rng.normal(size=(3, 100, 64))
    k[:, 5] += 50
    v *= np.exp(rng.normal(size=(100, 1)) * 2)
    mask = np.triu(np.full((100, 100), -np.inf), 1)
    assert decibels(run(qcc, q, k, v, mask, cap), expected(q, k, v, mask, cap)) > 60


def test_attention_that_is_spread_over_many_keys(qcc):
    """The mean code is 12 * 32766 / 8192 = 48, the mean square e times its square, and the variance
    of rounding 1/6. That comes to 45.7 dB."""
    rng = np.random.default_rng(3)
    q, (k, v), mask = rng.normal(size=(4, 64)), rng.normal(size=(2, 8192, 64)), np.zeros((4, 8192))
    assert decibels(run(qcc, q, k, v, mask), expected(q, k, v, mask)) > 44


def test_weights_under_half_a_code_still_count(qcc):
    """One key takes half the weight, and 60,000 share the rest, at a quarter of a code each."""
    rng = np.random.default_rng(1)
    q, k = np.zeros((1, 64)), np.zeros((60_000, 64))
    v = rng.normal(size=64) + rng.normal(size=(60_000, 64)) / 4
    v[0] = rng.normal(size=64)
    mask = np.zeros((1, 60_000))
    mask[0, 0] = np.log(60_000)
    assert decibels(run(qcc, q, k, v, mask), expected(q, k, v, mask)) > 40


def test_hidden_keys_are_never_read_and_seen_ones_spread_nan(qcc):
    rng = np.random.default_rng(2)
    q, k, v = rng.normal(size=(3, 40, 64))
    mask = np.triu(np.full((40, 40), -10_000.0), 1)
    mask[0] = -np.inf
    clean = run(qcc, q, k, v, mask)
    k[30, 0], v[35, 0] = np.inf, np.nan
    spoiled = run(qcc, q, k, v, mask)
    assert not clean[0].any()
    assert spoiled[:30].tobytes() == clean[:30].tobytes()
    assert np.isnan(spoiled[30:]).all()


def test_rough_exp_and_round_to_short(qcc):
    model = qcc.folder / "steps.qir"
    model.write_text(
        "module @m {\nmethod @forward(%self, %x: f32[n]) {\n%e = rough_exp %x\n"
        "%r = round_to_short %x, 512.0, 0.25\nreturn %e, %r\n}\n}\n"
    )
    x = np.arange(-90, 90, 1 / 1024, dtype=np.float32)
    power, short = qcc.run(model, {"x": x}, "--quantize=none").values()
    np.testing.assert_allclose(power, np.exp(x.clip(-80, 80).astype(np.float64)), rtol=1e-4)
    np.testing.assert_array_equal(short, np.rint(x * 512.0 + 0.25).clip(-32768, 32767))
