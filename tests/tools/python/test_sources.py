"""A model leaves its files alone, and does not depend on them."""

import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import qcc

# In a process of its own, since reading a mapped file that has been cut short ends the process.
REWRITE = """
import sys
from pathlib import Path
import numpy as np
import qcc

x = np.eye(64, dtype=np.float32)
options = {"quantize": sys.argv[2], "cache": True, "cache_dir": "cache"}
expected = qcc.compile(sys.argv[1], **options)(x)
models = [qcc.compile(sys.argv[1], **options, interpret=flag) for flag in (False, True)]
for truncates in (False, True):
    for path in filter(Path.is_file, Path().rglob("*")):
        path.write_bytes(b"" if truncates else bytes(path.stat().st_size))
    for model in models:
        np.testing.assert_array_equal(model(x), expected)
        model.save("../again.qmod")
        np.testing.assert_array_equal(qcc.load("../again.qmod")(x), expected)
"""

NAMES = ["digits.qir", "digits.qmod", "digits.onnx", "split.onnx"]


@pytest.fixture
def folder(examples, tmp_path, monkeypatch):
    """The working folder, with the digits model in each format."""
    path = tmp_path / "work"
    path.mkdir()
    monkeypatch.chdir(path)
    for name in ["digits.qir", "digits.safetensors"]:
        shutil.copy(examples / name, path)
    for name in ["digits.onnx", "digits.qmod"]:
        qcc.load("digits.qir").save(name)
    onnx.save(onnx.load("digits.onnx"), "split.onnx", save_as_external_data=True, location="data")
    return path


@pytest.mark.parametrize("mode", ["none", "dynamic"])
@pytest.mark.parametrize("name", NAMES)
def test_a_model_outlasts_the_rewriting_of_its_files(folder, name, mode):
    subprocess.run([sys.executable, "-c", REWRITE, name, mode], check=True)


@pytest.mark.parametrize("name", ["digits.qir", "digits.qmod", "split.onnx"])
def test_weights_stay_mapped_only_when_asked(folder, digits, name):
    outputs = []
    for is_asked in (False, True):
        model = qcc.load(name, map_weights=is_asked)
        outputs.append(model(digits.pixels).tobytes())
        assert (str(folder) in Path("/proc/self/maps").read_text()) == is_asked
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("name", NAMES)
def test_saving_does_not_replace_the_source(folder, monkeypatch, name):
    before = Path(name).read_bytes()
    models = [qcc.compile(name, cache=True, cache_dir="cache") for _ in range(2)]
    monkeypatch.chdir("..")
    for model in models:  # The second is from the cache.
        with pytest.raises(qcc.UsageError, match="was read from this file"):
            model.save(folder / name)
    assert (folder / name).read_bytes() == before


def test_saving_does_not_replace_a_qconfig_that_was_read(folder):
    Path("a.qconfig").write_text("qconfig 1\n")
    with pytest.raises(qcc.UsageError, match="reads this file"):
        qcc.compile("digits.qir", qconfig="a.qconfig").save("a.qconfig")


def test_a_report_does_not_replace_weights(folder, digits):
    onnx.save(onnx.load("digits.onnx"), "m.onnx", save_as_external_data=True, location="m.txt")
    with pytest.raises(qcc.UsageError, match="was read from this file"):
        qcc.compile("m.onnx").report(digits.pixels[:2]).save("m.txt")


def test_a_report_is_not_made_against_another_model(folder, digits):
    model = qcc.compile("digits.onnx", digits.pixels)
    qcc.compile("digits.qir").save("digits.onnx")
    with pytest.raises(qcc.ModelError, match="has changed since"):
        model.report()
