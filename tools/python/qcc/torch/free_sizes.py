"""Keeps sizes free through the ops at which torch.export would fix them, or their parity."""

import functools
import sys
from typing import Any

import torch
from torch.nn import functional

from qcc.errors import UnsupportedError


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


@torch.library.custom_op("qcc::recurrent", mutates_args=())  # type: ignore[untyped-decorator]
def _recurrent(
    kind: str,
    x: torch.Tensor,
    states: list[torch.Tensor],
    weights: list[torch.Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[torch.Tensor]:
    """`torch.lstm` or one of its like, whose own result types PyTorch finds by unrolling it."""
    options = has_biases, layers, dropout, train, bidirectional, batch_first
    results = getattr(torch, kind)(x, states if kind == "lstm" else states[0], weights, *options)
    return [result.contiguous() for result in results]


@_recurrent.register_fake  # type: ignore[untyped-decorator]
def _recurrent_types(kind: str, x: Any, states: Any, *rest: Any) -> list[torch.Tensor]:
    *_, bidirectional, batch_first = rest
    for state in states:
        torch._check(state.shape[1] == x.shape[0 if batch_first else 1])
    y = x.new_empty(*x.shape[:2], states[0].shape[2] * (1 + bidirectional))
    return [y, *(state.new_empty(state.shape) for state in states)]


def _whole_sequence(kind: str, x: Any, states: Any, weights: Any, *options: Any) -> Any:
    if isinstance(options[0], list | tuple):  # The form for a PackedSequence has one more operand.
        return getattr(torch, kind)(x, states, weights, *options)
    states = list(states) if kind == "lstm" else [states]
    return tuple(_recurrent(kind, x, states, list(weights), *options))


RECURRENT = {
    kind: functools.partial(_whole_sequence, kind)
    for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu")
}


def _refuse_packing(*arguments: Any) -> None:
    raise UnsupportedError("expected a padded tensor, since a PackedSequence cannot be traced")


def _shape_as_tensor(x: torch.Tensor) -> torch.Tensor:
    return torch.tensor(list(x.shape), dtype=torch.int64)


@torch.library.custom_op("qcc::nms", mutates_args=())  # type: ignore[untyped-decorator]
def _nms(
    boxes: torch.Tensor, scores: torch.Tensor, overlap: float, classes: torch.Tensor | None
) -> torch.Tensor:
    ops = sys.modules["torchvision"].ops
    if classes is None:
        return ops.nms(boxes, scores, overlap)
    return ops.batched_nms(boxes, scores, classes, overlap)


@_nms.register_fake  # type: ignore[untyped-decorator]
def _nms_type(boxes: Any, scores: Any, overlap: float, classes: Any) -> torch.Tensor:
    torch._check(boxes.shape[1] == 4)
    for vector in scores, scores if classes is None else classes:
        torch._check(vector.shape[0] == boxes.shape[0])
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


# The code of these two runs in place of torchvision's, and with its globals.


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    """The original has the trace assume that at least two boxes are kept."""
    return torch.ops.qcc.nms(boxes, scores, iou_threshold, None)


def batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    """The original branches on the number of boxes."""
    return torch.ops.qcc.nms(boxes, scores, iou_threshold, idxs)


_EQUIVALENTS: dict[Any, Any] = {
    **{getattr(torch, kind): function for kind, function in RECURRENT.items()},
    torch._pack_padded_sequence: _refuse_packing,
    torch._shape_as_tensor: _shape_as_tensor,
    functional.max_pool1d: _max_pool1d,
    torch.max_pool1d: _max_pool1d,
    torch.fake_quantize_per_tensor_affine: _per_tensor,
    torch.fake_quantize_per_channel_affine: _per_channel,
}


class Equivalents(torch.overrides.TorchFunctionMode):
    """Replaces such ops by ones that take symbolic sizes."""

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _EQUIVALENTS.get(op, op)(*args, **(kwargs or {}))
