"""Which cases each part of the benchmark is made of."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from catalog import LENGTH, Model
from results import Case

PARTS = {
    "speed": "int8 against the peers, at batch 1 on 1 and 2 threads (the default)",
    "shapes": "the same at batch 8, and at lengths 16 and 512",
    "float": "float against ONNX Runtime's float, and against int8",
    "accuracy": "each contender's error against float",
    "footprint": "peak memory and start-up time",
    "scaling": "qcc's time and memory at ten times the batch",
}
_KINDS = {"speed": "int8", "shapes": "int8", "float": "f32"}


@dataclass(frozen=True)
class Sizes:
    """What was asked for. An empty list leaves the choice to each part."""

    batches: list[int]
    lengths: list[int]
    threads: list[int]


def _shapes(part: str, model: Model, sizes: Sizes) -> list[tuple[int, int]]:
    if part == "shapes" and not (sizes.batches or sizes.lengths):
        shapes = [(8, LENGTH)] + [(1, 16), (1, 512)] * model.reads_text
    else:
        shapes = list(itertools.product(sizes.batches or [1], sizes.lengths or [LENGTH]))
    return [(batch, length if model.reads_text else 0) for batch, length in shapes]


def _cases(part: str, model: Model, sizes: Sizes) -> Iterator[Case]:
    if part == "accuracy":
        yield Case(part, model.name)
        return
    for batch, length in _shapes(part, model, sizes):
        for threads in sizes.threads or ([1, 2] if part == "speed" else [2]):
            yield Case(_KINDS.get(part, part), model.name, batch, length, threads)


def cases(parts: list[str], models: list[Model], sizes: Sizes) -> list[Case]:
    found = (case for part in parts for model in models for case in _cases(part, model, sizes))
    return list(dict.fromkeys(found))
