"""Where a model comes from: a file, bytes, or PyTorch."""

import codecs
import importlib
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from qcc._library import native
from qcc._options import Options
from qcc._samples import Structure
from qcc.errors import EXPORT_FOLDER, UsageError


@dataclass(frozen=True)
class Source:
    name: str
    module: "native.Module"
    original: "Callable[[], native.Module] | None"  # Gives it as it was before quantizing.
    structure: Structure | None = None
    example: Any = None


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_from_torch(source: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(source, torch.nn.Module | torch.export.ExportedProgram)


def open_file(path: Any, options: "native.Options", *, quantize: bool = False) -> Source:
    module = (native.load_quantized if quantize else native.load)(options, os.fsencode(path))
    again = partial(native.load, options, os.fsencode(Path(path).absolute()))
    return Source(os.fsdecode(path), module, again)


def _open_bytes(contents: bytes, name: str, options: "native.Options") -> Source:
    load = partial(native.load, options, name.encode(), contents)
    return Source(name, load(), load)


def name_for(contents: bytes) -> str:
    """A .qmod starts with a 64-bit length and JSON, and an ONNX file with a control character."""
    if contents[4:9] == b"\0\0\0\0{":
        return "model.qmod"
    start = contents[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_text = is_utf16 or start.startswith((b"qir", b"weights", b"module", b"//", b"#"))
    return "model.qir" if is_text else "model.onnx"


def _open_module(source: Any, example: Any, shapes: Any, options: Options) -> Source:
    front_end = importlib.import_module("qcc.torch")
    stand_ins = importlib.import_module("qcc.torch.accelerate")
    with tempfile.TemporaryDirectory(prefix=EXPORT_FOLDER) as folder, stand_ins.suspended():
        exported = front_end.export_module(source, example, shapes, Path(folder))
        # The weights' file is about to lose its name, so nothing can change it.
        mapping = options.plus(map_weights=True).handle
        module, original = (native.load(mapping, os.fsencode(exported.path)) for _ in range(2))
    return Source(type(source).__name__, module, lambda: original, exported)


def open_source(source: Any, example: Any, shapes: Any, options: Options) -> Source:
    if is_from_torch(source):
        return _open_module(source, example, shapes, options)
    if shapes is not None:
        raise UsageError("dynamic_shapes is for a PyTorch module; a file names its own dimensions")
    if is_path(source):
        return open_file(source, options.handle)
    if hasattr(source, "SerializeToString"):
        return _open_bytes(source.SerializeToString(), "model.onnx", options.handle)
    if isinstance(source, bytes | bytearray | memoryview):
        contents = bytes(source)
        return _open_bytes(contents, name_for(contents), options.handle)
    raise UsageError(
        "expected a path, the bytes of a model, an onnx.ModelProto, a torch.nn.Module or a "
        f"torch.export.ExportedProgram, found {type(source).__name__}"
    )
