"""Takes turns compiling with qcc and with Numba: beside_numba.py FIRST RTLD_LOCAL|RTLD_GLOBAL"""

import ctypes
import os
import sys

import numpy as np

first, scope = sys.argv[1], getattr(os, sys.argv[2])
x = np.load("x.npy")


def use_qcc(turn):
    import qcc

    ctypes.CDLL(f"{qcc.__path__[0]}/lib/libqcc.so.0", scope)
    model = qcc.compile("model.onnx", calibrate=x, optimize=turn)
    return lambda: np.save("y.npy", model(x))


def use_numba(turn):
    import llvmlite.binding
    import numba

    ctypes.CDLL(f"{llvmlite.binding.__path__[0]}/libllvmlite.so", scope)
    scaled = numba.njit(lambda values: values * np.float32(turn))
    scaled(x)
    return lambda: np.testing.assert_array_equal(scaled(x), x * turn)


users = [use_qcc, use_numba] if first == "qcc" else [use_numba, use_qcc]
compiled = [use(turn) for turn in (1, 2) for use in users]
for call in compiled:
    call()
