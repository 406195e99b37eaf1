"""Calling a compiled model: inputs, outputs, errors, threads and processes."""

import gc
import os
import re
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qcc

MIXED = b"""qir 1
module @mixed {
  attr @table: f32[3] = [10.0, 20.0, 30.0]
  method @forward(%self, %x: f32[n, 2], %ids: i64[m]) -> (%twice: f32[n, 2], %found: f32[m]) {
    %table = get_attr %self, @table
    %twice = add %x, %x
    %found = index_select %table, %ids {axis = 0}
    return %twice, %found
  }
}"""

COUNTER = b"""qir 1
module @counter {
  attr @total: f32[] = 0.0
  method @forward(%self, %step: f32[]) -> f32[] {
    %old = get_attr %self, @total
    %new = add %old, %step
    set_attr %self, @total, %new
    return %new
  }
}"""

SQUARE = b"""qir 1
module @square {
  method @forward(%self, %x: f32[n, n]) -> f32[n, n] {
    %y = matmul %x, %x
    return %y
  }
}"""

X = np.arange(6, dtype=np.float32).reshape(3, 2)
IDS = np.array([2, 0])


@pytest.fixture(scope="module")
def mixed():
    return qcc.compile(MIXED)


def test_float_matches_numpy_and_int8_is_close(digits):
    exact = qcc.compile(digits.path, quantize="none")
    np.testing.assert_allclose(exact(digits.pixels), digits.logits(digits.pixels), atol=1e-4)
    model = qcc.compile(str(digits.path))
    assert digits.sqnr(model(digits.pixels)) > 35
    assert model.quantization.kind == "dynamic"
    assert model.inputs == (qcc.Port("pixels", np.float32, ("batch", 64)),)
    assert model.layers[0] == qcc.Layer("fc1", model.layers[0].op, np.int8, 128 * 64)
    assert "(logits: float32[batch, 10]), 3 of 3 layers in int8" in repr(model)


def test_options_reach_the_library(digits, capsys):
    model = qcc.compile(
        digits.path,
        qconfig={"": "default_dynamic", "fc2": "float"},
        dims={"batch": 5},
        interpret=True,
        print_after=["inline"],
    )
    assert [layer.weight_dtype for layer in model.layers] == [np.int8, np.float32, np.int8]
    assert (model.inputs[0].shape, model.cpu) == ((5, 64), "interpreter")
    assert "method @forward" in capsys.readouterr().err


def test_inputs_go_in_order_or_by_name(mixed):
    for twice, found in (
        mixed(X, IDS),
        mixed(X, ids=IDS),
        mixed(ids=IDS, x=X),
        mixed({"ids": IDS, "x": X}),
    ):
        assert (twice.tolist(), found.tolist()) == ((2 * X).tolist(), [30, 10])
    assert list(mixed.run(X, IDS)) == ["twice", "found"]


@pytest.mark.parametrize(
    "x",
    [
        X.astype(np.float64),
        X.astype(np.float16),
        X.astype(">f4"),
        np.asfortranarray(X),
        X[::-1],
        np.broadcast_to(X[0], (4, 2)),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(3, 2),
        X[:0],
        [[1, 2], [3, 4]],
    ],
)
def test_any_layout_and_width_works(mixed, x):
    twice, found = mixed(x, IDS.astype(np.uint16))
    np.testing.assert_array_equal(twice, 2 * np.asarray(x, np.float32), strict=True)
    assert found.tolist() == [30, 10]


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((X.T, IDS), {}, "input 'x': expected f32[n, 2], found f32[2, 3]"),
        ((X[0], IDS), {}, "input 'x': expected f32[n, 2], found f32[2]"),
        ((X.astype(np.uint8), IDS), {}, "input 'x': expected float32, found uint8"),
        ((X + 1j, IDS), {}, "input 'x': expected float32, found complex64"),
        ((None, IDS), {}, "input 'x': expected float32, found object"),
        (([[1.0], [2.0, 3.0]], IDS), {}, "input 'x': expected"),
        ((np.full((1, 2), 1e300), IDS), {}, "expected float32, which cannot hold 1e+300"),
        ((X, [0.5]), {}, "input 'ids': expected int64, found float64"),
        ((X, np.array([2**63], np.uint64)), {}, "int64, which cannot hold 9223372036854775808"),
        ((np.zeros((1,) * 9, np.float32), IDS), {}, "input 'x' has"),
        ((X,), {}, "expected 2 inputs, found 1; the model takes 'x' f32[n, 2], 'ids' i64[m]"),
        ((X, IDS, X), {}, "expected 2 inputs, found 3"),
        ((X,), {"id": IDS}, "there is no input 'id'; the model takes 'x'"),
        ((X,), {"x": X}, "input 'x' is given twice"),
        ((X, [3]), {}, "index"),
    ],
)
def test_a_bad_input_says_what_was_expected(mixed, args, kwargs, message):
    with pytest.raises(qcc.Error, match=re.escape(message)) as raised:
        mixed(*args, **kwargs)
    assert isinstance(raised.value, ValueError)
    assert mixed(X, IDS)[1].tolist() == [30, 10]


@pytest.mark.parametrize(
    ("source", "options", "kind", "message"),
    [
        ("absent.onnx", {}, qcc.FileError, "absent.onnx"),
        (b"qir 1\nmodule {", {}, qcc.ModelError, "model.qir:2:8"),
        (b"", {}, qcc.ModelError, "model.onnx"),
        (7, {}, qcc.UsageError, "found int"),
        (MIXED, {"thread": 1}, qcc.UsageError, "there is no option 'thread'"),
        (MIXED, {"threads": 0}, qcc.UsageError, "for 'threads', found '0'"),
        (MIXED, {"cpu": "a\0b"}, qcc.UsageError, "NUL"),
        (MIXED, {"dynamic_shapes": {}}, qcc.UsageError, "is for a PyTorch module"),
        (MIXED, {"example_inputs": (X.T, IDS)}, qcc.DataError, "expected f32"),
    ],
)
def test_a_bad_request_raises_its_own_kind(source, options, kind, message):
    with pytest.raises(kind, match=message):
        qcc.compile(source, **options)


def test_outputs_are_the_callers():
    model = qcc.compile(MIXED)
    results = [model(X + i, IDS)[0] for i in range(4)]
    del model
    gc.collect()
    for i, twice in enumerate(results):
        twice += 1
        np.testing.assert_array_equal(twice, 2 * (X + i) + 1)


def memory_of(call):
    """What a call holds afterwards, and at most."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_inputs_are_not_copied_and_nothing_leaks(mixed):
    x = np.ones((1 << 19, 2), np.float32)
    references = sys.getrefcount(x)
    held, most = memory_of(lambda: [mixed(x, ids=IDS) and None for _ in range(20)])
    assert held < 10_000
    assert x.nbytes < most < 1.1 * x.nbytes  # The output.
    assert sys.getrefcount(x) == references


def test_tensors_give_tensors(mixed):
    torch = pytest.importorskip("torch")
    x = torch.tensor(X)
    for given in (x, x.clone().requires_grad_(), x.bfloat16(), x.double(), x.T.contiguous().T):
        twice, found = mixed(given, ids=torch.tensor(IDS))
        assert torch.equal(twice, 2 * x)
        assert found.tolist() == [30, 10]
    big = torch.ones(1 << 19, 2)
    assert memory_of(lambda: mixed(big, IDS))[1] < 1.1 * big.nbytes


@pytest.mark.parametrize("interpret", [False, True])
def test_many_threads_share_a_model(interpret):
    model = qcc.compile(SQUARE, interpret=interpret, threads=2)
    inputs = [np.full((i % 23 + 1,) * 2, i, np.float32) for i in range(200)]
    with ThreadPoolExecutor(8) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            np.testing.assert_array_equal(y, x @ x)


def test_runs_that_write_state_take_turns():
    model = qcc.compile(COUNTER)
    with ThreadPoolExecutor(8) as pool:
        totals = sorted(map(float, pool.map(model, [1.0] * 2000)))
    assert totals == list(range(1, 2001))


def test_other_threads_run_during_a_call():
    model, x = qcc.compile(SQUARE, threads=1), np.ones((512, 512), np.float32)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Python itself now never takes the GIL from this thread.
    try:
        other.start()
        go.set()
        assert any(model(x) is not None and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("interpret", [False, True])
def test_a_forked_child_can_call_while_its_parent_does(interpret):
    model = qcc.compile(SQUARE, threads=2, interpret=interpret)
    x = np.ones((16, 16) if interpret else (256, 256), np.float32)
    model(x)
    with ThreadPoolExecutor(1) as pool:
        busy = pool.map(model, [x] * 50)
        child = os.fork()
        if child == 0:
            try:
                os._exit(int((model(x) != len(x)).any()))
            finally:
                os._exit(2)
        assert all((y == len(x)).all() for y in busy)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("interpret", [False, True])
def test_an_input_too_short_for_the_output_is_bad_data(interpret):
    source = b"""qir 1
    module @m {
      method @forward(%self, %x: f32[n]) {
        %y = narrow %x {axis = 0, start = 3, size = n - 3}
        return %y
      }
    }"""
    model = qcc.compile(source, interpret=interpret)
    assert model([1, 2, 3, 4]).tolist() == [4]
    with pytest.raises(qcc.DataError):
        model([1])
