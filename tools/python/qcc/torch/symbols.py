"""What PyTorch's symbols mean in a method.

Some are sizes of the inputs. PyTorch makes up the others, one for each size or number that depends
on values. The node that first has such a symbol gives it a meaning, in the method's late symbols.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import sympy
import torch

from qcc.torch.builder import INDEX, Builder, LateSymbols, Operand, Value, symbols_in
from qcc.torch.dims import Size, is_symbolic, plain, shape_of
from qcc.torch.internals import expression, shape_environment


def _may_be_negative(number: Any) -> bool:
    """A `torch._check`, or a use as a size, tells PyTorch that an item is not."""
    if not isinstance(number, torch.SymInt):
        return not isinstance(number, torch.SymBool)
    return bool(shape_environment(number).bound_sympy(expression(number)).lower < 0)


def _as_number(b: Builder, x: Value, may_be_negative: bool) -> Size:
    """A tensor's only element, as an expression that later nodes may use as they do sizes."""
    x = b.reshape(x, ())
    if x.dtype.is_floating_point:
        symbol = b.late.new("item", real=True)
        b.late.items[symbol] = x
        return symbol
    x = b.cast(x, INDEX)
    if may_be_negative:  # QIR's symbols never are, but their differences may be.
        above = b("relu", x)
        return b.bind_size(above) - b.bind_size(b("sub", above, x))
    size = b.bind_size(x)
    b.require(sympy.Ge(size, 0, evaluate=False))
    return size


@dataclass
class Symbols:
    of_inputs: set[Size] = field(default_factory=set)
    substitutions: dict[Size, Size] = field(default_factory=dict)  # For parts of inputs' sizes.
    late: LateSymbols = field(default_factory=LateSymbols)
    _meanings: dict[Size, Size] = field(default_factory=dict)

    def for_subgraph(self) -> "Symbols":
        """What is learned in a branch holds only there."""
        return replace(self, _meanings=dict(self._meanings))

    def allow(self, sizes: Iterable[Size]) -> None:
        self.of_inputs |= symbols_in(sizes)

    def size(self, traced: Any) -> Size:
        size = plain(traced)
        if self._meanings and is_symbolic(size):
            size = plain(sympy.sympify(size.xreplace(self._meanings)))
        if self.substitutions and is_symbolic(size):
            return plain(size.subs(self.substitutions))
        return size

    def knows(self, traced: Any) -> bool:
        return not symbols_in([self.size(traced)]) - self.of_inputs - self.late.all

    def learn_sizes(self, traced: torch.Tensor, value: Value) -> None:
        for size, actual in zip(shape_of(traced), value.shape, strict=False):
            if not self.knows(size) and size.is_Symbol and self.knows(actual):
                self._meanings[size] = actual

    def learn_number(self, b: Builder, traced: Any, x: Operand) -> None:
        """Notes that a number is the item of a tensor, or an expression that is known."""
        number = _as_number(b, x, _may_be_negative(traced)) if isinstance(x, Value) else x
        stated, known = plain(traced), self.size(traced)
        if not self.knows(traced):  # PyTorch holds a bool as `symbol == 1`.
            is_bool = isinstance(stated, sympy.Eq)
            self._meanings[stated.lhs if is_bool else stated] = number
        elif not isinstance(known, sympy.Rel):  # A `torch._check` has told PyTorch what it is.
            b.require(sympy.Eq(number, int(known) if isinstance(known, bool) else known))

    def learn_rounding(self, b: Builder, traced: Any) -> None:
        """No dimension can spell an integer that comes from a float item, so it is an item too."""
        number = self.size(traced)
        is_whole = is_symbolic(number) and number.is_integer and self.knows(number)
        if is_whole and not all(symbol.is_integer for symbol in number.free_symbols):
            self._meanings[plain(traced)] = _as_number(b, b.cast(number, INDEX), True)
