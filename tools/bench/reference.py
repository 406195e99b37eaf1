"""What is right: ONNX Runtime's float outputs. Peers' settings are chosen by them."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import cache
import contender
import metrics
import samples
from catalog import Model
from contender import Session, Setup
from model_files import onnx_file
from samples import Array, Inputs

Settings = TypeVar("Settings")

TEXT_SIZES = [(1, 128), (3, 17), (8, 40), (2, 2)]
SCORES = "scores.json"  # Beside a peer's int8 file, which alone decides them.


def outputs(model: Model, topic: str, work: list[Inputs]) -> list[Array]:
    """The outputs for `work`, kept under the name `topic`."""

    def write(path: Path) -> None:
        session = contender.find(contender.ORT).open_session(Setup(onnx_file(model)))
        samples.save(path, {str(i): session.run(inputs) for i, inputs in enumerate(work)})

    return list(samples.load(cache.cached(model, f".expected-{topic}.npz", write)).values())


def timed_work(model: Model, batch: int, length: int) -> tuple[Inputs, Array]:
    inputs = samples.load(samples.batch_file(model, batch, length))
    return inputs, outputs(model, f"{batch}x{length}", [inputs])[0]


def mixed_sizes(model: Model) -> tuple[list[Inputs], list[Array]]:
    """Several batches, and for texts several lengths, with padding."""
    if model.reads_text:
        work = [samples.batch(model, *size, padded=True) for size in TEXT_SIZES]
    else:
        work = [samples.load(samples.batch_file(model, batch, 0)) for batch in (1, 3)]
    return work, outputs(model, "mixed", work)


def scores(model: Model, session: Session) -> dict[str, float]:
    """How close a session is to float, over the evaluation set."""
    work = samples.evaluation_set(model)
    expected, found = outputs(model, "evaluation", work), [session.run(each) for each in work]
    result = {"sqnr": metrics.sqnr(expected, found)}
    if model.embeds_sentences:
        result["cosine"] = metrics.embedding_cosine(expected, found)
    return result


def most_accurate(
    peer: str,
    model: Model,
    suffix: str,
    choices: Mapping[str, Settings],
    quantize: Callable[[Model, Path, Settings], None],
) -> Path:
    """A peer's int8 file, with the best of several settings that all run the same kernels.

    Without VNNI those kernels saturate on 8-bit weights, so the best depends on model and CPU.
    The file has a folder to itself, since some formats keep their weights beside it.
    """
    file_name = "model" + suffix

    def write(target: Path) -> None:
        trials = {}
        for name, settings in choices.items():
            path = target.with_name(name) / file_name
            path.parent.mkdir()
            quantize(model, path, settings)
            session = contender.find(peer).open_session(Setup(path))
            found = scores(model, session)
            path.with_name(SCORES).write_text(json.dumps(found))
            trials[name] = found["sqnr"]
        ranking = sorted(trials, key=trials.__getitem__, reverse=True)
        target.with_name(ranking[0]).replace(target)
        cache.add_note(model, peer, ", ".join(f"{name} {trials[name]:.1f} dB" for name in ranking))

    return cache.cached(model, f".{peer}-int8", write) / file_name
