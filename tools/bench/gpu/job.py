"""One case at one level, as a worker runs it."""

import functools
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch

from gpu import bits, kernels
from gpu.case import Case
from gpu.device import Cpu
from gpu.prepare import prepare
from gpu.race import Race, Timing


@dataclass
class Outcome:
    level: str
    device: str = ""
    problems: list[str] = field(default_factory=list)
    error: str | None = None  # The process is not to be trusted after one.
    stages: dict[str, float] = field(default_factory=dict)  # Seconds
    timings: list[Timing] = field(default_factory=list)
    profiles: list[str] = field(default_factory=list)
    finished: bool = False


@dataclass(frozen=True)
class Job:
    case: Case
    level: str | None
    device: Cpu
    work: Path
    threads: int
    rounds: int
    profile: bool

    def new_outcome(self) -> Outcome:
        return Outcome(self.level or "default")

    def run(self) -> Iterator[Outcome]:
        """Pauses before each step that needs the machine to itself. Yields the outcome so far."""
        outcome = self.new_outcome()
        try:
            for _ in self._steps(outcome):
                yield outcome
        except Exception as error:
            stack = traceback.extract_tb(error.__traceback__)
            ours = [f for f in stack if Path(f.filename).parent == Path(__file__).parent]
            place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}"
            outcome.error = f"{type(error).__name__} at {place}: {error}"
        outcome.finished = True
        yield outcome

    def _steps(self, outcome: Outcome) -> Iterator[None]:
        case, device = self.case, self.device
        start = time.perf_counter()

        def done(stage: str) -> None:
            nonlocal start
            outcome.stages[stage], start = time.perf_counter() - start, time.perf_counter()

        torch.set_num_threads(self.threads)
        network = functools.cache(case.network)
        prepared = prepare(case, network, self.work, self.threads)
        done("prepare")
        outcome.device = device.describe()
        model = device.load(prepared.model, self.level, self.threads)
        outcome.level = model.cpu
        done("compile")
        for problem in bits.check(case, model, prepared, device):
            outcome.problems.append(problem)
        done("check")
        if not case.peers:
            return
        peers = case.peers(network().to(device.name), device.dtype)
        device.load_peer_libraries()
        done("peer")

        yield
        start = time.perf_counter()
        races = {}
        with torch.inference_mode():
            for size, samples in prepared.samples.items():
                races[size] = race = Race(model, peers, samples[0], device)
                outcome.timings.append(race.run(size, self.rounds))
                if late_problem := race.check():
                    outcome.problems.append(f"{size}, after timing, {late_problem}")
                yield  # These times are now safe from a crash.
            done("time")
            for size, race in races.items() if self.profile else ():
                for name, call in race.calls.items():
                    title = f"{case.name}, {size}, {name}"
                    outcome.profiles.append(kernels.listing(title, call, device))
