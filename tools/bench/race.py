"""Latency, measured in short turns so that a noisy machine slows all contenders alike."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

WARM_UP_SECONDS = 0.02  # Refills the caches and wakes the threads.
TURN_SECONDS = 0.06
FEWEST_ROUNDS = 3
MOST_ROUNDS = 15
HOPELESS = 1.15  # A variant that another beats by this much, twice at least, is dropped.

Entrant = tuple[str, str]  # A contender, and which variant of it.
Times = list[float]  # Seconds for a run, in each round.


@dataclass(frozen=True)
class Budget:
    seconds: float  # For each race.
    rounds: int = 0  # If set, exactly this many, however long they take.

    def is_spent(self, rounds: int, seconds: float) -> bool:
        if self.rounds:
            return rounds >= self.rounds
        return rounds >= MOST_ROUNDS or (rounds >= FEWEST_ROUNDS and seconds >= self.seconds)


def _time_calls(call: Callable[[], object], seconds: float) -> list[float]:
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < seconds:
        call()
        marks.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(marks)]


def time_turn(call: Callable[[], object]) -> float:
    _time_calls(call, WARM_UP_SECONDS)
    return statistics.median(_time_calls(call, TURN_SECONDS))


def ratio(times: Times, base: Times) -> float:
    """Taken within each round, where both met the same machine."""
    return statistics.median(a / b for a, b in zip(times, base, strict=True))


def _is_hopeless(entrant: Entrant, times: Mapping[Entrant, Times]) -> bool:
    rivals = [other for other in times if other[0] == entrant[0]]
    return len(times[entrant]) >= 2 and any(
        all(a > HOPELESS * b for a, b in zip(times[entrant], times[rival], strict=True))
        for rival in rivals
    )


def run(turns: Mapping[Entrant, Callable[[], float]], budget: Budget) -> dict[Entrant, Times]:
    """The times of each contender's fastest variant. They take turns at going first."""
    times: dict[Entrant, Times] = {entrant: [] for entrant in turns}
    rounds, start = 0, time.monotonic()
    while not budget.is_spent(rounds, time.monotonic() - start):
        order, first = list(times), rounds % len(times)
        for entrant in order[first:] + order[:first]:
            times[entrant].append(turns[entrant]())
        times = {entrant: times[entrant] for entrant in order if not _is_hopeless(entrant, times)}
        rounds += 1

    best: dict[str, Entrant] = {}
    for entrant in times:
        if ratio(times[entrant], times[best.setdefault(entrant[0], entrant)]) < 1:
            best[entrant[0]] = entrant
    return {entrant: times[entrant] for entrant in best.values()}
