"""Seeded sounds with the pitch, formants and rhythm of speech."""

import numpy as np
from numpy.typing import NDArray

RATE = 16000
SYLLABLES_PER_SECOND = 4


def _syllable(random: np.random.Generator) -> NDArray[np.float64]:
    time = np.arange(RATE // SYLLABLES_PER_SECOND) / RATE
    harmonics = random.uniform(90, 240) * np.arange(1, 25)
    formants = random.uniform((300, 900, 2300), (850, 2200, 3200))
    gains = np.sum(1 / (1 + ((harmonics[:, None] - formants) / 100) ** 2), axis=1)
    glide = time + random.uniform(-0.4, 0.4) * time**2
    vowel = gains @ np.sin(2 * np.pi * np.outer(harmonics, glide))
    return np.asarray(np.hanning(time.size) * vowel + random.normal(0, 0.02, time.size))


def waveforms(count: int, seconds: int, seed: int) -> NDArray[np.float32]:
    """Each has a deviation of 1."""
    random = np.random.default_rng(seed)
    syllables = [_syllable(random) for _ in range(count * seconds * SYLLABLES_PER_SECOND)]
    sounds = np.reshape(syllables, (count, -1))
    return np.asarray(sounds / sounds.std(axis=1, keepdims=True), np.float32)


def spectrograms(count: int, seed: int) -> NDArray[np.float32]:
    from transformers import WhisperFeatureExtractor

    found = WhisperFeatureExtractor()(list(waveforms(count, 30, seed) / 10), sampling_rate=RATE)
    return np.ascontiguousarray(found["input_features"], np.float32)
