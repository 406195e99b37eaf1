"""A stand-in for ONNX Runtime's InferenceSession."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from qcc._arrays import DTYPES, Array
from qcc._compile import compile
from qcc._library import native
from qcc._program import Port
from qcc._source import is_path, name_for
from qcc.errors import DataError, UsageError
from qcc.ort import PROVIDER

_ONNX_NAMES = {"float32": "float", "float64": "double"}
_TYPES = {dtype: f"tensor({_ONNX_NAMES.get(dtype.name, dtype.name)})" for dtype in DTYPES}


@dataclass
class NodeArg:
    """An input or output. Each size is a number, a name, or None."""

    name: str
    type: str
    shape: list[int | str | None] = field(default_factory=list)


@dataclass
class ModelMetadata:
    producer_name: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    graph_name: str = ""
    graph_description: str = ""
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class _Description:
    """What an ONNX file says of itself. It is empty for qcc's own formats."""

    def __init__(self, facts: Iterable[tuple[str, str, str]]) -> None:
        self.metadata = ModelMetadata()
        self.ports: dict[str, dict[str, NodeArg]] = {"input": {}, "output": {}}
        self.labels: dict[str, list[str]] = {}
        for kind, name, value in facts:
            if kind == "model":
                setattr(self.metadata, name, int(value) if name == "version" else value)
            elif kind == "metadata":
                self.metadata.custom_metadata_map[name] = value
            elif kind == "label":
                self.labels.setdefault(name, []).append(value)
            elif kind in self.ports:
                last = self.ports[kind][name] = NodeArg(name, value)
            else:
                last.shape.append(int(value) if kind == "size" else value or None)

    def complete(self, kind: str, port: Port) -> NodeArg:
        """The file's declaration, with what it leaves open filled in from the compiled port."""
        declared = self.ports[kind].get(port.name, NodeArg(port.name, ""))
        if declared.type.startswith("seq"):
            return declared
        stated = declared.shape or port.shape
        if len(stated) == len(port.shape):
            sizes = zip(port.shape, stated, strict=True)
            stated = [known if isinstance(known, int) else size for known, size in sizes]
        return NodeArg(port.name, declared.type or _TYPES[port.dtype], list(stated))


def _describe(source: Any) -> _Description:
    if is_path(source):
        is_onnx = Path(source).suffix.lower() == ".onnx"
        return _Description(native.describe_onnx(os.fsencode(source)) if is_onnx else ())
    is_onnx = name_for(source).endswith(".onnx")
    return _Description(native.describe_onnx(b"model.onnx", source) if is_onnx else ())


def _as_declared(y: Array, declared: str, labels: list[str]) -> Any:
    """qcc gives float32 for float16, positions for strings, and a matrix for dictionaries."""
    if declared == "tensor(float16)":
        with np.errstate(over="ignore"):
            return y.astype(np.float16)
    if declared == "tensor(string)":
        return np.array(labels, object)[y]
    if declared.startswith("seq(map"):
        keys = labels if "string" in declared else list(map(int, labels))
        return [dict(zip(keys, row, strict=True)) for row in y.tolist()]
    return y


class InferenceSession:
    """Has ONNX Runtime's arguments and result types, and qcc's defaults, so it runs in int8.

    Of `sess_options` it reads `intra_op_num_threads`. The providers are ignored, and `options` are
    those of `qcc.compile`. `model` is the `qcc.Model`.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **options: Any,
    ) -> None:
        if not is_path(path_or_bytes) and not isinstance(path_or_bytes, bytes):
            raise UsageError(f"expected a path or bytes, found {type(path_or_bytes).__name__}")
        for own_to_onnx_runtime in "disabled_optimizers", "enable_fallback":
            options.pop(own_to_onnx_runtime, None)
        options.setdefault("threads", getattr(sess_options, "intra_op_num_threads", 0) or None)
        self.model = compile(path_or_bytes, **options)
        self._session_options = sess_options
        # Optimum reads this private attribute of ONNX Runtime's.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        described = _describe(path_or_bytes)
        self._metadata, self._labels = described.metadata, described.labels
        self._inputs = [described.complete("input", port) for port in self.model.inputs]
        self._outputs = {p.name: described.complete("output", p) for p in self.model.outputs}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The outputs of those names, or all of them if there are no names."""
        names = output_names or list(self._outputs)
        for name in names:
            if name not in self._outputs:
                raise DataError(f"there is no output '{name}'; there are {list(self._outputs)}")
        results = self.model.run(input_feed)
        return [
            _as_declared(np.asarray(results[n]), self._outputs[n].type, self._labels.get(n, []))
            for n in names
        ]

    def get_inputs(self) -> list[NodeArg]:
        return [replace(port, shape=list(port.shape)) for port in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [replace(port, shape=list(port.shape)) for port in self._outputs.values()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: every initializer is compiled in."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """They are ignored."""

    def get_session_options(self) -> Any:
        return self._session_options
