"""What a worker can be asked to do."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path

import contender
import metrics
import peak
import race
import reference
import samples
from catalog import Model
from contender import Setup
from samples import Array, Inputs

FOOTPRINT_RUNS = 3  # Allocators and compilers settle after the second.

_held: list[Callable[[], object]] = []  # The call that this worker times, if it has one.
_read: list[Inputs] = []  # Its inputs. OpenVINO reads them in place, but does not keep them alive.


def version(name: str) -> str:
    return contender.find(name).version()


def model_file(name: str, model: Model, int8: bool) -> Path:
    return contender.find(name).model_file(model, int8)


def hold(name: str, setup: Setup, inputs: Inputs, expected: Array) -> float:
    """Makes ready to time a model. Returns the SQNR of the very work that will be timed."""
    _held.clear()
    _read[:] = [inputs]
    session = contender.find(name).open_session(setup)
    found = session.run(inputs)
    _held.append(session.bind(inputs))
    _held[0]()  # Some contenders are still compiling or packing in their second run.
    return metrics.sqnr([expected], [found])


def hold_peak(threads: int) -> None:
    _held[:] = [peak.Loop().bind(threads)]


def take_turn() -> float:
    return race.time_turn(_held[0])


def scores(name: str, model: Model, setup: Setup) -> dict[str, float]:
    return reference.scores(model, contender.find(name).open_session(setup))


def peer_scores(name: str, model: Model) -> dict[str, float]:
    return dict(json.loads(model_file(name, model, True).with_name(reference.SCORES).read_text()))


def float_sqnr(model: Model, setup: Setup) -> float:
    """qcc's worst over several sizes."""
    session = contender.find(contender.QCC).open_session(setup)
    work, expected = reference.mixed_sizes(model)
    pairs = zip(work, expected, strict=True)
    return min(metrics.sqnr([right], [session.run(inputs)]) for inputs, right in pairs)


def _mebibytes(field: str) -> float:
    match = re.search(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    assert match
    return int(match[1]) / 1024


def footprint(name: str, setup: Setup, inputs_file: Path) -> dict[str, float]:
    """In a fresh worker: the time to a first result, and what the runs add to peak memory."""
    module, inputs = contender.find(name), samples.load(inputs_file)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    baseline, start = _mebibytes("VmRSS"), time.perf_counter()
    call = module.open_session(setup).bind(inputs)
    call()
    seconds = time.perf_counter() - start
    for _ in range(FOOTPRINT_RUNS - 1):
        call()
    return {"seconds": seconds, "mebibytes": _mebibytes("VmHWM") - baseline}
