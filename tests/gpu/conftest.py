"""Loads the emulator into this process, which must be done before qcc is imported."""

import ctypes
import os
from pathlib import Path

BIN = Path(os.environ.get("QCC_BIN", Path(__file__).parents[2] / "build" / "bin")).resolve()

ctypes.CDLL(BIN.parent / "tests" / "gpu" / "libcuda.so.1", ctypes.RTLD_GLOBAL)
