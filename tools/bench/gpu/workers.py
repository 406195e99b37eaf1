"""Runs jobs in processes, since a fault on the GPU spoils the one that it happens in.

They are forked, so PyTorch is imported only once. The parent must therefore never use CUDA.
"""

import faulthandler
import multiprocessing
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from gpu.job import Job, Outcome

_FORK = multiprocessing.get_context("fork")


def _serve(jobs: Sequence[Job], pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    faulthandler.enable()
    while True:
        for outcome in jobs[pipe.recv()].run():
            pipe.send(outcome)
            if not outcome.finished:
                pipe.recv()


class _Worker:
    def __init__(self, jobs: Sequence[Job], timeout: float) -> None:
        self._jobs, self._timeout = jobs, timeout
        self.pipe, theirs = _FORK.Pipe()
        self._process = _FORK.Process(target=_serve, args=(jobs, theirs, self.pipe), daemon=True)
        self._process.start()
        theirs.close()

    def start(self, index: int) -> None:
        self.index, self.outcome = index, self._jobs[index].new_outcome()
        self.resume()

    def resume(self) -> None:
        self.deadline = time.monotonic() + self._timeout
        with suppress(BrokenPipeError):  # `receive` reports it.
            self.pipe.send(self.index)

    def receive(self) -> Outcome:
        try:
            if self.pipe.poll(max(0, self.deadline - time.monotonic())):
                outcome: Outcome = self.pipe.recv()
                self.outcome = outcome
                return outcome
            self.outcome.error = f"no answer in {self._timeout:g} seconds"
        except (EOFError, ConnectionError):
            self._process.join(5)
            self.outcome.error = f"the process ended with status {self._process.exitcode}"
        self.outcome.finished = True
        return self.outcome

    def stop(self) -> None:
        self._process.kill()

    def join(self) -> None:
        self._process.join(10)


def run(jobs: Sequence[Job], processes: int, timeout: float) -> Iterator[tuple[int, Outcome]]:
    """Yields each job's index and outcome. Jobs that pause go on one by one, after all the rest."""
    pending = deque(range(len(jobs)))
    busy: list[_Worker] = []
    paused: list[_Worker] = []
    stopped: list[_Worker] = []
    while pending or busy:
        while pending and len(busy) < processes:
            busy.append(_Worker(jobs, timeout))
            busy[-1].start(pending.popleft())
        soonest = min(worker.deadline for worker in busy)
        ready = wait([worker.pipe for worker in busy], max(0, soonest - time.monotonic()))
        for worker in [w for w in busy if w.pipe in ready or w.deadline <= time.monotonic()]:
            outcome = worker.receive()
            if not outcome.finished:
                busy.remove(worker)
                paused.append(worker)
                continue
            yield worker.index, outcome
            if pending and not outcome.error:
                worker.start(pending.popleft())
            else:
                worker.stop()
                busy.remove(worker)
                stopped.append(worker)

    for worker in stopped:
        worker.join()
    for worker in paused:
        while not worker.outcome.finished:
            worker.resume()
            worker.receive()
        worker.stop()
        worker.join()
        yield worker.index, worker.outcome
