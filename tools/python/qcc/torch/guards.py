"""The conditions on sizes under which a trace holds. PyTorch calls them guards.

Some are the module's own, such as `if length % 8`, and are always kept. PyTorch's ops add many
more. A convolution needs its kernel to fit, but it also asks whether its result is one pixel wide,
only to work out strides, which mean nothing to qcc. The two guards look alike. So each is put to
the test: it is dropped if the graph is still right at sizes that break it.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import sympy
import torch
from numpy.typing import NDArray
from torch.export import ExportedProgram

from qcc.torch import internals
from qcc.torch.inferred_shapes import InferredShapes
from qcc.torch.size_samples import Point, SizeSamples, is_computable

Trial: TypeAlias = Callable[[Point], bool]  # Whether the graph is right at these sizes.
Flags: TypeAlias = NDArray[np.bool_]

_TORCH = Path(torch.__file__).parent
_LARGEST_INT32 = 2**31 - 1


def _environment(program: ExportedProgram) -> Any:
    """None if every size is fixed."""
    for node in program.graph.find_nodes(op="placeholder"):
        for size in getattr(node.meta.get("val"), "shape", ()):
            if isinstance(size, torch.SymInt):
                return internals.shape_environment(size)
    return None


def _guards(program: ExportedProgram) -> list[tuple[Any, Path]]:
    environment = _environment(program)
    return internals.guards(environment) if environment else []


def _bounds(program: ExportedProgram) -> Iterator[Any]:
    for size, bounds in program.range_constraints.items():
        # For a sum of sizes, the bound may follow from nothing but each being 2 or more.
        implied = size.subs(dict.fromkeys(size.free_symbols, 2))
        if bounds.lower > max(implied, 2):
            yield size >= bounds.lower
        if bounds.upper.is_Integer:
            yield size <= bounds.upper


def own_guards(traced: ExportedProgram) -> list[Any]:
    """Those of the module's code, or of unknown origin. No trial could show that the branch which
    was not traced gives the same results. Call this before decomposing, which adds ops' guards.

    The sizes' bounds count too, since PyTorch notes no guard for a branch that they decide.
    """
    own = [
        guard
        for guard, file in _guards(traced)
        if not file.is_relative_to(_TORCH) or file.is_relative_to(_TORCH / "nn/modules")
    ]
    return [*own, *_bounds(traced)]


def stored_guards(program: ExportedProgram, inputs: Sequence[Any]) -> list[Any]:
    """A program from a file has its guards only as code. Running that on its symbolic `inputs`
    makes PyTorch note them again."""
    known = len(_guards(program))
    if _environment(program) and (check := internals.stored_guards(program)):
        check(*inputs)
    return [guard for guard, _ in _guards(program)[known:]]


def _is_about_memory(guard: Any) -> bool:
    """Whether it asks if a tensor is dense, or fits 32-bit offsets. No trial can break those."""
    names = {type(part).__name__ for part in guard.atoms(sympy.Function)}
    fits_int32 = isinstance(guard, sympy.Le) and guard.rhs == _LARGEST_INT32
    return fits_int32 or "IsNonOverlappingAndDenseIndicator" in names


def _cases(samples: SizeSamples, broken: Flags) -> Iterator[tuple[frozenset[int], list[Point]]]:
    """Each set of guards that some samples break, with the nearest and the farthest of those.

    Samples with a size of 0 or 1 show the least, so they come last. Before that, smaller sets do.
    """
    _, case_of = np.unique(np.packbits(broken, axis=0), axis=1, return_inverse=True)
    case_of, oddness = case_of.ravel(), samples.oddness()
    order = np.lexsort((samples.distances(), broken.sum(axis=0), oddness))
    for first in order[np.sort(np.unique(case_of[order], return_index=True)[1])]:
        alike = order[(case_of[order] == case_of[first]) & (oddness[order] == oddness[first])]
        witnesses = [samples.point(i) for i in dict.fromkeys((first, alike[-1]))]
        yield frozenset(np.flatnonzero(broken[:, first]).tolist()), witnesses


def _not_refuted(doubted: Sequence[Any], samples: SizeSamples, trial: Trial) -> list[Any]:
    """Conditions that allow only those breaches of the guards that pass the trial."""
    samples = samples.where(~samples.meet(doubted))
    if not samples:
        return list(doubted)
    dropped: set[int] = set()
    failed: list[frozenset[int]] = []
    for case, witnesses in _cases(samples, np.array([~samples.meet([g]) for g in doubted])):
        if not case <= dropped and not any(other <= case for other in failed):
            if all(map(trial, witnesses)):
                dropped |= case
            else:
                failed.append(case)
    kept = [guard for i, guard in enumerate(doubted) if i not in dropped]
    return kept + [sympy.Or(*(doubted[i] for i in case)) for case in failed if case <= dropped]


def _needed(
    program: ExportedProgram, certain: list[Any], asked: list[Any], trial: Trial | None
) -> list[Any]:
    """Those of the ops' guards that a model has to check, beside the `certain` ones.

    A few trials speak only for a special case: two sizes that coincide, or an axis that shrinks
    to 0 or 1. A guard that ordinary sizes break too, such as `length <= 512`, is kept untried.
    """
    shapes = InferredShapes(program)
    samples = SizeSamples.around(shapes.example)

    def is_testable(condition: Any) -> bool:
        return is_computable(condition) and condition.free_symbols <= shapes.example.keys()

    samples = samples.where(samples.meet(filter(is_testable, certain)))
    ordinary = samples.where(samples.meet(s >= 2 for s in filter(is_testable, shapes.sizes())))
    doubted = [
        guard
        for guard in filter(is_testable, asked)
        if isinstance(guard, sympy.Ne) or ordinary.meet([guard]).all()
    ]
    kept = [guard for guard in asked if guard not in doubted]
    samples = samples.where(samples.meet(filter(is_testable, kept)))
    return kept + _not_refuted(
        doubted, samples, lambda point: shapes.hold_at(point) and (not trial or trial(point))
    )


def conditions(
    program: ExportedProgram, own: Sequence[Any], trial: Trial | None = None
) -> list[Any]:
    """What a functional program needs of sizes, beyond their being 2 or more.

    Args:
        own: The guards that are kept in any case.
        trial: Further evidence, beside the shapes that the graph's ops give.
    """
    environment = _environment(program)
    if environment is None:
        return []

    def stated(guards: Sequence[Any]) -> list[Any]:
        return [c for c in dict.fromkeys(map(environment.replace, guards)) if c.free_symbols]

    certain = stated(own)
    asked = stated([guard for guard, _ in _guards(program) if not _is_about_memory(guard)])
    asked = [guard for guard in asked if guard not in certain]
    return certain + (_needed(program, certain, asked, trial) if asked else [])
