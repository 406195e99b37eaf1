"""Times what loops cost: a two-layer BiLSTM against its peers, and the turn of an empty loop.

    PYTHONPATH=build/python python3 tools/bench/recurrent.py

It needs PyTorch, ONNX and ONNX Runtime. The LSTM has seeded weights, 256 inputs and 256 hidden
units, and reads one sequence of 200 steps. qcc and ONNX Runtime read the same exported file. Each
contender quantizes dynamically, by its own defaults, and they race as in the main benchmark.
"""

import functools
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic

import qcc
import race

WIDTH, STEPS, TURNS = 256, 200, 1_000_000
PEERS = ("ONNX Runtime", "PyTorch")

EMPTY_LOOP = """
module @empty {
  method @forward(%self, %x: f32[1], %turns: i64[]) {
    bind_size %turns {binds = [n]}
    %y = loop %x {turns = n} do (%turn, %carried) {
      return %carried
    }
    return %y
  }
}
"""

Calls = dict[str, Callable[[], object]]


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(WIDTH, WIDTH, num_layers=2, bidirectional=True)

    def forward(self, x: torch.Tensor) -> object:
        return self.lstm(x)[0]


def compile_seconds(file: Path) -> float:
    start = time.perf_counter()
    qcc.compile(file, cache=False)(np.zeros((STEPS, 1, WIDTH), np.float32))
    return time.perf_counter() - start


def contenders(network: Network, x: torch.Tensor, file: Path, threads: int) -> Calls:
    quantize_dynamic(file, quantized := file.with_suffix(".int8.onnx"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(quantized, options)
    torch.set_num_threads(threads)
    module = torch.ao.quantization.quantize_dynamic(network, {torch.nn.LSTM})
    return {
        "qcc": functools.partial(qcc.compile(file, threads=threads), x.numpy()),
        "ONNX Runtime": lambda: session.run(None, {"x": x.numpy()})[0],
        "PyTorch": lambda: module(x),
    }


def row(calls: Calls, expected: torch.Tensor) -> list[str]:
    turns = {(name, ""): functools.partial(race.time_turn, call) for name, call in calls.items()}
    times = {name: each for (name, _), each in race.run(turns, race.Budget(6)).items()}
    cells = []
    for name, call in calls.items():
        noise = np.linalg.norm(np.asarray(call()) - expected.numpy())
        decibels = 20 * np.log10(np.linalg.norm(expected.numpy()) / noise)
        cells.append(f"{statistics.median(times[name]) * 1000:.1f} ({decibels:.0f} dB)")
    return [*cells, f"{min(race.ratio(times[peer], times['qcc']) for peer in PEERS):.2f}"]


def nanoseconds_of_empty_turn(folder: Path) -> float:
    (file := folder / "empty.qir").write_text(EMPTY_LOOP)
    call = functools.partial(qcc.compile(file), np.zeros(1, np.float32), np.array(TURNS))
    return race.time_turn(call) / TURNS * 1e9


def main(folder: Path) -> None:
    torch.manual_seed(0)
    network, x, file = Network().eval(), torch.randn(STEPS, 1, WIDTH), folder / "lstm.onnx"
    free = {"x": {0: "steps", 1: "batch"}}
    torch.onnx.export(network, (x,), file, input_names=["x"], dynamic_axes=free, dynamo=False)

    print("| Threads | qcc ms | ONNX Runtime ms | PyTorch ms | Speed-up |\n|--:|--:|--:|--:|--:|")
    for threads in (1, 2):
        cells = row(contenders(network, x, file, threads), network(x))
        print(f"| {threads} | {' | '.join(cells)} |")
    print(f"\nFrom the file to the first result: {compile_seconds(file):.2f} s")
    print(f"A turn of an empty loop: {nanoseconds_of_empty_turn(folder):.0f} ns")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # PyTorch deprecates both its exporter and its quantizer.
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        main(Path(name))
