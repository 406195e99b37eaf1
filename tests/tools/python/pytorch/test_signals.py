"""Fourier transforms, complex numbers, grids and noise."""

import pytest
import torch
from comparing import Function, assert_same, compile_float, normal
from torch import fft
from torch.nn import functional as F

import qcc
from qcc.torch.backend import compile_graph


def test_a_spectrogram_of_any_length():
    def function(x):
        z = torch.stft(x, 32, 8, window=torch.hann_window(32), return_complex=True)
        return z.abs(), z.real, z.imag, torch.view_as_real(z[:, 1:5]), (z + 9j).angle()

    module = Function(function)
    model = compile_float(module, normal(2, 100), dynamic_shapes=[{1: "length"}])
    assert_same(model, module, normal(2, 211))


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_transforms_and_complex_arithmetic(norm):
    def function(x):
        z, w = fft.rfft(x, 14, norm=norm), torch.complex(x, x.flip(0))
        spectra = fft.fft(x, dim=0, norm=norm), fft.ifft2(w, norm=norm), fft.rfft2(x, norm=norm)
        return [
            *map(torch.view_as_real, [*spectra, z * x[..., :1] + 2, w.unsqueeze(0) * 1j]),
            *(fft.irfft(z * z.conj(), norm=norm), fft.irfft2(torch.polar(x, x * 2), norm=norm)),
        ]

    compile_float(Function(function), normal(3, 6, 9) / 4, dynamic_shapes={})


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(padding):
    def function(x, grid):
        modes = "bilinear", "nearest", "bicubic"
        flat = [
            F.grid_sample(x, grid, m, padding, aligned) for m in modes for aligned in (True, False)
        ]
        solid = torch.cat([grid, grid[..., :1] / 2], -1)[:, None]
        return *flat, F.grid_sample(x[:, None], solid, "bilinear", padding, False)

    compile_float(Function(function), normal(2, 3, 6, 7), normal(2, 4, 5, 2))


def noisy(x):
    uniform = torch.rand_like(x), torch.rand(x.shape), torch.randint(-2, 3, x.shape)
    return *uniform, torch.randn_like(x), torch.normal(x + 5, 2.0)


def test_noise_follows_its_law_and_the_seed():
    x = torch.zeros(100, 200)
    model = qcc.compile(Function(noisy), x)
    found = model(x)
    for y, expected in zip(found, noisy(x.expand(50, -1, -1)), strict=True):
        assert (y.dtype, y.shape) == (expected.dtype, x.shape)
        moments = (torch.std_mean(sample.float()) for sample in (y, expected))
        torch.testing.assert_close(*moments, rtol=0, atol=0.06)
    assert not torch.equal(found[0], found[1])
    torch.testing.assert_close(model(x), found, rtol=0, atol=0)
    assert not torch.equal(qcc.compile(Function(noisy), x, seed=1)(x)[0], found[0])


def test_the_backend_leaves_noise_to_pytorch():
    torch.compiler.reset()
    results = []
    for function in noisy, torch.compile(noisy, backend=compile_graph):
        torch.manual_seed(3)
        results.append([function(normal(2, 3)) for _ in range(2)])
    torch.testing.assert_close(*results)
