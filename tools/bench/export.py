"""Published models to ONNX, with batch and length left free."""

import warnings
from pathlib import Path

import torch

import networks
from catalog import Family, Model


def write_onnx(model: Model, path: Path) -> None:
    inputs = networks.example_inputs(model)
    classifies = model.family in (Family.CNN, Family.VIT, Family.DECODER, Family.RERANKER)
    output = "logits" if classifies else "last_hidden_state"
    axes = {0: "batch", 1: "length"} if model.reads_text else {0: "batch"}
    output_axes = {0: "batch"} if model.family is Family.RERANKER else axes
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Eager attention and the tracing exporter give the patterns that ONNX Runtime fuses.
        torch.onnx.export(
            networks.load(model, "eager"),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes=dict.fromkeys(inputs, axes) | {output: output_axes},
            opset_version=17,
            dynamo=False,
        )
