"""Compares a model's outputs with the CPU's, bit for bit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import qcc
from gpu.case import Array, Arrays, Case, as_tuple
from gpu.device import Cpu
from gpu.prepare import Prepared, Sample

RUNS = 4  # A run replays a graph if an earlier one had its sizes and addresses.


def _difference(found: Array, expected: Array) -> str | None:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"expected {expected.dtype}{expected.shape}, found {found.dtype}{found.shape}"
    wrong = found.view(f"u{found.itemsize}") != expected.view(f"u{found.itemsize}")
    if not wrong.any():
        return None
    places = np.argwhere(wrong & ~(np.isnan(found) & np.isnan(expected)))
    if not len(places):
        return None
    first = tuple(places[0])
    return (
        f"{len(places)} of {found.size} differ, from {places[0].tolist()} to {places[-1].tolist()} "
        f"in {list(found.shape)}; first expected {expected[first]!s}, found {found[first]!s}"
    )


def compare(result: Any, expected: Arrays, device: Cpu | None) -> str | None:
    """The first thing wrong with tensors on that device or, with no device, with arrays."""
    for index, (found, wanted) in enumerate(zip(as_tuple(result), expected, strict=True)):
        place = found.device.type if isinstance(found, torch.Tensor) else "NumPy"
        if place != (device.name if device else "NumPy"):
            return f"output {index} is in the wrong place: {place}"
        if difference := _difference(found.cpu().numpy() if device else found, wanted):
            return f"output {index}: {difference}"
    return None


def _repeat(model: qcc.Model, samples: list[Sample], device: Cpu | None) -> str | None:
    turns = [samples[run % len(samples)] for run in range(RUNS)]
    # All are kept until the end, so each has its own address, and must survive the later runs.
    inputs = [device.tensors(sample.inputs) if device else sample.inputs for sample in turns]
    results = [model(*given) for given in inputs]
    problems = {
        run: problem
        for run, (result, sample) in enumerate(zip(results, turns, strict=True), 1)
        if (problem := compare(result, sample.outputs, device))
    }
    return f"runs {list(problems)}: {problems[min(problems)]}" if problems else None


def _reuse(model: qcc.Model, samples: list[Sample], device: Cpu) -> str | None:
    """New values in the same tensors. Each result is freed, so that the next gets its address."""
    given = device.tensors(samples[0].inputs)
    for run in range(RUNS):
        sample = samples[run % len(samples)]
        for tensor, values in zip(given, sample.inputs, strict=True):
            tensor.copy_(torch.from_numpy(values))
        if problem := compare(model(*given), sample.outputs, device):
            return f"run {run + 1} in the same tensors: {problem}"
    return None


def _refuses(model: qcc.Model, inputs: Arrays, device: Cpu | None) -> bool:
    try:
        model(*(device.tensors(inputs) if device else inputs))
    except qcc.DataError:
        return True
    return False


def check(case: Case, model: qcc.Model, prepared: Prepared, device: Cpu) -> Iterator[str]:
    """Yields what is wrong."""
    for kind, place in (("arrays", None), ("tensors", device)):
        for size, samples in prepared.samples.items():
            problem = _repeat(model, samples, place) or (place and _reuse(model, samples, place))
            if problem:
                yield f"{size}, {kind}, {problem}"
        if case.refused:
            bad, good = (
                case.refused(np.random.default_rng(2)),
                next(iter(prepared.samples.values())),
            )
            for _ in range(2):  # The second time, a graph is replayed.
                if not _refuses(model, bad, place):
                    yield f"{kind}: bad inputs raised no error"
                if problem := _repeat(model, good, place):
                    yield f"{kind}, after an error, {problem}"
