"""A file that another process truncates or rewrites while qcc reads it gives an error."""

import itertools
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import Image

RELU = """module @m { method @forward(%self, %x: f32[1, 3, 8, 8]) {
    %y = relu %x
    return %y } }"""


@pytest.fixture(autouse=True)
def folder(qcc, examples, monkeypatch):
    """The working folder, with the digits model and a few samples in each format."""
    monkeypatch.chdir(qcc.folder)
    for name in ["digits.qir", "digits.safetensors"]:
        shutil.copy(examples / name, name)
    for name in ["digits.onnx", "digits.qmod"]:
        qcc.command("digits.qir", "--quantize=none", "-o", name)
    onnx.save(onnx.load("digits.onnx"), "split.onnx", save_as_external_data=True, location="w.bin")
    pixels = np.load(examples / "digits-test.npz")["pixels"][:40]
    np.save("x.npy", pixels)
    np.savez("x.npz", pixels=pixels)
    np.savez_compressed("packed.npz", pixels=pixels)
    Path("a.qconfig").write_text("qconfig 1\n")
    Path("relu.qir").write_text(RELU)
    Image.fromarray(np.arange(192, dtype=np.uint8).reshape(8, 8, 3)).save("x.png")


@pytest.mark.parametrize("change", ["truncate -s 0", "touch -d @1"], ids=["cut", "rewritten"])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("digits.qir", "digits.qir"),
        ("digits.safetensors", "digits.qir"),
        ("digits.qmod", "digits.qmod"),
        ("digits.onnx", "digits.onnx"),
        ("w.bin", "split.onnx"),
        ("a.qconfig", "digits.qir --qconfig=a.qconfig"),
        ("x.npy", "digits.qir --input=x.npy"),
        ("x.npz", "digits.qir --input=x.npz"),
        ("x.npy", "digits.qir --calibrate=x.npy"),
        ("x.npz", "digits.qir --calibrate=x.npz"),
        ("packed.npz", "digits.qir --calibrate=packed.npz"),
        ("x.png", "relu.qir --calibrate=x.png --image-mean=0,0,0 --image-std=1,1,1"),
    ],
)
def test_a_change_at_any_moment(qcc, run_meddled, name, arguments, change):
    """A new time stands for rewriting, so a run that gets past it must give the usual output."""
    command = [qcc.path, *arguments.split(), "--interpret", "--threads=1", "--output=y.npy"]
    qcc.command(*command[1:])
    original, expected = Path(name).read_bytes(), Path("y.npy").read_bytes()
    errors = []
    for at in itertools.chain(range(8), (2**n for n in itertools.count(3))):
        Path(name).write_bytes(original)
        done = run_meddled(command, name, at, f"{change} {name} && touch changed")
        if not Path("changed").exists():
            break
        Path("changed").unlink()
        if done.returncode == 0:
            assert Path("y.npy").read_bytes() == expected
        else:
            assert (done.returncode, name in done.stderr) in [(1, True), (2, True)], done.stderr
            errors.append(done.stderr)
    assert f"{name}: " in errors[0]
    assert "it changed while it was being read" in errors[0]


def test_a_file_that_is_cut_while_it_is_hashed(qcc, run_meddled):
    command = [qcc.path, "digits.onnx", "--cache-dir=cache"]
    done = run_meddled(command, "digits.onnx", 0, "truncate -s 0 digits.onnx")
    assert (done.returncode, "found an empty file" in done.stderr) == (1, True)


@pytest.mark.parametrize("options", [[], ["--map-weights"]])
def test_more_weights_files_than_descriptors(qcc, options):
    count = 100
    names = ", ".join(f"w{i}" for i in range(count))
    graph = f"g (float[2] x) => (float[2] y) {{ y = Sum(x, {names}) }}"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {graph}')
    for i in range(count):
        weight = np.full(2, i, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{i}"))
    apart = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(model, "sum.onnx", save_as_external_data=True, **apart)
    np.save("zeros.npy", np.zeros(2, np.float32))
    assert Path("w99").exists()
    subprocess.run(
        [qcc.path, "sum.onnx", "--input=zeros.npy", "--output=y.npy", *options],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
        check=True,
    )
    assert np.load("y.npy").tolist() == [4950, 4950]
