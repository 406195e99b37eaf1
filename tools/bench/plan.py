"""Which cases each part of the benchmark is made of."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from catalog import (
    CONVOLUTIONS,
    FURTHER,
    GENERAL,
    HEADLINE,
    LENGTH,
    PUBLISHED,
    RERANKED,
    RERANKER,
    Model,
)
from results import Case


@dataclass(frozen=True)
class Part:
    help: str
    kind: str  # Of its cases.
    usual: list[Model]  # What it measures if no model is named.
    threads: tuple[int, ...] = (2,)
    possible: tuple[Model, ...] = tuple(GENERAL)


PARTS = {
    "speed": Part("int8 against the peers, at batch 1 (the default)", "int8", HEADLINE, (1, 2)),
    "shapes": Part("the same at batch 8, and at lengths 16 and 512", "int8", HEADLINE),
    "further": Part("the same at batch 1, on other architectures", "int8", FURTHER),
    "padded": Part(
        "the same on a padded batch of real passages", "padded", [RERANKER], (1, 2), (RERANKER,)
    ),
    "float": Part("float against ONNX Runtime's float, and against int8", "f32", HEADLINE),
    "convolutions": Part(
        "float against ONNX Runtime's, on an OCR model and a sweep of small networks",
        "convolutions",
        CONVOLUTIONS,
        possible=tuple(CONVOLUTIONS),
    ),
    "accuracy": Part(
        "each contender's error against float, on the published models",
        "accuracy",
        PUBLISHED,
        possible=(*GENERAL, RERANKER),
    ),
    "footprint": Part("peak memory and start-up time", "footprint", HEADLINE),
    "scaling": Part("qcc's time and memory at ten times the batch", "scaling", HEADLINE),
}


@dataclass(frozen=True)
class Sizes:
    """What was asked for. An empty list leaves the choice to each part."""

    batches: list[int]
    lengths: list[int]
    threads: list[int]


def _shapes(part: str, model: Model, sizes: Sizes) -> list[tuple[int, int]]:
    if part == "padded":
        return [(batch, 0) for batch in sizes.batches or [RERANKED]]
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
        for threads in sizes.threads or PARTS[part].threads:
            yield Case(PARTS[part].kind, model.name, batch, length, threads)


def _first_part(model: Model) -> str:
    return next(name for name, part in PARTS.items() if model in part.possible)


def _pairs(parts: list[str], named: list[Model]) -> list[tuple[str, Model]]:
    if not named:
        return [(part, model) for part in parts or ["speed"] for model in PARTS[part].usual]
    if not parts:
        return [(_first_part(model), model) for model in named]
    for model in named:
        if not any(model in PARTS[part].possible for part in parts):
            raise ValueError(f"{model.name} is not in --{parts[0]}: try --{_first_part(model)}")
    return [(part, model) for part in parts for model in named if model in PARTS[part].possible]


def cases(parts: list[str], named: list[Model], sizes: Sizes) -> list[Case]:
    """Without parts, each model is in the first that has it. Without models, a part has its own."""
    found = (case for pair in _pairs(parts, named) for case in _cases(*pair, sizes))
    return list(dict.fromkeys(found))
