"""OpenVINO at its best: quantized by NNCF, and compiled for latency."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cpu
import reference
import samples
from catalog import Model
from contender import OPENVINO, Setup
from model_files import onnx_file
from samples import Array, Inputs

# OpenVINO and NNCF report their use over the network, even on import, unless this is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_SEVEN_BITS = {"8-bit weights": False}
if not cpu.this().has_vnni:  # With it they gain nothing, and a trial takes minutes.
    _SEVEN_BITS["7-bit weights"] = True


class Session:
    def __init__(self, setup: Setup) -> None:
        core = openvino.Core()
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": str(setup.threads)}
        if setup.cache:
            settings["CACHE_DIR"] = str(setup.cache)
        source = setup.path  # A cached model is then not even read.
        if setup.shapes:
            source = core.read_model(setup.path)
            source.reshape({name: list(shape) for name, shape in setup.shapes.items()})
        self._request = core.compile_model(source, "CPU", settings).create_infer_request()

    def run(self, inputs: Inputs) -> Array:
        output: Array = self._request.infer(inputs)[0]
        return output

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        for name, array in inputs.items():
            self._request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
        # Skips the Python wrapper, which takes as long as a small model.
        infer = openvino._pyopenvino.InferRequest.infer
        return partial(infer, self._request, {}, share_outputs=True, decode_strings=False)


def _quantize(model: Model, path: Path, seven_bits: bool) -> None:
    import nncf

    nncf.set_log_level(logging.ERROR)
    fix = nncf.OverflowFix.ENABLE if seven_bits else None
    work = samples.calibration_set(model)
    quantized = nncf.quantize(
        openvino.Core().read_model(onnx_file(model)),
        nncf.Dataset(work),
        subset_size=len(work),
        model_type=nncf.ModelType.TRANSFORMER if model.is_transformer else None,
        advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=fix),
    )
    openvino.save_model(quantized, path, compress_to_fp16=False)


def version() -> str:
    return str(openvino.get_version()).partition("-")[0]


def model_file(model: Model, int8: bool) -> Path:
    assert int8
    return reference.most_accurate(OPENVINO, model, ".xml", _SEVEN_BITS, _quantize)


open_session = Session
