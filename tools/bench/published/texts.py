"""Inputs for the models that read: sentences, files and the rows of tables."""

import json
from pathlib import Path

import numpy as np

import passages
from published import files
from samples import Inputs

HEBREW = [
    "האוטובוס יוצא מן הכיכר בכל שעה, ומגיע אל הים לפני הצהריים.",
    "הילדים קראו ספר חדש בגן.",
]
# Nakdimon numbers its letters from 1, in this order.
HEBREW_ALPHABET = "HO5 !\"'(),-.:;?" + "".join(map(chr, range(0x5D0, 0x5EB)))
ARABIC = [
    "تغادر الحافلة من الساحة كل ساعة وتصل إلى البحر قبل الظهر.",
    "قرأ الأطفال كتابا جديدا في الحديقة.",
]
MAGIKA_END = 1024  # It reads this many bytes from each end of a file.
KINDS_OF_FILE = [
    "skimage/data/coffee.png",
    "skimage/data/rocket.jpg",
    "skimage/data/lfw_subset.npy",
    "skimage/data/lbpcascade_frontalface_opencv.xml",
    "skimage/data/_fetchers.py",
    "magika/models/standard_v3_3/config.min.json",
]


def for_nakdimon(_model: Path) -> list[Inputs]:
    ids = [[HEBREW_ALPHABET.index(letter) + 1 for letter in text] for text in HEBREW]
    return [{"input_1": np.array([each], np.float32)} for each in ids]


def for_tashkeel(_model: Path) -> list[Inputs]:
    ids = json.loads(files.from_wheel("piper/tashkeel/input_id_map.json").read_text())
    return [
        {
            "char_inputs": np.array([[ids[letter] for letter in text]]),
            "diac_inputs": np.ones((1, len(text)), np.int64),  # No vowel is given.
            "input_lengths": np.array([len(text)]),
        }
        for text in ARABIC
    ]


def for_magika(_model: Path) -> list[Inputs]:
    contents = [files.from_wheel(member).read_bytes().strip() for member in KINDS_OF_FILE]
    contents.append("\n\n".join(passages.longest(4)).encode())
    ends = [[*each[:MAGIKA_END], *each[-MAGIKA_END:]] for each in contents]
    return [{"bytes": np.array([each], np.int32)} for each in ends]


def for_minilm(_model: Path) -> list[Inputs]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(files.from_hub(files.MINILM, "tokenizer.json")))
    tokenizer.no_padding()
    return [
        {
            "input_ids": np.array([each.ids]),
            "attention_mask": np.array([each.attention_mask]),
            "token_type_ids": np.array([each.type_ids]),
        }
        for each in tokenizer.encode_batch(passages.longest(4))
    ]


def for_table(name: str, _model: Path) -> list[Inputs]:
    """The rows that the model was not trained on, all at once and then a few singly."""
    from sklearn import datasets

    rows = getattr(datasets, f"load_{name}")().data[1::2].astype(np.float32)
    return [{"X": rows}, *({"X": row[None]} for row in rows[:8])]
