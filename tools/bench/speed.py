"""Latency, measured in short alternating rounds so that a noisy machine slows both sides alike."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import metrics
import peer_ort
import samples
from catalog import Model
from contenders import Qcc, Session, peer_session
from model_files import onnx_file

COLUMNS = [
    "Model",
    "Batch",
    "Length",
    "Threads",
    "qcc ms",
    "ORT ms",
    "Speed-up",
    "qcc dB",
    "ORT dB",
    "Compile s",
]
LEGEND = (
    "Times are medians. Speed-up is the median over rounds of ORT's time divided by qcc's. dB is "
    "SQNR against ORT's float, on the timed input. Compile includes loading and any calibration."
)

WARM_UP_SECONDS = 0.03
ROUND_SECONDS = 0.1
RUNS_PER_ROUND = 3  # At least.
IDLE_SAMPLE_SECONDS = 0.02
IDLE_SAMPLES = 50  # At most.


@dataclass(frozen=True)
class Plan:
    int8: bool
    batches: Sequence[int]  # Empty for each model's own.
    lengths: Sequence[int]
    threads: Sequence[int]
    rounds: int


def _wait_until_idle() -> None:
    """Worker threads spin for a while after a run, and would take cores from the other side."""
    for _ in range(IDLE_SAMPLES):
        used = time.process_time()
        time.sleep(IDLE_SAMPLE_SECONDS)
        if time.process_time() - used < IDLE_SAMPLE_SECONDS / 10:
            return


def _time_calls(call: Callable[[], object], seconds: float, runs: int) -> list[float]:
    marks = [time.perf_counter()]
    while len(marks) <= runs or marks[-1] - marks[0] < seconds:
        call()
        marks.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(marks)]


def _round(call: Callable[[], object]) -> float:
    _wait_until_idle()
    _time_calls(call, WARM_UP_SECONDS, 1)
    return statistics.median(_time_calls(call, ROUND_SECONDS, RUNS_PER_ROUND))


def _race(calls: Sequence[Callable[[], object]], rounds: int) -> list[list[float]]:
    """Each call's seconds in each round. They take turns at going first."""
    times: list[list[float]] = [[] for _ in calls]
    for first in range(rounds):
        for turn in range(len(calls)):
            side = (first + turn) % len(calls)
            times[side].append(_round(calls[side]))
    return times


def _milliseconds(times: list[float]) -> str:
    value = 1000 * statistics.median(times)
    return f"{value:.{3 if value < 1 else 2 if value < 100 else 1}f}"


def _compare(
    sessions: Sequence[Session], inputs: samples.Inputs, expected: samples.Array, rounds: int
) -> list[str]:
    scores = [metrics.sqnr([expected], [session.run(inputs)]) for session in sessions]
    ours, theirs = _race([session.bind(inputs) for session in sessions], rounds)
    ratio = statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
    cells = [_milliseconds(ours), _milliseconds(theirs), f"{ratio:.2f}"]
    return cells + [f"{score:.1f}" for score in scores]


def rows(qcc: Qcc, model: Model, plan: Plan) -> Iterator[list[str]]:
    lengths = plan.lengths if model.reads_text else [0]
    sizes = list(itertools.product(plan.batches or model.batches, lengths))
    work = [samples.batch(model, *size) for size in sizes]
    references = peer_ort.run_all(onnx_file(model), work)
    for threads in plan.threads:
        theirs = peer_session(model, plan.int8, threads)
        _wait_until_idle()
        ours = qcc.session(model, plan.int8, threads)
        for (batch, length), inputs, expected in zip(sizes, work, references, strict=True):
            case = [model.name, str(batch), str(length or ""), str(threads)]
            results = _compare([ours, theirs], inputs, expected, plan.rounds)
            yield [*case, *results, f"{ours.compile_seconds:.2f}"]
