"""`dft` against NumPy, at lengths that take each of its three methods."""

import numpy as np
import pytest

import qcc


def load(tmp_path, shape, attributes, dtype="f32", **options):
    path = tmp_path / "dft.qir"
    body = f"%y = dft %x {{{attributes}}}\n return %y"
    path.write_text(f"module @m {{ method @forward(%self, %x: {dtype}[{shape}]) {{ {body} }} }}")
    return qcc.compile(path, threads=1, **options)


def check(model, x, transform, error=2e-6):
    exact = transform(x.astype(float) @ np.array([1, 1j])[: x.shape[-1]])
    expected = np.stack([exact.real, exact.imag][: 1 + np.iscomplexobj(exact)], -1)
    found = model(x)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, 0, error * abs(expected).max())


def signal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("n", [1, 20, 45, 1024, 1009])
def test_each_kind_of_transform(tmp_path, n):
    """The input is shorter than the transform, or for the last kind longer than it reads."""
    m = n * 2 // 3 + 1
    for parts, attributes, transform in [
        (2, "", lambda x: np.fft.fft(x, n)),
        (2, ", inverse = true", lambda x: np.fft.ifft(x, n)),
        (1, ", onesided = true", lambda x: np.fft.rfft(x.real, n)),
        (2, ", onesided = true, inverse = true", lambda x: np.fft.irfft(x, n)),
    ]:
        model = load(tmp_path, f"3, {m}, {parts}", f"length = {n}{attributes}", interpret=True)
        check(model, signal(3, m, parts), transform)


def test_one_compilation_serves_every_length_with_the_interpreters_bits(tmp_path):
    engines = [load(tmp_path, "rows, n, 1", "length = n", interpret=flag) for flag in (False, True)]
    for n in (1, 7, 64, 3001):
        check(engines[0], signal(2, n, 1), np.fft.fft)
        assert not engines[0](signal(2, n, 1))[:, 0, 1].any()
        np.testing.assert_array_equal(*(engine(signal(2, n, 1)) for engine in engines))


def test_doubles_keep_their_precision(tmp_path):
    model = load(tmp_path, "2, 600, 2", "length = 600", "f64", interpret=True)
    check(model, signal(2, 600, 2).astype(float), np.fft.fft, error=1e-14)


def test_the_default_quantization_leaves_it_in_float(tmp_path):
    model = load(tmp_path, "rows, 400, 1", "length = 400, onesided = true", qconfig="*=default")
    check(model, signal(5, 400, 1), lambda x: np.fft.rfft(x.real))
    assert not model(signal(5, 400, 1))[:, [0, -1], 1].any()
