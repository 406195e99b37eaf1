"""The results, as Markdown."""

import platform
from collections.abc import Iterator, Mapping, Sequence

import torch

import qcc
from gpu.job import Outcome


def _verdict(outcome: Outcome) -> str:
    return "ERROR" if outcome.error else "DIFFER" if outcome.problems else "same"


def _rows(name: str, outcomes: Sequence[Outcome]) -> Iterator[list[str]]:
    bits = ", ".join(f"{outcome.level} {_verdict(outcome)}" for outcome in outcomes)
    timings = [timing for outcome in outcomes for timing in outcome.timings]
    if not timings:
        yield [name, bits, "", "", "", "", ""]
    for timing in timings:
        for index, (peer, seconds) in enumerate(timing.peers.items()):
            ours, theirs = f"{timing.seconds * 1e3:.3f}", f"{seconds * 1e3:.3f}"
            ratio, sqnr = f"{seconds / timing.seconds:.2f}", "" if index else f"{timing.sqnr:.0f}"
            yield [f"{name}, {timing.size}", bits, ours, peer, theirs, ratio, sqnr]


def table(cases: Mapping[str, Sequence[Outcome]]) -> str:
    devices = (outcome.device for outcomes in cases.values() for outcome in outcomes)
    versions = (
        f"qcc {qcc.__version__}, PyTorch {torch.__version__}, Python {platform.python_version()}"
    )
    rows = [row for name, outcomes in cases.items() for row in _rows(name, outcomes)]
    return "\n".join(
        [
            f"{next(filter(None, devices), 'No device')}; {versions}",
            "",
            "| Case | Bits, against the CPU's | qcc, ms | Peer | ms | Speed-up | dB against peer |",
            "|---|---|--:|---|--:|--:|--:|",
            *(f"| {' | '.join(row)} |" for row in sorted(rows, key=lambda row: bool(row[2]))),
        ]
    )
