"""The ops of PyTorch's NNAPI lowering, as modules: with fixed and free sizes, on channels-last
images, and on quantized tensors."""

import sys
from pathlib import Path

import pytest
import torch
from comparing import Function, assert_same, compile_float
from torch.ao.nn import quantized

import qcc

sys.path.append(str(Path(__file__).parents[3] / "oracles"))
from nnapi_cases import CASES
from record_nnapi import operand

pytestmark = pytest.mark.filterwarnings("ignore:Implicit dimension choice")


@pytest.fixture(autouse=True)
def exact_engine(monkeypatch):
    """The x86 engine saturates on codes of full range."""
    monkeypatch.setattr(torch.backends.quantized, "engine", "qnnpack", raising=False)


def operands(case, shapes):
    return [operand(case, name, shape) for name, shape in shapes.items()]


def module_of(case):
    return Function(lambda *xs: case.function(torch, *xs), *operands(case, case.constants))


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.quantized])
def test_in_float(name):
    module, inputs = module_of(CASES[name]), operands(CASES[name], CASES[name].inputs)
    model = compile_float(module, *map(channels_last, inputs), dynamic_shapes={})
    assert_same(model, module, *inputs)
    free = [[torch.export.Dim.AUTO if size > 1 else None for size in x.shape] for x in inputs]
    compile_float(module, *inputs, dynamic_shapes=free)


def quantized_layer(name, case):
    """The module that holds the case's weight."""
    weight, bias = [*operands(case, case.constants), None][:2]
    channels = case.inputs["x"][1]
    if weight.dim() == 2:
        layer = quantized.Linear(channels, len(weight))
    elif name.startswith("transposed"):
        layer = quantized.ConvTranspose2d(*weight.shape[:3])
    else:
        options = {"stride": 1 + ("strided" in name), "padding": int("padded" in name)}
        options |= {"groups": channels // weight.shape[1], "bias": bias is not None}
        layer = quantized.Conv2d(channels, len(weight), weight.shape[2], **options)
    layer.set_weight_bias(weight, bias)
    layer.scale, layer.zero_point = 0.11, 120
    return layer


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.quantized])
def test_on_codes(name):
    case = CASES[name]
    module = quantized_layer(name, case) if case.constants else module_of(case)
    x = channels_last(*operands(case, case.inputs))
    found, expected = qcc.compile(module, x)(x), module(x)
    assert found.dtype == expected.dtype and found.shape == expected.shape
    assert (found.q_scale(), found.q_zero_point()) == (expected.q_scale(), expected.q_zero_point())
    distance = (found.int_repr().float() - expected.int_repr()).abs()
    assert distance.max() <= 1 and distance.mean() <= case.inexact


def test_quantize_and_dequantize():
    def both(x):
        codes = torch.quantize_per_tensor(x, 0.25, 2, torch.quint8)
        return codes, codes.int_repr(), codes.dequantize()

    x = channels_last(torch.tensor([[[[1.0]], [[2.0]]]]))
    assert compile_float(Function(both), x)(x)[1].flatten().tolist() == [6, 10]


@pytest.mark.parametrize(("op", "codes"), [("add", 132), ("add_relu", 132), ("mul", 136)])
def test_arithmetic_on_codes(op, codes):
    module = Function(lambda x, y: getattr(torch.ops.quantized, op)(x, y, 0.5, 120))
    values = torch.tensor([[1.0, 2.0]]), torch.tensor([[3.0, 4.0]])
    inputs = [torch.quantize_per_tensor(x, 0.25, 128, torch.quint8) for x in values]
    assert compile_float(module, *inputs)(*inputs).int_repr()[0, 1] == codes
