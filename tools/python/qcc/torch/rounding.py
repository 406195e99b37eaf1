"""Refuses the sizes at which Python's floats round otherwise than QIR's exact dimensions.

`int(n * 0.7)` becomes `7 * n / 10`. At n = 90 that is 63, but the float product is just below.
"""

import functools
import itertools
import operator
from typing import Any

import numpy as np
import sympy

from qcc.torch.dims import ROUNDING, Size, ratio
from qcc.torch.internals import PythonMod

# Sizes are tried up to here. A float that has erred by then is doubted at all larger ones.
_MOST_TRIED = 2**16
_MOST_RANGES = 12
_ARITHMETIC = {"Add": operator.add, "Mul": operator.mul, "ToFloat": operator.add}
_ARITHMETIC |= {"IntTrueDiv": operator.truediv, "FloatTrueDiv": operator.truediv}


def _whole_parts(number: Any) -> set[Size]:
    """The sizes from which a float is computed."""
    if number.is_integer:
        return {number} if number.free_symbols else set()
    return set().union(*map(_whole_parts, number.args))


def _in_floats(number: Any, sizes: Any) -> Any:
    """The values of a float that has one whole part, as Python would compute them."""
    if not number.free_symbols:
        return float(number)
    if number.is_integer:
        return sizes
    parts = (_in_floats(part, sizes) for part in number.args)
    return functools.reduce(_ARITHMETIC[type(number).__name__], parts)


def _scan(rounded: Any, size: Size) -> list[tuple[int, bool, bool]]:
    """The sizes at which the exact value is whole or the float errs, with those two facts."""
    symbol, sizes = sympy.Symbol("size", integer=True), np.arange(1, _MOST_TRIED + 1)
    top, bottom = (
        sympy.lambdify(symbol, sympy.sympify(part).subs(size, symbol), "math")(sizes.astype(object))
        for part in ratio(rounded.args[0])
    )
    is_undefined = bottom == 0
    bottom = np.where(is_undefined, 1, bottom)
    kind = type(rounded).__name__.lower()
    exact = -(-top // bottom) if kind.startswith("ceil") else top // bottom
    rounding = {"c": np.ceil, "f": np.floor, "t": np.trunc}[kind[0]]
    with np.errstate(all="ignore"):
        errs = (rounding(_in_floats(rounded.args[0], sizes.astype(float))) != exact) | is_undefined
    is_whole = top % bottom == 0
    return [(int(sizes[i]), is_whole[i], errs[i]) for i in np.flatnonzero(is_whole | errs)]


def _against_errors(rounded: Any, size: Size, has_fraction: Any) -> list[Any]:
    """Errors come in runs, such as 330, 340, 350 and 360, and nearly always at whole values."""
    by_error = itertools.groupby(_scan(rounded, size), operator.itemgetter(2))
    runs = [list(run) for errs, run in by_error if errs]
    conditions = []
    for run in runs[:_MOST_RANGES]:
        only_whole = all(is_whole for _, is_whole, _ in run)
        conditions.append(
            sympy.Or(size < run[0][0], size > run[-1][0], only_whole and has_fraction)
        )
    if rest := [point for run in runs[_MOST_RANGES:] for point in run]:
        only_whole = all(is_whole for _, is_whole, _ in rest)
        return [*conditions, sympy.Or(size < rest[0][0], only_whole and has_fraction)]
    return [*conditions, sympy.Or(size <= _MOST_TRIED, has_fraction)] if runs else []


@functools.lru_cache(maxsize=256)
def _conditions_for(rounded: Any) -> list[Any]:
    number = rounded.args[0]
    if number.is_integer or type(number).__name__ == "IntTrueDiv":  # One division rounds right.
        return []
    has_fraction = sympy.Ne(PythonMod(*map(sympy.sympify, ratio(number))), 0)
    sizes = _whole_parts(number)
    return [has_fraction] if len(sizes) > 1 else _against_errors(rounded, sizes.pop(), has_fraction)


def rounding_conditions(expression: Any) -> list[Any]:
    """Under these, each rounding in the expression gives what it does in Python."""
    parts = sympy.preorder_traversal(expression)
    return [c for part in parts if type(part).__name__ in ROUNDING for c in _conditions_for(part)]
