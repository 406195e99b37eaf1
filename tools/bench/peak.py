"""This CPU's int8 peak: the loop in peak.c, timed like any contender."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

STEPS = 5_000_000  # Some milliseconds, beside which waking a thread is nothing.


class Loop:
    def __init__(self) -> None:
        compiler, source = shlex.split(os.environ.get("CC", "cc")), Path(__file__).with_suffix(".c")
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/peak.so"
            flags = ["-O2", "-march=native", "-shared", "-fPIC"]
            subprocess.run([*compiler, *flags, source, "-o", path], check=True)
            library = ctypes.CDLL(path)
        library.peak_instruction.restype = ctypes.c_char_p
        self.instruction: str = library.peak_instruction().decode()
        self._run = library.peak_run
        self._run.argtypes, self._run.restype = [ctypes.c_int64], ctypes.c_int64
        self.multiply_adds: int = self._run(1) * STEPS  # For each thread, in one call.

    def bind(self, threads: int) -> Callable[[], object]:
        pool = ThreadPoolExecutor(threads)
        return lambda: list(pool.map(self._run, [STEPS] * threads))
