"""Each case's graph, exported when the kit is made.

The front end needs one release of PyTorch, and takes its time. Weights are too large to travel, so
they are left out, and made again from their seed.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch

from gpu import tensor_file
from gpu.case import Case

PACKAGE = Path(__file__).parent
GRAPHS = PACKAGE.parent / "graphs"
_CASES = ("case", "quant_linear", "quick_cases", "resnet", "timed_cases", "transformer")


def fingerprint(others: Iterable[Path]) -> str:
    """Changes with the cases, and with those other files."""
    paths = [*(PACKAGE / f"{name}.py" for name in _CASES), Path(__file__), *sorted(others)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def export(case: Case, folder: Path) -> None:
    from qcc.torch import export_module

    network = case.network()
    example = tuple(map(torch.from_numpy, case.example()))
    with tempfile.TemporaryDirectory() as temporary:
        path = export_module(network, example, case.free or {}, Path(temporary)).path
        weights = path.with_suffix(".safetensors")
        text = path.read_text().replace(f'"{weights.name}"', '"model.safetensors"', 1)
        state = network.state_dict()
        constants = {k: v for k, v in tensor_file.read(weights).items() if k not in state}
        tensor_file.write(folder / f"{case.name}.safetensors", constants)
    (folder / f"{case.name}.qir").write_text(text)


def restore(case: Case, network: torch.nn.Module, folder: Path) -> Path:
    """Writes the float model, with its weights."""
    path = folder / "model.qir"
    tensors = {key: value.numpy() for key, value in network.state_dict().items()}
    if case.qir:
        path.write_text(case.qir)
    else:
        shutil.copyfile(GRAPHS / f"{case.name}.qir", path)
        tensors |= tensor_file.read(GRAPHS / f"{case.name}.safetensors")
    tensor_file.write(path.with_suffix(".safetensors"), tensors)
    return path
