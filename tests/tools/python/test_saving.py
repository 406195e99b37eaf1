"""Saving, loading, printing and pickling."""

import pickle
import platform
import shutil
import subprocess
import sys

import numpy as np
import onnx.parser
import pytest

import qcc

OPTIONS = [
    {},
    {"quantize": "none"},
    {"dims": {"batch": 450}, "optimize": 0},
    {"block": "node:fc2"},
    {"qconfig": {"fc1": "float"}, "calibrate": np.eye(64) * 16},
]


@pytest.mark.parametrize("name", ["model.qmod", "model.qir"])
def test_a_saved_model_loads_and_suits_the_command(digits, tmp_path, name):
    example = digits.pixels.astype(np.float64)
    model = qcc.compile(digits.path, example, calibrate=digits.pixels, bundle_inputs=True)
    model.save(tmp_path / name)
    expected = model(digits.pixels)
    np.testing.assert_array_equal(qcc.load(tmp_path / name)(digits.pixels), expected)
    # It runs on the example inputs, which were saved too.
    command = [sys.executable, "-m", "qcc", name, "--output=y.npy"]
    subprocess.run(command, cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"min_sqnr": 20}, {"quantize": "prepare-on-device"}, {"calibrate": np.eye(64) * 16}],
)
def test_example_inputs_are_stored_only_when_asked(digits, tmp_path, options):
    secret = np.random.default_rng(0).uniform(0, 16, (4, 64)).astype(np.float32)
    model = qcc.compile(digits.path, secret, **options)
    for name in ("m.qmod", "m.qir", "m.o"):
        model.save(tmp_path / name)
    for stored in (pickle.dumps(model), *(path.read_bytes() for path in tmp_path.iterdir())):
        assert secret[0].tobytes() not in stored
    assert "bundled_inputs" not in model.ir
    asked = qcc.compile(digits.path, secret, bundle_inputs=True, **options)
    assert secret.tobytes() in pickle.dumps(asked)


def test_example_inputs_leave_the_bundled_ones_alone(digits, tmp_path):
    bundled = digits.pixels[:4]
    prepared = qcc.compile(digits.path, bundled, bundle_inputs=True, quantize="prepare-on-device")
    prepared.save(tmp_path / "m.qmod")
    assert bundled.tobytes() in pickle.dumps(qcc.compile(tmp_path / "m.qmod", digits.pixels[4:8]))


def test_example_inputs_serve_on_device_quantization(digits, tmp_path):
    qcc.compile(digits.path, quantize="prepare-on-device").save(tmp_path / "m.qmod")
    model = qcc.compile(tmp_path / "m.qmod", digits.pixels, quantize="on-device")
    assert model.quantization.kind == "on-device"


def test_bundling_needs_example_inputs(digits):
    with pytest.raises(qcc.UsageError, match="needs example_inputs"):
        qcc.compile(digits.path, bundle_inputs=True)


def test_loading_adds_no_quantization(digits):
    assert {layer.weight_dtype.name for layer in qcc.load(digits.path).layers} == {"float32"}


def test_a_failure_to_save_is_an_exception(digits, tmp_path):
    model = qcc.compile(digits.path)
    with pytest.raises(OSError, match="absent"):
        model.save(tmp_path / "absent" / "model.qmod")
    with pytest.raises(qcc.UsageError, match=r"ends in .*\.qmod"):
        model.save(tmp_path / "model.pt")


def test_the_ir_is_the_quantized_model_without_its_weights(digits):
    text = qcc.compile(digits.path, calibrate=digits.pixels).ir
    assert text.count("linear_int8") == 3
    assert "constant ... : i8[128, 64]" in text


@pytest.mark.parametrize("options", OPTIONS)
def test_a_pickle_needs_no_file(digits, examples, tmp_path, options):
    copy = shutil.copytree(
        examples,
        tmp_path / "copy",
        ignore=lambda _, names: [n for n in names if "digits." not in n],
    )
    model = qcc.compile(copy / "digits.qir", **options)
    pickled = pickle.dumps(model)
    shutil.rmtree(copy)
    restored = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    np.testing.assert_array_equal(restored(digits.pixels), model(digits.pixels))
    for fact in ("inputs", "outputs", "layers", "kernels", "quantization"):
        assert getattr(restored, fact) == getattr(model, fact)


def test_a_damaged_pickle_is_refused(digits):
    pickled = bytearray(pickle.dumps(qcc.compile(digits.path)))
    pickled[len(pickled) // 2] ^= 1
    with pytest.raises(qcc.ModelError, match="checksum"):
        pickle.loads(pickled)


def test_a_model_may_come_from_memory(tmp_path):
    proto = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    )
    qcc.compile(proto).save(tmp_path / "model.qmod")
    for source in (proto, proto.SerializeToString(), (tmp_path / "model.qmod").read_bytes()):
        assert qcc.compile(source)([1.0, -2.0]).tolist() == [-1, 2]


@pytest.mark.parametrize("start", ["", "\ufeff", "# A comment\r\n", "\n qir 1\n"])
def test_qir_in_memory_is_known_however_it_starts(start):
    text = "module @m { method @forward(%self, %x: f32[2]) {\n %y = neg %x\n return %y\n} }"
    assert qcc.compile((start + text).encode())([1.0, -2.0]).tolist() == [-1, 2]


def test_the_cache_spares_a_second_calibration(digits, tmp_path):
    heard, models = [], []
    options = {"calibrate": digits.data, "cache": True, "cache_dir": tmp_path / "cache"}
    for _ in range(2):
        heard.clear()
        models.append(qcc.compile(digits.path, progress=lambda *a: heard.append(a), **options))
        assert bool(heard) == (len(models) == 1)
    assert models[1].quantization == models[0].quantization
    np.testing.assert_array_equal(models[1](digits.pixels), models[0](digits.pixels))


def test_a_pickle_is_compiled_for_the_cpu_at_hand(digits):
    plainest = "x86-64" if platform.machine() == "x86_64" else "generic"
    copy = pickle.loads(pickle.dumps(qcc.compile(digits.path, cpu=plainest)))
    assert copy.cpu == qcc.compile(digits.path).cpu
