"""The public name of qcc.torch.accelerate, which imports PyTorch only when it is called."""

import importlib
from typing import Any, TypeVar

from qcc._source import is_from_torch
from qcc.errors import UsageError

Module = TypeVar("Module")


def accelerate(module: Module, **options: Any) -> Module:
    """Returns a module of the same class, with the same weights and attributes, whose `forward`
    runs in int8. It compiles on its first call, for every batch and length.

    Options are those of `compile`. `threads` defaults to `torch.get_num_threads()`.
    """
    if not is_from_torch(module) or not hasattr(module, "forward"):
        raise UsageError(f"expected a torch.nn.Module, found {type(module).__name__}")
    stand_in: Module = importlib.import_module("qcc.torch.accelerate").stand_in(module, options)
    return stand_in
