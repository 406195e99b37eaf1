"""Whisper on synthesized speech, against CTranslate2's int8 and PyTorch's float32."""

import functools
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import qcc
import race
from generation import own
from generation.common import SPEECH_MODEL, cached, checkpoint, run
from qcc._generation.audio import read_wav, resample

SPEAK = Path(__file__).resolve().parents[3] / "docs" / "examples" / "speak.py"
TEXT = (
    "The ferry leaves the harbour every morning, and crosses to the island in under an hour. "
    "Passengers who bring a bicycle should arrive early, because there is little room on the deck. "
    "In winter the weather often keeps the boat at home, and the post has to wait."
)
RATE = 16000
FIRST_TOKENS = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
STEM = Path(SPEECH_MODEL).name

Transcribe = Callable[[], str]


def _sound() -> np.typing.NDArray[np.float32]:
    path = cached("speech.wav", lambda path: run(sys.executable, SPEAK, TEXT, path))
    return np.asarray(resample(*read_wav(path), RATE), np.float32)


def _save_reference(path: Path) -> None:
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(SPEECH_MODEL)
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(
        SPEECH_MODEL, dtype=torch.float32
    )
    features = processor(_sound(), sampling_rate=RATE, return_tensors="pt").input_features
    text = processor.decode(model.generate(features, language="en")[0], skip_special_tokens=True)
    np.savez(path, features=features.numpy(), text=text)


def _reference(name: str) -> np.typing.NDArray[np.generic]:
    with np.load(cached(f"{STEM}.npz", _save_reference)) as reference:
        return np.asarray(reference[name])


def _own(threads: int) -> Transcribe:
    lm = qcc.generator(own.saved(SPEECH_MODEL, "int8"), threads=threads)
    return functools.partial(lm.generate, _sound(), language="en")


def _ctranslate2(threads: int) -> Transcribe:
    """It is given the spectrogram, which qcc has to compute."""
    import ctranslate2

    def convert(path: Path) -> None:
        converter = ctranslate2.converters.TransformersConverter(SPEECH_MODEL)
        converter.convert(str(path), quantization="int8")

    folder = str(cached(f"{STEM}-ctranslate2", convert))
    model = ctranslate2.models.Whisper(folder, compute_type="int8", intra_threads=threads)
    tokenizer = Tokenizer.from_file(str(checkpoint(SPEECH_MODEL) / "tokenizer.json"))
    spectrogram = np.ascontiguousarray(_reference("features"))

    def transcribe() -> str:
        features = ctranslate2.StorageView.from_array(spectrogram)
        [result] = model.generate(features, [FIRST_TOKENS], beam_size=1)
        return str(tokenizer.decode(result.sequences_ids[0]))

    return transcribe


CONTENDERS = {"qcc": _own, "ctranslate2": _ctranslate2}


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def _seconds(transcribe: Transcribe) -> float:
    start = time.perf_counter()
    transcribe()
    return time.perf_counter() - start


def measure(names: list[str], threads: int, rounds: int) -> Iterator[tuple[str, float, bool]]:
    """Each one's seconds, and whether its words are float's."""
    entrants = {name: CONTENDERS[name](threads) for name in names}
    expected = _words(str(_reference("text")))
    agrees = {name: _words(transcribe()) == expected for name, transcribe in entrants.items()}
    turns = {(name, ""): functools.partial(_seconds, entrants[name]) for name in names}
    for (name, _), times in race.run(turns, race.Budget(0, rounds)).items():
        yield name, statistics.median(times), agrees[name]
