"""Lets torch.export trace what torch.ao.quantization has prepared or converted.

It can trace neither a quantized tensor nor a module that reads its own scale. So while it runs,
such a tensor is its dequantized value, and such a module gives way to one written with
`quantize`, `dequantize` and float ops. qcc makes integer kernels of those again.
"""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
import torch.ao.nn.intrinsic.quantized
import torch.ao.quantization.fx._decomposed  # Registers the quantized_decomposed ops.
from torch.ao.nn import intrinsic, quantized
from torch.nn import functional
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from qcc.errors import UnsupportedError
from qcc.torch.structure import Container, Leaf, QParams, Tree

_OPS = torch.ops.quantized_decomposed
_CODES = {torch.quint8: torch.uint8, torch.qint8: torch.int8}
_FIXED = {"sigmoid": (1 / 256, 0), "hardsigmoid": (1 / 256, 0), "tanh": (1 / 128, 128)}
_TWO_OPERANDS: dict[str, Callable[..., Any]] = {
    "add": torch.add,
    "mul": torch.mul,
    "matmul": torch.matmul,
    "add_relu": lambda x, y: torch.add(x, y).relu(),
    "mul_relu": lambda x, y: torch.mul(x, y).relu(),
}
_tracer: ContextVar["QuantizedTensors"] = ContextVar("tracer")


def _arguments(qparams: QParams) -> tuple[Any, ...]:
    scale, zero_point, dtype = qparams
    if dtype not in _CODES:
        raise UnsupportedError(f"expected quint8 or qint8, found {dtype}")
    codes = torch.iinfo(_CODES[dtype])
    return float(scale), int(zero_point), codes.min, codes.max, _CODES[dtype]


def _is_quantized_op(op: Any) -> bool:
    return str(getattr(op, "_qualified_op_name", "")).startswith("quantized::")


class QuantizedTensors(torch.overrides.TorchFunctionMode):
    """Knows which float tensors stand for quantized ones, and rounds what is computed from them."""

    def __init__(self) -> None:
        super().__init__()
        self._qparams = WeakIdKeyDictionary()

    def __enter__(self) -> Any:
        self._token = _tracer.set(self)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        _tracer.reset(self._token)
        super().__exit__(*exception)

    def decode(self, codes: torch.Tensor, qparams: QParams) -> torch.Tensor:
        x = _OPS.dequantize_per_tensor(codes, *_arguments(qparams))
        self._qparams[x] = qparams
        return x

    def quantize(self, x: torch.Tensor, qparams: QParams) -> torch.Tensor:
        return self.decode(_OPS.quantize_per_tensor(x, *_arguments(qparams)), qparams)

    def codes(self, x: torch.Tensor) -> torch.Tensor:
        if x not in self._qparams:
            return x
        return _OPS.quantize_per_tensor(x, *_arguments(self._qparams[x]))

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
        if op is torch.quantize_per_tensor:
            return self._quantize_call(*args, **kwargs)
        if not self._qparams:
            return args[0] if name == "dequantize" else op(*args, **kwargs)
        operands = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if isinstance(op, torch._ops.HigherOrderOperator) and any(map(self._qparams.get, operands)):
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
        if _is_quantized_op(op):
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
        if name not in _TWO_OPERANDS or len(args) + len(kwargs) != 4:
            raise UnsupportedError(f"cannot compile quantized.{name} outside its module")
        x, y, scale, zero_point = *args, *kwargs.values()
        return self.quantize(_TWO_OPERANDS[name](x, y), (scale, zero_point, qparams[2]))

    def _round(self, operand: Any, qparams: QParams, result: Any) -> Any:
        if not isinstance(result, torch.Tensor) or not result.is_floating_point():
            return result
        # What was done in place, such as a relu, has to show in the operand too.
        rounded = self.quantize(result, qparams)
        return result.copy_(rounded) if result is operand else rounded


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


class _Quantize(torch.nn.Module):
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.qparams = float(module.scale), int(module.zero_point), module.dtype

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.quantize_per_tensor(x, *self.qparams)


class _Layer(torch.nn.Module):
    """A linear layer or convolution whose weight is codes."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        weight = module.weight()
        self.qparams = float(module.scale), int(module.zero_point)
        self.has_relu = type(module).__name__ in _FUSED
        self.function = _function_of(module)
        self.register_buffer("weight", weight.int_repr())
        self.register_buffer("bias", module.bias())
        if weight.qscheme() == torch.per_tensor_affine:
            self.axis, self.weight_qparams = None, (weight.q_scale(), weight.q_zero_point())
        else:
            self.axis = weight.q_per_channel_axis()
            self.register_buffer("scales", weight.q_per_channel_scales().float())
            self.register_buffer("zero_points", weight.q_per_channel_zero_points())

    def _in_float(self, x: torch.Tensor) -> torch.Tensor:
        codes = -128, 127, torch.int8
        if self.axis is None:
            weight = _OPS.dequantize_per_tensor(self.weight, *self.weight_qparams, *codes)
        else:
            qparams = self.scales, self.zero_points, self.axis
            weight = _OPS.dequantize_per_channel(self.weight, *qparams, *codes)
        y = self.function(x, weight, self.bias)
        return y.relu() if self.has_relu else y

    def forward(self, x: torch.Tensor) -> Any:
        return _tracer.get().layer(self._in_float, (x,), *self.qparams)


def _function_of(module: Any) -> Callable[..., Any]:
    if isinstance(module, quantized.Linear):
        return functools.partial(functional.linear)
    if module.padding_mode != "zeros":
        raise UnsupportedError(f"expected zero padding in a quantized {module._get_name()}")
    names = ["stride", "padding", "dilation", "groups", *["output_padding"] * module.transposed]
    kind = f"conv{'_transpose' * module.transposed}{len(module.stride)}d"
    return functools.partial(getattr(functional, kind), **{n: getattr(module, n) for n in names})


class _Functional(torch.nn.Module):
    """A QFunctional, whose methods are called in place of `forward`."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.qparams = float(module.scale), int(module.zero_point)
        for name, function in _TWO_OPERANDS.items():
            setattr(self, name, functools.partial(self._apply_to, function))

    def _apply_to(self, function: Callable[..., Any], *operands: Any) -> Any:
        return _tracer.get().layer(function, operands, *self.qparams)

    def cat(self, parts: list[torch.Tensor], dim: int = 0) -> Any:
        return self._apply_to(functools.partial(torch.cat, dim=dim), parts)


class _Activation(torch.nn.Module):
    def __init__(self, function: Callable[..., Any], scale: Any, zero_point: Any) -> None:
        super().__init__()
        self.function, self.qparams = function, (float(scale), int(zero_point))

    def forward(self, x: torch.Tensor) -> Any:
        return _tracer.get().layer(self.function, (x,), *self.qparams)


_LAYERS = [f"Conv{kind}{rank}d" for kind in ("", "Transpose") for rank in "123"] + ["Linear"]
_FUSED = ["ConvReLU1d", "ConvReLU2d", "ConvReLU3d", "LinearReLU"]
# By name, since torchao has copies of these classes.
_FAKE_QUANTIZERS = "FakeQuantize.forward", "FusedMovingAvgObsFakeQuantize.forward"
_TRACEABLE = quantized.DeQuantize, quantized.FloatFunctional, quantized.FXFloatFunctional
_STAND_INS: dict[type, Callable[[Any], torch.nn.Module]] = {
    **{getattr(quantized, name): _Layer for name in _LAYERS},
    **{getattr(intrinsic.quantized, name): _Layer for name in _FUSED},
    quantized.Quantize: _Quantize,
    quantized.QFunctional: _Functional,
    quantized.ReLU6: lambda module: torch.nn.ReLU6(),
    quantized.Dropout: lambda module: torch.nn.Identity(),
    quantized.Hardswish: lambda m: _Activation(functional.hardswish, m.scale, m.zero_point),
    quantized.Sigmoid: lambda m: _Activation(torch.sigmoid, m.output_scale, m.output_zero_point),
}


def _stand_in(path: str, module: torch.nn.Module) -> torch.nn.Module | None:
    kind = type(module)
    if getattr(kind.forward, "__qualname__", "") in _FAKE_QUANTIZERS:
        return _FrozenFakeQuantize(module)
    if kind in _STAND_INS:
        return _STAND_INS[kind](module)
    is_converted = re.match(r"torch\.ao\.nn\..*quantized\.(?!reference)", kind.__module__)
    if is_converted and kind not in _TRACEABLE:
        raise UnsupportedError(
            f"cannot compile module '{path}', a {module._get_name()} that PyTorch has quantized; "
            "pass the float module, and qcc will quantize it"
        )
    return None


def _scale_buffers(module: torch.nn.Module) -> set[str]:
    """`convert_fx` keeps scales and zero points as tensors, though the ops read them as numbers."""
    if not isinstance(module, torch.fx.GraphModule):
        return set()
    return {
        node.target
        for node in module.graph.find_nodes(op="get_attr")
        if node.target in module._buffers
        and module._buffers[node.target].dim() == 0
        and all(
            _is_quantized_op(u.target) or u.target is torch.quantize_per_tensor for u in node.users
        )
    }


@contextlib.contextmanager
def stand_ins(root: torch.nn.Module) -> Iterator[None]:
    """Replaces the modules below `root` that cannot be traced, for a while."""
    with contextlib.ExitStack() as stack:
        pending, seen = [("", root)], {root}
        while pending:
            path, parent = pending.pop()
            for name, child in parent._modules.items():
                inner = f"{path}.{name}".lstrip(".") if parent is not root else ""
                if (new := _stand_in(inner, child) if child is not None else None) is not None:
                    stack.callback(parent._modules.__setitem__, name, child)
                    parent._modules[name] = new
                elif child is not None and child not in seen:
                    seen.add(child)
                    pending.append((inner, child))
            for name in _scale_buffers(parent):
                stack.callback(vars(parent).pop, name)
                vars(parent)[name] = parent._buffers[name].item()
        yield
