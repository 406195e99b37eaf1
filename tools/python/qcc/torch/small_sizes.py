"""Finds where a trace is wrong at the sizes 0 and 1.

torch.export takes every free size to exceed 1, so it records nothing of `if batch == 1`. Here the
module and its graph are both run at those sizes, and the sizes at which they differ are refused.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy
import torch
from torch.export import ExportedProgram

from qcc.torch import program
from qcc.torch.dims import Shape, Size, is_symbolic
from qcc.torch.snapshot import preserved
from qcc.torch.structure import Tree
from qcc.torch.tracing import FlatModule
from qcc.torch.trials import trial_inputs, trial_run

Group: TypeAlias = frozenset[Size]  # Symbols that are made small together.


def _agree(found: torch.Tensor, expected: torch.Tensor) -> bool:
    """To within rounding, which the choice of kernels affects."""
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    if not expected.is_floating_point():
        return bool(torch.equal(found, expected))
    tolerance = max(1e-4, 16 * torch.finfo(expected.dtype).eps)
    largest = expected.nan_to_num(0, 0, 0).abs().max().item() if expected.numel() else 0
    return bool(torch.allclose(found, expected, tolerance, tolerance * largest, equal_nan=True))


def _run_quietly(graph: ExportedProgram, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """A graph's ops print their warnings, unless they run inside a method such as `apply_`, which
    turns them into Python's."""
    results: list[torch.Tensor] = []

    def run(element: float) -> float:
        with trial_run():
            results.extend(program.run(graph, inputs))
        return element

    torch.zeros(1, device="cpu").apply_(run)
    return results


def _allows(conditions: Sequence[Any], values: Mapping[Size, int]) -> bool:
    try:
        return all(condition.subs(values) != sympy.false for condition in conditions)
    except (ZeroDivisionError, AssertionError):  # PyTorch's Mod asserts that it gets no negatives.
        return False


@dataclass
class Comparison:
    flat: FlatModule
    graph: ExportedProgram
    results: Tree  # As traced.
    example: Sequence[torch.Tensor]
    shapes: Sequence[Shape]  # Of the example, in the graph's symbols.

    def __post_init__(self) -> None:
        self.smallest: list[torch.Tensor] | None = None  # Of the inputs that passed at size 1.
        self._alike: dict[tuple[bool, int], set[Size]] = {}
        self._values: dict[Size, int] = {}
        for shape, x in zip(self.shapes, self.example, strict=True):
            for axis, size in enumerate(shape):
                if is_symbolic(size) and size.is_Symbol:
                    self._values[size] = x.shape[axis]
                    self._alike.setdefault((axis == 0, x.shape[axis]), set()).add(size)

    def conditions(self, known: Sequence[Any]) -> list[Any]:
        """What to require, beside the `known` conditions, so that module and graph agree."""
        sets = [*({size} for size in self._values), *self._alike.values(), self._values]
        groups = list(dict.fromkeys(frozenset(group) for group in sets if group))
        with warnings.catch_warnings(action="ignore"):  # The user did not ask for these sizes.
            return self._against_ones(groups, known) + self._against_zeros(groups, known)

    def finds_no_difference(self, values: Mapping[Size, int]) -> bool:
        """Sizes beyond the example's are not tried, since they might take any time."""
        if any(value > self._values.get(size, 0) for size, value in values.items()):
            return True
        with warnings.catch_warnings(action="ignore"):
            return self._holds(values)

    def _against_ones(self, groups: Sequence[Group], known: Sequence[Any]) -> list[Any]:
        tried = [group for group in groups if _allows(known, self._point(group, 1))]
        failing = [group for group in tried if not self._holds(self._point(group, 1))]
        if passing := [group for group in tried if group not in failing]:
            self.smallest = self._cut(self._point(max(passing, key=len), 1))
        conditions = []
        for group in failing:
            if not any(other < group for other in failing):
                larger = [other for other in passing if other > group]
                spared = (sympy.And(*(size <= 1 for size in other - group)) for other in larger)
                conditions.append(sympy.Or(*(size >= 2 for size in group), *spared))
        return conditions

    def _against_zeros(self, groups: Sequence[Group], known: Sequence[Any]) -> list[Any]:
        allowed: set[Size] = set()
        for group in groups:  # The smaller come first.
            point = self._point(group, 0)
            if _allows(known, point) and self._holds(point):
                allowed |= group if len(group) == 1 else set()
            elif group <= allowed:
                allowed -= group
        # SymPy knows the symbols as positive, and would reduce these to True.
        return [sympy.Ge(size, 1, evaluate=False) for size in self._values if size not in allowed]

    def _point(self, group: Group, size: int) -> dict[Size, int]:
        return self._values | dict.fromkeys(group, size)

    def _cut(self, values: Mapping[Size, int]) -> list[torch.Tensor]:
        return [
            x[tuple(slice(int(sympy.sympify(size).subs(values))) for size in shape)]
            for shape, x in zip(self.shapes, self.example, strict=True)
        ]

    def _holds(self, values: Mapping[Size, int]) -> bool:
        """The module must take these sizes, and its graph give the same on all that it takes."""
        cut = self._cut(values)
        verdicts = {self._agree_on(inputs) for inputs in (cut, *trial_inputs(cut))}
        return True in verdicts and False not in verdicts

    def _agree_on(self, inputs: Sequence[torch.Tensor]) -> bool | None:
        """None if the module does not take the inputs."""
        try:
            with preserved(self.flat.inner), trial_run():
                copies = [x.clone() for x in inputs]
                expected = [*self.flat(*copies), *copies]
        except Exception:
            return None
        try:
            found = _run_quietly(self.graph, inputs)
        except Exception:
            return False
        return self.flat.notes.results == self.results and all(map(_agree, found, expected))
