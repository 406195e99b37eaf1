"""ONNX Runtime at its best: optimized, and quantized in its most accurate way."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from onnxruntime.transformers import optimizer

import cache
import metrics
import samples
from catalog import Family, Model
from model_files import onnx_file
from samples import Array, Inputs

NAME = "ONNX Runtime"
VERSION: str = onnxruntime.__version__

onnxruntime.set_default_logger_severity(3)  # Errors only.

_OPTIMIZER_TYPES = {Family.ENCODER: "bert", Family.DECODER: "gpt2", Family.VIT: "vit"}

# Settings that run the same kernels. Without VNNI, those kernels saturate on 8-bit weights, so
# which is the most accurate depends on the model and the CPU.
_PER_TENSOR = {"per-tensor weights": {"per_channel": False}}
_PER_CHANNEL = {
    "per-channel weights": {"per_channel": True},
    "per-channel 7-bit weights": {"per_channel": True, "reduce_range": True},
}


class Session:
    def __init__(self, path: Path, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def run(self, inputs: Inputs) -> Array:
        try:
            output: Array = self._session.run(None, inputs)[0]
        except (errors.Fail, errors.InvalidArgument, errors.RuntimeException) as error:
            raise RuntimeError(f"{NAME}: {error}") from error
        return output

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        """A call that runs on `inputs`, with nothing left to convert or to allocate."""
        binding = self._session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        output = onnxruntime.OrtValue.ortvalue_from_numpy(self.run(inputs))
        binding.bind_ortvalue_output(self._session.get_outputs()[0].name, output)
        return lambda: (self._session.run_with_iobinding(binding), output)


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
    source = onnx.load(onnx_file(model))
    _divide_scores(source.graph)
    onnx.save(source, path)
    fused = optimizer.optimize_model(
        str(path), _OPTIMIZER_TYPES[model.family], model.heads, model.width
    )
    fused.save_model_to_file(str(path))
    missed = not fused.get_nodes_by_op_type("Attention")
    cache.add_note(model, "ort-float", f"{NAME}'s optimizer leaves its attention unfused" * missed)


def float_file(model: Model) -> Path:
    if model.family not in _OPTIMIZER_TYPES:
        return onnx_file(model)
    return cache.cached(model, ".ort-float.onnx", lambda path: _optimize(model, path))


class _CalibrationData(quantization.CalibrationDataReader):
    def __init__(self, model: Model) -> None:
        with np.load(samples.calibration_file(model)) as arrays:
            self._samples = iter(samples.one_by_one(dict(arrays)))

    def get_next(self) -> Inputs | None:
        return next(self._samples, None)


def _quantize_static(model: Model, path: Path, settings: dict[str, bool]) -> None:
    prepared = path.with_name("prepared.onnx")
    quantization.quant_pre_process(onnx_file(model), prepared)
    quantization.quantize_static(
        prepared,
        path,
        _CalibrationData(model),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        **settings,
    )


def _quantize_dynamic(model: Model, path: Path, settings: dict[str, bool]) -> None:
    quantization.quantize_dynamic(
        float_file(model),
        path,
        # Embeddings in int8 would cost accuracy and gain no speed; ConvInteger is slower than Conv.
        op_types_to_quantize=["MatMul", "Attention"],
        weight_type=quantization.QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        **settings,
    )


def run_all(path: Path, work: list[Inputs]) -> list[Array]:
    session = Session(path)
    return [session.run(inputs) for inputs in work]


def _quantize(model: Model, path: Path) -> None:
    static = model.family is Family.CNN
    quantize = _quantize_static if static else _quantize_dynamic
    work = samples.evaluation_set(model)
    expected = run_all(onnx_file(model), work)
    trials = []
    logging.getLogger().setLevel(logging.ERROR)  # It advises the steps that were just taken.
    for name, settings in (_PER_CHANNEL if static else _PER_TENSOR | _PER_CHANNEL).items():
        trial = path.with_name(f"{name}.onnx")
        quantize(model, trial, settings)
        trials.append((metrics.sqnr(expected, run_all(trial, work)), name, trial))
    trials.sort(reverse=True)
    trials[0][2].replace(path)
    scores = ", ".join(f"{name} {score:.1f} dB" for score, name, _ in trials)
    cache.add_note(model, "ort-int8", f"{NAME}'s int8 is the best of: {scores}")


def int8_file(model: Model) -> Path:
    return cache.cached(model, ".ort-int8.onnx", lambda path: _quantize(model, path))
