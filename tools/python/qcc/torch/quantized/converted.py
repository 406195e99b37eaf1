"""Stand-ins for the modules of torch.ao.nn.quantized. Only a model that has one imports this."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.ao.nn.intrinsic.quantized
from torch.ao.nn import intrinsic, quantized
from torch.nn import functional

from qcc.errors import UnsupportedError
from qcc.torch.quantized import ops
from qcc.torch.quantized.tensors import TWO_OPERANDS, tracer


class _Quantize(torch.nn.Module):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.qparams = float(module.scale), int(module.zero_point), module.dtype

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.quantize_per_tensor(x, *self.qparams)


class _Layer(torch.nn.Module):
    """A linear layer or convolution whose weight is codes."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        weight = module.weight()
        self.qparams = float(module.scale), int(module.zero_point)
        self.has_relu = type(module).__name__ in _FUSED
        self.function = _function_of(module)
        self.register_buffer("weight", weight.int_repr())
        self.register_buffer("bias", module.bias())
        if weight.qscheme() == torch.per_tensor_affine:
            self.axis, self.weight_qparams = None, (weight.q_scale(), weight.q_zero_point())
        else:
            self.axis = weight.q_per_channel_axis()
            self.register_buffer("scales", weight.q_per_channel_scales().float())
            self.register_buffer("zero_points", weight.q_per_channel_zero_points())

    def _in_float(self, x: torch.Tensor) -> torch.Tensor:
        if self.axis is None:
            weight = ops.dequantize(self.weight, *self.weight_qparams)
        else:
            weight = ops.dequantize_channels(self.weight, self.scales, self.zero_points, self.axis)
        y = self.function(x, weight, self.bias)
        return y.relu() if self.has_relu else y

    def forward(self, x: torch.Tensor) -> Any:
        return tracer.get().layer(self._in_float, (x,), *self.qparams)


def _function_of(module: Any) -> Callable[..., Any]:
    if isinstance(module, quantized.Linear):
        return functools.partial(functional.linear)
    if module.padding_mode != "zeros":
        raise UnsupportedError(f"expected zero padding in a quantized {_name_of(module)}")
    names = ["stride", "padding", "dilation", "groups", *["output_padding"] * module.transposed]
    kind = f"conv{'_transpose' * module.transposed}{len(module.stride)}d"
    return functools.partial(getattr(functional, kind), **{n: getattr(module, n) for n in names})


class _Functional(torch.nn.Module):
    """A QFunctional, whose methods are called in place of `forward`."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.qparams = float(module.scale), int(module.zero_point)
        for name, function in TWO_OPERANDS.items():
            setattr(self, name, functools.partial(self._apply_to, function))

    def _apply_to(self, function: Callable[..., Any], *operands: Any) -> Any:
        return tracer.get().layer(function, operands, *self.qparams)

    def cat(self, parts: list[torch.Tensor], dim: int = 0) -> Any:
        return self._apply_to(functools.partial(torch.cat, dim=dim), parts)


class _Activation(torch.nn.Module):
    def __init__(self, function: Callable[..., Any], scale: Any, zero_point: Any) -> None:
        super().__init__()
        self.function, self.qparams = function, (float(scale), int(zero_point))

    def forward(self, x: torch.Tensor) -> Any:
        return tracer.get().layer(self.function, (x,), *self.qparams)


_LAYERS = [f"Conv{kind}{rank}d" for kind in ("", "Transpose") for rank in "123"] + ["Linear"]
_FUSED = ["ConvReLU1d", "ConvReLU2d", "ConvReLU3d", "LinearReLU"]
_TRACEABLE = quantized.DeQuantize, quantized.FloatFunctional, quantized.FXFloatFunctional
_STAND_INS: dict[type, Callable[[Any], torch.nn.Module]] = {
    **{getattr(quantized, name): _Layer for name in _LAYERS},
    **{getattr(intrinsic.quantized, name): _Layer for name in _FUSED},
    quantized.Quantize: _Quantize,
    quantized.QFunctional: _Functional,
    quantized.ReLU6: lambda module: torch.nn.ReLU6(),
    quantized.Dropout: lambda module: torch.nn.Identity(),
    quantized.Hardswish: lambda m: _Activation(functional.hardswish, m.scale, m.zero_point),
    quantized.Sigmoid: lambda m: _Activation(torch.sigmoid, m.output_scale, m.output_zero_point),
}


def _name_of(module: torch.nn.Module) -> str:
    """Such as QuantizedConv2d, whose class is called Conv2d."""
    return repr(module).partition("(")[0]


def stand_in(path: str, module: torch.nn.Module) -> torch.nn.Module | None:
    """None if the module can be traced as it is."""
    kind = type(module)
    if kind in _STAND_INS:
        return _STAND_INS[kind](module)
    if kind not in _TRACEABLE:
        raise UnsupportedError(
            f"cannot compile module '{path}', a {_name_of(module)} that PyTorch has quantized; "
            "pass the float module, and qcc will quantize it"
        )
    return None
