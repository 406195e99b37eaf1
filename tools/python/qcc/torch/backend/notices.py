"""The backend's warnings. Without them, a graph that gains nothing would look like any other."""

import warnings
from collections.abc import Sequence

import numpy as np

from qcc.torch.backend.region import Region
from qcc.torch.backend.settings import Settings

_MOST_OPS_NAMED = 5


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)  # The caller's frame lies beyond many of PyTorch's.


def warn_of_gradients() -> None:
    _warn(
        "qcc computes no gradients, so this graph stays in PyTorch; "
        "call the model under torch.no_grad() to run it compiled"
    )


def warn_of_error(error: Exception) -> None:
    _warn(f"qcc compiled nothing of this graph, which stays in PyTorch: {error}")


def warn_of_no_region(ops: Sequence[str]) -> None:
    named = ", ".join(ops[:_MOST_OPS_NAMED]) + ", ..." * (len(ops) > _MOST_OPS_NAMED)
    _warn(
        f"qcc compiled nothing of this graph, which stays in PyTorch: its ops ({named}) are "
        "unsupported, blocked, or not in float32 on the CPU"
    )


def warn_if_all_float(regions: Sequence[Region], settings: Settings) -> None:
    layers = [layer for region in regions for layer in region.model.layers]
    is_quantized = any(np.issubdtype(layer.weight_dtype, np.integer) for layer in layers)
    if is_quantized or settings.asked_quantize == "none":
        return
    if settings.asked_quantize:
        _warn(
            "qcc quantized nothing in this graph: it has no linear layer that suits int8; "
            "for convolutions, use qcc.compile(module, example, calibrate=batches)"
        )
    elif layers:
        _warn(
            "qcc quantized nothing in this graph, since torch.compile keeps float32 by default; "
            'pass options={"quantize": "dynamic"} for int8, or "none" to keep float32 in silence'
        )
