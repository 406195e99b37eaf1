"""`qcc.accelerate`: a shallow copy of a module, whose `forward` compiles whatever calls it gets."""

from typing import Any

import torch

from qcc._options import Options
from qcc.errors import UnsupportedError
from qcc.torch.accelerate import encode
from qcc.torch.accelerate.forward import CompiledForward, shallow_copy, suspended

__all__ = ["stand_in", "suspended"]

# Arguments of qcc.compile that are not options of the library.
_PYTHON_ARGUMENTS = {"calibrate", "observations", "dynamic_shapes", "host_ops", "progress"}


def stand_in(module: torch.nn.Module, options: dict[str, Any]) -> torch.nn.Module:
    if isinstance(module, torch.jit.ScriptModule):
        raise UnsupportedError(
            "expected an ordinary module, found TorchScript; pass the module that it was made from"
        )
    # A bad option is an error now, and not at the first call.
    _ = Options(Options.spell({k: options[k] for k in options.keys() - _PYTHON_ARGUMENTS})).handle
    result = shallow_copy(module)
    result.training = False
    result.forward = CompiledForward(result, options)
    if encode.has_known_encode(module) and "encode" not in vars(result):
        result.encode = encode.Encode(result)
    return result
