"""The qcc command with a GPU, and the files that it writes for one."""

import json
import re
import subprocess

import numpy as np
import pytest

import models
from standalone_model import ModelError, Standalone, assert_same, write


@pytest.fixture
def digits(examples):
    return examples / "digits.qir"


@pytest.fixture
def pixels(examples):
    return {"pixels": np.load(examples / "digits-test.npz")["pixels"][:20]}


@pytest.fixture
def broken_driver(tmp_path, monkeypatch):
    """A file that comes before any real driver, and that cannot be loaded."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    path = tmp_path / "libcuda.so.1"
    path.touch()
    return path


def tool(*command):
    return subprocess.check_output(command, text=True)


# ---- Running ----


def test_the_summary_and_profile_name_the_gpu_and_its_kernels(qcc, emulator, digits):
    text = qcc.command(digits, "--device=cuda", "--profile").stdout
    assert re.search(r"kernels +\d+ for sm_90a, on cuda:0", text)
    assert re.search(r"fc1 +contraction +1x128 +split mma", text)


def test_json_has_the_gpus_times(qcc, emulator, digits):
    options = ["--json", "--bench", "--profile", "--dim=batch=2"]
    found = json.loads(qcc.command(digits, "--cpu=sm_80", *options).stdout)
    assert (found["device"], found["cpu"]) == ("cuda:0", "sm_80")
    assert found["runs"] > 1 and 0 < found["min_ms"] <= found["median_ms"]
    work = [kernel["multiply_adds"] for kernel in found["kernels"] if kernel["multiply_adds"]]
    assert work == [2 * 64 * 128, 2 * 128 * 64, 2 * 64 * 10]
    assert all(kernel["median_ms"] > 0 for kernel in found["kernels"])


def test_verifying_runs_the_gpus_code(qcc, emulator, digits, monkeypatch):
    verdicts = qcc.command(digits, "--device=cuda", "--verify").stderr
    assert re.search("machine code +the same", verdicts)
    monkeypatch.setenv("QCC_EMULATED_MEMORY", "100")
    assert "cannot hold" in qcc.command(digits, "--device=cuda", "--verify", status=1).stderr


def test_quantizing_on_the_device(qcc, emulator, digits, pixels):
    prepared = qcc.folder / "prepared.qmod"
    np.savez(qcc.folder / "example.npz", **pixels)
    example = f"--input={qcc.folder / 'example.npz'}"
    qcc.command(digits, "--quantize=prepare-on-device", example, "--bundle-inputs", "-o", prepared)
    found = qcc.run(prepared, pixels, "--device=cuda", "--quantize=on-device")
    assert_same(found, qcc.run(digits, pixels))


def test_the_cache_keeps_devices_apart(qcc, emulator, digits, pixels, monkeypatch):
    monkeypatch.setenv("QCC_CACHE_DIR", str(qcc.folder / "cache"))
    expected = qcc.run(digits, pixels)
    for device in ["cuda", "cuda", "cpu"]:
        assert_same(qcc.run(digits, pixels, f"--device={device}"), expected)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:0x", "cpu:0"])
def test_a_device_may_be_misspelt(qcc, digits, name):
    assert "cpu, cuda or cuda:N" in qcc.command(digits, f"--device={name}", status=2).stderr


# ---- With no driver ----


def test_only_running_on_a_gpu_needs_a_driver(qcc, digits, broken_driver):
    assert "needs NVIDIA's driver" in qcc.command(digits, "--device=cuda", status=1).stderr
    qcc.command(digits)
    qcc.command(digits, "--device=cuda", "--interpret")
    qcc.command(digits, "--device=cuda", "-o", qcc.folder / "digits.o")


def test_a_driver_may_be_too_old(qcc, digits, broken_driver):
    tool("cc", "-shared", "-xc", "/dev/null", "-o", broken_driver)
    assert "this one lacks cu" in qcc.command(digits, "--device=cuda", status=1).stderr


@pytest.mark.parametrize("level", ["native", "sm_86", "sm_90a"])
def test_ptx_is_written_with_no_driver(qcc, digits, broken_driver, level):
    qcc.command(digits, f"--cpu={level}", "-o", qcc.folder / "digits.ptx")
    text = (qcc.folder / "digits.ptx").read_text()
    assert f".target {level.replace('native', 'sm_80')}\n" in text
    assert re.search(r"\bmma\.sync\S*\.s32\.u8\.s8", text)
    assert ("wgmma" in text) == (level == "sm_90a")


# ---- Standalone models ----


def test_a_shared_library_needs_only_the_driver(qcc, emulator):
    model, inputs = models.write(qcc, "residual", "static")
    library = qcc.folder / "residual.so"
    qcc.command(model, "--device=cuda", "-o", library)
    assert set(re.findall(r"NEEDED.*\[(\w+)", tool("readelf", "-dW", library))) <= {
        "libc",
        "libdl",
        "libm",
        "libpthread",
    }
    assert not re.search(r"\b(cu[A-Z]|LLVM)", tool("nm", "-D", library))
    assert_same(Standalone(library).run(inputs), qcc.run(model, inputs))


def test_an_object_quantizes_on_the_gpu(qcc, emulator, digits, pixels):
    options = ["--cpu=sm_80", "--quantize=prepare-on-device"]
    model = Standalone(write(qcc, "device", digits, *options, example=pixels))
    model.run({}, "reset_observers_forward")
    model.run(pixels, "observe_forward")
    model.run(pixels, "quantize_forward")
    assert_same(model.run(pixels, "quantized_forward"), qcc.run(digits, pixels))
    model.function("close")(model.model)


def test_an_object_reports_its_errors(qcc, emulator, monkeypatch):
    model, inputs = models.write(qcc, "decoder", "dynamic")
    library = write(qcc, "decoder", model, "--cpu=sm_90a")
    with pytest.raises(ModelError, match="index 50 is out of range"):
        Standalone(library).run(inputs | {"ids": np.full_like(inputs["ids"], 50)})
    monkeypatch.setenv("QCC_EMULATED_GPU", "89")
    with pytest.raises(ModelError, match="is an sm_89, and cannot run code for sm_90a"):
        Standalone(library)


def test_only_a_gpus_object_links_the_cuda_code(qcc, emulator, digits):
    runtime = qcc.path.parents[1] / "lib" / "libqcc_runtime.a"
    path, library = qcc.folder / "digits.o", qcc.folder / "linked.so"
    for device in ["cpu", "cuda"]:
        qcc.command(digits, f"--device={device}", "-o", path)
        tool("cc", "-shared", "-Wl,--gc-sections", path, runtime, "-o", library)
        assert (b"libcuda" in library.read_bytes()) == (device == "cuda")
    qcc.command(digits, "-o", qcc.folder / "whole.so")
    assert b"libcuda" not in (qcc.folder / "whole.so").read_bytes()
