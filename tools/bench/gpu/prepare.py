"""Quantizes a case once, and records what the CPU gives."""

import fcntl
import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import qcc
from gpu import graphs
from gpu.case import Arrays, Case, as_tuple

CALIBRATION_BATCHES = 4


@dataclass(frozen=True)
class Sample:
    inputs: Arrays
    outputs: Arrays


@dataclass(frozen=True)
class Prepared:
    model: Path
    # Two of each size, so that a run cannot pass with what the last one left behind.
    samples: dict[str, list[Sample]]


def _quantize(case: Case, network: torch.nn.Module, path: Path, threads: int) -> None:
    batches = [case.example(seed) for seed in range(100, 100 + CALIBRATION_BATCHES)]
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        qcc.compile(
            graphs.restore(case, network, Path(folder)),
            calibrate=batches if case.quantize == "static" else None,
            quantize=case.quantize,
            qconfig=case.qconfig,
            threads=threads,
            progress=False,
        ).save(path)


def _record(case: Case, path: Path, threads: int) -> dict[str, list[Sample]]:
    model = qcc.load(path, threads=threads, progress=False)
    random = np.random.default_rng(1)
    return {
        size: [Sample(inputs, as_tuple(model(*inputs))) for inputs in (draw(random), draw(random))]
        for size, draw in case.inputs.items()
    }


def prepare(
    case: Case, network: Callable[[], torch.nn.Module], work: Path, threads: int
) -> Prepared:
    """Reuses what `work` holds. Processes that want the same case take turns."""
    model, record = work / f"{case.name}.qmod", work / f"{case.name}.pickle"
    with (work / f"{case.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if record.exists() and model.exists():
            return Prepared(model, pickle.loads(record.read_bytes()))
        _quantize(case, network(), model, threads)
        samples = _record(case, model, threads)
        unfinished = record.with_suffix(".part")
        unfinished.write_bytes(pickle.dumps(samples))
        unfinished.rename(record)
        return Prepared(model, samples)
