"""From any source to a saved generator. Even one that is never saved runs from such a file, which
keeps its weights out of memory until they are packed."""

import dataclasses
import gc
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qcc._generation import archive, calibration
from qcc._generation.archive import Archive
from qcc._generation.description import Description
from qcc._generation.sources import Graphs, find_graphs, is_onnx
from qcc._library import native
from qcc._options import Options
from qcc._program import Program
from qcc._samples import Samples
from qcc._source import is_path
from qcc.errors import EXPORT_FOLDER, FileError, UsageError

SUFFIX = ".qgen"
QUANTIZATIONS = {
    "int8": {"quantize": "dynamic", "qconfig": "compact"},
    "int4": {"quantize": "dynamic", "qconfig": "int4"},
    "float": {"quantize": "none"},
}


def _quantized(path: Path, weights: str, options: Options) -> "native.Module":
    preset = Options.spell({"lazy_weights": True, **QUANTIZATIONS[weights]})
    options = dataclasses.replace(options, settings=preset + options.settings)
    options.progress(f"quantize to {weights}", 0, 1)
    module = native.load(options.handle, os.fsencode(path))
    native.quantize(module, options.handle)
    options.progress(f"quantize to {weights}", 1, 1)
    return module


def _own_samples(path: Path, description: Description, options: Options) -> Samples:
    module = _quantized(path, "int8", options)
    ports = Program(module, options.plus(interpret=True).handle).inputs
    decoder = Program(module, options.plus(context=description.context).handle)
    del module  # The program can then drop each weight that it has packed.
    texts = calibration.sample_texts(decoder, description, options.progress)
    return Samples(calibration.batches(ports, texts), options.progress, None)


def _quantize_all(graphs: Graphs, options: Options) -> "dict[str, native.Module]":
    """An encoder reads many tokens at once, so 4-bit weights would not make it faster."""
    weights, decoder = graphs.description.weights, graphs.paths["decoder"]
    if encoder := graphs.paths.get("encoder"):
        return {
            "decoder": _quantized(decoder, weights, options),
            "encoder": _quantized(encoder, "int8" if weights == "int4" else weights, options),
        }
    if weights == "int4":
        samples = _own_samples(decoder, graphs.description, options)
        options = dataclasses.replace(options, samples=samples)
    return {"decoder": _quantized(decoder, weights, options)}


def _is_saved(source: Any) -> bool:
    if not is_path(source) or is_onnx(Path(source)):
        return False
    return Path(source).is_file() or Path(source).suffix == SUFFIX


def _open_saved(path: Path, weights: str | None, tokenizer: Any) -> Archive:
    saved = Archive(path)
    if weights not in (None, saved.description.weights):
        raise UsageError(
            f"{path}: expected {weights} weights, but it was saved with {saved.description.weights}"
        )
    if tokenizer is not None:
        raise UsageError(f"{path}: expected no tokenizer, since a saved generator has its own")
    return saved


@contextmanager
def opened(
    source: Any, weights: str | None, tokenizer: Any, context: int | None, options: Options
) -> Iterator[Archive]:
    """Its models can be loaded until the block ends."""
    if weights not in (None, *QUANTIZATIONS):
        raise UsageError(f"expected weights to be int8, int4 or float; found {weights!r}")
    if _is_saved(source):
        yield _open_saved(Path(source), weights, tokenizer)
        return
    with tempfile.TemporaryDirectory(prefix=EXPORT_FOLDER) as folder:
        path = Path(folder, f"generator{SUFFIX}")
        try:
            graphs = find_graphs(source, tokenizer, Path(folder), options.progress)
            gc.collect()  # A traced graph has cycles, and holds on to the checkpoint.
            description = graphs.description
            description.weights, description.context = (
                weights or "int8",
                context or description.context,
            )
            archive.write(
                path, description, _quantize_all(graphs, options.plus(dims=description.dims))
            )
        except FileError:
            raise
        except OSError as error:
            raise FileError(
                f"cannot convert the model in {Path(folder).parent}: {error}"
            ) from error
        yield Archive(path)
