"""A compiled model."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qcc._arrays import is_tensor, to_tensors
from qcc._cuda import is_cuda_tensor
from qcc._library import native
from qcc._options import Options
from qcc._program import Kernel, Layer, Port, Program
from qcc._report import Report
from qcc._samples import arguments_of
from qcc._source import Source
from qcc.errors import UnsupportedError, UsageError

PICKLE_VERSION = 1


@dataclass(frozen=True)
class Quantization:
    """What `compile` did."""

    kind: str  # "static", "dynamic", "on-device", or "none" if it added no quantization.
    samples: int  # On which it calibrated.
    qconfig: str | None  # With `min_sqnr`, its choice, as the text of a .qconfig file.
    sqnr: float | None  # With `min_sqnr`, the worst output's decibels.


class Model:
    """What `compile` and `load` return. Any number of threads may call it at once."""

    def __init__(self, source: Source, options: Options, quantization: Quantization) -> None:
        self._source, self._options = source, options
        self._structure = source.structure
        self._program = program = Program(source.module, options.handle, options.has_private_state)
        self.quantization = quantization
        self.inputs: tuple[Port, ...] = program.inputs
        self.outputs: tuple[Port, ...] = program.outputs
        self.layers: tuple[Layer, ...] = program.layers
        self.kernels: tuple[Kernel, ...] = program.kernels
        self.weight_bytes: int = program.weight_bytes
        self.cpu: str = program.cpu
        self.device: str = program.device

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes inputs in order, by name, or as one dictionary. Returns the output, or a tuple of
        them; for a PyTorch module, what that returns. They are tensors if the inputs are."""
        outputs = self._run(args, kwargs)
        if self._structure:
            return self._structure.unflatten(outputs, args, kwargs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The same, but returns the outputs by name."""
        return {p.name: y for p, y in zip(self.outputs, self._run(args, kwargs), strict=True)}

    def _flatten(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Sequence[Any], dict[str, Any]]:
        if self._structure:
            return self._structure.flatten(args, kwargs), {}
        if len(args) == 1 and type(args[0]) is not np.ndarray and isinstance(args[0], Mapping):
            return (), {**args[0], **kwargs}
        return args, kwargs

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        values, named = self._flatten(args, kwargs)
        outputs = self._run_flat(values, named)
        if self._structure:
            self._structure.write_back(values, outputs)
        return outputs

    def _run_flat(self, values: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        if self.device != "cpu" and any(map(is_cuda_tensor, (*values, *named.values()))):
            return self._program.run_on_gpu(values, named)
        outputs = self._program.run(*self._program.bind(values, named))
        for value in (*values, *named.values()) if named else values:
            if type(value) is not np.ndarray and is_tensor(value):
                return to_tensors(outputs)
        # A module without inputs gives tensors too.
        return to_tensors(outputs) if self._structure and not values else outputs

    def report(self, inputs: Any = None, *, layers: bool = True) -> Report:
        """Compares this model with the float one: on one batch of `inputs`, else on the calibration
        data, else on the example inputs. Measuring the `layers` too takes longer."""
        if self._source.original is None:
            raise UsageError(
                "a pickle holds no float model to compare with; report before pickling"
            )
        program, options = self._program, self._options
        if inputs is None and not options.has_data:
            inputs = self._source.example
        given = () if inputs is None else program.bind(*self._flatten(*arguments_of(inputs)))
        with program.lock, options.progress:
            original = self._source.original()
            return Report(native.measure(original, program.handle, options.handle, layers, *given))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the format that the extension names, as `qcc -o` does; `load` reads a .qmod."""
        with self._program.lock:
            native.save(self._source.module, self._options.handle, os.fsencode(path))

    def _write(self, kind: str) -> bytes:
        stream = io.BytesIO()
        with self._program.lock:
            native.write(self._source.module, kind, stream.write)
        return stream.getvalue()

    @property
    def ir(self) -> str:
        """The quantized model in QIR, without the elements of its larger tensors."""
        return self._write("qir").decode(errors="replace")

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        int8 = sum(layer.weight_dtype == np.int8 for layer in self.layers)
        return (
            f"<qcc.Model {self._source.name} ({inputs}) -> ({outputs}), "
            f"{int8} of {len(self.layers)} layers in int8, for {self.cpu}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the quantized model but no machine code, so it suits any CPU."""
        if self._options.host_ops:
            raise UsageError("a pickle cannot hold host_ops; save the model, and load it with them")
        settings = self._options.lasting().settings
        state = (self._source.name, self._write("qmod"), self._structure, settings)
        return _unpickle, (PICKLE_VERSION, *state, self.quantization)


# Stored pickles name these two functions, so neither may move or change its arguments.


def _unpickle(version: int, *state: Any) -> Model:
    if version > PICKLE_VERSION:
        raise UnsupportedError(
            f"expected a pickle of version {PICKLE_VERSION}, found {version}, "
            "which needs a newer qcc"
        )
    return _restore(*state)


def _restore(
    name: str,
    contents: bytes,
    structure: Any,
    settings: list[tuple[str, bytes]],
    quantization: Quantization,
) -> Model:
    options = Options(settings)
    module = native.load(options.handle, os.fsencode(f"{Path(name).stem}.qmod"), contents)
    return Model(Source(name, module, None, structure), options, quantization)
