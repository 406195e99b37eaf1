"""Inputs for the models that listen: speech that Piper makes, in a slightly noisy room."""

from functools import cache
from pathlib import Path

import numpy as np

from published import files, voices
from published.peer import Session
from samples import Array, Inputs

RATE = 16000
ROOM_NOISE = 0.003
CHUNK, CONTEXT = 512, 64  # Silero reads a chunk of samples, after the end of the one before.
WAKE_FOLDER = "openwakeword/resources/models"
WAKE_WINDOW, WAKE_STEP = 76, 8  # In frames of the spectrogram, for each embedding.


def _resampled(sound: Array, rate: int) -> Array:
    count = len(sound) * rate // voices.PIPER_RATE
    return np.fft.irfft(np.fft.rfft(sound), count) * count / len(sound)


@cache
def speech(*sentences: str, rate: int = RATE, pause: float = 0.5) -> Array:
    voice = Session(files.from_hub(files.VOICES, voices.LJSPEECH))
    silence = np.zeros(int(pause * rate))
    parts = [silence]
    for text in sentences or voices.SENTENCES:
        [sound] = voice(voices.piper_inputs(voices.LJSPEECH, text))
        parts += [_resampled(sound.ravel(), rate), silence]
    clean = np.concatenate(parts)
    return (clean + np.random.default_rng(0).normal(0, ROOM_NOISE, len(clean))).astype(np.float32)


def _windows(array: Array, size: int, step: int) -> Array:
    return np.stack([array[at : at + size] for at in range(0, len(array) - size + 1, step)])


def _stream(model: Path, chunks: list[Inputs], state: Inputs) -> list[Inputs]:
    """Each chunk with the state that ONNX Runtime has reached. States follow the first output."""
    session, samples = Session(model), []
    for chunk in chunks:
        samples.append(chunk | state)
        state = dict(zip(state, session(samples[-1])[1:], strict=True))
    return samples


def for_silero(model: Path) -> list[Inputs]:
    chunks = _windows(speech(), CONTEXT + CHUNK, CHUNK)[:, None]
    state = {"state": np.zeros((2, 1, 128), np.float32)}
    return _stream(model, [{"input": each, "sr": np.array(RATE)} for each in chunks], state)


def for_silero_sequence(_model: Path) -> list[Inputs]:
    state = np.zeros((1, 1, 128), np.float32)
    return [{"input": _windows(speech(), CONTEXT + CHUNK, CHUNK), "h": state, "c": state}]


def for_silero_4(model: Path) -> list[Inputs]:
    chunks, state = _windows(speech(), 480, 480)[:, None], np.zeros((2, 1, 64), np.float32)
    inputs = [{"input": each, "sr": np.array(RATE)} for each in chunks]
    return _stream(model, inputs, {"h": state, "c": state})


def for_wake_spectrogram(_model: Path) -> list[Inputs]:
    """As it streams: 80 ms of new sound after 30 of old, on the scale of int16."""
    return [{"input": each[None] * 32767} for each in _windows(speech(), 1760, 1280)]


def _wake_windows(sound: Array) -> Array:
    [bands] = Session(files.from_wheel(f"{WAKE_FOLDER}/melspectrogram.onnx")).on(
        sound[None] * 32767
    )
    return _windows(bands.reshape(-1, 32, 1) / 10 + 2, WAKE_WINDOW, WAKE_STEP)


def for_wake_embedding(_model: Path) -> list[Inputs]:
    return [{"input_1": each[None]} for each in _wake_windows(speech())[::4]]


def for_wake_word(phrase: str, model: Path) -> list[Inputs]:
    sound = speech(phrase, voices.SENTENCES[0], f"{phrase} Thanks.", pause=3)
    embedder = Session(files.from_wheel(f"{WAKE_FOLDER}/embedding_model.onnx"))
    [embeddings] = embedder.on(_wake_windows(sound))
    [(name, shape)] = Session(model).shapes.items()
    return [{name: each[None]} for each in _windows(embeddings.reshape(-1, 96), shape[1], 1)]


def _recordings(length: int) -> list[Array]:
    """The same words, with more and more noise."""
    sound, random = np.resize(speech(), length), np.random.default_rng(0)
    return [sound + random.normal(0, noise, length).astype(np.float32) for noise in (0, 0.01, 0.1)]


def powers(sound: Array, size: int, step: int) -> Array:
    """A power spectrogram, as [frames, size / 2 + 1]."""
    return np.abs(np.fft.rfft(_windows(sound, size, step) * np.hanning(size))) ** 2


def _mel_levels(sound: Array, size: int, step: int, bands: int) -> Array:
    """In units of 40 dB, with the loudest at 1."""
    mels = np.log1p(np.fft.rfftfreq(size, 1 / RATE) / 700)
    filters = np.maximum(
        0, 1 - np.abs(mels[:, None] / mels[-1] * (bands + 1) - range(1, bands + 1))
    )
    energy = powers(sound, size, step) @ filters
    return np.asarray(np.log10(np.maximum(energy / energy.max(), 1e-8)) / 4 + 1, np.float32)


def for_dnsmos(_model: Path) -> list[Inputs]:
    return [{"input_1": sound[None]} for sound in _recordings(144160)]


def for_dnsmos_p808(_model: Path) -> list[Inputs]:
    return [{"input_1": _mel_levels(sound, 320, 160, 120)[None]} for sound in _recordings(144160)]


def for_aecmos(_model: Path) -> list[Inputs]:
    """The far end, the microphone with its echo, and what a canceller left of that."""
    far, state = speech(), np.zeros((4, 1, 64), np.float32)
    near, echo = np.roll(far, len(far) // 2), np.roll(far, RATE // 10) / 2
    calls = [(far, near + echo, near + left * echo) for left in (0, 0.1, 1)]
    levels = [np.stack([_mel_levels(sound, 512, 256, 160) for sound in call]) for call in calls]
    return [{"input": each[None], "h0": state} for each in levels]


def for_plcmos(_model: Path) -> list[Inputs]:
    rater = np.random.default_rng(0).normal(size=(1, 64)).astype(np.float32)
    levels = [np.log(powers(sound, 512, 256)) / 20 for sound in _recordings(8 * RATE)]
    return [
        {"degraded_audio": each.astype(np.float32)[None, None], "rater_embed": rater}
        for each in levels
    ]


def for_basic_pitch(_model: Path) -> list[Inputs]:
    clips = _windows(speech(rate=voices.PIPER_RATE), 43844, 43844)
    return [{"serving_default_input_2:0": clip[None, :, None]} for clip in clips]
