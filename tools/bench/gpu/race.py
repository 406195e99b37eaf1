"""Times qcc and PyTorch in turns."""

import math
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import torch

import qcc
from gpu import bits
from gpu.case import Function
from gpu.device import Cpu
from gpu.prepare import Sample

TURN_SECONDS = 0.03
WARM_UP_CALLS = 3


@dataclass(frozen=True)
class Timing:
    size: str
    seconds: float
    peers: dict[str, float]
    sqnr: float  # Against the first peer, to show that both do the same work.


def _turn(call: Function) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return times


def _sqnr(found: torch.Tensor, expected: torch.Tensor) -> float:
    signal, noise = (float(x.float().norm()) for x in (expected, found - expected))
    return 20 * math.log10(signal / noise) if noise and signal else math.nan


class Race:
    """Each call starts with its inputs on the device, and ends when its outputs are there."""

    def __init__(
        self, model: qcc.Model, peers: Mapping[str, Function], sample: Sample, device: Cpu
    ) -> None:
        self._sample, self._device = sample, device
        inputs = device.tensors(sample.inputs)
        self.calls: dict[str, Function] = {"qcc": partial(model, *inputs)}
        self.calls |= {name: device.replayed(bind(*inputs)) for name, bind in peers.items()}

    def run(self, size: str, rounds: int) -> Timing:
        for _ in range(WARM_UP_CALLS):
            ours, theirs, *_ = (call() for call in self.calls.values())
        sqnr = _sqnr(ours, theirs)
        times: dict[str, list[float]] = {name: [] for name in self.calls}
        for _ in range(rounds):
            for name, call in self.calls.items():
                times[name] += _turn(call)
        medians = {name: statistics.median(seconds) for name, seconds in times.items()}
        return Timing(size, medians.pop("qcc"), medians, sqnr)

    def check(self) -> str | None:
        return bits.compare(self.calls["qcc"](), self._sample.outputs, self._device)
