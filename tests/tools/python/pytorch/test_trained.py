"""Models that PyTorch has trained for quantization, or quantized, keep their scales."""

import numpy as np
import pytest
import torch
from comparing import Function, compile_float, normal
from torch import nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx

import qcc

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
DECOMPOSED = torch.ops.quantized_decomposed


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.quantize, self.dequantize = quantization.QuantStub(), quantization.DeQuantStub()
        self.conv, self.norm, self.relu = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()
        self.side, self.join = nn.Conv2d(8, 8, 1), nn.quantized.FloatFunctional()
        self.pool, self.fc = nn.MaxPool2d(2), nn.Linear(72, 20)

    def forward(self, x):
        x = self.relu(self.norm(self.conv(self.quantize(x))))
        x = self.pool(self.join.add_relu(x, self.side(x)))
        return self.dequantize(self.fc(x.flatten(1)))


def prepared(flow):
    torch.manual_seed(0)
    module = Network().train()
    if flow == "fx":
        mapping = quantization.get_default_qat_qconfig_mapping("x86")
        module = quantize_fx.prepare_qat_fx(module, mapping, (normal(1, 3, 8, 8),))
    else:
        module.qconfig = quantization.get_default_qat_qconfig("x86", int(flow == "fused"))
        module = quantization.fuse_modules_qat(module, ["conv", "norm", "relu"])
        module = quantization.prepare_qat(module)
    module(normal(32, 3, 8, 8))
    return module


def assert_within_a_code(model, module):
    x = normal(16, 3, 8, 8)
    expected = module(x).detach()
    step = expected.unique().diff().min()
    distance = ((model(x) - expected) / step).round().abs()
    assert distance.max() <= 1 and distance.mean() < 0.1


@pytest.mark.parametrize("flow", ["plain", "fused", "fx"])
def test_fake_quantized_layers_run_in_int8(flow):
    module = prepared(flow)
    model = qcc.compile(module, normal(1, 3, 8, 8))
    assert model.quantization.kind == "none"
    assert [layer.weight_dtype for layer in model.layers] == [np.int8] * 3
    assert_within_a_code(model, module.eval().apply(quantization.disable_observer))


@pytest.mark.parametrize("flow", ["plain", "fx"])
@pytest.mark.short
def test_converted_layers_run_in_int8(flow):
    module = (quantize_fx.convert_fx if flow == "fx" else quantization.convert)(
        prepared(flow).eval()
    )
    model = qcc.compile(module, normal(1, 3, 8, 8))
    assert [layer.weight_dtype for layer in model.layers] == [np.int8] * 3
    assert_within_a_code(model, module)


def test_a_graph_from_pt2e():
    def layer(x):
        codes = DECOMPOSED.quantize_per_tensor(x, 0.03, -5, -128, 127, torch.int8)
        x = DECOMPOSED.dequantize_per_tensor(codes, 0.03, -5, -128, 127, torch.int8)
        w = DECOMPOSED.dequantize_per_tensor(weight, 0.01, 0, -127, 127, torch.int8)
        return nn.functional.linear(x, w)

    weight, x = (normal(4, 8) * 30).char(), normal(3, 8)
    module = torch.export.export(Function(layer), (x,)).module()
    assert compile_float(module, x).layers[0].weight_dtype == np.int8


def test_ops_give_pytorchs_bits():
    scales, zeros = torch.tensor([0.01, 0.02, 0.5]), torch.tensor([0, 3, -1])

    def each(x):
        codes = DECOMPOSED.quantize_per_tensor(x, 0.02, 3, 0, 127, torch.uint8)
        channels = DECOMPOSED.quantize_per_channel(x, scales, zeros, 1, -127, 127, torch.int8)
        return [
            torch.fake_quantize_per_tensor_affine(x, 0.01, 1, 0, 255),
            torch.fake_quantize_per_channel_affine(x, scales, zeros.int(), 1, -128, 127),
            *(codes, DECOMPOSED.dequantize_per_tensor(codes, 0.02, 3, 0, 127, torch.uint8)),
            DECOMPOSED.dequantize_per_channel(channels, scales, zeros, 1, -127, 127, torch.int8),
        ]

    x = normal(50, 3, 4)
    assert all(map(torch.equal, compile_float(Function(each), x)(x), each(x)))


def test_a_dynamic_layer_is_refused_by_name():
    module = quantization.quantize_dynamic(nn.Sequential(nn.Linear(3, 3)))
    with pytest.raises(qcc.UnsupportedError, match="module '0', a DynamicQuantizedLinear"):
        qcc.compile(module, normal(2, 3))
