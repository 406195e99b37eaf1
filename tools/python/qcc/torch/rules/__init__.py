"""How each ATen op is written in QIR. PyTorch's decompositions reduce most others to these."""

from qcc.torch.rules import (
    attention,
    control,
    elementwise,
    factories,
    indexing,
    layers,
    quantization,
    recurrent,
    reductions,
    resampling,
    selection,
    views,
)
from qcc.torch.rules.table import decompositions, find, kept_composites

__all__ = [
    "attention",
    "control",
    "decompositions",
    "elementwise",
    "factories",
    "find",
    "indexing",
    "kept_composites",
    "layers",
    "quantization",
    "recurrent",
    "reductions",
    "resampling",
    "selection",
    "views",
]
