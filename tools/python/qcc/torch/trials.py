"""Inputs on which to try a module. An example's values, such as zeros, may hide what it does."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from qcc.torch.internals import HigherOrderOperator

# The least and the greatest float of each trial. A positive range suits logarithms and roots.
_RANGES = (-1, 1), (0.01, 1), (-20, 20)
_MOST_TURNS = 100


class _ShortLoops(torch.overrides.TorchFunctionMode):
    """Ends each `while_loop` early, since on a trial's inputs it might never end."""

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(op, HigherOrderOperator):
            return op(*args, **(kwargs or {}))
        args = [self._watched(x) if callable(x) else x for x in args]
        if op is torch.ops.higher_order.while_loop:
            turns, goes_on = itertools.count(), args[0]
            args[0] = lambda *values: next(turns) < _MOST_TURNS and goes_on(*values)
        return op(*args, **(kwargs or {}))

    def _watched(self, body: Any) -> Any:
        """A mode is off while it handles an op, and so for the loops inside that."""

        def run(*values: Any) -> Any:
            with self:
                return body(*values)

        return run


@contextlib.contextmanager
def trial_run() -> Iterator[None]:
    """By default `torch.cond` and its like would compile themselves for each size."""
    with torch.compiler.set_stance("force_eager"), _ShortLoops():
        yield


def _varied(x: torch.Tensor, low: float, high: float, source: torch.Generator) -> torch.Tensor:
    if x.is_floating_point():
        return torch.empty(x.shape).uniform_(low, high, generator=source).to(x)
    if x.is_complex() or not x.numel():
        return x
    # Integers may be indices, so they keep to the example's range, but vary if it has none.
    least, most = min(int(x.min()), 0), max(int(x.max()), 1)
    if low > 0:
        return torch.full_like(x, most)
    return torch.randint(least, min(most, 2**62) + 1, x.shape, generator=source).to(x)


def trial_inputs(example: Sequence[torch.Tensor]) -> Iterator[list[torch.Tensor]]:
    """Several sets of random inputs, shaped like the example. They are the same each time."""
    source = torch.Generator().manual_seed(0)
    for low, high in _RANGES:
        yield [_varied(x, low, high, source) for x in example]
    # For a module whose integers allow no other values.
    yield [_varied(x, *_RANGES[0], source) if x.is_floating_point() else x for x in example]
