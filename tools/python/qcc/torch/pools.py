"""Pools that leave an image's size free.

PyTorch's formula for a pool's size branches on a remainder, so a trace would take only sizes of the
example's parity. These take the arguments of PyTorch's functions, and call an op of qcc's own.
"""

import functools
import math
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn import functional


def _memory_format(x: torch.Tensor) -> torch.memory_format:
    """A pool keeps channels last, and a `view` of its result may rely on that."""
    is_channels_last = x.dim() == 4 and statically_known_true(x.stride(1) == 1)
    return torch.channels_last if is_channels_last else torch.contiguous_format


@torch.library.custom_op("qcc::max_pool", mutates_args=())  # type: ignore[untyped-decorator]
def _max_pool(
    x: torch.Tensor,
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> torch.Tensor:
    y = torch.max_pool2d(x, kernel, stride, padding, dilation, ceil_mode)
    return y.contiguous(memory_format=_memory_format(x))


@torch.library.custom_op("qcc::avg_pool", mutates_args=())  # type: ignore[untyped-decorator]
def _avg_pool(
    x: torch.Tensor,
    kernel: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> torch.Tensor:
    y = functional.avg_pool2d(x, kernel, stride, padding, ceil_mode, count_include_pad, divisor)
    return y.contiguous(memory_format=_memory_format(x))


def _window_count(
    ceil_mode: bool, size: Any, kernel: int, stride: int, padding: int, dilation: int
) -> Any:
    span = dilation * (kernel - 1) + 1
    # In ceil_mode the last window may overhang, but has to start before the padding at the end.
    overhang = min(stride - 1, span - padding - 1) if ceil_mode else 0
    room = size + 2 * padding + overhang - span
    torch._check(2 * padding <= kernel, lambda: "a pool's padding exceeds half of its kernel")
    torch._check(size >= 1, lambda: "a pool's input is empty")
    torch._check(room >= 0, lambda: "a pool's input is smaller than its kernel")
    return room // stride + 1


@_max_pool.register_fake  # type: ignore[untyped-decorator]
def _pooled(x: Any, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool) -> Any:
    torch._check(x.dim() in (3, 4), lambda: "a pool's input has the wrong number of axes")
    count = functools.partial(_window_count, ceil_mode)
    shape = *x.shape[:-2], *map(count, x.shape[-2:], kernel, stride, padding, dilation)
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=_memory_format(x))


@_avg_pool.register_fake  # type: ignore[untyped-decorator]
def _averaged(x: Any, kernel: Any, stride: Any, padding: Any, ceil_mode: bool, *rest: Any) -> Any:
    return _pooled(x, kernel, stride, padding, (1, 1), ceil_mode)


def _pair(value: Any) -> list[Any]:
    return [value[0], value[-1]] if isinstance(value, list | tuple) else [value, value]


def _max_pool2d(
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> torch.Tensor:
    window = map(_pair, (kernel_size, stride or kernel_size, padding, dilation))
    return _max_pool(input, *window, ceil_mode)


def _avg_pool2d(
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> torch.Tensor:
    window = map(_pair, (kernel_size, stride or kernel_size, padding))
    return _avg_pool(input, *window, ceil_mode, count_include_pad, divisor_override)


def _lp_pool2d(
    input: torch.Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    ceil_mode: bool = False,
) -> torch.Tensor:
    if not 0 < abs(norm_type) < math.inf:  # PyTorch's releases differ on these.
        return functional.lp_pool2d(input, norm_type, kernel_size, stride, ceil_mode)
    means = _avg_pool2d(input.pow(norm_type), kernel_size, stride, 0, ceil_mode)
    return (means * math.prod(_pair(kernel_size))).pow(1 / norm_type)


def _row(value: Any, height: int) -> Any:
    """A 1-D pool's kernel, stride or padding, for an image of one row."""
    return (height, _pair(value)[1]) if value else value


def _pool1d(
    pool2d: Any,
    input: torch.Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    *rest: Any,
    **options: Any,
) -> torch.Tensor:
    window = _row(kernel_size, 1), _row(stride, 1), _row(padding, 0)
    return pool2d(input.unsqueeze(-2), *window, *rest, **options).squeeze(-2)


def _lp_pool1d(
    input: torch.Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    ceil_mode: bool = False,
) -> torch.Tensor:
    window = _row(kernel_size, 1), _row(stride, 1)
    return _lp_pool2d(input.unsqueeze(-2), norm_type, *window, ceil_mode).squeeze(-2)


BY_NAME: dict[str, Any] = {
    "max_pool1d": functools.partial(_pool1d, _max_pool2d),
    "max_pool2d": _max_pool2d,
    "avg_pool1d": functools.partial(_pool1d, _avg_pool2d),
    "avg_pool2d": _avg_pool2d,
    "lp_pool1d": _lp_pool1d,
    "lp_pool2d": _lp_pool2d,
}
