"""Many choices of a trace's free sizes, at all of which a condition is evaluated at once."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import NDArray

from qcc.torch.dims import Size

Point: TypeAlias = Mapping[Size, int]  # A value for each symbol.

# Each symbol alone takes every value up to here, which finds coincidences such as `length == 1024`.
_LONGEST_LINE = 2**14
_RANDOM_POINTS = 2**15


def _unless_by_zero(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: np.where(b == 0, np.nan, divide(a, b))


# SymPy's and PyTorch's functions, by the names of their classes. Sizes are exact as doubles.
_UNARY: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["Identity", "ToFloat"], np.positive),
    **dict.fromkeys(["FloorToInt", "floor"], np.floor),
    **dict.fromkeys(["CeilToInt", "ceiling"], np.ceil),
    **{"TruncToInt": np.trunc, "Not": np.logical_not},
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["FloorDiv", "CleanDiv"], _unless_by_zero(lambda a, b: np.floor(a / b))),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], _unless_by_zero(np.divide)),
    **dict.fromkeys(["Mod", "PythonMod"], np.mod),
    **dict.fromkeys(["Pow", "PowByNatural"], np.power),
    **{"Add": np.add, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum},
    **{"And": np.logical_and, "Or": np.logical_or},
    **{"StrictLessThan": np.less, "LessThan": np.less_equal, "Equality": np.equal},
    **{"StrictGreaterThan": np.greater, "GreaterThan": np.greater_equal},
    "Unequality": lambda a, b: (a < b) | (a > b),  # Like the others, false of NaN.
}


def is_computable(expression: Any) -> bool:
    parts = sympy.preorder_traversal(expression)
    return all(part.is_Atom or type(part).__name__ in _UNARY | _BINARY for part in parts)


@dataclass(frozen=True)
class SizeSamples:
    example: Point
    values: NDArray[
        np.float64
    ]  # A row for each symbol of the example, and a column for each point.

    @staticmethod
    def around(example: Point) -> "SizeSamples":
        """Lines through the example, and seeded random points that favour small sizes."""
        center = np.array(list(example.values()), np.float64)[:, None]
        lines = []
        for row in range(len(center)):
            lines.append(center.repeat(_LONGEST_LINE + 1, axis=1))
            lines[-1][row] = np.arange(_LONGEST_LINE + 1)
        spread, stays = np.random.default_rng(0).random((2, len(center), _RANDOM_POINTS))
        scattered = np.where(stays < 0.25, center, np.floor((2 * center + 2) ** spread) - 1)
        return SizeSamples(example, np.hstack([*lines, scattered]))

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def point(self, index: int) -> Point:
        return dict(zip(self.example, map(int, self.values[:, index]), strict=True))

    def where(self, chosen: NDArray[np.bool_]) -> "SizeSamples":
        return SizeSamples(self.example, self.values[:, chosen])

    def meet(self, conditions: Iterable[Any]) -> NDArray[np.bool_]:
        """Which points meet all the conditions. One that divides by zero is not met."""
        met = np.ones(len(self), bool)
        with np.errstate(all="ignore"):
            for condition in conditions:
                met &= self._evaluate(condition)
        return met

    def oddness(self) -> NDArray[np.int64]:
        """How many sizes of each point are 1. A size of 0 counts for more than all of those."""
        ones, zeros = ((self.values == size).sum(axis=0) for size in (1, 0))
        return np.asarray(ones + zeros * (len(self.example) + 1))

    def distances(self) -> NDArray[np.float64]:
        """Of each point from the example."""
        return np.asarray(np.abs(self.values.T - list(self.example.values())).sum(axis=1))

    def _evaluate(self, expression: Any) -> Any:
        if expression.is_Symbol:
            return self.values[list(self.example).index(expression)]
        if expression.is_Atom:
            return np.float64(expression) if expression.is_Number else bool(expression)
        kind, parts = type(expression).__name__, map(self._evaluate, expression.args)
        return _UNARY[kind](*parts) if kind in _UNARY else functools.reduce(_BINARY[kind], parts)
