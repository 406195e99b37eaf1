"""All that a module's attributes hold at one moment, to compare with later and to go back to."""

import contextlib
import sys
from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from qcc.torch.internals import MODULE_TABLES
from qcc.torch.structure import is_quantized

_SIMPLE = int | float | complex | str | bytes | np.generic | torch.dtype | torch.device


def memory_of(x: torch.Tensor) -> Any:
    """An object that a tensor shares with all its views."""
    return x.untyped_storage() if x.layout == torch.strided else x


def _is_alias(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.layout == b.layout == torch.strided and not is_quantized(a) and bool(a.is_set_to(b))


def is_same(a: Any, b: Any) -> bool:
    """Equality, also for arrays, and with NaN equal to itself."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, np.ndarray):
        return bool(a.shape == b.shape and a.tobytes() == b.tobytes())
    if not isinstance(a, torch.Tensor):
        return bool(a == b or (a != a and b != b))
    if (a.shape, a.dtype, a.device) != (b.shape, b.dtype, b.device):
        return False
    if a.is_meta or _is_alias(a, b):
        return True
    a, b = a.to_dense(), b.to_dense()
    return bool(torch.equal(a, b) or ((a == b) | (a.isnan() & b.isnan())).all())


def _attributes(value: Any) -> dict[str, Any] | None:
    """None for classes, and for such objects of Python's own library as loggers and locks."""
    is_standard = type(value).__module__.partition(".")[0] in sys.stdlib_module_names
    if isinstance(value, type) or (is_standard and not isinstance(value, SimpleNamespace)):
        return None
    attributes = getattr(value, "__dict__", None)
    return attributes if isinstance(attributes, dict) else None


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _refill(container: Any, contents: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        half = len(contents) // 2
        for key, value in zip(contents[:half], contents[half:], strict=True):
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(contents)


class Snapshot:
    """Tensors are not copied, so a write into one shows neither here nor is it undone."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.values: dict[str, Any] = {}  # By path. Only its type stands for a container.
        self._originals: dict[int, tuple[Any, Any]] = {}  # Each object, and what it held.
        pending: deque[tuple[str, Any]] = deque([("", module)])
        while pending:
            path, value = pending.popleft()
            for key, item in self._add(path, value):
                is_table = isinstance(key, str) and key in MODULE_TABLES  # A path leaves these out.
                pending.append((path if is_table else f"{path}.{key}".removeprefix("."), item))

    def _add(self, path: str, value: Any) -> list[tuple[Any, Any]]:
        """Returns what the value holds, by key."""
        if isinstance(value, torch.Tensor | np.ndarray) and not torch.nn.parameter.is_lazy(value):
            self.values[path] = value.copy() if isinstance(value, np.ndarray) else value.detach()
            self._originals[id(value)] = value, self.values[path]
            return []
        self.values[path] = value if isinstance(value, _SIMPLE) else type(value)
        container = value if isinstance(value, dict | list | tuple | set | deque) else None
        container = _attributes(value) if container is None else container
        if container is None or id(container) in self._originals:
            return []
        self._originals[id(container)] = container, _contents(container)
        return list(container.items() if isinstance(container, dict) else enumerate(container))

    def tensors(self) -> Iterator[tuple[str, torch.Tensor]]:
        return ((path, x) for path, x in self.values.items() if isinstance(x, torch.Tensor))

    def differences(self, other: "Snapshot") -> list[str]:
        """The paths at which the two differ."""
        paths = self.values | other.values
        return [
            path for path in paths if not is_same(self.values.get(path), other.values.get(path))
        ]

    def restore(self) -> None:
        for value, held in self._originals.values():
            if isinstance(value, torch.Tensor):
                if value.layout == torch.strided and memory_of(value) is not memory_of(held):
                    value.data = held
            elif isinstance(value, np.ndarray):
                if not is_same(value, held):
                    value[...] = held
            elif list(map(id, _contents(value))) != list(map(id, held)):
                _refill(value, held)


@contextlib.contextmanager
def preserved(module: torch.nn.Module) -> Iterator[Snapshot]:
    """Undoes what calls assign to the module's attributes, or add to them."""
    snapshot = Snapshot(module)
    try:
        with torch.random.fork_rng(devices=[]):
            yield snapshot
    finally:
        snapshot.restore()
