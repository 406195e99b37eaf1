"""qcc as a contender."""

import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import qcc
from generation.common import GENERATED, LANGUAGE_MODEL, Case, cached, run

CONVERT = "import qcc, sys; qcc.generator(*sys.argv[1:3]).save(sys.argv[3])"
CONTEXT = 4096


def file_name(model: str, weights: str) -> str:
    return f"{Path(model).name}-{weights}.qgen"


def saved(model: str, weights: str) -> Path:
    """Another process converts it, so that PyTorch's threads are never in this one."""
    name = file_name(model, weights)
    return cached(name, lambda path: run(sys.executable, "-c", CONVERT, model, weights, path))


class Qcc:
    variants: tuple[str, ...] = ("",)

    def __init__(self, weights: str, threads: int) -> None:
        self.path = saved(LANGUAGE_MODEL, weights)
        self._lm = qcc.generator(self.path, threads=threads, context=CONTEXT)

    def seconds_per_token(self, case: Case, variant: str) -> float:
        tokens, sequence = case.tokens(), self._lm.sequence()
        sequence.feed(tokens[:GENERATED])  # To warm up.
        sequence.truncate(0)
        start = time.perf_counter()
        sequence.feed(tokens[: case.length])
        if not case.generates:
            return (time.perf_counter() - start) / case.length
        start = time.perf_counter()
        for token in tokens[case.length :]:
            sequence.feed(token)
        return (time.perf_counter() - start) / GENERATED

    def logits(self, tokens: list[int]) -> NDArray[np.float32]:
        return np.stack(list(map(self._lm.sequence().feed, tokens)))
