"""Swaps the modules that cannot be traced for ones that can."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import torch

from qcc.torch.quantized.tensors import is_quantize, is_quantized_op

# By name, since torchao has copies of these classes.
_FAKE_QUANTIZERS = "FakeQuantize.forward", "FusedMovingAvgObsFakeQuantize.forward"
_CONVERTED = re.compile(r"torch\.ao\.nn\..*quantized\.(?!reference)")


class _FrozenFakeQuantize(torch.nn.Module):
    """Keeps the range that it has seen so far, even if its observer is still on."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.enabled = bool(module.fake_quant_enabled)
        self.range = module.quant_min, module.quant_max
        self.axis = module.ch_axis if getattr(module, "is_per_channel", False) else None
        self.register_buffer("scale", module.scale.detach().clone())
        self.register_buffer("zero_point", module.zero_point.detach().clone())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.enabled:
            return x
        qparams = self.scale, self.zero_point
        if self.axis is None:
            return torch.fake_quantize_per_tensor_affine(x, *qparams, *self.range)
        qparams = tuple(vector.expand(x.shape[self.axis]) for vector in qparams)
        return torch.fake_quantize_per_channel_affine(x, *qparams, self.axis, *self.range)


def _stand_in(path: str, module: torch.nn.Module) -> torch.nn.Module | None:
    kind = type(module)
    if getattr(kind.forward, "__qualname__", "") in _FAKE_QUANTIZERS:
        return _FrozenFakeQuantize(module)
    if _CONVERTED.match(kind.__module__):
        from qcc.torch.quantized import converted

        return converted.stand_in(path, module)
    return None


def _scale_buffers(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """`convert_fx` keeps scales and zero points as tensors, though the ops read them as numbers."""
    if not isinstance(module, torch.fx.GraphModule):
        return {}
    buffers = dict(module.named_buffers(recurse=False, remove_duplicate=False))
    return {
        node.target: buffers[node.target]
        for node in module.graph.find_nodes(op="get_attr")
        if node.target in buffers
        and buffers[node.target].dim() == 0
        and all(is_quantized_op(user.target) or is_quantize(user.target) for user in node.users)
    }


@contextlib.contextmanager
def stand_ins(root: torch.nn.Module) -> Iterator[None]:
    """Replaces the modules below `root` that cannot be traced, for a while. Errors name them by
    their paths from its only child."""
    with contextlib.ExitStack() as stack:
        modules = dict(root.named_modules(remove_duplicate=False))
        replaced: set[str] = set()
        for path, module in modules.items():
            parent, _, name = path.rpartition(".")
            if parent in replaced:
                replaced.add(path)
            elif (new := _stand_in(path.partition(".")[2], module)) is not None:
                replaced.add(path)
                stack.callback(modules[parent].register_module, name, module)
                modules[parent].register_module(name, new)
        for module in root.modules():
            for name, buffer in _scale_buffers(module).items():
                stack.callback(vars(module).pop, name)
                vars(module)[name] = buffer.item()
        yield
