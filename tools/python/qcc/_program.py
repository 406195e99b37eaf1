"""Machine code, what it takes and gives, and running it from any number of threads."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from qcc import _cuda
from qcc._arrays import DTYPES, Array, DType, Names, conform, encode_names, to_tensors
from qcc._library import native

Result = TypeVar("Result")


@dataclass(frozen=True)
class Port:
    """An input or output. A size that is known only at run time is a name or an expression."""

    name: str
    dtype: DType
    shape: tuple[int | str, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Layer:
    """A layer with weights, which are int8 if it is quantized."""

    name: str
    op: str
    weight_dtype: DType
    weight_count: int


@dataclass(frozen=True)
class Kernel:
    """One step of a run."""

    name: str
    kind: str
    ops: str


def _ports(described: list[tuple[str, int, list[int | str]]]) -> tuple[Port, ...]:
    return tuple(Port(name, DTYPES[dtype], tuple(shape)) for name, dtype, shape in described)


class Program:
    def __init__(
        self, module: "native.Module", options: "native.Options", has_private_state: bool = False
    ) -> None:
        self._has_private_state = has_private_state
        self.handle = native.compile(module, options)
        inputs, outputs, layers, kernels, self.weight_bytes, self.cpu, self._is_exclusive = (
            native.describe(self.handle)
        )
        self.device = native.device(self.handle)
        self.inputs, self.outputs = _ports(inputs), _ports(outputs)
        self.layers = tuple(Layer(name, op, DTYPES[dtype], n) for name, op, dtype, n in layers)
        self.kernels = tuple(Kernel(*kernel) for kernel in kernels)
        self._names = [port.name for port in self.inputs]
        self._dtypes = [port.dtype for port in self.inputs]
        self.forget_threads()
        _programs.add(self)

    def forget_threads(self) -> None:
        """A forked child has neither the contexts' workers nor the thread that held the lock."""
        self.lock = threading.RLock()  # For the module, and so for runs that use it.
        self._idle: list[native.Context] = []
        self._per_thread = threading.local()

    def bind(
        self,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        convert: Callable[[Any, str, DType], Any] = conform,
    ) -> tuple[list[Array], Names]:
        """Converts the inputs, and puts them in order."""
        if len(args) + len(kwargs) != len(self._names):
            return self._bind_wrongly(args, kwargs)
        if kwargs:
            try:
                args = [*args, *map(kwargs.__getitem__, self._names[len(args) :])]
            except KeyError:
                return self._bind_wrongly(args, kwargs)
        return list(map(convert, args, self._names, self._dtypes)), None

    def _bind_wrongly(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[list[Array], Names]:
        """Passes on what is wrong with their names or number, for the library to explain."""
        dtypes = dict(zip(self._names, self._dtypes, strict=True))
        placed = [*self._names[: len(args)], *[None] * (len(args) - len(self._names)), *kwargs]
        arrays = [
            conform(value, name, dtypes[name]) if name in dtypes else np.empty(0, np.float32)
            for name, value in zip(placed, [*args, *kwargs.values()], strict=True)
        ]
        return arrays, encode_names(placed) if kwargs else None

    def run(self, arrays: list[Array], names: Names) -> list[Array]:
        return self._with_context(native.run, arrays, names)

    def feed(self, sequences: "list[native.Tokens]", tokens: Array) -> list[Array]:
        return self._with_context(native.feed, sequences, tokens)

    def run_on_gpu(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """For inputs among which are CUDA tensors. The outputs are such tensors too."""
        device = sys.modules["torch"].device(self.device)
        values, names = self.bind(args, kwargs, _cuda.conform_on_gpu)
        sources = {value.device for value in values if type(value) is not np.ndarray}
        if not sources:
            return [y.to(device) for y in to_tensors(self.run(values, names))]
        _cuda.finish_other_streams(sources, device)
        outputs = _cuda.Outputs(device)
        places = list(map(_cuda.place_of, values, self._dtypes))
        return outputs.gather(self._with_context(native.run_at, places, outputs))

    def _with_context(self, run: Callable[..., Result], *args: Any) -> Result:
        if not self._is_exclusive:
            return self._with_idle_context(run, args)
        with self.lock:
            return self._with_idle_context(run, args)

    def _with_idle_context(self, run: Callable[..., Result], args: tuple[Any, ...]) -> Result:
        idle = self._idle
        if self._has_private_state:  # It lives in the context, so each thread keeps to its own.
            idle = vars(self._per_thread).setdefault("idle", [])
        try:
            context = idle.pop()
        except IndexError:
            context = native.new_context(self.handle)
        try:
            return run(context, *args)
        finally:
            idle.append(context)


_programs: weakref.WeakSet[Program] = weakref.WeakSet()


def _after_fork() -> None:
    for program in _programs:
        program.forget_threads()


os.register_at_fork(after_in_child=_after_fork)
