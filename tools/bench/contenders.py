"""Sets up qcc and its peer for the same work."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import libqcc
import peer_ort
import samples
from catalog import Family, Model
from model_files import qcc_file
from samples import Array, Inputs


class Session(Protocol):
    def run(self, inputs: Inputs) -> Array:
        """Returns the first output."""

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        """Returns the call to be timed."""


def _qcc_options(model: Model, int8: bool, threads: int) -> dict[str, str]:
    options = {"threads": str(threads)} if threads else {}
    if not int8:
        options["quantize"] = "none"
    elif model.family is Family.CNN:
        options["calibrate"] = str(samples.calibration_file(model))
    return options


class Qcc:
    """One build of qcc. It always runs with its defaults, and with dimensions left free."""

    def __init__(self, build: Path) -> None:
        self.library = libqcc.Library(build)
        self._command = build / "bin" / "qcc"

    def session(self, model: Model, int8: bool, threads: int = 0) -> libqcc.Session:
        return libqcc.Session(self.library, qcc_file(model), _qcc_options(model, int8, threads))

    def command(self, model: Model, *arguments: str) -> Any:
        """Runs the model in int8 in a process of its own, and returns what --json prints."""
        options = [f"--{name}={value}" for name, value in _qcc_options(model, True, 0).items()]
        done = subprocess.run(
            [self._command, qcc_file(model), "--json", *options, *arguments],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(done.stderr.strip() or f"qcc exited with {done.returncode}")
        return json.loads(done.stdout)


def peer_session(model: Model, int8: bool, threads: int = 0) -> Session:
    path = peer_ort.int8_file(model) if int8 else peer_ort.float_file(model)
    return peer_ort.Session(path, threads)
