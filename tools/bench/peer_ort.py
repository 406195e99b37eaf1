"""ONNX Runtime at its best: optimized, and quantized in its most accurate way."""

import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import cache
import reference
import samples
from catalog import Family, Model
from contender import ORT, Setup
from model_files import onnx_file
from samples import Array, Inputs

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.set_default_logger_severity(3)  # Errors only.
logging.disable(logging.WARNING)  # Its quantizer advises the steps that were just taken.

_PER_TENSOR = {"per-tensor weights": {"per_channel": False}}
_PER_CHANNEL = {
    "per-channel weights": {"per_channel": True},
    "per-channel 7-bit weights": {"per_channel": True, "reduce_range": True},
}


def _free_sizes(path: Path, shapes: dict[str, tuple[int, ...]]) -> dict[str, int]:
    """The size of each named dimension, given the inputs' shapes."""
    return {
        dimension.dim_param: size
        for port in onnx.load(path, load_external_data=False).graph.input
        for dimension, size in zip(port.type.tensor_type.shape.dim, shapes[port.name], strict=True)
        if dimension.dim_param
    }


class Session:
    def __init__(self, setup: Setup) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = setup.threads
        if setup.shapes:
            for name, size in _free_sizes(setup.path, setup.shapes).items():
                options.add_free_dimension_override_by_name(name, size)
        self._session = onnxruntime.InferenceSession(setup.path, options, ["CPUExecutionProvider"])

    def run(self, inputs: Inputs) -> Array:
        output: Array = self._session.run(None, inputs)[0]
        return output

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output(self._session.get_outputs()[0].name)
        return partial(self._session.run_with_iobinding, binding)


def _divide_scores(graph: onnx.GraphProto) -> None:
    """The optimizer fuses unmasked attention only if its scale is written as a division."""
    producers = {node.output[0]: node for node in graph.node}
    for softmax in [node for node in graph.node if node.op_type == "Softmax"]:
        scaling = producers[softmax.input[0]]
        factor = producers.get(scaling.input[1]) if scaling.op_type == "Mul" else None
        if factor and factor.op_type == "Constant":
            divisor = np.reciprocal(onnx.numpy_helper.to_array(factor.attribute[0].t))
            scaling.op_type, scaling.input[1] = "Div", f"{scaling.name}/divisor"
            graph.initializer.append(onnx.numpy_helper.from_array(divisor, scaling.input[1]))


def _optimize(model: Model, path: Path) -> None:
    from onnxruntime.transformers import optimizer

    source = onnx.load(onnx_file(model))
    _divide_scores(source.graph)
    onnx.save(source, path)
    fused = optimizer.optimize_model(str(path), model.fusions, model.heads, model.width)
    fused.save_model_to_file(str(path))
    missed = not any(node.op_type.endswith("Attention") for node in fused.nodes())
    text = "ONNX Runtime's optimizer leaves its attention unfused"
    cache.add_note(model, "ort-float", text if missed else "")


def _float_file(model: Model) -> Path:
    if not model.is_transformer:
        return onnx_file(model)
    return cache.cached(model, ".ort-float.onnx", lambda path: _optimize(model, path))


class _CalibrationData:
    def __init__(self, model: Model) -> None:
        self._samples = iter(samples.calibration_set(model))

    def get_next(self) -> Inputs | None:
        return next(self._samples, None)


# Both write weights to a file of their own: ONNX Runtime maps it, and so needs less memory.
def _quantize_static(model: Model, path: Path, settings: dict[str, bool]) -> None:
    from onnxruntime import quantization

    prepared = path.with_name("prepared.onnx")
    quantization.quant_pre_process(onnx_file(model), prepared)
    quantization.quantize_static(
        prepared,
        path,
        _CalibrationData(model),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        use_external_data_format=True,
        **settings,
    )
    prepared.unlink()


def _quantize_dynamic(model: Model, path: Path, settings: dict[str, bool]) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(
        _float_file(model),
        path,
        # Embeddings in int8 would cost accuracy and gain no speed; ConvInteger is slower than Conv.
        op_types_to_quantize=["MatMul", "Attention"],
        weight_type=quantization.QuantType.QInt8,
        use_external_data_format=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        **settings,
    )


def version() -> str:
    return str(onnxruntime.__version__)


def model_file(model: Model, int8: bool) -> Path:
    if not int8:
        return _float_file(model)
    if model.family is Family.CNN:
        return reference.most_accurate(ORT, model, ".onnx", _PER_CHANNEL, _quantize_static)
    choices = _PER_TENSOR | _PER_CHANNEL
    return reference.most_accurate(ORT, model, ".onnx", choices, _quantize_dynamic)


open_session = Session
