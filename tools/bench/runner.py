"""Goes through the cases, and saves the results after each."""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cache
import own
from catalog import MODELS
from measure import Bench
from results import Case, Figures, Record, Results
from worker import JobError


def _each(cases: list[Case], action: Callable[[Case], str | None]) -> bool:
    """Returns whether all succeeded. A failure does not stop the others."""
    complete = True
    for case in cases:
        start = time.monotonic()
        try:
            outcome = action(case) or "done"
        except (JobError, RuntimeError, OSError) as error:
            outcome, complete = f"error: {error}", False
        print(f"{case} ({time.monotonic() - start:.0f} s): {outcome}", file=sys.stderr, flush=True)
    return complete


def _summary(figures: Figures) -> str:
    """Each time with its SQNR, which shows at once if the work timed was wrong."""
    return ", ".join(
        f"{name} {1000 * each['seconds']:.4g} ms ({each['sqnr']:.1f} dB)"
        for name, each in figures.items()
        if "ratio" in each and name != "peak"
    )


def prepare(bench: Bench, cases: list[Case]) -> bool:
    with contextlib.closing(bench):
        return _each(cases, bench.prepare)


def measure(bench: Bench, cases: list[Case], results: Results, path: Path) -> bool:
    def record(case: Case) -> str:
        try:
            figures = bench.measure(case)
        except Exception:
            results.records.pop(case, None)  # Older figures must not pass for these.
            results.save(path)
            raise
        results.add(case, Record(own.build_id(), figures, own.commit()))
        results.versions |= bench.versions
        results.notes[case.model] = cache.note(MODELS[case.model], "ort-float")
        results.save(path)
        return _summary(figures)

    with contextlib.closing(bench):
        return _each(cases, record)
