"""From a sound to what Whisper's encoder reads: log-mel spectrograms of 30 seconds each."""

import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qcc._arrays import Array, to_array
from qcc.errors import DataError, FileError

# ---- WAV files ----

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
FORMAT = struct.Struct("<HHI6xH")  # The encoding, channels, rate and bits.
SUBFORMAT_OFFSET = 24


def _chunks(contents: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 12
    while at + 8 <= len(contents):
        name, size = struct.unpack_from("<4sI", contents, at)
        yield name, contents[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def _samples(data: bytes, encoding: int, width: int) -> Array:
    if encoding == FLOAT:
        return np.frombuffer(data, f"<f{width}")
    if width == 1:
        return np.frombuffer(data, np.uint8) / 128 - 1
    words = np.zeros((len(data) // width, 4), np.uint8)  # Each sample at the top of an i32.
    words[:, -width:] = np.frombuffer(data, np.uint8).reshape(-1, width)
    return np.asarray(words.view("<i4") / 2**31)


def read_wav(path: Path) -> tuple[Array, int]:
    """Returns the mean of the channels, and the sampling rate."""
    try:
        contents = path.read_bytes()
    except OSError as error:
        raise FileError(f"{path}: cannot read the file: {error.strerror}") from None
    chunks = dict(_chunks(contents)) if (contents[:4], contents[8:12]) == (b"RIFF", b"WAVE") else {}
    head, data = chunks.get(b"fmt ", b""), chunks.get(b"data")
    if len(head) < FORMAT.size or data is None:
        raise DataError(f"{path}: expected a WAV file")
    encoding, channels, rate, bits = FORMAT.unpack_from(head)
    if encoding == EXTENSIBLE:
        encoding = int.from_bytes(head[SUBFORMAT_OFFSET:][:2], "little")
    if bits not in {PCM: (8, 16, 24, 32), FLOAT: (32, 64)}.get(encoding, ()) or not channels:
        raise DataError(f"{path}: expected a WAV file of integers or floats, not a compressed one")
    whole = len(data) - len(data) % (channels * bits // 8)
    return _samples(data[:whole], encoding, bits // 8).reshape(-1, channels).mean(1), rate


def resample(samples: Array, rate: int, wanted: int) -> Array:
    """Keeps the frequencies that both rates can hold."""
    if rate == wanted:
        return samples
    # Whole seconds keep the ratio exact, and the transforms' sizes easy to factor.
    seconds = len(samples) // rate + 1
    spectrum = np.fft.rfft(samples, seconds * rate)
    count = -(-len(samples) * wanted // rate)
    return np.fft.irfft(spectrum, seconds * wanted)[:count] * (wanted / rate)


# ---- Spectrograms ----

# Slaney's mel scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
KNEE_HERTZ, KNEE_MELS, MELS_PER_LOG = 1000, 15, 27 / np.log(6.4)
HIGHEST_HERTZ = 8000
LEAST_POWER = 1e-10
DECADES_KEPT = 8
RATES = range(1000, 1_000_000)


def _mel_filters(count: int, hertz: Array) -> Array:
    """Triangles of equal area, as [count, frequencies]."""
    mels = np.linspace(0, KNEE_MELS + MELS_PER_LOG * np.log(HIGHEST_HERTZ / KNEE_HERTZ), count + 2)
    above = np.exp((mels - KNEE_MELS) / MELS_PER_LOG)
    corners = KNEE_HERTZ * np.where(mels < KNEE_MELS, mels / KNEE_MELS, above)
    triangles = [corners[i : i + 3] for i in range(count)]
    return np.array([np.interp(hertz, t, (0, 2 / (t[2] - t[0]), 0)) for t in triangles])


class Spectrograms:
    """Takes the settings of Whisper's preprocessor_config.json."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._rate, self._hop = settings["sampling_rate"], settings["hop_length"]
        self._clip_length = round(settings["chunk_length"] * self._rate)
        self._window = np.hanning(settings["n_fft"] + 1)[:-1]
        hertz = np.fft.rfftfreq(settings["n_fft"], 1 / self._rate)
        self._filters = _mel_filters(settings["feature_size"], hertz)

    def _read(self, sound: Any, rate: int | None) -> Array:
        if isinstance(sound, str | os.PathLike):
            sound, rate = read_wav(Path(sound))
        try:
            samples = to_array(sound)
        except (RuntimeError, TypeError, ValueError) as cause:
            raise DataError(f"expected a sound: {cause}") from None
        if samples.ndim != 1 or samples.dtype.kind != "f" or not np.isfinite(samples).all():
            raise DataError(
                "expected a WAV file's path, or one channel of finite floats; "
                f"found {samples.dtype}{list(samples.shape)}"
            )
        rate = self._rate if rate is None else rate
        if rate not in RATES:
            raise DataError(f"expected a sampling rate in hertz, found {rate}")
        return resample(samples.astype(np.float64), int(rate), self._rate)

    def clips(self, sound: Any, rate: int | None = None) -> list[Array]:
        """Cuts a long sound at the quietest tenth of a second in the last third of each clip."""
        samples, clips, step = self._read(sound, rate), [], self._rate // 10
        while len(samples) > self._clip_length:
            steps = samples[: self._clip_length // step * step].reshape(-1, step)
            first = 2 * len(steps) // 3
            cut = (first + int(np.square(steps[first:]).sum(1).argmin())) * step + step // 2
            clips.append(samples[:cut])
            samples = samples[cut:]
        return [*clips, samples]

    def of(self, clip: Array) -> Array:
        """f32[1, mels, frames], with silence after the clip."""
        width, count = len(self._window), self._clip_length // self._hop
        padded = np.pad(np.pad(clip, (0, self._clip_length - len(clip))), width // 2, "reflect")
        heard = min(count, (len(clip) + width) // self._hop)
        frames = np.lib.stride_tricks.sliding_window_view(padded, width)[:: self._hop][:heard]
        spectrum = np.fft.rfft(frames * self._window)
        power = (spectrum.real**2 + spectrum.imag**2).T
        mels = np.zeros((len(self._filters), count))
        # Each filter has a few taps. A matrix product would wake BLAS's threads.
        for mel, frequency in zip(*np.nonzero(self._filters), strict=True):
            mels[mel, :heard] += self._filters[mel, frequency] * power[frequency]
        decades = np.log10(np.maximum(mels, LEAST_POWER))
        decades = np.maximum(decades, decades.max() - DECADES_KEPT)
        return np.asarray((decades[None] + 4) / 4, np.float32)
