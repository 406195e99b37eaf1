"""What the models are fed: sentences, photographs, and Gaussian noise for the MLP."""

import itertools
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mlp
from cache import cached
from catalog import Family, Model

Array = NDArray[Any]
Inputs = dict[str, Array]

SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
CALIBRATION_SAMPLES = 64
EVALUATION_SAMPLES = 16


def download(model: Model, name: str, target: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(model.source, name), target)


def _text_inputs(model: Model, texts: list[str], lengths: list[int]) -> Inputs:
    """Each text cut to at most its length, and padded on the right to the longest."""
    from tokenizers import Tokenizer

    path = cached(model, ".tokenizer.json", lambda path: download(model, "tokenizer.json", path))
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    rows = []
    for text, length in zip(texts, lengths, strict=True):
        tokenizer.enable_truncation(length)
        rows.append(tokenizer.encode(text).ids[:length])

    ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
    mask = np.zeros_like(ids)
    for i, row in enumerate(rows):
        ids[i, : len(row)], mask[i, : len(row)] = row, 1
    inputs = {"input_ids": ids, "attention_mask": mask}
    if model.family is Family.ENCODER:
        inputs["token_type_ids"] = np.zeros_like(ids)
    return inputs


def _passage(first: int, length: int) -> str:
    """At least `length` tokens of text."""
    return " ".join(itertools.islice(itertools.cycle(SENTENCES), first, first + length // 4 + 1))


def _image_inputs(model: Model, count: int, calibration: bool) -> Inputs:
    import photographs

    chosen = photographs.FOR_CALIBRATION if calibration else photographs.FOR_EVALUATION
    statistics = photographs.CENTERED if model.family is Family.VIT else photographs.IMAGENET
    return {"pixel_values": photographs.crops(chosen, count, statistics)}


def batch(model: Model, size: int, length: int, padded: bool = False) -> Inputs:
    """One batch. With `padded`, each text after the first is shorter than the one before."""
    if model.family is Family.MLP:
        return {"x": np.random.default_rng(1).standard_normal((size, mlp.WIDTHS[0]), np.float32)}
    if model.reads_text:
        lengths = [length - padded * (i * length // size) for i in range(size)]
        return _text_inputs(model, [_passage(5 * i, length) for i in range(size)], lengths)
    return _image_inputs(model, size, calibration=False)


def one_by_one(inputs: Inputs) -> list[Inputs]:
    count = len(next(iter(inputs.values())))
    return [{name: array[i : i + 1] for name, array in inputs.items()} for i in range(count)]


def evaluation_set(model: Model) -> list[Inputs]:
    """Single samples, so that neither padding nor a neighbour widens a dynamic range."""
    if model.reads_text:
        return [_text_inputs(model, [sentence], [128]) for sentence in SENTENCES]
    return one_by_one(batch(model, EVALUATION_SAMPLES, 0))


def calibration_batch(model: Model) -> Inputs:
    return _image_inputs(model, CALIBRATION_SAMPLES, calibration=True)


def calibration_file(model: Model) -> Path:
    return cached(model, ".calibration.npz", lambda path: save(path, calibration_batch(model)))


def save(path: Path, inputs: Inputs) -> None:
    np.savez(path, allow_pickle=False, **inputs)
