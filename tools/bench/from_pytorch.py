"""Compares a model compiled from its nn.Module with the same model compiled from ONNX.

Needs the qcc package, torch, timm and transformers, and the files that `tools/dev bench` makes.
"""

import argparse
import statistics
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

import metrics
import qcc
import samples
from catalog import MODELS, Family, Model
from model_files import onnx_file
from samples import Array, Inputs


def _network(model: Model) -> Any:
    if model.family is Family.CNN:
        import timm

        return timm.create_model(model.source.removeprefix("timm/"), pretrained=True).eval()
    import transformers

    return transformers.AutoModel.from_pretrained(model.source, add_pooling_layer=False).eval()


def _first_output(function: Any, model: Model, inputs: dict[str, Any]) -> Array:
    y = function(**inputs) if model.reads_text else function(*inputs.values())
    return np.asarray(y if hasattr(y, "shape") else y[0])


def _compile(source: Any, model: Model, threads: int | None) -> qcc.Model:
    example = samples.batch(model, 1, 16)
    if model.reads_text:
        return qcc.compile(source, example, threads=threads)
    with np.load(samples.calibration_file(model)) as file:
        return qcc.compile(
            source,
            example["pixel_values"],
            calibrate=file["pixel_values"][:, None],
            threads=threads,
        )


def _medians(
    routes: Sequence[qcc.Model], model: Model, inputs: Inputs, seconds: float
) -> list[float]:
    """In milliseconds. The routes take turns, so that noise falls on both."""
    times: list[list[float]] = [[] for _ in routes]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times[0]) < 3:
        for route, found in zip(routes, times, strict=True):
            start = time.perf_counter()
            _first_output(route, model, inputs)
            found.append(time.perf_counter() - start)
    return [1e3 * statistics.median(found) for found in times]


def _compare(model: Model, threads: int | None, seconds: float) -> None:
    network, work = _network(model), samples.evaluation_set(model)
    with torch.no_grad():
        tensors = ({name: torch.from_numpy(x) for name, x in inputs.items()} for inputs in work)
        expected = [_first_output(network, model, inputs) for inputs in tensors]
    routes = [_compile(source, model, threads) for source in (network, onnx_file(model))]
    outputs = [[_first_output(route, model, inputs) for inputs in work] for route in routes]
    medians = _medians(routes, model, samples.batch(model, 1, 128), seconds)
    for name, route, found, ms in zip(["nn.Module", "ONNX"], routes, outputs, medians, strict=True):
        int8 = sum(layer.weight_dtype == np.int8 for layer in route.layers)
        print(
            f"| {model.name} | {name} | {int8} of {len(route.layers)} | {len(route.kernels)} "
            f"| {metrics.sqnr(expected, found):.1f} | {ms:.2f} |",
            flush=True,
        )


def main() -> None:
    names = ["resnet18", "resnet50", "bert", "minilm"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=["resnet18", "bert"])
    parser.add_argument("--threads", type=int, help="default: every core")
    parser.add_argument("--seconds", type=float, default=6, help="of timing, for each model")
    arguments = parser.parse_args()
    print("| Model | From | Layers in int8 | Kernels | dB against eager | ms |")
    print("|---|---|---|---|---|---|")
    for name in arguments.models:
        _compare(MODELS[name], arguments.threads, arguments.seconds)


if __name__ == "__main__":
    main()
