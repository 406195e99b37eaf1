"""Keeps sizes free through pools, where torch.export would fix them or their parity."""

from typing import Any

import torch
from torch.nn import functional


def output_size(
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
    pairs = [
        (height, width if isinstance(width, int) else width[0])
        for height, width in zip((1, 1, 0, 1), given, strict=True)
    ]
    return functional.max_pool2d(input.unsqueeze(-2), *pairs, ceil_mode).squeeze(-2)


class PlanarPools(torch.overrides.TorchFunctionMode):
    """Only the 2-D max pool is traced with a symbolic length."""

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_1d = op is functional.max_pool1d or op is torch.max_pool1d
        return (_max_pool1d if is_1d else op)(*args, **(kwargs or {}))
