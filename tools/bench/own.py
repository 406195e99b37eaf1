"""qcc as a contender: with its defaults, and with dimensions left free."""

import functools
import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import cache
import qcc
import samples
from catalog import LENGTH, Family, Model
from contender import Setup
from model_files import qcc_file
from samples import Array, Inputs

BUILD = Path(qcc.__file__).parents[2]  # The package is imported from BUILD/python.


class Session:
    def __init__(self, setup: Setup) -> None:
        quantize = "auto" if setup.int8 else "none"
        self._model = qcc.compile(setup.path, quantize=quantize, threads=setup.threads or None)

    def run(self, inputs: Inputs) -> Array:
        output: Array = self._model(inputs)
        return output

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        return functools.partial(self._model, *(inputs[port.name] for port in self._model.inputs))


@functools.cache
def build_id() -> str:
    return hashlib.sha256((BUILD / "lib" / "libqcc.so").read_bytes()).hexdigest()[:12]


@functools.cache
def commit() -> str:
    """That of the checkout which holds the build. Empty if there is none."""
    if not shutil.which("git"):
        return ""
    command = ["git", "rev-parse", "--short", "HEAD"]
    return subprocess.run(command, cwd=BUILD, capture_output=True, text=True).stdout.strip()


def _command(*arguments: str | Path, cache_home: Path | None = None) -> str:
    """Without `cache_home` it starts from an empty cache, and so with nothing of an older build."""
    with cache.scratch() as empty:
        caches = {"QCC_CACHE_DIR": "", "XDG_CACHE_HOME": str(cache_home or empty)}
        done = subprocess.run(
            [BUILD / "bin" / "qcc", *arguments],
            env=os.environ | caches,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if done.returncode:
        raise RuntimeError(done.stderr.strip() or f"qcc exited with {done.returncode}")
    return done.stdout


def _saved(model: Model, variant: str, file_name: str, *arguments: str | Path) -> Path:
    """What `qcc -o` writes. It is kept until qcc changes."""

    def write(folder: Path) -> None:
        folder.mkdir()
        _command(*arguments, "-o", folder / file_name)

    for folder in cache.FOLDER.glob(f"{model.name}.qcc-*"):
        if build_id() not in folder.name:
            shutil.rmtree(folder, ignore_errors=True)
    return cache.cached(model, f".qcc-{build_id()}-{variant}", write) / file_name


def version() -> str:
    return qcc.__version__


def model_file(model: Model, int8: bool) -> Path:
    """Dynamic quantization is left to each session, as it is quick."""
    if not int8 or model.family is not Family.CNN:
        return qcc_file(model)
    data = samples.calibration_file(model)
    return _saved(model, "static", "model.qmod", qcc_file(model), f"--calibrate={data}")


def standalone_file(model: Model, winograd: bool) -> Path:
    example = samples.batch_file(model, 1, LENGTH if model.reads_text else 0)
    arguments: list[str | Path] = [model_file(model, True), f"--input={example}"]
    if winograd:
        return _saved(model, "standalone", "model.so", *arguments)
    return _saved(model, "no-winograd", "model.so", *arguments, "--no-winograd")


def start_up(setup: Setup, inputs_file: Path) -> dict[str, float]:
    """Through the command, which uses the cache by default."""
    flags = ["--json", f"--threads={setup.threads}", f"--input={inputs_file}"]
    found = json.loads(_command(setup.path, *flags, cache_home=setup.cache))
    seconds = (found["compile_ms"] + found["first_run_ms"]) / 1000
    return {"seconds": seconds, "mebibytes": found["peak_rss_mb"]}


def multiply_adds(model: Model, inputs_file: Path) -> int:
    flags = ["--quantize=none", "--profile", "--json", f"--input={inputs_file}"]
    kernels = json.loads(_command(qcc_file(model), *flags))["kernels"]
    return sum(kernel["multiply_adds"] for kernel in kernels)


open_session = Session
