"""The Python package with a GPU."""

import pickle
import sys

import numpy as np
import pytest

import mock_torch as torch
import models
import qcc
from graphs import floats, parse
from standalone_model import assert_same

SCALE = parse(
    """g (float[n, 3] x, int64[n] i) => (y, z) {
    a = Relu(x) y = Mul(a, x) z = Gather(table, i) }""",
    table=floats(5),
).SerializeToString()
X, INDICES = floats(4, 3), np.array([4, 0, 2, 2])


@pytest.mark.parametrize(
    ("level", "quantize", "qconfig"),
    [("sm_80", "dynamic", "compact"), ("sm_90a", "dynamic", "default"), ("sm_90a", "none", None)],
)
def test_a_decoder_with_a_past_gives_the_cpus_bits(level, quantize, qconfig):
    source = models.decoder().SerializeToString()
    cpu = qcc.compile(source, quantize=quantize, qconfig=qconfig)
    gpu = qcc.compile(source, quantize=quantize, qconfig=qconfig, cpu=level)
    assert (cpu.device, gpu.device, gpu.cpu) == ("cpu", "cuda:0", level)
    for inputs in [models.prompt(2, 3), models.prompt(1, 127)]:
        for _ in range(4):
            outputs = gpu.run(inputs)
            assert_same(outputs, cpu.run(inputs))
            inputs = models.next_step(outputs)


def test_a_pickle_forgets_the_device():
    model = qcc.compile(SCALE, device="cuda")
    restored = pickle.loads(pickle.dumps(model))
    assert (model.device, restored.device) == ("cuda:0", "cpu")
    assert_same(restored.run(X, INDICES), model.run(X, INDICES))


def test_errors_have_their_classes(monkeypatch):
    with pytest.raises(qcc.UnsupportedError, match="no device 'cuda:7'"):
        qcc.compile(SCALE, device="cuda:7")
    model = qcc.compile(SCALE, device="cuda")
    with monkeypatch.context() as patch, pytest.raises(qcc.OutOfMemoryError, match="cannot hold"):
        patch.setenv("QCC_EMULATED_MEMORY", "0")
        model(X, INDICES)
    with pytest.raises(qcc.DataError, match="index 5 is out of range"):
        model(X, INDICES + 1)
    assert_same(model.run(X, INDICES), qcc.compile(SCALE).run(X, INDICES))


# ---- CUDA tensors ----


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", torch)
    return qcc.compile(SCALE, device="cuda")


def on_host(outputs):
    return {name: y.numpy(force=True) for name, y in outputs.items()}


def expected(x, indices):
    return {"y": np.maximum(x, 0) * x, "z": floats(5)[indices]}


@pytest.mark.parametrize("rows", [4, 0])
@pytest.mark.parametrize(
    ("x_type", "index_type"), [("float32", "int64"), ("float16", "int32"), ("float64", "uint8")]
)
def test_tensors_give_tensors(model, x_type, index_type, rows):
    x, indices = X[:rows].astype(x_type), INDICES[:rows].astype(index_type)
    outputs = model.run(torch.Tensor(x), i=torch.Tensor(indices))
    assert_same(on_host(outputs), expected(np.float32(x), indices))


def test_tensors_stay_on_the_gpu_and_mix_with_arrays(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(torch.Tensor, "numpy")
        patch.delattr(torch, "from_numpy")
        outputs = model.run(torch.Tensor(X), INDICES.tolist())
    assert_same(on_host(outputs), expected(X, INDICES))


@pytest.mark.parametrize(("handle", "waits"), [(0, 0), (5, 1)])
def test_a_run_waits_for_any_stream_but_the_default(model, monkeypatch, handle, waits):
    monkeypatch.setattr(torch, "stream", torch.Stream(handle))
    model(torch.Tensor(X), INDICES)
    assert torch.stream.waits == waits


def test_wrong_tensors_are_refused(model):
    x = torch.Tensor(X)
    for inputs, message in [
        ((x,), "'i'"),
        ((torch.Tensor(X.T), INDICES), r"found f32\[3, 4\]"),
        ((torch.Tensor(X.reshape(4, 3, *[1] * 7)), INDICES), "impossible rank"),
        ((torch.Tensor(np.int32(X)), INDICES), "expected float32, found int32"),
        ((x, torch.Tensor(INDICES + 1)), "index 5 is out of range"),
    ]:
        with pytest.raises(qcc.Error, match=message):
            model(*inputs)


@pytest.mark.parametrize("options", [{"device": "cuda", "block": "op:Relu"}, {"device": "cpu"}])
def test_tensors_are_copied_for_the_cpu(model, options):
    outputs = qcc.compile(SCALE, **options).run(torch.Tensor(X), torch.Tensor(INDICES))
    assert_same(on_host(outputs), expected(X, INDICES))
