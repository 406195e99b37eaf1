"""Paddle's quant_linear, as QIR and as PyTorch's separate steps."""

from functools import partial

import torch
from torch import Tensor, nn

from gpu.case import Function

SCALE_IN = 0.25


def qir(rows: int | str, depth: int, width: int, attributes: str) -> str:
    return f"""qir 1
weights "model.safetensors"

module @quant_linear {{
  attr @weight: i8[{depth}, {width}] = weights("weight")
  attr @scales: f32[{width}] = weights("scales")
  attr @bias: f32[{width}] = weights("bias")
  method @forward(%self, %x: f32[{rows}, {depth}]) {{
    %weight = get_attr %self, @weight
    %scales = get_attr %self, @scales
    %bias = get_attr %self, @bias
    %y = quant_linear %x, %weight, {SCALE_IN}, %scales, %bias {{{attributes}}}
    return %y
  }}
}}
"""


class Weights(nn.Module):
    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.randint(-127, 128, (depth, width), dtype=torch.int8))
        self.register_buffer("scales", 10 + 10 * torch.rand(width))
        self.register_buffer("bias", torch.randn(width))


def _codes(x: Tensor) -> Tensor:
    return (x * (127 * SCALE_IN)).round_().clamp_(-127, 127).to(torch.int8)


def peers(layer: nn.Module, _: torch.dtype) -> dict[str, Function]:
    weight = layer.weight.t().contiguous().t()  # cuBLAS's int8 kernels want K innermost in both.
    factors = 1 / (127 * 127 * SCALE_IN * layer.scales)

    def whole(x: Tensor) -> Function:
        return lambda: torch.addcmul(layer.bias, torch._int_mm(_codes(x), weight), factors)

    def alone(x: Tensor) -> Function:
        return partial(torch._int_mm, _codes(x), weight)

    return {"quantize, _int_mm, scale": whole, "_int_mm alone": alone}
