"""What the models are fed: sentences, photographs, sounds, and Gaussian noise."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import downloads
import mlp
import passages
import sounds
from cache import cached
from catalog import LENGTH, RERANKED, Family, Model

Array = NDArray[Any]
Inputs = dict[str, Array]

SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
CALIBRATION_SAMPLES = 64
TRANSFORMER_CALIBRATION_SAMPLES = 32
CALIBRATION_SOUNDS = 8  # Each has hundreds of frames.
EVALUATION_SAMPLES = 16
LONGEST_PAIR = 512  # Tokens: the most that the reranker takes.
EVALUATION_SOUNDS = 4  # Each has far more outputs than an image.
PAGE_SIZE = 736  # RapidOCR enlarges a page until its shorter side has this many pixels.


def tokenizer_file(model: Model) -> Path:
    def download(path: Path) -> None:
        downloads.from_hub(model.source, "tokenizer.json", path)

    return cached(model, ".tokenizer.json", download)


def _text_inputs(model: Model, texts: list[str], lengths: list[int]) -> Inputs:
    """Each text cut to at most its length, and padded on the right to the longest."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(tokenizer_file(model)))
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
    if model.family is Family.BERT:
        inputs["token_type_ids"] = np.zeros_like(ids)
    return inputs


def _passage(first: int, length: int) -> str:
    """At least `length` tokens of text."""
    return " ".join(itertools.islice(itertools.cycle(SENTENCES), first, first + length // 4 + 1))


def _pair_inputs(model: Model, count: int, calibration: bool) -> Inputs:
    """The query with each passage of the batch whose padding is the median, or of its neighbour."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(tokenizer_file(model)))
    tokenizer.enable_padding()  # To the longest.
    tokenizer.enable_truncation(LONGEST_PAIR)
    batches = passages.batches(count, lambda text: len(tokenizer.encode(passages.QUERY, text)))
    chosen = batches[len(batches) // 2 - calibration]
    pairs = tokenizer.encode_batch([(passages.QUERY, text) for text in chosen])
    return {
        "input_ids": np.array([pair.ids for pair in pairs], np.int64),
        "attention_mask": np.array([pair.attention_mask for pair in pairs], np.int64),
        "token_type_ids": np.array([pair.type_ids for pair in pairs], np.int64),
    }


def _sound_inputs(model: Model, count: int, seed: int) -> Inputs:
    if model.family is Family.WHISPER:
        return {"input_features": sounds.spectrograms(count, seed)}
    return {"input_values": sounds.waveforms(count, 2, seed)}


def _image_inputs(model: Model, count: int, calibration: bool) -> Inputs:
    import photographs

    chosen = photographs.FOR_CALIBRATION if calibration else photographs.FOR_EVALUATION
    statistics = photographs.CENTERED if model.family is Family.VIT else photographs.IMAGENET
    return {"pixel_values": photographs.crops(chosen, count, statistics)}


def _page_inputs(count: int) -> Inputs:
    import photographs

    return {"x": photographs.crops([photographs.PAGE], count, photographs.CENTERED, PAGE_SIZE)}


def _noise(count: int, shape: tuple[int, ...], seed: int) -> Inputs:
    return {"x": np.random.default_rng(seed).standard_normal((count, *shape), np.float32)}


def batch(model: Model, size: int, length: int, padded: bool = False) -> Inputs:
    """One batch. With `padded`, each text after the first is shorter than the one before.

    The reranker's passages keep their own lengths.
    """
    if model.family is Family.MLP:
        return _noise(size, mlp.WIDTHS[:1], seed=1)
    if model.stack:
        return _noise(size, model.stack.input_shape, seed=1)
    if model.family is Family.OCR:
        return _page_inputs(size)
    if model.family is Family.RERANKER:
        return _pair_inputs(model, size, calibration=False)
    if model.reads_text:
        lengths = [length - padded * (i * length // size) for i in range(size)]
        return _text_inputs(model, [_passage(5 * i, length) for i in range(size)], lengths)
    if model.reads_sound:
        return _sound_inputs(model, size, seed=0)
    return _image_inputs(model, size, calibration=False)


def batch_file(model: Model, size: int, length: int) -> Path:
    suffix = f".inputs-{size}x{length}.npz"
    return cached(model, suffix, lambda path: save(path, batch(model, size, length)))


def shapes(inputs: Inputs) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in inputs.items()}


def one_by_one(inputs: Inputs) -> list[Inputs]:
    count = len(next(iter(inputs.values())))
    return [{name: array[i : i + 1] for name, array in inputs.items()} for i in range(count)]


def _unpadded(sample: Inputs) -> Inputs:
    return {name: array[:, : sample["attention_mask"].sum()] for name, array in sample.items()}


def evaluation_set(model: Model) -> list[Inputs]:
    """Single samples, so that neither padding nor a neighbour widens a dynamic range."""
    if model.family is Family.RERANKER:
        return [_unpadded(each) for each in one_by_one(load(batch_file(model, RERANKED, 0)))]
    if model.reads_text:
        return [_text_inputs(model, [sentence], [LENGTH]) for sentence in SENTENCES]
    count = EVALUATION_SOUNDS if model.reads_sound else EVALUATION_SAMPLES
    return one_by_one(load(batch_file(model, count, 0)))


def calibration_batch(model: Model) -> Inputs:
    """Shares no sample with the evaluation set."""
    count = TRANSFORMER_CALIBRATION_SAMPLES if model.is_transformer else CALIBRATION_SAMPLES
    if model.family is Family.MLP:
        return _noise(count, mlp.WIDTHS[:1], seed=2)
    if model.family is Family.RERANKER:
        return _pair_inputs(model, RERANKED, calibration=True)
    if model.reads_text:
        return _text_inputs(model, passages.longest(count), [LENGTH] * count)
    if model.reads_sound:
        return _sound_inputs(model, CALIBRATION_SOUNDS, seed=1)
    return _image_inputs(model, count, calibration=True)


def calibration_file(model: Model) -> Path:
    return cached(model, ".calibration.npz", lambda path: save(path, calibration_batch(model)))


def calibration_set(model: Model) -> list[Inputs]:
    return one_by_one(load(calibration_file(model)))


def save(path: Path, inputs: Inputs) -> None:
    np.savez(path, allow_pickle=False, **inputs)


def load(path: Path) -> Inputs:
    with np.load(path) as arrays:
        return dict(arrays)
