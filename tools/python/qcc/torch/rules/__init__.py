"""How each ATen op is written in QIR. PyTorch's decompositions reduce most others to these."""

from qcc.torch.rules import (
    attention,
    control,
    elementwise,
    factories,
    fourier,
    indexing,
    layers,
    noise,
    quantization,
    recurrent,
    reductions,
    resampling,
    selection,
    views,
)
from qcc.torch.rules.table import decompositions, find, find_complex, kept_composites

__all__ = [
    "attention",
    "control",
    "decompositions",
    "elementwise",
    "factories",
    "find",
    "find_complex",
    "fourier",
    "indexing",
    "kept_composites",
    "layers",
    "noise",
    "quantization",
    "recurrent",
    "reductions",
    "resampling",
    "selection",
    "views",
]
