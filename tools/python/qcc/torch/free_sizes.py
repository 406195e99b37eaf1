"""Keeps sizes free through the ops at which torch.export would fix them, or their parity."""

from typing import Any

import torch
from torch.nn import functional


def pooled_size(
    size: Any, kernel: int, before: int, after: int, stride: int, dilation: int, ceil_mode: bool
) -> Any:
    """PyTorch's own formula branches on a remainder, which the trace would then assume."""
    room = size + before + after - dilation * (kernel - 1) - 1
    if not ceil_mode:
        return room // stride + 1
    # The last window has to start inside the image or the padding before it.
    return torch.sym_min(room + stride - 1, size + before - 1) // stride + 1


def _max_pool1d(
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> torch.Tensor:
    given = kernel_size, stride or kernel_size, padding, dilation
    kernel, steps, pads, spacing = [
        (height, width if isinstance(width, int) else width[0])
        for height, width in zip((1, 1, 0, 1), given, strict=True)
    ]
    return torch.max_pool2d(input.unsqueeze(-2), kernel, steps, pads, spacing, ceil_mode).squeeze(
        -2
    )


@torch.library.custom_op("qcc::fake_quantize", mutates_args=())  # type: ignore[untyped-decorator]
def _fake_quantize(
    x: torch.Tensor,
    scale: torch.Tensor,
    zero_point: torch.Tensor,
    axis: int | None,
    low: int,
    high: int,
) -> torch.Tensor:
    if axis is None:
        return torch.fake_quantize_per_tensor_affine(x, scale, zero_point, low, high)
    return torch.fake_quantize_per_channel_affine(x, scale, zero_point, axis, low, high)


_fake_quantize.register_fake(lambda x, *rest: torch.empty_like(x))


def _per_tensor(input: Any, scale: Any, zero_point: Any, quant_min: int, quant_max: int) -> Any:
    qparams = (
        torch.as_tensor(scale, dtype=torch.float32),
        torch.as_tensor(zero_point, dtype=torch.int32),
    )
    return _fake_quantize(input, *qparams, None, quant_min, quant_max)


def _per_channel(
    input: Any, scale: Any, zero_point: Any, axis: int, quant_min: int, quant_max: int
) -> Any:
    return _fake_quantize(input, scale, zero_point, axis, quant_min, quant_max)


_EQUIVALENTS: dict[Any, Any] = {
    functional.max_pool1d: _max_pool1d,
    torch.max_pool1d: _max_pool1d,
    torch.fake_quantize_per_tensor_affine: _per_tensor,
    torch.fake_quantize_per_channel_affine: _per_channel,
}


class Equivalents(torch.overrides.TorchFunctionMode):
    """Replaces such ops by ones that take symbolic sizes."""

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _EQUIVALENTS.get(op, op)(*args, **(kwargs or {}))
