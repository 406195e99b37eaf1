"""How a quantized model compares with the float one. Each `sqnr` is in decibels: infinite if there
is no noise, and NaN if it was not measured."""

import math
import os
from dataclasses import dataclass

from qcc._arrays import DTYPES, DType
from qcc._library import native


@dataclass(frozen=True)
class OutputAccuracy:
    name: str
    sqnr: float
    cosine: float
    warning: str | None
    column_sqnr: float | None = None  # Of its columns, each about its own mean.
    top1_agreement: float | None = None  # A classifier's share of rows with float's best class.


@dataclass(frozen=True)
class LayerAccuracy:
    name: str
    weight_dtype: DType
    reason: str  # Why its weight has this type.
    own_sqnr: float  # Of its result, if all before it were float.
    accumulated_sqnr: float  # Of its result, in the quantized model.
    output_sqnr: float  # Of the worst output, if only this layer were quantized.
    warning: str | None


class Report:
    """What `Model.report` returns. It prints as a table."""

    def __init__(self, handle: "native.Accuracy") -> None:
        self._handle = handle
        self.samples, outputs, layers = native.describe_accuracy(handle)
        self.outputs = tuple(
            OutputAccuracy(*output[:4], *(None if math.isnan(x) else x for x in output[4:]))
            for output in outputs
        )
        self.layers = tuple(
            LayerAccuracy(layer[0], DTYPES[layer[1]], *layer[2:]) for layer in layers
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .html, .txt or .json file."""
        native.save_accuracy(self._handle, os.fsencode(path))

    def __repr__(self) -> str:
        return native.accuracy_text(self._handle, "txt")
