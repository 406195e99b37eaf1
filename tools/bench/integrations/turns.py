"""Timing contenders that share one process."""

import time
from collections.abc import Callable, Mapping
from functools import partial

import race

# Longer than any library's idle threads spin, so that they slow no other contender.
SETTLING_SECONDS = 0.3


def settled(turn: Callable[[], float]) -> float:
    time.sleep(SETTLING_SECONDS)
    return turn()


def run(turns: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, race.Times]:
    entrants = {(name, ""): partial(settled, turn) for name, turn in turns.items()}
    return {name: times for (name, _), times in race.run(entrants, race.Budget(0, rounds)).items()}


def of_calls(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, race.Times]:
    return run({name: partial(race.time_turn, call) for name, call in calls.items()}, rounds)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")
