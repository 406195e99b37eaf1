"""How close outputs are to a reference."""

import math
from collections.abc import Sequence

import numpy as np

from samples import Array


def sqnr(expected: Sequence[Array], found: Sequence[Array]) -> float:
    """The signal-to-noise ratio over all the outputs together, in decibels."""
    signal = noise = 0.0
    for reference, output in zip(expected, found, strict=True):
        if reference.shape != output.shape:
            raise RuntimeError(f"expected an output of {reference.shape}, found {output.shape}")
        signal += np.square(reference, dtype=np.float64).sum()
        noise += np.square(reference - output, dtype=np.float64).sum()
    return 10 * float(np.log10(signal / noise)) if noise else math.inf


def column_sqnr(expected: Sequence[Array], found: Sequence[Array]) -> float:
    """The same with each place on the last axis taken about its own mean, and weighted equally."""
    reference, output = (
        np.concatenate([each.reshape(-1, each.shape[-1]) for each in arrays], dtype=np.float64)
        for arrays in (expected, found)
    )
    noise = np.square(reference - output).mean(axis=0) / reference.var(axis=0)
    return -10 * float(np.log10(np.minimum(noise, 1).mean()))


def embedding_cosine(expected: Sequence[Array], found: Sequence[Array]) -> float:
    """The mean cosine of sentence embeddings, each the mean of one unpadded sentence's states."""
    cosines = []
    for reference, output in zip(expected, found, strict=True):
        a, b = (states[0].mean(axis=0, dtype=np.float64) for states in (reference, output))
        cosines.append(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))
    return float(np.mean(cosines))
