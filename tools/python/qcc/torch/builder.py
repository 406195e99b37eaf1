"""QIR nodes as a flat list, each marked with the module call that it belongs to."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sympy
import torch

from qcc.errors import UnsupportedError
from qcc.torch.dims import Shape, Size, check_expressible, is_symbolic, plain

MAX_RANK = 8
FLOAT = torch.float32
DOUBLE = torch.float64
INDEX = torch.int64
TYPE_NAMES = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "bool",
    torch.int16: "i16",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
}
HALF_FORMATS = {torch.float16: "f16", torch.bfloat16: "bf16"}
_PREDICATES = {"eq", "ne", "lt", "le", "gt", "ge", "isnan", "isinf"}
# By the names of SymPy's classes.
_WHOLE_OPS = {"Add": "add", "Mul": "mul", "Min": "minimum", "Max": "maximum", "Abs": "abs"}
_REAL_OPS = _WHOLE_OPS | {"IntTrueDiv": "div", "FloatTrueDiv": "div"}
_REAL_OPS |= {"FloatPow": "pow", "Pow": "pow", "OpaqueUnaryFn_sqrt": "sqrt"}
_ROUNDING_OPS = {"FloorToInt": "floor", "CeilToInt": "ceil", "RoundToInt": "round"}
_LOGICAL_OPS = {"And": "logical_and", "Or": "logical_or", "Not": "logical_not"}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def stored_type(dtype: torch.dtype) -> torch.dtype:
    """16-bit floats are held, and computed, in f32."""
    if dtype in HALF_FORMATS:
        return FLOAT
    if dtype not in TYPE_NAMES:
        raise UnsupportedError(f"qcc has no element type for {dtype}")
    return dtype


class Frame(NamedTuple):
    """One call of a submodule."""

    path: str
    call: str


Scope: TypeAlias = tuple[Frame, ...]


@dataclass(eq=False)
class Value:
    name: str
    dtype: torch.dtype
    shape: Shape = ()  # Known for a rule's arguments, and after `reshape` and its like.
    expanded_from: "Value | None" = None

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(eq=False)
class Weight(Value):
    """An attribute of the module at `owner`."""

    owner: str = ""
    member: str = ""
    tensor: torch.Tensor = None


Operand: TypeAlias = Any  # A Value, a Python number or a symbolic one.


@dataclass(eq=False)
class Line:
    results: list[Value]
    op: str
    operands: Sequence[Operand]
    attributes: dict[str, Any]
    scope: Scope
    layer: str
    constant: torch.Tensor | None = None
    blocks: Sequence["Block"] = ()

    @property
    def binds(self) -> Sequence[Size]:
        return self.attributes.get("binds", ())  # type: ignore[no-any-return]

    def nested(self) -> Iterator["Line"]:
        """This line, and all those inside it."""
        yield self
        for block in self.blocks:
            for line in block.lines:
                yield from line.nested()

    def reads(self) -> Iterator[Value]:
        """Each use of a value, here or inside."""
        for line in self.nested():
            yield from (x for x in line.operands if isinstance(x, Value))
            yield from (x for block in line.blocks for x in block.results)

    def symbols(self) -> set[Size]:
        """Those that it mentions, here or inside."""
        sizes = [item for line in self.nested() for item in line.attributes.values()]
        sizes += [x.shape for line in self.nested() for x in line.results]
        return symbols_in(sizes)


@dataclass
class Block:
    """A branch, or the body of a loop. Its lines may use the values around it."""

    parameters: Sequence[Value]
    lines: list[Line]
    results: Sequence[Value]


@dataclass
class Method:
    """A whole model, before it is divided among modules."""

    inputs: list[Value] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    outputs: dict[str, Value] = field(default_factory=dict)
    symbol_names: dict[Size, str] = field(default_factory=dict)


class LateSymbols:
    """The symbols that only a run can tell, because they come from the values in tensors."""

    def __init__(self) -> None:
        self.all: set[Size] = set()
        self.items: dict[Size, Value] = {}  # Those that stand for a scalar, with that scalar.
        self._numbers = itertools.count()

    def new(self, stem: str, **facts: bool) -> Size:
        symbol = sympy.Symbol(f"{stem}.{next(self._numbers)}", **facts)
        self.all.add(symbol)
        return symbol

    def occur_in(self, number: Any) -> bool:
        return is_symbolic(number) and not self.all.isdisjoint(number.free_symbols)


def _sizes_in(attribute: Any) -> Iterable[Size]:
    items = attribute if isinstance(attribute, list | tuple) else [attribute]
    return filter(is_symbolic, items)


def symbols_in(attributes: Iterable[Any]) -> set[Size]:
    """Each is a number or a list of numbers, such as a shape."""
    return {s for item in attributes for size in _sizes_in(item) for s in size.free_symbols}


def live_lines(lines: Sequence[Line], results: Iterable[Value]) -> list[Line]:
    """The lines that `results` need, for a value or for a size."""
    needed: set[Any] = set(results)
    needed |= symbols_in(value.shape for value in needed)
    live = []
    for line in reversed(lines):
        if not needed.isdisjoint([*line.results, *line.binds]):
            needed.update(line.reads(), line.symbols())
            live.append(line)
    return live[::-1]


def _number(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, complex):
        raise UnsupportedError("qcc has no complex numbers")
    if dtype == torch.bool:
        return bool(value)
    if (
        not dtype.is_floating_point
    ):  # PyTorch wraps a number that does not fit, as in `pixels * -1`.
        limits = torch.iinfo(dtype)
        return (int(value) - limits.min) % 2**limits.bits + limits.min
    with np.errstate(over="ignore"):
        return float(value if dtype == DOUBLE else np.float32(value))


class Builder:
    """Collects the lines for one PyTorch node, whose results are `like`."""

    def __init__(self, name: str, scope: Scope, late: LateSymbols) -> None:
        self.name, self.scope, self.late = name, scope, late
        self.like: Sequence[Value] = ()
        self.lines: list[Line] = []
        self.conditions: list[Any] = []  # On sizes, without which the lines would be wrong.
        # The types before `stored_type`: of the result, and of each argument that is a tensor.
        self.traced_type = FLOAT
        self.traced_arguments: Sequence[torch.dtype | None] = ()

    @property
    def dtype(self) -> torch.dtype:
        return self.like[0].dtype

    @property
    def shape(self) -> Shape:
        return self.like[0].shape

    def emit(
        self, op: str, operands: Sequence[Operand], attributes: dict[str, Any], *types: torch.dtype
    ) -> list[Value]:
        for attribute in attributes.values():
            for size in _sizes_in(attribute):
                check_expressible(size)
        stem = f"{self.name}.{len(self.lines)}" if self.lines else self.name
        results = [Value(f"{stem}.out{i}" if i else stem, dtype) for i, dtype in enumerate(types)]
        operands = [operand for operand in operands if operand is not None]
        self.lines.append(Line(results, op, operands, attributes, self.scope, self.name))
        return results

    def __call__(self, op: str, /, *operands: Operand, **attributes: Any) -> Value:
        """A node with one result. Operands that are None are left out."""
        values = [x for x in operands[op == "where" :] if isinstance(x, Value)]
        dtype = attributes.get("dtype", values[0].dtype if values else FLOAT)
        return self.emit(op, operands, attributes, torch.bool if op in _PREDICATES else dtype)[0]

    def constant(self, tensor: torch.Tensor) -> Value:
        value = self("constant")
        value.dtype, value.shape = stored_type(tensor.dtype), tuple(tensor.shape)
        self.lines[-1].constant = tensor
        return value

    def operand(self, x: Operand, dtype: torch.dtype) -> Operand:
        """Converts to a type, but leaves a plain number bare."""
        if isinstance(x, Value):
            return x if x.dtype == dtype else self.shaped(self("cast", x, dtype=dtype), x.shape)
        if is_symbolic(x):
            return self.operand(self._symbolic(x, DOUBLE if dtype == DOUBLE else FLOAT), dtype)
        return _number(x, dtype)

    def cast(self, x: Operand, dtype: torch.dtype) -> Value:
        x = self.operand(x, dtype)
        return x if isinstance(x, Value) else self.constant(torch.tensor(x, dtype=dtype))

    def convert(self, x: Operand, dtype: torch.dtype, source: torch.dtype | None = None) -> Value:
        """`cast` between PyTorch's own types, so a 16-bit float rounds. As in PyTorch, a double
        becomes f32 on its way there."""
        y = self.cast(x, stored_type(dtype))
        if dtype == source or dtype not in HALF_FORMATS:
            return y
        return self.shaped(self("round_to_half", y, format=HALF_FORMATS[dtype]), y.shape)

    def alike(self, dtype: torch.dtype, *operands: Operand) -> list[Operand]:
        """Operands of one type, which at least one of them spells out."""
        converted = [self.operand(x, dtype) for x in operands]
        if not any(isinstance(x, Value) for x in converted):
            converted[0] = self.cast(converted[0], dtype)
        return converted

    def _symbolic(self, number: Any, real: torch.dtype) -> Value:
        """Computes an expression of sizes and of tensors' items."""
        kind, parts = type(number).__name__, number.args
        if number in self.late.items:
            return self.late.items[number]
        if isinstance(number, sympy.Rel):
            dtype = INDEX if all(part.is_integer for part in parts) else DOUBLE
            return self._combine(_COMPARISONS[number.rel_op], parts, dtype)
        if kind in _LOGICAL_OPS:
            return self._combine(_LOGICAL_OPS[kind], parts, torch.bool)
        has_items = not number.free_symbols.isdisjoint(self.late.items)
        if has_items and kind in _ROUNDING_OPS:
            return self.cast(self._combine(_ROUNDING_OPS[kind], parts, DOUBLE), INDEX)
        if has_items and kind == "TruncToInt":
            return self.cast(self.cast(parts[0], DOUBLE), INDEX)
        if has_items and number.is_integer and kind in _WHOLE_OPS:
            return self._combine(_WHOLE_OPS[kind], parts, INDEX)
        if number.is_integer:
            return self.reshape(self.emit("sizes", [], {"values": [number]}, INDEX)[0], (), True)
        if kind == "ToFloat":
            return self.cast(parts[0], real)
        if kind not in _REAL_OPS:
            raise UnsupportedError(f"qcc cannot compute {number} from sizes and items")
        return self._combine(_REAL_OPS[kind], parts, real)

    def _combine(self, op: str, parts: Sequence[Any], dtype: torch.dtype) -> Value:
        total, *rest = (self.cast(plain(part), dtype) for part in parts)
        for part in rest:
            total = self(op, total, part)
        return total if rest else self(op, total)

    def require(self, condition: Any) -> None:
        if condition is not sympy.true:
            self.conditions.append(condition)

    # Sizes from values, branches and loops.

    def new_size(self, stem: str = "count") -> Size:
        """For the `binds` of a line."""
        return self.late.new(stem, integer=True, nonnegative=True)

    def bind_size(self, scalar: Value) -> Size:
        """The run fails if the size is used and is negative."""
        size, scalar = self.new_size("item"), self.cast(scalar, INDEX)
        self.emit("bind_size", [scalar], {"binds": [size]})
        self.late.items[size] = scalar
        return size

    def inner(self, role: str) -> "Builder":
        """For the lines of a block."""
        inner = Builder(f"{self.name}.{role}", self.scope, self.late)
        inner.conditions = self.conditions
        return inner

    def block(self, parameters: Sequence[Value], results: Sequence[Value]) -> Block:
        return Block(parameters, live_lines(self.lines, results), results)

    def control(
        self,
        op: str,
        operands: Sequence[Value],
        attributes: dict[str, Any],
        blocks: Sequence[Block],
        shapes: Sequence[Shape],
    ) -> list[Value]:
        """An `if` or a `loop`, with a result of each shape."""
        results = self.emit(op, operands, attributes, *(x.dtype for x in blocks[0].results))
        self.lines[-1].blocks = blocks
        return [self.shaped(*pair) for pair in zip(results, shapes, strict=True)]

    # Views. Each needs the shape of its operand, and gives that of its result.

    @staticmethod
    def shaped(x: Value, shape: Iterable[Size]) -> Value:
        x.shape = tuple(map(plain, shape))
        if x.rank > MAX_RANK:
            raise UnsupportedError(f"expected at most {MAX_RANK} axes, found {x.rank}")
        return x

    def reshape(self, x: Value, shape: Iterable[Size], always: bool = False) -> Value:
        """Without `always`, the shape of `x` must be known or `shape` must have an axis."""
        shape = tuple(map(plain, shape))
        if shape == x.shape and not always:
            return x
        return self.shaped(self("reshape", x, shape=shape), shape)

    def expand(self, x: Value, shape: Iterable[Size]) -> Value:
        shape = tuple(shape)
        if shape == x.shape:
            return x
        y = self.shaped(self("expand", x, shape=shape), shape)
        y.expanded_from = x
        return y

    def permute(self, x: Value, axes: Iterable[int]) -> Value:
        axes = [axis % x.rank for axis in axes]
        if axes == sorted(axes):
            return x
        return self.shaped(self("permute", x, axes=axes), [x.shape[axis] for axis in axes])

    def move_axis(self, x: Value, source: int, target: int) -> Value:
        axes = list(range(x.rank))
        axes.insert(target % x.rank, axes.pop(source))
        return self.permute(x, axes)

    def unsqueeze(self, x: Value, axis: int) -> Value:
        axis %= x.rank + 1
        return self.shaped(self("unsqueeze", x, axis=axis), (*x.shape[:axis], 1, *x.shape[axis:]))

    def squeeze(self, x: Value, axis: int) -> Value:
        axis %= x.rank
        return self.shaped(self("squeeze", x, axis=axis), x.shape[:axis] + x.shape[axis + 1 :])

    def narrow(self, x: Value, axis: int, start: Size, size: Size, step: int = 1) -> Value:
        if start == 0 and size == x.shape[axis] and step == 1:
            return x
        steps = {"step": step} if step != 1 else {}
        y = self("narrow", x, axis=axis, start=start, size=size, **steps)
        return self.shaped(y, with_size(x.shape, axis, size))

    def cat(self, parts: Sequence[Value], axis: int) -> Value:
        parts = [part for part in parts if part.shape[axis] != 0] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        total = sum(part.shape[axis] for part in parts)
        return self.shaped(self("cat", *parts, axis=axis), with_size(parts[0].shape, axis, total))

    def along(self, vector: Value, axis: int, rank: int) -> Value:
        """A vector, or one value, shaped to broadcast along an axis."""
        return self.reshape(vector, (math.prod(vector.shape), *[1] * (rank - 1 - axis % rank)))

    def take(self, x: Value, indices: Value, axis: int = 0) -> Value:
        y = self("index_select", x, indices, axis=axis)
        return self.shaped(y, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def arange(self, size: Size) -> Value:
        return self.shaped(self.emit("arange", [], {"size": size}, INDEX)[0], [size])


def with_size(shape: Shape, axis: int, size: Size) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)
