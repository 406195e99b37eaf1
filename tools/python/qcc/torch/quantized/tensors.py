"""Float tensors that stand for quantized ones while a module is traced."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from qcc.errors import UnsupportedError
from qcc.torch.internals import HigherOrderOperator, pytree
from qcc.torch.quantized import ops
from qcc.torch.structure import Container, Leaf, QParams, Tree

# By name, since a release of PyTorch may lack the quantized types.
_CODES = {"torch.quint8": torch.uint8, "torch.qint8": torch.int8}
_FIXED = {"sigmoid": (1 / 256, 0), "hardsigmoid": (1 / 256, 0), "tanh": (1 / 128, 128)}
TWO_OPERANDS: dict[str, Callable[..., Any]] = {
    "add": torch.add,
    "mul": torch.mul,
    "matmul": torch.matmul,
    "add_relu": lambda x, y: torch.add(x, y).relu(),
    "mul_relu": lambda x, y: torch.mul(x, y).relu(),
}
tracer: ContextVar["QuantizedTensors"] = ContextVar("tracer")


def _plain(qparams: QParams) -> tuple[float, int, torch.dtype]:
    """With Python's numbers, and the type of the codes."""
    scale, zero_point, dtype = qparams
    if str(dtype) not in _CODES:
        raise UnsupportedError(f"expected quint8 or qint8, found {dtype}")
    return float(scale), int(zero_point), _CODES[str(dtype)]


def is_quantized_op(op: Any) -> bool:
    """Whether it is one of `torch.ops.quantized`."""
    return str(op) == f"quantized.{getattr(op, '__name__', '')}"


def is_quantize(op: Any) -> bool:
    return op is getattr(torch, "quantize_per_tensor", None)


class QuantizedTensors(torch.overrides.TorchFunctionMode):
    """Knows which float tensors stand for quantized ones, and rounds what is computed from them."""

    def __init__(self) -> None:
        super().__init__()
        self._qparams = WeakIdKeyDictionary()

    def __enter__(self) -> Any:
        self._token = tracer.set(self)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        tracer.reset(self._token)
        super().__exit__(*exception)

    def decode(self, codes: torch.Tensor, qparams: QParams) -> torch.Tensor:
        x = ops.dequantize(codes, *_plain(qparams)[:2])
        self._qparams[x] = qparams
        return x

    def quantize(self, x: torch.Tensor, qparams: QParams) -> torch.Tensor:
        return self.decode(ops.quantize(x, *_plain(qparams)), qparams)

    def codes(self, x: torch.Tensor) -> torch.Tensor:
        if x not in self._qparams:
            return x
        return ops.quantize(x, *_plain(self._qparams[x]))

    def layer(self, function: Callable[..., Any], x: Any, scale: float, zero_point: int) -> Any:
        """Runs a float function on dequantized operands, and quantizes its result."""
        operands = pytree.tree_map_only(torch.Tensor, torch.dequantize, x)
        dtype = self._qparams.get(pytree.tree_leaves(x)[0], (0, 0, torch.quint8))[2]
        return torch.quantize_per_tensor(function(*operands), scale, zero_point, dtype)

    def build(self, tree: Tree, tensors: Iterator[torch.Tensor]) -> Any:
        """Arguments from flat inputs, some of which may be codes."""
        if isinstance(tree, Leaf):
            return self.decode(next(tensors), tree.qparams) if tree.qparams else next(tensors)
        if isinstance(tree, Container):
            return tree.holding(
                {key: self.build(item, tensors) for key, item in tree.items.items()}
            )
        return tree.build(tensors)

    def mark(self, tree: Tree, tensors: Iterator[torch.Tensor]) -> Tree:
        """The structure of results, with the qparams of those that are quantized."""
        if isinstance(tree, Container):
            items = {key: self.mark(item, tensors) for key, item in tree.items.items()}
            return dataclasses.replace(tree, items=items)
        if isinstance(tree, Leaf):
            return dataclasses.replace(tree, qparams=self._qparams.get(next(tensors)))
        return tree

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():  # In the branches of `torch.cond` and its like.
            return op(*args, **kwargs)
        name = getattr(op.__self__ if op.__name__ == "__get__" else op, "__name__", "")
        if is_quantize(op):
            return self._quantize_call(*args, **kwargs)
        if not self._qparams:
            return args[0] if name == "dequantize" else op(*args, **kwargs)
        operands = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if isinstance(op, HigherOrderOperator) and any(map(self._qparams.get, operands)):
            raise UnsupportedError(f"cannot compile quantized tensors inside {name}")
        qparams = self._qparams.get(operands[0]) if operands else None
        if name == "dequantize":
            return args[0].clone()
        if not qparams:
            return op(*args, **kwargs)
        facts = {"is_quantized": True, "q_scale": qparams[0], "q_zero_point": qparams[1]}
        if name in facts:
            return facts[name]
        if name == "int_repr":
            return self.codes(args[0])
        if is_quantized_op(op):
            return self._quantized_op(name, qparams, *args, **kwargs)
        if name in _FIXED:
            scale, zero_point = _FIXED[name]
            qparams = scale, zero_point - 128 * (qparams[2] == torch.qint8), qparams[2]
        return pytree.tree_map(
            functools.partial(self._round, args[0], qparams), op(*args, **kwargs)
        )

    def _quantize_call(self, input: Any, scale: Any, zero_point: Any, dtype: Any) -> Any:
        return self.quantize(input, (float(scale), int(zero_point), dtype))

    def _quantized_op(self, name: str, qparams: QParams, *args: Any, **kwargs: Any) -> Any:
        if name == "cat":
            parts, axis, scale, zero_point = *args, *kwargs.values()
            return self.quantize(torch.cat(parts, axis), (scale, zero_point, qparams[2]))
        if name not in TWO_OPERANDS or len(args) + len(kwargs) != 4:
            raise UnsupportedError(f"cannot compile quantized.{name} outside its module")
        x, y, scale, zero_point = *args, *kwargs.values()
        return self.quantize(TWO_OPERANDS[name](x, y), (scale, zero_point, qparams[2]))

    def _round(self, operand: Any, qparams: QParams, result: Any) -> Any:
        if not isinstance(result, torch.Tensor) or not result.is_floating_point():
            return result
        # What was done in place, such as a relu, has to show in the operand too.
        rounded = self.quantize(result, qparams)
        return result.copy_(rounded) if result is operand else rounded
