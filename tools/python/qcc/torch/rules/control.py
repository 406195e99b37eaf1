"""Branches and loops. A rule gets each subgraph as a function that adds its lines to a builder."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import sympy
import torch

from qcc.torch.builder import DOUBLE, INDEX, Builder, Operand, Value
from qcc.torch.dims import Size
from qcc.torch.rules.table import rule

Subgraph: TypeAlias = Callable[..., list[Value]]
Operands: TypeAlias = Sequence[Operand]
# Takes the body's builder, the turn and the carried values. Gives their next values, and then
# those to stack.
Step: TypeAlias = Callable[[Builder, Value, Sequence[Value]], list[Value]]


def as_value(b: Builder, x: Operand) -> Value:
    """A number becomes a scalar of the type that Python gives it."""
    if isinstance(x, Value):
        return x
    number = sympy.sympify(x)
    if not isinstance(number, sympy.Expr):
        return b.cast(x, torch.bool)
    return b.cast(x, INDEX if number.is_integer else DOUBLE)


def _flag(b: Builder, x: Operand) -> Value:
    return b.reshape(b.cast(x, torch.bool), ())


def loop(b: Builder, first: Sequence[Value], step: Step, turns: Size | None = None) -> list[Value]:
    """With no `turns`, it goes on while the first carried value is true."""
    body = b.inner("body")
    turn = Value("turn", INDEX)
    carried = [Value("carried", x.dtype, x.shape) for x in first]
    results = step(body, turn, carried)
    shapes = [x.shape for x in first] + [(turns, *x.shape) for x in results[len(first) :]]
    ending = {"while": True} if turns is None else {"turns": turns}
    return b.control("loop", first, ending, [body.block([turn, *carried], results)], shapes)


@rule("cond", "higher_order")
def cond(
    b: Builder, condition: Operand, then: Subgraph, otherwise: Subgraph, operands: Operands
) -> list[Value]:
    blocks = []
    for role, branch in ("then", then), ("else", otherwise):
        inner = b.inner(role)
        blocks.append(inner.block([], branch(inner, *operands)))
    binds: dict[tuple[Size, Size], Size] = {}

    def merged(*sizes: Size) -> Size:
        if sizes[0] == sizes[1]:
            return sizes[0]
        return binds.setdefault((sizes[0], sizes[1]), b.new_size("size"))

    pairs = zip(blocks[0].results, blocks[1].results, strict=True)
    shapes = [tuple(map(merged, x.shape, y.shape)) for x, y in pairs]
    return b.control("if", [_flag(b, condition)], {"binds": [*binds.values()]}, blocks, shapes)


@rule("while_loop", "higher_order")
def while_loop(
    b: Builder, goes_on: Subgraph, advance: Subgraph, first: Operands, operands: Operands
) -> list[Value]:
    def with_flag(b: Builder, values: Sequence[Value]) -> list[Value]:
        return [_flag(b, goes_on(b, *values, *operands)[0]), *values]

    def step(body: Builder, turn: Value, carried: Sequence[Value]) -> list[Value]:
        return with_flag(body, advance(body, *carried[1:], *operands))

    return loop(b, with_flag(b, [as_value(b, x) for x in first]), step)[1:]


@rule("scan", "higher_order")
def scan(
    b: Builder, combine: Subgraph, first: Sequence[Value], xs: Sequence[Value], operands: Operands
) -> list[Value]:
    def step(body: Builder, turn: Value, carried: Sequence[Value]) -> list[Value]:
        return combine(body, *carried, *(body.take(x, turn) for x in xs), *operands)

    return loop(b, first, step, xs[0].shape[0])


@rule("map_impl", "higher_order")
def map_(b: Builder, function: Subgraph, xs: Sequence[Value], operands: Operands) -> list[Value]:
    return scan(b, function, [], xs, operands)
