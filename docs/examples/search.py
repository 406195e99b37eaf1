"""Embeds sentences with MiniLM in int8, and finds the nearest to each question.

pip install huggingface_hub "tokenizers<1"
python search.py ["A QUESTION" ...]
"""

import sys
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import qcc

REPOSITORY = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2, in ONNX.

SENTENCES = [
    "The night bus leaves from the square at half past every hour.",
    "Knead the dough for ten minutes, then leave it to rise somewhere warm.",
    "Jupiter has more than twice the mass of all the other planets together.",
    "If you forget your password, we can send a link to your email address.",
    "Tomato plants need six hours of sun and a deep watering twice a week.",
    "The goalkeeper saved two penalties, and her team won the cup.",
    "Faulty goods may be returned within thirty days for a full refund.",
    "A violin has four strings, which are tuned in fifths.",
    "Rest, fluids and paracetamol will usually bring a fever down.",
    "Rents in the city rose faster than wages for the third year running.",
]

QUESTIONS = [
    "How do I bake bread?",
    "I cannot log in to my account.",
    "Can I get my money back for a broken kettle?",
    "What should I do about a high temperature?",
]


class Embedder:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_padding()  # To the longest: one compilation serves every length.
        self.model = qcc.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"))

    def __call__(self, sentences: list[str]) -> NDArray[Any]:
        """For each sentence, the mean of its tokens' vectors, at unit length."""
        encodings = self.tokenizer.encode_batch(sentences)
        mask = np.array([encoding.attention_mask for encoding in encodings])
        tokens = self.model(
            input_ids=[encoding.ids for encoding in encodings],
            token_type_ids=[encoding.type_ids for encoding in encodings],
            attention_mask=mask,
        )
        sums = (tokens * mask[..., None]).sum(axis=1)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main(questions: list[str]) -> None:
    embed = Embedder()
    for question, scores in zip(questions, embed(questions) @ embed(SENTENCES).T, strict=True):
        print(f"{question}\n  {scores.max():.2f} {SENTENCES[scores.argmax()]}")


if __name__ == "__main__":
    main(sys.argv[1:] or QUESTIONS)
