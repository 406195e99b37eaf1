"""Stand-ins for the ops at which torch.export would fix a size, or get a type wrong."""

import functools
import sys
from typing import Any

import torch
from torch.nn import functional

from qcc.errors import UnsupportedError
from qcc.torch import pools


@torch.library.custom_op("qcc::unique", mutates_args=())  # type: ignore[untyped-decorator]
def _unique(
    x: torch.Tensor, consecutive: bool, axis: int | None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The values, the inverse and the counts. PyTorch's own rule for their types misreads a
    negative axis, and in some releases gives all three the type of `x`."""
    find = torch.unique_consecutive if consecutive else torch.unique
    values, inverse, counts = find(x, return_inverse=True, return_counts=True, dim=axis)
    return values.contiguous(), inverse.contiguous(), counts


@_unique.register_fake  # type: ignore[untyped-decorator]
def _unique_types(x: Any, consecutive: bool, axis: int | None) -> tuple[Any, Any, Any]:
    count = torch.library.get_ctx().new_dynamic_size()
    shape = [count] if axis is None else list(x.shape)
    shape[axis or 0] = count
    inverse = x.new_empty(x.shape if axis is None else [x.shape[axis]], dtype=torch.int64)
    return x.new_empty(shape), inverse, x.new_empty([count], dtype=torch.int64)


def _unique_call(
    consecutive: bool,
    input: torch.Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    sorted: bool = True,
) -> Any:
    values, inverse, counts = _unique(input, consecutive, dim)
    others = [inverse] * bool(return_inverse) + [counts] * bool(return_counts)
    return (values, *others) if others else values


def _unique_runs(
    x: Any, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    return _unique(x, True, dim)


# For a program that was exported with PyTorch's own ops.
UNIQUE_OPS = {
    torch.ops.aten._unique2.default: lambda x, *_, **__: _unique(x, False, None),
    torch.ops.aten.unique_dim.default: lambda x, axis, *_, **__: _unique(x, False, axis),
    torch.ops.aten.unique_consecutive.default: _unique_runs,
}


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


_BY_NAME: dict[str, Any] = {
    **RECURRENT,
    **pools.BY_NAME,
    "unique": functools.partial(_unique_call, False),
    "unique_consecutive": functools.partial(_unique_call, True),
    "_pack_padded_sequence": _refuse_packing,
    "_shape_as_tensor": _shape_as_tensor,
    "fake_quantize_per_tensor_affine": _per_tensor,
    "fake_quantize_per_channel_affine": _per_channel,
}
# A name that a release of PyTorch lacks is one that no module can call.
_EQUIVALENTS: dict[Any, Any] = {
    getattr(owner, name): function
    for name, function in _BY_NAME.items()
    for owner in (torch, functional, torch.Tensor)
    if hasattr(owner, name)
}
# A module that comes from an ExportedProgram calls ATen's ops.
_EQUIVALENTS |= {
    getattr(torch.ops.aten, name).default: pool
    for name, pool in pools.BY_NAME.items()
    if hasattr(torch.ops.aten, name)
}


class Equivalents(torch.overrides.TorchFunctionMode):
    """Replaces such ops by ones that take symbolic sizes."""

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _EQUIVALENTS.get(op, op)(*args, **(kwargs or {}))
