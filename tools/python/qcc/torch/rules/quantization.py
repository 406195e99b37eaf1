"""What quantization-aware training and PyTorch's quantizers leave in a graph.

QIR quantizes in f32, so doubles, such as the scales of PT2E, are rounded to that first.
"""

import torch

from qcc.errors import UnsupportedError
from qcc.torch.builder import FLOAT, Builder, Operand, Value
from qcc.torch.rules.table import rule

DECOMPOSED = "quantized_decomposed"
ZERO_POINT = torch.int32


def _one(b: Builder, value: Operand, dtype: torch.dtype) -> Value:
    return b.reshape(b.cast(value, dtype), ())


@rule("fake_quantize_per_tensor_affine")
def fake_quantize(
    b: Builder, x: Value, scale: Operand, zero_point: Operand, low: int, high: int
) -> Value:
    qparams = _one(b, scale, FLOAT), _one(b, zero_point, ZERO_POINT)
    bounds = {"quant_min": low, "quant_max": high}
    return b("fake_quantize_per_tensor_affine", b.cast(x, FLOAT), *qparams, **bounds)


@rule("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams")
def fake_quantize_if_enabled(
    b: Builder, x: Value, scale: Operand, zero_point: Operand, enabled: Operand, low: int, high: int
) -> list[Value]:
    qparams = _one(b, scale, FLOAT), _one(b, zero_point, ZERO_POINT), _one(b, enabled, ZERO_POINT)
    op, bounds = "fake_quantize_per_tensor_affine_cachemask", {"quant_min": low, "quant_max": high}
    return b.emit(op, [b.cast(x, FLOAT), *qparams], bounds, FLOAT, torch.bool)


@rule("fake_quantize_per_tensor_affine_cachemask")
def fake_quantize_with_mask(
    b: Builder, x: Value, scale: Operand, zero_point: Operand, low: int, high: int
) -> list[Value]:
    return fake_quantize_if_enabled(b, x, scale, zero_point, 1, low, high)


@rule("fake_quantize_per_channel_affine")
@rule("fake_quant_per_channel", DECOMPOSED)
def fake_quantize_channels(
    b: Builder, x: Value, scale: Value, zero_point: Value, axis: int, low: int, high: int
) -> Value:
    x, scale = b.cast(x, FLOAT), b.cast(scale, FLOAT)
    zero_point = b.cast(zero_point, FLOAT if zero_point.dtype.is_floating_point else ZERO_POINT)
    attributes = {"axis": axis % x.rank, "quant_min": low, "quant_max": high}
    return b("fake_quantize_per_channel_affine", x, scale, zero_point, **attributes)


@rule("fake_quantize_per_channel_affine_cachemask")
def fake_quantize_channels_with_mask(
    b: Builder, x: Value, scale: Value, zero_point: Value, axis: int, low: int, high: int
) -> list[Value]:
    return [fake_quantize_channels(b, x, scale, zero_point, axis, low, high)]


@rule("fake_quantize", "qcc")
def fake_quantize_either(
    b: Builder, x: Value, scale: Value, zero_point: Value, axis: int | None, low: int, high: int
) -> Value:
    if axis is None:
        return fake_quantize(b, x, scale, zero_point, low, high)
    return fake_quantize_channels(b, x, scale, zero_point, axis, low, high)


def _within(b: Builder, codes: Value, low: Operand, high: Operand) -> Value:
    if codes.dtype not in (torch.int8, torch.uint8):
        raise UnsupportedError(f"expected codes of 8 bits, found {codes.dtype}")
    whole = torch.iinfo(codes.dtype)
    if (low, high) == (whole.min, whole.max):
        return codes
    return b("clamp", *b.alike(codes.dtype, codes, low, high))


@rule("quantize_per_tensor", DECOMPOSED)
def quantize(
    b: Builder,
    x: Value,
    scale: Operand,
    zero_point: Operand,
    low: Operand,
    high: Operand,
    dtype: torch.dtype,
) -> Value:
    qparams = _one(b, scale, FLOAT), _one(b, zero_point, ZERO_POINT)
    codes = b("quantize_per_tensor", b.cast(x, FLOAT), *qparams, dtype=b.dtype)
    return _within(b, codes, low, high)


@rule("quantize", "qcc")
def quantize_to_all_codes(
    b: Builder, x: Value, scale: Operand, zero_point: Operand, dtype: torch.dtype
) -> Value:
    codes = torch.iinfo(dtype)
    return quantize(b, x, scale, zero_point, codes.min, codes.max, dtype)


@rule("dequantize", "qcc")
@rule("dequantize_per_tensor", DECOMPOSED)
def dequantize(
    b: Builder, codes: Value, scale: Operand, zero_point: Operand, *codes_range: object, **_: object
) -> Value:
    qparams = _one(b, scale, FLOAT), _one(b, zero_point, ZERO_POINT)
    return b.emit("dequantize", [codes, *qparams], {}, FLOAT)[0]


@rule("quantize_per_channel", DECOMPOSED)
def quantize_channels(
    b: Builder,
    x: Value,
    scale: Value,
    zero_point: Value,
    axis: int,
    low: int,
    high: int,
    dtype: torch.dtype,
) -> Value:
    x, qparams = b.cast(x, FLOAT), (b.cast(scale, FLOAT), b.cast(zero_point, ZERO_POINT))
    return _within(b, b("quantize_per_channel", x, *qparams, dtype=b.dtype, axis=axis), low, high)


@rule("dequantize_channels", "qcc")
@rule("dequantize_per_channel", DECOMPOSED)
def dequantize_channels(
    b: Builder,
    codes: Value,
    scale: Value,
    zero_point: Value | None,
    axis: int,
    *codes_range: object,
    **_: object,
) -> Value:
    zero_point = b.expand(b.cast(zero_point or 0, ZERO_POINT), scale.shape)
    return b.emit("dequantize", [codes, b.cast(scale, FLOAT), zero_point], {"axis": axis}, FLOAT)[0]
