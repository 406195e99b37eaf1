"""Lists the kernels that a call runs, by PyTorch's profiler, which sees qcc's too."""

import re
import warnings
from collections import defaultdict

import torch
from torch.profiler import ProfilerActivity, profile

from gpu.case import Function
from gpu.device import Cpu

CALLS = 5
NAME_WIDTH = 80
_NOISE = re.compile(r"^void |\(anonymous namespace\)::|\w+::|_?kernel(?=<)")


def listing(title: str, call: Function, device: Cpu) -> str:
    kind = device.name.upper()
    with (
        warnings.catch_warnings(action="ignore"),
        profile(activities=[getattr(ProfilerActivity, kind)]) as profiler,
    ):
        for _ in range(CALLS):
            call()
    durations: dict[str, list[float]] = defaultdict(list)
    for event in profiler.events():
        if event.device_type == getattr(torch.autograd.DeviceType, kind):
            durations[event.name].append(event.time_range.elapsed_us())
    total = sum(map(sum, durations.values())) / CALLS
    count = sum(map(len, durations.values())) / CALLS
    lines = [f"{title}: {count:g} kernels, {total:.1f} us (total us = count x mean us)"]
    for name, times in sorted(durations.items(), key=lambda item: -sum(item[1])):
        figures = (
            f"{sum(times) / CALLS:8.1f} ={len(times) / CALLS:3g} x{sum(times) / len(times):6.1f}"
        )
        lines.append(f"{figures} {_NOISE.sub('', name)[:NAME_WIDTH]}")
    return "\n".join(lines)
