"""The command, Python and standalone models, where a run's course depends on values."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import control_models as models
import qcc as library

sys.path.insert(0, str(Path(__file__).parent.parent / "libqcc"))
from standalone_model import Standalone, assert_same, write

# Its output loses its first axis if any input is positive.
SQUEEZE = """
module @squeeze {
  method @forward(%self, %x: f32[n]) {
    %mask = gt %x, 0
    %at = nonzero %mask {binds = [k]}
    %row = reshape %x {shape = [1, n]}
    return %row {hidden = [min(k, 1)]}
  }
}"""

TOTAL = b"""
module @total {
  attr @sum: f32[] = 0.0
  method @forward(%self, %x: f32[]) {
    %old = get_attr %self, @sum
    %new = add %old, %x
    set_attr %self, @sum, %new
    return %new
  }
}"""


def file_of(qcc, text: str) -> Path:
    path = qcc.folder / "model.qir"
    path.write_text(text)
    return path


def input_of(qcc, x) -> str:
    np.save(qcc.folder / "x.npy", np.float32(x))
    return f"--input={qcc.folder / 'x.npy'}"


def test_a_profile_counts_how_often_each_kernel_ran(qcc):
    case = models.nested(qcc.folder)
    row = case.samples[0][:1]
    options = case.path, "--profile", input_of(qcc, np.repeat(row, 7, 0))
    kernels = json.loads(qcc.command(*options, "--json").stdout)["kernels"]
    layers = {k["name"]: k for k in kernels if k["kind"] == "contraction"}
    idle, busy = sorted((layers["left"], layers["right"]), key=lambda k: k["runs"])
    assert (busy["runs"], busy["multiply_adds"]) == (7, 7 * 16 * 16)
    assert [idle[key] for key in ("runs", "median_ms", "share", "gb_per_s")] == [0] * 4
    rows = [line.split() for line in qcc.command(*options).stdout.splitlines()]
    assert [idle["name"], "contraction", "-", "-", "0", "-", "0.0%", "-", "-"] in [
        cells[:9] for cells in rows
    ]


@pytest.mark.parametrize("engine", ["-O2", "--interpret"])
@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        (models.COUNTDOWN, 3, [3, 2, 1]),
        (models.COUNTDOWN, 0, []),
        (SQUEEZE, [1, -2], [1, -2]),
        (SQUEEZE, [-1, -2], [[-1, -2]]),
    ],
    ids=["some", "none", "hidden", "shown"],
)
def test_outputs_take_their_shapes_from_values(text, x, expected, engine, qcc):
    path, expected = file_of(qcc, text), np.float32(expected)
    (saved,) = qcc.run(path, {"x": np.float32(x)}, engine).values()
    assert np.array_equal(saved, expected)
    done = qcc.command(path, input_of(qcc, x), engine, "--json", "--bench")
    (output,) = json.loads(done.stdout)["outputs"]
    assert (output["shape"], output["first_values"]) == ([*expected.shape], [*expected.flat])
    assert f": f32{[*expected.shape]}" in qcc.command(path, input_of(qcc, x), engine).stdout
    model = library.load(path, interpret=engine == "--interpret")
    assert np.array_equal(model(np.float32(x)), expected)


def test_ctrl_c_ends_the_command_in_an_endless_loop(qcc):
    with subprocess.Popen(
        [qcc.path, file_of(qcc, models.ENDLESS)],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT


@pytest.mark.parametrize("interpret", [False, True])
def test_ctrl_c_ends_a_call_though_the_last_of_those_shapes_was_brief(interpret):
    model = library.compile(models.ENDLESS.encode(), interpret=interpret)
    for _ in range(3):
        assert not model(np.False_)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    sender = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        sender.start()
        model(np.True_)
    signal.signal(signal.SIGINT, previous)
    assert not model(np.False_)


def test_private_state_belongs_to_a_thread():
    model = library.compile(TOTAL, np.float32(1), private_state=True)
    with ThreadPoolExecutor(1) as other:
        for turn in 1, 2, 3:
            assert model(1.0) == turn
            assert other.submit(model, 10.0).result() == 10 * turn


def test_a_standalone_model_has_a_loop_a_late_output_and_two_methods(qcc):
    double = "method @double(%self, %x: f32[n]) {\n %y = add %x, %x\n return %y\n }\n"
    text = models.COUNTDOWN.replace("method @forward", double + "method @forward")
    qcc.command(file_of(qcc, text), "-o", qcc.folder / "both.so")
    model = Standalone(qcc.folder / "both.so")
    for start in 3, 0, 1000:
        (seen,) = model.run({"x": np.float32(start)}).values()
        assert np.array_equal(seen, np.arange(start, 0, -1))
    assert model.run({"x": np.float32([1, 2])}, "double")["output"].tolist() == [2, 4]


@pytest.mark.parametrize("make", [models.recurrent, models.branches, models.detector])
def test_a_standalone_model_gives_the_same_bits(make, qcc):
    case = make(qcc.folder)
    path = write(qcc, "alone", case.path, f"--calibrate={case.data()}")
    model = library.compile(case.path, calibrate=case.data())
    for x in case.samples[:2]:
        assert_same(Standalone(path).run({"x": x}), model.run(x))
