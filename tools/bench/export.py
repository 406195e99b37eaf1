"""Published models to ONNX, with batch and length left free. Only this file needs PyTorch."""

import warnings
from pathlib import Path

import torch

import cache
import samples
from catalog import Family, Model


class _FirstOutput(torch.nn.Module):
    """Gives a Hugging Face model positional inputs and a single output."""

    def __init__(self, model: torch.nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model, self.input_names = model, input_names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]
        return output


def _transformer(model: Model, input_names: list[str]) -> torch.nn.Module:
    import transformers

    loader = {
        Family.ENCODER: transformers.AutoModel,
        Family.DECODER: transformers.AutoModelForCausalLM,
        Family.VIT: transformers.AutoModelForImageClassification,
    }[model.family]
    network = loader.from_pretrained(model.source, attn_implementation="eager")
    network.config.use_cache = False
    return _FirstOutput(network, input_names)


def _seeded_cnn(model: Model, architecture: str) -> torch.nn.Module:
    """Batch norm gets its statistics from photographs, so activations have realistic ranges."""
    import timm

    torch.manual_seed(0)
    network: torch.nn.Module = timm.create_model(architecture).train()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None  # A plain average.
    with torch.no_grad():
        network(torch.from_numpy(samples.calibration_batch(model)["pixel_values"]))
    return network


def _cnn(model: Model) -> torch.nn.Module:
    import timm

    architecture = model.source.removeprefix("timm/")
    try:
        network: torch.nn.Module = timm.create_model(architecture, pretrained=True)
    except OSError:
        if not model.may_be_seeded:
            raise
        cache.add_note(model, "weights", f"seeded weights, as {model.source} could not be had")
        return _seeded_cnn(model, architecture)
    cache.add_note(model, "weights", "")
    return network


def write_onnx(model: Model, path: Path) -> None:
    inputs = samples.batch(model, 2, 16, padded=True)
    network = _cnn(model) if model.family is Family.CNN else _transformer(model, list(inputs))
    output = "last_hidden_state" if model.family is Family.ENCODER else "logits"
    axes = {0: "batch", 1: "length"} if model.reads_text else {0: "batch"}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter writes the patterns that ONNX Runtime's optimizer knows.
        torch.onnx.export(
            network.eval(),
            tuple(torch.from_numpy(array) for array in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes=dict.fromkeys([*inputs, output], axes),
            opset_version=17,
            dynamo=False,
        )
