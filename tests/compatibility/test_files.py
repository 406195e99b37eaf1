"""Files that the first release wrote still open, and give what NumPy says they should.

Each was made from network.qir, calibrated on network.npz where that is needed. Never write one
again: a new version of a format gets a new file beside the old."""

import ctypes
import pickle
import platform
import re
from pathlib import Path

import numpy as np
import pytest
import tiny_decoder
from safetensors.numpy import load_file

import qcc
from inventory import BUILD, DATA, INPUTS, NETWORK, QCC, run

WEIGHTS = load_file(INPUTS / "network.safetensors")
IMAGES = np.load(DATA)["image"]
LAYERS = ("conv", "fc1", "fc2")


def rounded(x, low, high):
    """To 256 codes over a range, which is first widened to hold 0."""
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    scale = (high - low) / 255
    zero = np.rint(-low / scale)
    return ((np.rint(x / scale) + zero).clip(0, 255) - zero) * scale


def evaluate(dynamic=(), static=()):
    """Each layer's input, and last the scores, with the named layers in int8."""
    values, exact = [IMAGES.astype(np.float64)], evaluate() if static else None
    for i, name in enumerate(LAYERS):
        x, w = values[-1], WEIGHTS[f"{name}.weight"]
        w = w.reshape(len(w), -1)
        if name in dynamic:
            x = rounded(x, x.min(1, keepdims=True), x.max(1, keepdims=True))
        if name in static:
            x = rounded(x, exact[i].min(), exact[i].max())
        if name in dynamic or name in static:
            scale = abs(w).max(1, keepdims=True) / np.float32(127.5)
            w = np.rint(w * (1 / scale)).clip(-128, 127) * scale
        if name == "conv":
            windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(2, 3))
            x = windows.transpose(0, 2, 3, 1, 4, 5).reshape(len(x), 4, -1)
        y = x @ w.T + WEIGHTS[f"{name}.bias"]
        y = y.swapaxes(1, 2).reshape(len(y), -1) if name == "conv" else y
        values.append(y if name == "fc2" else np.maximum(y, 0))
    return values


FLOAT = evaluate()[-1]
DYNAMIC = evaluate(dynamic=("fc1", "fc2"))[-1]
STATIC = evaluate(static=LAYERS)[-1]


def assert_close(found, expected):
    """Quantizing changes the scores a thousand times as much as this allows."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


def unpickled(name):
    return pickle.loads((INPUTS / name).read_bytes())


def observations(name, **changes):
    return qcc.Observations({**np.load(INPUTS / name), **changes})


# ---- Models ----


@pytest.mark.parametrize(
    ("name", "quantize", "expected"),
    [
        ("network.qir", "none", FLOAT),
        ("float-1.qmod", "none", FLOAT),
        ("dynamic-1.qmod", "auto", DYNAMIC),
        ("static-1.qmod", "auto", STATIC),
        ("prepared-1.qmod", "none", FLOAT),
        ("prepared-1.qmod", "on-device", DYNAMIC),
    ],
)
def test_a_stored_model_runs(name, quantize, expected):
    model = qcc.compile(INPUTS / name, quantize=quantize)
    assert_close(model.run(image=IMAGES)["scores"], expected)


def test_a_prepared_model_keeps_the_names_of_its_methods():
    options = {"quantize": "prepare-on-device", "bundle_inputs": True, "interpret": True}
    text = qcc.compile(NETWORK, IMAGES, **options).ir
    for helper in ("reset_observers", "observe", "quantize", "quantized", "bundled_inputs"):
        assert f"method @{helper}_forward(" in text


def test_a_stored_model_keeps_its_bundled_inputs(tmp_path):
    run(QCC, INPUTS / "float-1.qmod", "--quantize=none", f"--output={tmp_path}/scores.npy")
    assert_close(np.load(tmp_path / "scores.npy"), FLOAT)


def test_a_stored_qconfig_applies():
    qconfig = INPUTS / "network-1.qconfig"
    model = qcc.compile(NETWORK, calibrate=DATA, qconfig=qconfig)
    assert_close(model(IMAGES), evaluate(static=("conv", "fc2"))[-1])


def test_a_stored_pickle_runs():
    model = unpickled("model-1.pickle")
    assert_close(model(IMAGES), STATIC)
    assert model.quantization == qcc.Quantization("static", 16, None, None)


# ---- Observations ----


def test_stored_observations_calibrate():
    stored = [observations("minmax-1.npz"), unpickled("observations-1.pickle")]
    for seen in (*stored, qcc.Observations.merge(stored)):
        assert_close(qcc.compile(NETWORK, observations=seen, qconfig="minmax")(IMAGES), STATIC)


def test_stored_histograms_calibrate():
    seen = observations("default-1.npz")
    assert_close(list(seen.ranges.values()), [(x.min(), x.max()) for x in evaluate()[:-1]])
    noise = qcc.compile(NETWORK, observations=seen)(IMAGES) - FLOAT
    assert np.linalg.norm(noise) < 1.5 * np.linalg.norm(STATIC - FLOAT)


def test_observations_with_no_version_are_of_the_first():
    arrays = dict(np.load(INPUTS / "minmax-1.npz"))
    del arrays["version"]
    assert (qcc.Observations(arrays) + observations("minmax-1.npz")).samples == 32


# ---- Newer versions ----


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("network.qir", b"qir 1", b"qir 9"),
        ("static-1.qmod", b'"qmod":"1"', b'"qmod":"9"'),
        ("network-1.qconfig", b"qconfig 1", b"qconfig 9"),
    ],
)
def test_a_newer_file_is_refused(tmp_path, name, old, new):
    path = tmp_path / name
    path.write_bytes((INPUTS / name).read_bytes().replace(old, new))
    source, qconfig = (NETWORK, path) if path.suffix == ".qconfig" else (path, None)
    with pytest.raises(qcc.UnsupportedError, match="needs a newer qcc"):
        qcc.compile(source, qconfig=qconfig)


def test_newer_observations_are_refused():
    with pytest.raises(qcc.UnsupportedError, match="needs a newer qcc"):
        qcc.compile(NETWORK, observations=observations("minmax-1.npz", version=np.array(9)))


def test_a_newer_pickle_is_refused():
    restore, (_, *state) = qcc.load(NETWORK, interpret=True).__reduce__()
    with pytest.raises(qcc.UnsupportedError, match="needs a newer qcc"):
        restore(9, *state, "something new")


# ---- Objects ----


class Array(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("shape", ctypes.c_int64 * 8),
        ("data", ctypes.c_void_p),
    )


def run_object(library):
    model, context, scores = ctypes.c_void_p(), ctypes.c_void_p(), np.zeros((16, 3), np.float32)
    error = ctypes.create_string_buffer(4096)
    image = Array(b"image", 0, 4, IMAGES.shape, IMAGES.ctypes.data)
    assert library.network_open(None, ctypes.byref(model), error) == 0, error.value
    assert library.network_context_new(model, None, ctypes.byref(context), error) == 0, error.value
    status = library.network_run(context, ctypes.byref(image), ctypes.c_size_t(1), error)
    assert status == 0, error.value
    library.network_output.restype = ctypes.POINTER(Array)
    output = library.network_output(context, ctypes.c_size_t(0)).contents
    ctypes.memmove(scores.ctypes.data, output.data, scores.nbytes)
    library.network_context_free(context)
    library.network_close(model)
    return scores


def test_a_stored_object_runs_with_this_runtime(tmp_path):
    """It holds a plan and packed weights. If those must change, see RT_ENTRY."""
    if platform.machine() != "x86_64" or " avx2 " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the object is for x86-64-v3")
    runtime, library = BUILD / "lib" / "libqcc_runtime.a", tmp_path / "network.so"
    number = re.search(r"qcc_runtime(\d+)_open", run("nm", runtime))[1]
    stored = INPUTS / f"runtime-{number}.o"
    run("cc", "-shared", "-Wl,-z,defs", stored, runtime, "-lm", "-pthread", "-o", library)
    assert_close(run_object(ctypes.CDLL(library)), STATIC)


def test_a_saved_generator():
    """It is tiny_decoder's plain form, in int8."""
    lm = qcc.generator(INPUTS / "generator-1.qgen")
    ids = lm.encode([{"role": "user", "content": "Hi"}])
    assert ids == tiny_decoder.tokenizer().encode("<|turn|>u:Hi<|end|><|turn|>a:").ids
    expected = tiny_decoder.Reference().logits(ids)
    assert np.linalg.norm(lm.sequence().feed(ids) - expected) < 0.03 * np.linalg.norm(expected)
