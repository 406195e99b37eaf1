"""PyTorch's symbolic sizes, which are SymPy expressions, as QIR dimensions."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import sympy
import torch

from qcc.errors import UnsupportedError
from qcc.torch.internals import FloorDiv, expression

Size: TypeAlias = Any  # An int, or a SymPy expression that is not constant.
Shape: TypeAlias = tuple[Size, ...]
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_INFIX = {"Add": " + ", "Mul": " * ", "FloorDiv": " / ", "CleanDiv": " / "}
_INFIX |= {"Mod": " % ", "PythonMod": " % "}
ROUNDING = {"TruncToInt", "FloorToInt", "CeilToInt", "floor", "ceiling"}


def plain(value: Any) -> Any:
    """A symbolic number as an expression, or as a Python number if it is constant."""
    if isinstance(value, SYMBOLIC):
        value = expression(value)
    if not isinstance(value, sympy.Basic) or value.free_symbols:
        return value
    if isinstance(value, sympy.logic.boolalg.BooleanAtom):
        return bool(value)
    return int(value) if value.is_integer else float(value)


def shape_of(tensor: torch.Tensor) -> Shape:
    return tuple(plain(size) for size in tensor.shape)


def is_symbolic(size: Size) -> bool:
    return isinstance(size, sympy.Basic)


def divide(a: Size, b: Size) -> Size:
    """Rounds down."""
    return plain(FloorDiv(sympy.sympify(a), sympy.sympify(b)))


def ratio(number: Any) -> tuple[Size, Size]:
    """A float expression as a quotient of whole ones."""
    kind = type(number).__name__
    if number.is_integer:
        return number, 1
    if number.is_Number:
        # Floats round 10 * 0.3 to 3, as the fraction that was meant does.
        fraction = Fraction(float(number)).limit_denominator(10**6)
        return fraction.numerator, fraction.denominator
    if kind == "ToFloat":
        return number.args[0], 1
    parts = [ratio(part) for part in number.args]
    if kind in ("IntTrueDiv", "FloatTrueDiv"):
        return parts[0][0] * parts[1][1], parts[0][1] * parts[1][0]
    if kind == "Mul":
        return functools.reduce(lambda a, b: (a[0] * b[0], a[1] * b[1]), parts)
    if kind == "Add":
        return functools.reduce(lambda a, b: (a[0] * b[1] + b[0] * a[1], a[1] * b[1]), parts)
    raise UnsupportedError(f"a size cannot depend on {number}")


def dim_text(size: Size, name_of: Callable[[Size], str | None], nested: bool = False) -> str:
    """`name_of` names each symbol, and may name larger expressions."""
    size = sympy.sympify(size)
    if size.is_Integer:
        return str(size)
    if name := name_of(size):
        return name
    kind, parts = type(size).__name__, size.args
    if kind in ROUNDING:
        top, bottom = ratio(parts[0])
        top += bottom - 1 if kind.lower().startswith("ceil") else 0
        return dim_text(divide(top, bottom), name_of, nested)
    if kind in ("Min", "Max"):
        texts = [dim_text(part, name_of) for part in parts]
        return functools.reduce(lambda a, b: f"{kind.lower()}({a}, {b})", texts)
    if kind == "Piecewise" and len(parts) == 2:  # From `torch.sym_ite`.
        (then, condition), (otherwise, _) = parts
        fails = sympy.Min(_shortfall(condition), 1, evaluate=False)
        return dim_text(then + (otherwise - then) * fails, name_of, nested)
    if kind == "Identity":
        return dim_text(parts[0], name_of, nested)
    if kind in ("Pow", "PowByNatural") and parts[1].is_Integer and parts[1] > 0:
        kind, parts = "Mul", [parts[0]] * int(parts[1])
    if kind not in _INFIX:
        raise UnsupportedError(f"a size cannot be {size}")
    text = _INFIX[kind].join(dim_text(part, name_of, nested=True) for part in parts)
    return f"({text})" if nested else text


def check_expressible(size: Size) -> None:
    dim_text(size, lambda part: str(part) if part.is_Symbol else None)


@dataclass(frozen=True)
class Check:
    """The attributes of a `check_size`."""

    size: Size
    relation: str
    bound: Size


def _shortfall(condition: Any) -> Size:
    """A size that is 0 where the condition holds, and positive elsewhere."""
    if isinstance(condition, sympy.And):
        return sum(_shortfall(part) for part in condition.args)
    if isinstance(condition, sympy.Or):
        return sympy.Min(*(_shortfall(part) for part in condition.args), evaluate=False)
    if not isinstance(condition, sympy.Rel):
        raise UnsupportedError(f"sizes cannot be checked for {condition}")
    top, bottom = ratio(condition.lhs - condition.rhs)
    excess = top if sympy.sympify(bottom).is_positive else top * bottom
    # Left to itself, SymPy would simplify these for sizes that are positive, which 0 is not.
    greater = functools.partial(sympy.Max, evaluate=False)
    return {
        "<=": lambda: greater(excess, 0),
        "<": lambda: greater(excess + 1, 0),
        ">=": lambda: greater(-excess, 0),
        ">": lambda: greater(1 - excess, 0),
        "==": lambda: greater(excess, -excess),
        "!=": lambda: 1 - sympy.Min(greater(excess, -excess), 1, evaluate=False),
    }[condition.rel_op]()


def as_check(condition: Any) -> Check:
    simple = {"==": ("equal", 0), "<=": ("at_most", 0), "<": ("at_most", -1)}
    simple |= {">=": ("at_least", 0), ">": ("at_least", 1)}
    if isinstance(condition, sympy.Rel) and all(side.is_integer for side in condition.args):
        if condition.lhs.is_Number:
            condition = condition.reversed
        if condition.rel_op in simple:
            relation, offset = simple[condition.rel_op]
            return Check(condition.lhs, relation, plain(condition.rhs + offset))
        if condition.rhs == 1 and condition.lhs.is_Symbol and condition.lhs.is_positive:
            return Check(condition.lhs, "at_least", 2)
    return Check(_shortfall(condition), "equal", 0)
