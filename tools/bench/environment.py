"""The benchmark's own virtual environment. Imports only the standard library."""

import subprocess
import sys
import venv
from pathlib import Path

from cache import FOLDER
from catalog import Family, Model


def _requirements(model: Model) -> list[str]:
    """PyTorch takes gigabytes, so it is installed only for a model that has to be exported."""
    needed = ["numpy", "onnx", "onnxruntime", "safetensors", "sympy"]
    if model.family is Family.MLP:
        return needed
    if model.reads_text:
        needed += ["huggingface_hub", "tokenizers"]
    else:
        needed += ["pillow", "scikit-image", "scikit-learn"]
    if not model.onnx_file and not (FOLDER / f"{model.name}.onnx").exists():
        # The versions whose exports ONNX Runtime's optimizer is known to fuse.
        needed += [
            "torch==2.10.*",
            "timm" if model.family is Family.CNN else "transformers==5.27.*",
        ]
    return needed


def prepare(models: list[Model]) -> Path:
    """Installs what the models need, and returns the environment's interpreter."""
    folder = FOLDER / f"venv-{sys.version_info.major}.{sys.version_info.minor}"
    python, record = folder / "bin" / "python", folder / "installed.txt"
    if not (python.exists() and record.exists()):
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        record.touch()
    installed = set(record.read_text().split())
    needed = installed.union(*map(_requirements, models))
    if needed != installed:
        print(f"installing {' '.join(sorted(needed - installed))} into {folder}", file=sys.stderr)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *sorted(needed)]).returncode:
            sys.exit("bench: error: could not install the Python packages")
        record.write_text("\n".join(sorted(needed)))
    return python
