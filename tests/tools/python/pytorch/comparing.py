"""Compiles modules, and compares them with eager PyTorch."""

import torch

import qcc


class Function(torch.nn.Module):
    """A function of some inputs, and then of some parameters."""

    def __init__(self, function, *parameters):
        super().__init__()
        self.function, self.weights = function, torch.nn.ParameterList(parameters)

    def forward(self, *inputs):
        return self.function(*inputs, *self.parameters())


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def assert_same(model, module, *args, **kwargs):
    """Structure, types and shapes too. Sums in another order need more than PyTorch's 1.3e-6."""
    found = model(*args, **kwargs)
    with torch.no_grad():
        expected = module(*args, **kwargs)
    assert type(found) is type(expected)
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5, equal_nan=True)


def compile_float(module, *inputs, **options):
    model = qcc.compile(module, inputs, quantize="none", **options)
    assert_same(model, module, *inputs)
    return model
