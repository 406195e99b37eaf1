"""Measures what a call from Python costs beyond the same run from C.

    PYTHONPATH=build/python python3 tools/bench/python_call.py

Both sides run the digits example on one sample and one thread, time each call, and take the median.
The C side is `qcc --bench`. They take turns, and each row is the median of the turns.
"""

import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import qcc

MODEL = Path(__file__).resolve().parents[2] / "docs" / "examples" / "digits.qir"
TURNS, CALLS = 5, 50_000


def microseconds_in_c(inputs: Path) -> float:
    options = [f"--input={inputs}", "--threads=1", "--bench", "--json"]
    output = subprocess.check_output([sys.executable, "-m", "qcc", MODEL, *options])
    return float(json.loads(output)["median_ms"]) * 1000


def microseconds_of(call: Callable[[], object]) -> float:
    times = []
    for _ in range(CALLS):
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times) / 1000


def main() -> None:
    model = qcc.compile(MODEL, threads=1)
    x = np.arange(64, dtype=np.float32)[None] % 17
    calls = {"`model(x)`": lambda: model(x), "`model(pixels=x)`": lambda: model(pixels=x)}
    if importlib.util.find_spec("torch"):
        tensor = importlib.import_module("torch").from_numpy(x)
        calls["`model(tensor)`"] = lambda: model(tensor)
    with tempfile.TemporaryDirectory() as folder:
        np.save(inputs := Path(folder, "x.npy"), x)
        turns = [
            [microseconds_in_c(inputs), *map(microseconds_of, calls.values())] for _ in range(TURNS)
        ]
    medians = np.median(turns, axis=0)
    print("| Call | Microseconds | Beyond C |\n|---|--:|--:|")
    for name, median in zip(["`qcc_run`", *calls], medians, strict=True):
        print(f"| {name} | {median:.1f} | {median - medians[0]:.1f} |")


if __name__ == "__main__":
    main()
