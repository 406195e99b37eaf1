"""The functions of ir/ops/transcendental.c, against NumPy's in a wider type."""

import numpy as np
import pytest

import qcc

NAMES = ["log1p", "expm1", "sinh", "cosh", "asinh", "acosh", "atanh", "asin", "acos", "atan"]
SPECIAL = np.array([0, 1, 0.5, 2, 89.2, 710.2, np.inf, np.nan])
TYPES = [("f32", np.float32), ("f64", np.float64)]


def check(tmp_path, name, dtype, *x):
    params = ", ".join(f"%x{i}: {dtype}[n]" for i in range(len(x)))
    body = f"%y = {name} {', '.join(f'%x{i}' for i in range(len(x)))}\n return %y"
    path = tmp_path / "function.qir"
    path.write_text(f"module @m {{ method @forward(%self, {params}) {{ {body} }} }}")
    found = qcc.load(path, interpret=True)(*x)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*map(np.longdouble, x)).astype(x[0].dtype)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    found, expected = found[~np.isnan(found)], expected[~np.isnan(found)]
    np.testing.assert_array_equal(np.signbit(found), np.signbit(expected))
    np.testing.assert_array_max_ulp(found, expected, 6)


def spread(real, seed):
    """Special values, then sizes from the least to the greatest, and then many near 0 and 1."""
    rng, limits = np.random.default_rng(seed), np.finfo(real)
    sizes = 2 ** rng.uniform(limits.minexp + 4, limits.maxexp - 1, 1000)
    near = [rng.uniform(0, 3, 2000), 1 + rng.standard_normal(500) * 1e-4, rng.uniform(0, 90, 500)]
    x = np.concatenate([SPECIAL, sizes, *near]).astype(real)
    return np.concatenate([x, -x])


@pytest.mark.parametrize(("dtype", "real"), TYPES)
@pytest.mark.parametrize("name", NAMES)
def test_within_six_ulp(tmp_path, name, dtype, real):
    check(tmp_path, name, dtype, spread(real, 0))


@pytest.mark.parametrize(("dtype", "real"), TYPES)
def test_atan2(tmp_path, dtype, real):
    special = np.meshgrid(*[real([*SPECIAL, *-SPECIAL])] * 2)
    check(tmp_path, "atan2", dtype, *(grid.ravel() for grid in special))
    check(tmp_path, "atan2", dtype, spread(real, 0), spread(real, 1)[::-1].copy())
    check(tmp_path, "atan2", dtype, spread(real, 0), spread(real, 1))
