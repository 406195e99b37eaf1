"""ONNX Runtime as a user first meets it: on the published file, with default options."""

import os
from pathlib import Path

from samples import Array, Inputs

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.set_default_logger_severity(3)  # Errors only.

VERSION: str = onnxruntime.__version__


class Session:
    def __init__(self, path: Path, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.shapes = {port.name: port.shape for port in self._session.get_inputs()}

    def __call__(self, inputs: Inputs) -> list[Array]:
        outputs: list[Array] = self._session.run(None, inputs)
        return outputs

    def on(self, array: Array) -> list[Array]:
        """Runs a model that has one input."""
        return self(dict.fromkeys(self.shapes, array))
