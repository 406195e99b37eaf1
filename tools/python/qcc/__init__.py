"""Quantizes a neural network to int8, and compiles it for this CPU.

model = qcc.compile("model.onnx", calibrate=batches)
logits = model(x)
"""

from qcc import _library, ort
from qcc._accelerate import accelerate
from qcc._compile import compile, load, observe
from qcc._generation import Generator, Sequence, generator
from qcc._model import Model, Quantization
from qcc._observations import Observations
from qcc._program import Kernel, Layer, Port
from qcc._report import LayerAccuracy, OutputAccuracy, Report
from qcc._session import InferenceSession
from qcc.errors import (
    DataError,
    Error,
    FileError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
    UsageError,
)

__version__: str = _library.native.version

__all__ = [
    "DataError",
    "Error",
    "FileError",
    "Generator",
    "InferenceSession",
    "Kernel",
    "Layer",
    "LayerAccuracy",
    "Model",
    "ModelError",
    "Observations",
    "OutOfMemoryError",
    "OutputAccuracy",
    "Port",
    "Quantization",
    "Report",
    "Sequence",
    "UnsupportedError",
    "UsageError",
    "accelerate",
    "compile",
    "generator",
    "load",
    "observe",
    "ort",
]
