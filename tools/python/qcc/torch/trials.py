"""Inputs on which to try a module. An example's values, such as zeros, may hide what it does."""

from collections.abc import Iterator, Sequence

import torch

# The least and the greatest float of each trial. A positive range suits logarithms and roots.
_RANGES = (-1, 1), (0.01, 1), (-20, 20)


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
