"""Each model's float files, made on first need."""

from pathlib import Path

import mlp
import samples
from cache import cached
from catalog import Family, Model


def _write_onnx(model: Model, path: Path) -> None:
    if model.family is Family.MLP:
        mlp.write_onnx(path)
    elif model.onnx_file:
        samples.download(model, model.onnx_file, path)
    else:
        import export

        export.write_onnx(model, path)


def onnx_file(model: Model) -> Path:
    return cached(model, ".onnx", lambda path: _write_onnx(model, path))


def qcc_file(model: Model) -> Path:
    if model.family is not Family.MLP:
        return onnx_file(model)
    cached(model, ".safetensors", mlp.write_safetensors)
    return cached(model, ".qir", mlp.write_qir)
