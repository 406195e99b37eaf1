"""The benchmark's own virtual environment. Imports only the standard library."""

import subprocess
import sys
import venv
from pathlib import Path

from cache import FOLDER
from catalog import Family, Model
from contender import OPENVINO, TORCH, peers_of


def _requirements(model: Model, peers: list[str]) -> list[str]:
    """PyTorch takes gigabytes, so it is installed only as a peer, or to export a model."""
    needed = ["numpy", "onnx", "onnxruntime", "safetensors", "sympy"]
    peers = peers_of(model, peers)
    if OPENVINO in peers:
        needed += ["nncf", "openvino"]
    if model.reads_text:
        needed += ["huggingface_hub", "tokenizers<1"]
    elif model.family not in (Family.MLP, Family.STACK):
        needed += ["pillow", "scikit-image", "scikit-learn"]

    is_made = model.family in (Family.MLP, Family.STACK) or model.onnx_file
    if TORCH in peers or not (is_made or (FOLDER / f"{model.name}.onnx").exists()):
        # The versions whose exports ONNX Runtime's optimizer is known to fuse.
        needed += ["torch==2.10.*", "timm", "transformers==5.27.*"]
    return needed


def prepare(models: list[Model], peers: list[str]) -> Path:
    """Installs what the models need, and returns the environment's interpreter."""
    folder = FOLDER / f"venv-{sys.version_info.major}.{sys.version_info.minor}"
    python, record = folder / "bin" / "python", folder / "installed.txt"
    if not (python.exists() and record.exists()):
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        record.touch()
    installed = set(record.read_text().split())
    needed = installed.union(*(_requirements(model, peers) for model in models))
    if needed != installed:
        print(f"installing {' '.join(sorted(needed - installed))} into {folder}", file=sys.stderr)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *sorted(needed)]).returncode:
            sys.exit("bench: error: could not install the Python packages")
        record.write_text("\n".join(sorted(needed)))
    return python
