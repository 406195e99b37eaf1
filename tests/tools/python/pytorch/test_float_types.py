"""Doubles stay doubles, and a cast to a 16-bit float rounds, by either route from PyTorch."""

import math

import pytest
import torch
import torch.ao.quantization.fx._decomposed
from comparing import Function, normal
from torch import nn
from torch.nn import functional as F

import qcc

EDGES = [0, 0.1, 2049, 2051, 65519.99, 65520, -7e4, 2.0**-25, 3.4e38, math.inf, math.nan]


def assert_exact(model, module, x):
    torch.testing.assert_close(model(x), module(x), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_time_of_day(compile_by_route, dtype):
    x = torch.tensor([1, 30, 59.5], dtype=dtype)
    model = compile_by_route(Function(lambda x: (x.double() + 1767225600) % 86400), x)
    assert model(x).tolist() == [1, 30, 59.5]


@pytest.mark.parametrize("spare", [torch.float32, torch.float64])
def test_only_the_doubles_that_a_module_refuses_are_narrowed(spare):
    module = Function(lambda t, x, w: (t % 86400).float() + x @ w, torch.eye(3))
    inputs = torch.tensor([1, 30, 59.5]).double() + 1767225600, torch.zeros(3, dtype=spare)
    assert qcc.compile(module, inputs)(*inputs).tolist() == [1, 30, 59.5]


def test_doubles_can_be_quantized_on_request():
    def function(x):
        scales, zeros = torch.full((2,), 0.25), torch.zeros(2, dtype=torch.int32)
        qparams = scales.double(), zeros.long(), 1, -128, 127, torch.int8
        codes = torch.ops.quantized_decomposed.quantize_per_channel(x.float(), *qparams)
        return [
            torch.ops.quantized_decomposed.dequantize_per_channel(codes, *qparams).float(),
            torch.fake_quantize_per_tensor_affine(x, 0.25, 0, -128, 127),
            torch.fake_quantize_per_channel_affine(x, scales, zeros, 1, -128, 127),
        ]

    x = normal(3, 2).double()
    assert_exact(qcc.compile(Function(function), x), function, x)


def test_doubles_keep_their_range_and_digits(compile_by_route):
    def function(x):
        return [
            *(x.isinf(), x > 1e200, x == 0.1, x * 1e-200, x.float(), x.clamp(max=1e299)),
            *(x.masked_fill(x > 1, -1e300), F.hardtanh(x, 0.1, 0.7), F.pad(x, (1, 1), value=0.1)),
            *(x + x.shape[0] / 7, torch.full_like(x, 0.1), x.new_ones(1) * (2**53 - 1)),
        ]

    x = torch.tensor([0.1, 0.1 + 1e-12, 1e300, -1e-300], dtype=torch.float64)
    assert_exact(compile_by_route(Function(function), x), function, x)


@pytest.mark.parametrize("suffix", [".qir", ".qmod", ".onnx"])
def test_a_module_of_doubles_is_not_quantized_and_can_be_saved(tmp_path, suffix):
    module = nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64, eps=0.1), nn.LeakyReLU(0.3)).double()
    x = normal(3, 64).double() / 3
    qcc.compile(module, x).save(tmp_path / f"saved{suffix}")
    found = qcc.load(tmp_path / f"saved{suffix}")(x)
    torch.testing.assert_close(found, module(x), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_casts_round_and_overflow(compile_by_route, half, dtype):
    def function(x):
        stored = torch.zeros(x.shape[0], 2, dtype=half)
        stored[:, 1] = x
        halves = [
            *(x.to(half), x.type_as(stored), x.half().bfloat16(), stored, x[:7].long().to(half)),
            *(torch.full((2,), 0.1, dtype=half), torch.arange(2040, 2060, dtype=half)),
        ]
        return [*(y.float() for y in halves), x.to(half).isinf(), x.to(half) == 0.1]

    x = torch.cat([torch.tensor(EDGES), normal(100) * 1000]).to(dtype)
    assert_exact(compile_by_route(Function(function), x), function, x)


def test_a_module_of_halves_computes_in_f32():
    module = Function(lambda x, w: (x * w).to(x.dtype) / w, torch.tensor([1000.0]).half())
    x = torch.tensor([100.0, 200.0]).half()
    assert qcc.compile(module, x)(x).tolist() == [100, 200]  # The products are beyond f16.


def test_a_layer_whose_weight_is_cast_is_still_quantized():
    module = Function(lambda x, w: F.linear(x.bfloat16(), w.bfloat16()), normal(64, 64))
    assert [layer.weight_dtype for layer in qcc.compile(module, normal(3, 64)).layers] == ["int8"]
