"""Measures what a budget 6 dB above plain int8 gives on unseen data, and what it costs.

    PYTHONPATH=build/python python3 tools/bench/budget.py [--time] [MODEL ...]

It needs the benchmark's packages. The first form makes each choice and saves it as a .qconfig file;
with --time, the models are built from those files and timed in turns, on one thread.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cache
import metrics
import qcc
import samples
from catalog import MODELS, Model
from model_files import onnx_file
from samples import Inputs

DEFAULT_MODELS = ["resnet18", "minilm"]
GAIN_DB, CALIBRATION_IMAGES, TURNS = 6, 16, 15


def split(model: Model) -> tuple[list[Inputs], list[Inputs]]:
    """The samples that the budget sees, and those that it does not."""
    unseen = samples.evaluation_set(model)
    if model.reads_text:
        return unseen[::2], unseen[1::2]
    return samples.one_by_one(samples.calibration_batch(model))[:CALIBRATION_IMAGES], unseen


def build(model: Model, data: list[Inputs], **options: Any) -> qcc.Model:
    options.setdefault("quantize", "dynamic" if model.reads_text else "static")
    return qcc.compile(onnx_file(model), calibrate=data, threads=1, progress=False, **options)


def choice_file(model: Model) -> Path:
    return cache.FOLDER / f"{model.name}.budget.qconfig"


def float_share(built: qcc.Model, inputs: Inputs) -> float:
    """Of the layers' multiply-adds."""
    with tempfile.TemporaryDirectory() as folder:
        built.save(saved := Path(folder, "model.qmod"))
        samples.save(data := Path(folder, "inputs.npz"), inputs)
        options = [f"--input={data}", "--threads=1", "--no-cache", "--profile", "--json"]
        run = json.loads(subprocess.check_output([sys.executable, "-m", "qcc", saved, *options]))
    types = {layer["name"]: layer["weight_dtype"] for layer in run["layers"]}
    work = [(types[k["name"]], k["multiply_adds"]) for k in run["kernels"] if k["name"] in types]
    return float(sum(n for dtype, n in work if dtype == "f32") / sum(n for _, n in work))


def choose(model: Model) -> list[str]:
    seen, unseen = split(model)
    exact = build(model, seen, quantize="none")
    expected = [exact(inputs) for inputs in unseen]
    plain = build(model, seen, min_sqnr=-1000)  # Any model meets that, and then has its figure.
    assert plain.quantization.sqnr is not None
    budget = round(plain.quantization.sqnr + GAIN_DB, 1)
    chosen = build(model, seen, min_sqnr=budget)
    chosen.save(choice_file(model))
    outputs = [[built(x) for x in unseen] for built in (plain, chosen)]
    found = [min(metrics.sqnr(expected, y), metrics.column_sqnr(expected, y)) for y in outputs]
    kept = choice_file(model).read_text().count(" = float")
    figures = [plain.quantization.sqnr, found[0], budget, chosen.quantization.sqnr, found[1]]
    share = f"{float_share(chosen, unseen[0]):.0%}"
    return [*(f"{figure:.1f}" for figure in figures), f"{kept} of {len(chosen.layers)}", share]


def time_choice(model: Model) -> list[str]:
    inputs = samples.batch(model, 1, 128)
    variants: list[dict[str, Any]] = [{}, {"qconfig": choice_file(model)}, {"quantize": "none"}]
    # Speed does not depend on the ranges, so one sample calibrates.
    built = [build(model, [inputs], **options) for options in variants]
    times: list[list[float]] = [[] for _ in built]
    for _ in range(TURNS):
        for run, taken in zip(built, times, strict=True):
            run(inputs)
            start = time.perf_counter()
            run(inputs)
            taken.append(1000 * (time.perf_counter() - start))
    return [f"{statistics.median(taken):.1f}" for taken in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS, metavar="MODEL")
    parser.add_argument("--time", action="store_true", help="time the saved choices")
    options = parser.parse_args()
    columns = ["Plain dB", "Unseen", "Budget dB", "Reached", "Unseen", "Float layers", "Their work"]
    if options.time:
        columns = ["Plain ms", "Budget ms", "Float ms"]
    for name in options.models:
        if name not in MODELS:
            parser.error(f"there is no model '{name}'")
        if options.time and not choice_file(MODELS[name]).exists():
            parser.error(f"{name} has no saved choice; run without --time first")
    print("| Model |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for name in options.models:
        cells = (time_choice if options.time else choose)(MODELS[name])
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
