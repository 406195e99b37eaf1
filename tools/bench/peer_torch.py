"""PyTorch's x86 int8 at its best: quantized, traced and frozen."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch.ao import quantization
from torch.ao.quantization import quantize_fx

import networks
import reference
import samples
from catalog import Family, Model
from contender import TORCH, Setup
from samples import Array, Inputs

warnings.simplefilter("ignore")  # About tracing, and that these interfaces will move to torchao.
torch.set_grad_enabled(False)
torch.backends.quantized.engine = "x86"

_DYNAMIC = {
    "per-tensor weights": quantization.default_dynamic_qconfig,
    "per-channel weights": quantization.per_channel_dynamic_qconfig,
}
_STATIC = {"x86 defaults": "x86"}


class Session:
    def __init__(self, setup: Setup) -> None:
        if setup.threads:
            torch.set_num_threads(setup.threads)
        self._module = torch.jit.load(setup.path)

    def run(self, inputs: Inputs) -> Array:
        output: Array = self._module(*map(torch.from_numpy, inputs.values())).numpy()
        return output

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        return partial(self._module.forward, *map(torch.from_numpy, inputs.values()))


def _split_batch_norms(parent: torch.nn.Module) -> None:
    """timm joins some batch norms to their activation, which keeps them from being folded."""
    for name, child in parent.named_children():
        if isinstance(child, torch.nn.BatchNorm2d) and hasattr(child, "act"):
            plain = torch.nn.BatchNorm2d(child.num_features, child.eps).eval()
            plain.load_state_dict(child.state_dict())
            setattr(parent, name, torch.nn.Sequential(plain, child.act))
        else:
            _split_batch_norms(child)


def _save(model: Model, network: torch.nn.Module, path: Path) -> None:
    example = tuple(networks.example_inputs(model).values())
    torch.jit.freeze(torch.jit.trace(network.eval(), example, check_trace=False)).save(path)


def _quantize_static(model: Model, path: Path, engine: str) -> None:
    network = networks.load(model, "")
    _split_batch_norms(network)
    work = [tuple(map(torch.from_numpy, each.values())) for each in samples.calibration_set(model)]
    mapping = quantization.get_default_qconfig_mapping(engine)
    observed = quantize_fx.prepare_fx(network, mapping, work[0])
    for inputs in work:
        observed(*inputs)
    _save(model, quantize_fx.convert_fx(observed), path)


def _quantize_dynamic(model: Model, path: Path, qconfig: quantization.QConfig) -> None:
    network = networks.load(model, "sdpa")
    quantization.quantize_dynamic(network, {torch.nn.Linear: qconfig}, inplace=True)
    _save(model, network, path)


def version() -> str:
    return str(torch.__version__).partition("+")[0]


def model_file(model: Model, int8: bool) -> Path:
    assert int8
    if model.family is Family.CNN:
        return reference.most_accurate(TORCH, model, ".pt", _STATIC, _quantize_static)
    return reference.most_accurate(TORCH, model, ".pt", _DYNAMIC, _quantize_dynamic)


open_session = Session
