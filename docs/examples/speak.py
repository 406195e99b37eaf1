"""Turns text into a WAV file, with one of Piper's voices.

pip install huggingface_hub piper-tts
python speak.py "Some words to say." speech.wav

The package piper-tts only spells the text as phonemes. qcc runs the voice.
"""

import json
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from piper.phoneme_ids import phonemes_to_ids
from piper.phonemize_espeak import EspeakPhonemizer

import qcc

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


class Voice:
    def __init__(self) -> None:
        self.settings = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_text())
        self.phonemizer = EspeakPhonemizer()
        # One compilation serves every sentence, and the cache keeps it for the next process.
        self.model = qcc.compile(hf_hub_download(REPOSITORY, VOICE), cache=True)

    def say(self, phonemes: list[str]) -> NDArray[Any]:
        """One sentence's samples, from -1 to 1."""
        ids = phonemes_to_ids(phonemes, self.settings["phoneme_id_map"])
        manner = self.settings["inference"]
        scales = [manner["noise_scale"], manner["length_scale"], manner["noise_w"]]
        return np.ravel(self.model(input=[ids], input_lengths=[len(ids)], scales=scales))

    def save(self, text: str, path: str) -> None:
        with wave.open(path, "wb") as file:
            file.setnchannels(1)
            file.setsampwidth(2)
            file.setframerate(self.settings["audio"]["sample_rate"])
            for sentence in self.phonemizer.phonemize(self.settings["espeak"]["voice"], text):
                file.writeframes((self.say(sentence) * 32767).astype("<i2").tobytes())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python speak.py TEXT FILE.wav")
    Voice().save(sys.argv[1], sys.argv[2])
