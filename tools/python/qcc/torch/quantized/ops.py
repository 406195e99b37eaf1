"""Quantizing and dequantizing, as ops on plain tensors of 8-bit codes."""

import torch


@torch.library.custom_op("qcc::quantize", mutates_args=())  # type: ignore[untyped-decorator]
def quantize(x: torch.Tensor, scale: float, zero_point: int, dtype: torch.dtype) -> torch.Tensor:
    codes = torch.iinfo(dtype)
    return ((x.float() * (1 / scale)).round() + zero_point).clamp(codes.min, codes.max).to(dtype)


@torch.library.custom_op("qcc::dequantize", mutates_args=())  # type: ignore[untyped-decorator]
def dequantize(codes: torch.Tensor, scale: float, zero_point: int) -> torch.Tensor:
    return (codes.float() - zero_point) * scale


@torch.library.custom_op("qcc::dequantize_channels", mutates_args=())  # type: ignore[untyped-decorator]
def dequantize_channels(
    codes: torch.Tensor, scales: torch.Tensor, zero_points: torch.Tensor, axis: int
) -> torch.Tensor:
    return ((codes.float().movedim(axis, -1) - zero_points) * scales).movedim(-1, axis)


quantize.register_fake(lambda x, scale, zero_point, dtype: torch.empty_like(x, dtype=dtype))
for _op in dequantize, dequantize_channels:
    _op.register_fake(lambda codes, *qparams: torch.empty_like(codes, dtype=torch.float32))
