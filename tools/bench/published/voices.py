"""Inputs for the models that speak, with their noise off."""

import json
from pathlib import Path

import numpy as np
import onnx

from published import files
from samples import Array, Inputs

SENTENCES = [
    "The night bus leaves from the square at half past every hour.",
    "Knead the dough for ten minutes, then leave it to rise somewhere warm.",
    "Is a violin tuned in fifths?",
]
LJSPEECH = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
CORI = "en/en_GB/cori/high/en_GB-cori-high.onnx"
PIPER_RATE = 22050
STYLE_HALVES = ["/decoder/Slice_output_0", "/encoder/Slice_output_0"]  # Kokoro's names for them.
STYLE_LENGTH = 1.15  # Of each half.


def _phonemes(text: str) -> list[str]:
    from piper.phonemize_espeak import EspeakPhonemizer

    return [each for sentence in EspeakPhonemizer().phonemize("en-us", text) for each in sentence]


def piper_inputs(voice: str, text: str) -> Inputs:
    from piper.phoneme_ids import phonemes_to_ids

    settings = json.loads(files.from_hub(files.VOICES, f"{voice}.json").read_text())
    ids = phonemes_to_ids(_phonemes(text), settings["phoneme_id_map"])
    scales = np.array([0, 1, 0], np.float32)  # Of the noise, the length, and the durations' noise.
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


def for_piper(voice: str, _model: Path) -> list[Inputs]:
    return [piper_inputs(voice, text) for text in SENTENCES]


def _average_style(model: Path) -> Array:
    """Stands for one of Kokoro's voices, which are separate files. Random numbers give only noise.

    The part that all voices share acted as a bias in training, so it is the direction in which the
    layers that read the style are largest, and it points the same way as their biases.
    """
    graph, halves = onnx.load(model).graph, []
    tensors = {each.name: each for each in graph.initializer}
    for half in STYLE_HALVES:
        layers = [
            node.input for node in graph.node if node.input[:1] == [half] and node.op_type == "Gemm"
        ]
        weight, bias = (
            np.concatenate([onnx.numpy_helper.to_array(tensors[names[i]]) for names in layers])
            for i in (1, 2)
        )
        direction = np.linalg.eigh(weight.T @ weight)[1][:, -1]
        halves.append(direction * np.sign(bias @ weight @ direction) * STYLE_LENGTH)
    return np.concatenate(halves, dtype=np.float32)[None]


def for_kokoro(model: Path) -> list[Inputs]:
    tokenizer = json.loads(files.from_hub(files.KOKORO, "tokenizer.json").read_text())
    known, manner = tokenizer["model"]["vocab"], _average_style(model)
    ids = [[known[each] for each in _phonemes(text) if each in known] for text in SENTENCES]
    speed = np.ones(1, np.float32)
    return [
        {"input_ids": np.array([[0, *each, 0]]), "style": manner, "speed": speed} for each in ids
    ]
