"""How a module's nested arguments and results relate to a model's flat inputs and outputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch

from qcc._arrays import is_array, is_foreign, to_array
from qcc.errors import DataError, UnsupportedError

Place: TypeAlias = tuple[Any, ...]  # The keys that lead to a tensor.
QParams: TypeAlias = tuple[float, int, torch.dtype]


@dataclass(frozen=True)
class Leaf:
    """A tensor. One with `qparams` is quantized, and its port holds its codes."""

    dtype: torch.dtype
    qparams: QParams | None = None

    def collect(self, value: Any, place: str, found: list[Any]) -> None:
        if self.qparams or is_quantized(value):
            if qparams_of(value) != self.qparams:
                expected, given = (
                    q or "no quantization" for q in (self.qparams, qparams_of(value))
                )
                raise DataError(f"input '{place}': expected {expected}, found {given}")
            value = value.int_repr()
        found.append(value)

    def build(self, arrays: Iterator[Any]) -> Any:
        array = next(arrays)
        if not isinstance(array, torch.Tensor):
            return array
        if self.qparams:
            scale, zero_point, _ = self.qparams
            return torch.quantize_per_tensor((array.float() - zero_point) * scale, *self.qparams)
        return array if array.dtype == self.dtype else array.to(self.dtype)


@dataclass(frozen=True)
class Fixed:
    """What is not a tensor keeps the value that it was traced with."""

    value: Any

    def collect(self, value: Any, place: str, found: list[Any]) -> None:
        has_elements = is_array(value) and not isinstance(value, np.generic)
        if has_elements or value != self.value:
            given = "an array" if has_elements else repr(value)
            raise DataError(f"input '{place}': expected {self.value!r}, as traced, found {given}")

    def build(self, arrays: Iterator[Any]) -> Any:
        return self.value


@dataclass(frozen=True)
class Container:
    kind: type
    items: dict[Any, Tree]

    def collect(self, value: Any, place: str, found: list[Any]) -> None:
        given = _items_of(value)
        if given is None or given.keys() != self.items.keys():
            seen = type(value).__name__ if given is None else list(given)
            raise DataError(f"input '{place}': expected the items {list(self.items)}, found {seen}")
        for key, item in self.items.items():
            item.collect(given[key], f"{place}.{key}", found)

    def build(self, arrays: Iterator[Any]) -> Any:
        return self.holding({key: item.build(arrays) for key, item in self.items.items()})

    def holding(self, items: dict[Any, Any]) -> Any:
        if dataclasses.is_dataclass(self.kind) or hasattr(self.kind, "_fields"):
            return self.kind(**items)
        return self.kind(items if issubclass(self.kind, Mapping) else list(items.values()))


Tree: TypeAlias = Leaf | Fixed | Container


def is_quantized(value: Any) -> bool:
    return bool(getattr(value, "is_quantized", False))


def qparams_of(value: Any) -> QParams | None:
    if not is_quantized(value):
        return None
    if value.qscheme() != torch.per_tensor_affine:
        raise UnsupportedError("expected one scale for a quantized input or output")
    return value.q_scale(), value.q_zero_point(), value.dtype


def _items_of(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def parts_of(value: Any, place: Place = ()) -> dict[Place, Any]:
    """The value, and all that it holds at any depth."""
    parts = {place: value}
    for key, item in (_items_of(value) or {}).items():
        parts |= parts_of(item, (*place, key))
    return parts


def take_apart(value: Any, place: Place, tensors: dict[Place, torch.Tensor]) -> Tree:
    """Returns the structure of a value, and adds its tensors to `tensors`."""
    if isinstance(value, np.ndarray) or is_foreign(value):
        value = torch.from_numpy(to_array(value).copy())
    if isinstance(value, torch.Tensor):
        tensors[place] = value
        return Leaf(value.dtype, qparams_of(value))
    if (items := _items_of(value)) is not None:
        parts = {key: take_apart(item, (*place, key), tensors) for key, item in items.items()}
        return Container(type(value), parts)
    if value is None or isinstance(value, int | float | str | np.generic | torch.dtype):
        return Fixed(value)
    raise UnsupportedError(
        f"{port_name(place)}: expected tensors, numbers, or tuples, lists, dictionaries or "
        f"dataclasses of them, found {type(value).__name__}"
    )


def port_name(place: Place) -> str:
    """Outputs are named as QIR would, unless they have keys."""
    if not place or isinstance(place[0], int):
        return "output" + ".".join(map(str, place))
    return ".".join(map(str, place))


def _overlap(a: Any, b: Any) -> bool:
    if any(isinstance(x, torch.Tensor) and not x.is_cpu for x in (a, b)):
        are_tensors = isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)
        return are_tensors and a.untyped_storage() is b.untyped_storage()
    a, b = (_bits(x) if isinstance(x, torch.Tensor) else to_array(x) for x in (a, b))
    return bool(np.shares_memory(a, b))


def _bits(x: torch.Tensor) -> Any:
    """A view, also of a type that NumPy lacks."""
    return x.detach().view(torch.int16 if x.dtype == torch.bfloat16 else x.dtype).numpy()


def _check_writable(x: Any, others: Sequence[Any]) -> None:
    if not isinstance(x, torch.Tensor) and not (is_array(x) and to_array(x).flags.writeable):
        raise DataError("the module writes to an input, which must be an array that can be written")
    if any(_overlap(x, other) for other in others):
        raise DataError("the module writes to an input, which must share no memory with another")


@dataclass(frozen=True)
class Exported:
    """A module written as QIR, and how to call that as the module is called."""

    path: Path
    positional: Sequence[str]  # The names of the arguments, by position.
    arguments: dict[str, Tree]
    results: Tree
    written: tuple[int, ...] = ()  # The inputs whose new values are the model's last outputs.
    returned: str | None = None  # An argument, a dictionary, that the module fills and returns.

    def flatten(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> list[Any]:
        """The tensors among the arguments, in the order of the model's inputs."""
        given = self._by_name(args, kwargs)
        found: list[Any] = []
        for name, tree in self.arguments.items():
            tree.collect(given[name], name, found)
        return found

    def write_back(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """Changes the caller's arrays as the module would have."""
        for i in self.written:
            others = [x for j, x in enumerate(inputs) if j != i]
            _check_writable(inputs[i], others)
        for i, new in zip(self.written, outputs[len(outputs) - len(self.written) :], strict=True):
            if isinstance(inputs[i], torch.Tensor):
                inputs[i].detach().copy_(torch.as_tensor(new))
            else:
                to_array(inputs[i])[...] = to_array(new)

    def unflatten(
        self, outputs: Sequence[Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        """What the module would return, given those arguments."""
        result = self.results.build(iter(outputs))
        if self.returned is None:
            return result
        argument = self._by_name(args, kwargs)[self.returned]
        argument.clear()
        argument.update(result)
        return argument

    def _by_name(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        if len(args) == 1 and isinstance(args[0], Mapping) and not self._takes_mapping():
            kwargs = {**args[0], **kwargs}
            args = args[1:]
        given = dict(zip(self.positional, args, strict=False), **kwargs)
        if len(given) != len(args) + len(kwargs) or given.keys() != self.arguments.keys():
            return self._completed(args, kwargs, given)
        return given

    def _takes_mapping(self) -> bool:
        return bool(self.positional) and type(self.arguments.get(self.positional[0])) is Container

    def _completed(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], given: dict[str, Any]
    ) -> dict[str, Any]:
        """Passing None is the same as passing nothing."""
        absent = {name: None for name, tree in self.arguments.items() if tree == Fixed(None)}
        present = absent | {name: value for name, value in given.items() if value is not None}
        if len(given) != len(args) + len(kwargs) or present.keys() != self.arguments.keys():
            names = [*self.positional[: len(args)], *["?"] * (len(args) - len(self.positional))]
            raise DataError(
                f"expected the arguments ({', '.join(self.arguments)}), as traced, "
                f"found ({', '.join([*names, *kwargs])})"
            )
        return present
