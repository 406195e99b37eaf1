"""A pretrained model gives the same bits however it is run. Opt in by naming, in QCC_BENCH_MODELS,
the folder in which tools/bench keeps its models."""

import os
from pathlib import Path

import numpy as np
import pytest

from standalone_model import Standalone, assert_same, write

FOLDER = Path(os.environ.get("QCC_BENCH_MODELS", ""))

pytestmark = pytest.mark.skipif(
    "QCC_BENCH_MODELS" not in os.environ, reason="QCC_BENCH_MODELS is not set"
)


def rows(arrays, start, stop):
    return {name: array[start:stop] for name, array in arrays.items()}


@pytest.mark.parametrize(("name", "quantize"), [("minilm", "dynamic"), ("resnet18", "static")])
def test_threads_batches_and_objects_change_no_bit(qcc, name, quantize):
    with np.load(FOLDER / f"{name}.calibration.npz") as samples:
        batch = rows(samples, 0, 3)
    data, model = qcc.folder / "batch.npz", qcc.folder / "model.qmod"
    np.savez(data, **batch)
    options = [f"--quantize={quantize}", f"--calibrate={data}"]
    qcc.command(FOLDER / f"{name}.onnx", *options, "-o", model)
    library = write(qcc, name, model)

    expected = qcc.run(model, batch, "--threads=1")
    for threads in [1, 2, 3]:
        standalone = Standalone(library, threads)
        for part in [(0, 3), (threads - 1, threads)]:
            inputs, outputs = rows(batch, *part), rows(expected, *part)
            assert_same(qcc.run(model, inputs, f"--threads={threads}"), outputs)
            assert_same(standalone.run(inputs), outputs)
