"""Fixtures for the Python tests, which check the qcc command against outside implementations."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("QCC_BIN", ROOT / "build" / "bin")).resolve()

# The build's Python package, for the tests and for the processes that they start.
PACKAGES = str(BIN.parent / "python")
sys.path.insert(0, PACKAGES)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [PACKAGES, os.environ.get("PYTHONPATH")]))

# A folder that cannot be made, so that no test depends on what ran before it.
os.environ["QCC_CACHE_DIR"] = os.devnull
# No test may reach a real GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


class Qcc:
    """The qcc command, with its files in one test's own folder."""

    def __init__(self, folder):
        self.folder = folder
        self.path = BIN / "qcc"

    def command(self, *arguments, status=0):
        """Runs qcc, checks its exit status, and returns the finished process."""
        done = subprocess.run(
            [self.path, *arguments], capture_output=True, text=True, errors="replace", timeout=300
        )
        assert done.returncode == status, f"qcc exited with {done.returncode}:\n{done.stderr}"
        return done

    def run(self, model, inputs, *options):
        """Runs a model on a dict of arrays, and returns its outputs by name, in order."""
        source, target = self.folder / "inputs.npz", self.folder / "outputs.npz"
        target.unlink(missing_ok=True)
        if inputs:
            np.savez(source, **inputs)
            options = (f"--input={source}", *options)
        self.command(model, f"--output={target}", *options)
        with np.load(target) as outputs:
            return dict(outputs)


@pytest.fixture
def qcc(tmp_path):
    return Qcc(tmp_path)


@pytest.fixture(scope="session")
def build_preload(tmp_path_factory):
    """Compiles a file of tools/qcc/Inputs into a library for LD_PRELOAD."""

    def build(name):
        library = tmp_path_factory.mktemp("preload") / "preload.so"
        source = ROOT / "tests" / "tools" / "qcc" / "Inputs" / name
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        return library

    return build


@pytest.fixture(scope="session")
def run_meddled(build_preload):
    """Runs a command, and a shell's line just after its use number `at` of the file at `path`."""
    library = build_preload("meddle.c")

    def run(command, path, at, line):
        settings = {"LD_PRELOAD": library, "MEDDLE_FILE": path, "MEDDLE_AT": at, "MEDDLE_BY": line}
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture
def emulator(monkeypatch):
    """Gives the processes that a test starts an emulated GPU, and returns its driver's path."""
    path = BIN.parent / "tests" / "gpu" / "libcuda.so.1"
    assert path.exists(), "the GPU emulator is not built"
    monkeypatch.setenv("LD_PRELOAD", str(path))
    return path


@pytest.fixture
def examples():
    return ROOT / "docs" / "examples"
