"""The suite's results: what they must reach, and their table in the manual."""

import os
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

import cpu
from published import peer, suite
from published.measure import Accuracy, Speed

PAGE = Path(__file__).parents[3] / "docs" / "models.md"
HEADING = (
    "| Field | File | From | Float, dB | Default, dB | ONNX Runtime, ms | qcc's speed |\n"
    "|---|---|---|--:|--:|--:|--:|"
)


@dataclass(frozen=True)
class Floors:
    in_float: float
    by_default: float


FLOORS = Floors(in_float=60, by_default=20)
SPEAKING_FLOORS = Floors(in_float=25, by_default=15)
# ONNX Runtime's own result moves by more than 25 dB allow if its STFT is made exact.
OWN_FLOORS = {"kokoro-82m": Floors(in_float=22, by_default=15)}


@dataclass(frozen=True)
class Result:
    entry: suite.Entry
    accuracy: Accuracy
    speed: Speed

    def shortfalls(self) -> list[str]:
        """Speed is only reported, since it depends on the machine and on what else that does."""
        floors = OWN_FLOORS.get(self.entry.name, SPEAKING_FLOORS if self.entry.speaks else FLOORS)
        checks = [
            ("in float", self.accuracy.in_float, floors.in_float),
            ("by default", self.accuracy.by_default, floors.by_default),
        ]
        return [
            f"{self.entry.name}: expected {floor} dB {how}, found {found:.1f}"
            for how, found, floor in checks
            if found is not None and found < floor
        ]

    def row(self) -> str:
        [field] = [name for name, entries in suite.FIELDS.items() if self.entry in entries]
        decibels = [self.accuracy.in_float, self.accuracy.by_default]
        milliseconds = float(f"{self.speed.peer_seconds * 1e3:.3g}")
        cells = [field, f"`{self.entry.name}`", self.entry.origin]
        cells += ["" if each is None else f"{each:.1f}" for each in decibels]
        return f"| {' | '.join(cells)} | {milliseconds:g} | {self.speed.ratio:.2f} |"


def summary(results: list[Result]) -> str:
    ratios = [result.speed.ratio for result in results]
    return (
        f"Over these {len(results)} files, the geometric mean of qcc's speed is "
        f"**{statistics.geometric_mean(ratios):.2f}** times ONNX Runtime's, and the least is "
        f"{min(ratios):.2f}.\nThe machine has {len(os.sched_getaffinity(0))} cores of "
        f"{cpu.this().name}, with {cpu.this().kind}, and ONNX Runtime is {peer.VERSION}."
    )


def write(results: list[Result]) -> None:
    rows = "\n".join(result.row() for result in results)
    block = f"<!-- test-models -->\n{summary(results)}\n\n{HEADING}\n{rows}\n\n<!-- end -->"
    PAGE.write_text(re.sub(r"(?s)<!-- test-models -->.*?<!-- end -->", block, PAGE.read_text()))
