"""Calibration data that a decoder writes for itself, so that 4-bit weights need none from users."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qcc._arrays import Array
from qcc._generation import replies, sampling
from qcc._generation.description import Description
from qcc._generation.sequences import Sequence
from qcc._program import Port, Program
from qcc._progress import Listener
from qcc.errors import UnsupportedError

TEXTS, LENGTH = 24, 128


def sample_texts(decoder: Program, description: Description, progress: Listener) -> list[list[int]]:
    """The first token's activations are by far the largest, and depend on what it is. So only half
    of the texts keep the token that they were started with."""
    first, length = [description.first_token], min(LENGTH, description.context)
    texts = []
    for seed in range(TEXTS):
        settings = sampling.Settings(do_sample=True, top_k=0, seed=seed)
        texts.append(replies.Reply(Sequence(decoder), first, settings, length))
    for done, _ in enumerate(replies.run(decoder, texts), 1):
        progress("sample text", done, TEXTS * (length - 1))
    return [(first + text.tokens)[i % 2 :] or first for i, text in enumerate(texts)]


def _input_for(port: Port, tokens: list[int]) -> Any:
    """For a text with no past."""
    if port.name.startswith("past_key_values."):
        return np.zeros((1, port.shape[1], 0, port.shape[3]))
    positions = np.arange(len(tokens))
    inputs = {
        "input_ids": [tokens],
        "attention_mask": [np.ones(len(tokens))],
        "position_ids": [positions],
        "cache_position": positions,
        "use_cache_branch": np.ones([1] * len(port.shape)),
    }
    if port.name not in inputs:
        raise UnsupportedError(f"expected the usual inputs of a decoder, found '{port.name}'")
    return inputs[port.name]


def batches(ports: tuple[Port, ...], texts: list[list[int]]) -> Iterator[dict[str, Array]]:
    for tokens in texts:
        yield {port.name: np.asarray(_input_for(port, tokens), port.dtype) for port in ports}
