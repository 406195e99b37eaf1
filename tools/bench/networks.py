"""The models as PyTorch modules, with positional inputs and a single output."""

import torch

import mlp
import samples
from catalog import Family, Model


class _FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model, self.input_names = model, input_names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]
        return output


def _transformer(model: Model, attention: str) -> torch.nn.Module:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    loader = {
        Family.DECODER: transformers.AutoModelForCausalLM,
        Family.RERANKER: transformers.AutoModelForSequenceClassification,
        Family.VIT: transformers.AutoModelForImageClassification,
    }.get(model.family, transformers.AutoModel)
    network = loader.from_pretrained(model.source, attn_implementation=attention)
    if network.config.is_encoder_decoder:
        network = network.get_encoder()
    network.config.use_cache = False
    return _FirstOutput(network, list(example_inputs(model)))


def _cnn(model: Model) -> torch.nn.Module:
    import timm

    architecture = model.source.removeprefix("timm/")
    network: torch.nn.Module = timm.create_model(architecture, pretrained=True)
    return network


def _mlp() -> torch.nn.Module:
    weights, network = mlp.weights(), torch.nn.Sequential()
    for name in mlp.LAYERS:
        network.add_module(name, torch.nn.Linear(*weights[f"{name}.weight"].shape[::-1]))
        if name != mlp.LAYERS[-1]:
            network.add_module(f"{name}_relu", torch.nn.ReLU())
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return network


def load(model: Model, attention: str) -> torch.nn.Module:
    """`attention` is Hugging Face's name for an implementation."""
    if model.is_transformer:
        return _transformer(model, attention).eval()
    return (_cnn(model) if model.family is Family.CNN else _mlp()).eval()


def example_inputs(model: Model) -> dict[str, torch.Tensor]:
    """For tracing. With padding and two samples, no shortcut for a special case is recorded."""
    inputs = samples.batch(model, 2, 16, padded=True)
    return {name: torch.from_numpy(array) for name, array in inputs.items()}
