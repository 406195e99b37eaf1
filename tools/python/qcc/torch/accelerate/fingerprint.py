"""Tells whether a module is still as it was when it was compiled."""

import operator
from itertools import chain
from typing import Any

import torch

from qcc.torch.backend import weights

# The names under which every module keeps its parameters, buffers, children and hooks.
TABLES = [name for name, value in vars(torch.nn.Module()).items() if isinstance(value, dict)]


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, int | float | str) and type(a) is type(b) and a == b)


class Fingerprint:
    """Holds every attribute of a module's tree and of their Hugging Face configs, and a checksum
    of each weight."""

    def __init__(self, module: torch.nn.Module) -> None:
        modules = list(module.modules())
        configs = {id(m.config): m.config for m in modules if hasattr(m, "config")}
        owners = [*modules, *(c for c in configs.values() if hasattr(c, "__dict__"))]
        tables = [vars(m).get(name, {}) for m in modules for name in TABLES]
        self._views = [table.values() for table in (*map(vars, owners), *tables)]
        self._values = list(chain.from_iterable(self._views))
        tensors = chain(module.parameters(), module.buffers())
        self._weights = [x for x in tensors if x.is_cpu and x.layout == torch.strided and x.numel()]
        self._checksums = self._examine()

    def _examine(self) -> Any:
        return weights.examine(self._weights)[1], [x.dtype for x in self._weights]

    def holds(self) -> bool:
        values = list(chain.from_iterable(self._views))
        return (
            len(values) == len(self._values)
            and (
                all(map(operator.is_, values, self._values))
                or all(map(_is_same, values, self._values))
            )
            and all(x.is_cpu for x in self._weights)
            and self._examine() == self._checksums
        )
