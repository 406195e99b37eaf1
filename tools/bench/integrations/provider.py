"""The time of a model through ONNX Runtime's provider, over its time in qcc alone."""

import os
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import cache
import qcc
import race
import samples
from catalog import MODELS
from integrations import turns
from model_files import onnx_file

EXAMPLE = Path(__file__).parents[3] / "docs" / "examples" / "in_onnx_runtime.c"
EXAMPLE_RUNS = 30  # It prints the least time of so many.
LENGTH = 128


def _session(path: Path, threads: int, options: dict[str, str]) -> onnxruntime.InferenceSession:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == qcc.ort.PROVIDER]
    settings.add_provider_for_devices(devices, {"threads": str(threads), **options})
    return onnxruntime.InferenceSession(path, settings)


def _from_python(name: str, threads: int, rounds: int) -> float:
    model = MODELS[name]
    path, inputs = onnx_file(model), samples.batch(model, 1, LENGTH)
    options = {"quantize": "auto"}
    if not model.reads_text:
        options["calibrate"] = str(samples.calibration_file(model))
    own = qcc.compile(path, calibrate=options.get("calibrate"), threads=threads)
    session = _session(path, threads, options)
    times = turns.of_calls(
        {"own": partial(own, inputs), "provider": partial(session.run, None, inputs)}, rounds
    )
    return race.ratio(times["provider"], times["own"])


def _build_example(folder: Path) -> Path:
    """Links it with the library that ONNX Runtime's Python package holds."""
    library = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*"))
    (folder / "libonnxruntime.so.1").symlink_to(library)
    flags = [f"-I{os.environ['QCC_ORT_INCLUDE']}", f"-Wl,-rpath,{folder}"]
    subprocess.run(["cc", "-O2", *flags, EXAMPLE, library, "-o", folder / "example"], check=True)
    return folder / "example"


def _from_c(name: str, example: Path, rounds: int) -> float:
    """As the example runs it: with no calibration, on every core, and on ones."""
    path = onnx_file(MODELS[name])
    own = qcc.compile(path)
    ones = {k: np.ones_like(x) for k, x in samples.batch(MODELS[name], 1, LENGTH).items()}
    first = own.inputs[0]
    sizes = [n for n, s in zip(ones[first.name].shape, first.shape, strict=True) if s != n]

    def own_turn() -> float:
        marks = [time.perf_counter()]
        for _ in range(EXAMPLE_RUNS):
            own(ones)
            marks.append(time.perf_counter())
        return float(np.diff(marks).min())

    def example_turn() -> float:
        command = [str(example), qcc.ort.library_path(), str(path), *map(str, sizes)]
        return float(subprocess.check_output(command).split()[0]) / 1e3

    times = turns.run({"own": own_turn, "provider": example_turn}, rounds)
    return race.ratio(times["provider"], times["own"])


def report(threads: Sequence[int], rounds: int) -> None:
    onnxruntime.register_execution_provider_library("qcc", qcc.ort.library_path())
    turns.heading("Time over qcc's own", *(f"Python, threads: {n}" for n in threads), "C")
    with cache.scratch() as folder:
        example = _build_example(folder)
        for name in "minilm", "resnet50":
            ratios = [_from_python(name, n, rounds) for n in threads]
            turns.row(name, *(f"{r:.2f}" for r in [*ratios, _from_c(name, example, rounds)]))
