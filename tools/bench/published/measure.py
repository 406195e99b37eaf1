"""Judges and times one file, with each runtime in a process of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import qcc
import race
from published import fidelity, peer
from published.suite import Entry
from samples import Array, Inputs
from worker import Workers

ORT, QCC = "ONNX Runtime", "qcc"
BUDGET = race.Budget(seconds=1)

_loaded: dict[str, Callable[[Inputs], list[Array]]] = {}  # In a worker: its one model.


@dataclass(frozen=True)
class Accuracy:
    """In decibels. A file that is quantized already has no figure for float."""

    in_float: float | None
    by_default: float


@dataclass(frozen=True)
class Speed:
    peer_seconds: float
    ratio: float


def _load_peer(path: Path) -> None:
    _loaded["model"] = peer.Session(path)


def _load_own(path: Path, quantize: str) -> None:
    model = qcc.compile(path, quantize=quantize, progress=False, cache=True)
    _loaded["model"] = lambda inputs: [*model.run(inputs).values()]


def _run(samples: list[Inputs]) -> fidelity.Runs:
    return [_loaded["model"](inputs) for inputs in samples]


def _time(inputs: Inputs) -> float:
    return race.time_turn(partial(_loaded["model"], inputs))


def accuracy(workers: Workers, entry: Entry, path: Path, samples: list[Inputs]) -> Accuracy:
    workers[ORT].call(_load_peer, path)
    expected = workers[ORT].call(_run, samples)

    def judge(quantize: str) -> float:
        workers[QCC].call(_load_own, path, quantize)
        return fidelity.worst_output(expected, workers[QCC].call(_run, samples), entry.speaks)

    return Accuracy(None if entry.is_quantized else judge("none"), judge("auto"))


def speed(workers: Workers, path: Path, inputs: Inputs) -> Speed:
    workers[ORT].call(_load_peer, path)
    workers[QCC].call(_load_own, path, "auto")
    turns = {(name, ""): partial(workers[name].call, _time, inputs) for name in (ORT, QCC)}
    times = race.run(turns, BUDGET)
    return Speed(min(times[ORT, ""]), race.ratio(times[ORT, ""], times[QCC, ""]))
