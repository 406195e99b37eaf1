"""Ctrl-C during a call."""

import contextlib
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qcc

PRODUCTS = 1000
# Raises a matrix to a power, and counts the runs that finish.
POWER = "\n".join(
    [
        "module @power {\n attr @runs: f32[] = 0.0",
        "method @forward(%self, %p0: f32[n, n]) {",
        *(f"%p{i + 1} = matmul %p{i}, %p0" for i in range(PRODUCTS)),
        "%old = get_attr %self, @runs\n %new = add %old, 1.0\n set_attr %self, @runs, %new",
        f"return %p{PRODUCTS}, %new\n }}\n}}",
    ]
).encode()


def eye(size):
    return np.eye(size, dtype=np.float32)


@pytest.fixture
def model():
    return qcc.compile(POWER, quantize="none", threads=1)


@contextlib.contextmanager
def ctrl_c_during_a_run(handler):
    """The sender needs the GIL, which this thread now gives up only by starting a run."""
    previous, interval = signal.signal(signal.SIGINT, handler), sys.getswitchinterval()
    ready = threading.Event()
    sender = threading.Thread(target=lambda: ready.wait() and signal.raise_signal(signal.SIGINT))
    sys.setswitchinterval(1000)
    sender.start()
    ready.set()
    try:
        yield
    finally:
        sender.join()
        sys.setswitchinterval(interval)
        signal.signal(signal.SIGINT, previous)


def test_a_run_stops_and_the_model_goes_on(model):
    large = eye(2048)  # Minutes of work, were it to finish.
    for finished in 1, 2:
        power, runs = model(eye(2))
        assert np.array_equal(power, eye(2)) and runs == finished
        with pytest.raises(KeyboardInterrupt), ctrl_c_during_a_run(signal.default_int_handler):
            model(large)


def test_a_handler_that_returns_is_called_once_and_the_call_succeeds(model):
    calls, x = [], eye(128)
    with ctrl_c_during_a_run(lambda *_: calls.append(model(eye(1))[0].item())):
        power, _ = model(x)
    assert np.array_equal(power, x) and calls == [1]
    assert model(eye(1))[1] == 3


def test_an_ignored_signal_stays_ignored(model):
    x = eye(128)
    with ctrl_c_during_a_run(signal.SIG_IGN):
        assert model(x)[1] == 1


def test_another_threads_call_goes_on(model):
    other, large = qcc.compile(POWER, quantize="none", threads=1), eye(2048)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(other, eye(256))
        with pytest.raises(KeyboardInterrupt), ctrl_c_during_a_run(signal.default_int_handler):
            model(large)
        power, runs = call.result()
    assert np.array_equal(power, eye(256)) and runs == 1
