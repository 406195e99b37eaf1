"""How close a model's outputs are to ONNX Runtime's, in decibels."""

import math

import numpy as np

import metrics
from published.listeners import powers
from samples import Array

WINDOW, STEP = 1024, 256  # Of a spectrogram, in samples.

Runs = list[list[Array]]  # The outputs for each sample.


def _spectrogram(sound: Array) -> Array:
    """Magnitudes only, since the ear does not hear a shift of phase."""
    return np.sqrt(powers(sound.ravel(), WINDOW, STEP))


def _of_output(expected: list[Array], found: list[Array], is_sound: bool) -> float:
    if [each.shape for each in expected] != [each.shape for each in found]:
        return -math.inf
    if not np.issubdtype(expected[0].dtype, np.floating):
        return math.inf  # A label is the place of the greatest score, and the scores are judged.
    if is_sound:
        expected, found = ([*map(_spectrogram, sounds)] for sounds in (expected, found))
    decibels = metrics.sqnr(expected, found)
    return -math.inf if math.isnan(decibels) else decibels


def worst_output(expected: Runs, found: Runs, is_sound: bool) -> float:
    """Each output is taken over all the samples. A wrong shape or a NaN gives minus infinity."""
    outputs = zip(zip(*expected, strict=True), zip(*found, strict=True), strict=True)
    return min(_of_output([*theirs], [*ours], is_sound) for theirs, ours in outputs)
