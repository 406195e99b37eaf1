"""Runs a model.so that qcc wrote, through the functions of its header."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

from contender import Setup
from samples import Array, Inputs

MAX_RANK = 8
DTYPES = [np.dtype(name) for name in ("f4", "i1", "u1", "i4", "i8", "bool", "f8")]


class _Options(ctypes.Structure):
    _fields_ = (("threads", c_int), ("callbacks", c_void_p * 5))


class _Array(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("data", c_void_p),
    )


def _describe(name: str, array: Array) -> _Array:
    assert array.flags.c_contiguous
    dtype = DTYPES.index(array.dtype)
    return _Array(name.encode(), dtype, array.ndim, array.shape, array.ctypes.data)


class Session:
    """It lasts as long as the process."""

    def __init__(self, setup: Setup) -> None:
        self._library = ctypes.CDLL(str(setup.path))
        self._library.model_output.restype = POINTER(_Array)
        model, self._context = c_void_p(), c_void_p()
        self._call("model_open", byref(_Options(setup.threads)), byref(model))
        self._call("model_context_new", model, None, byref(self._context))

    def _call(self, name: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(4096)
        if self._library[name](*arguments, error):
            raise RuntimeError(error.value.decode(errors="replace"))

    def _run(self, inputs: Inputs) -> None:
        arrays = (_Array * len(inputs))(*(_describe(*item) for item in inputs.items()))
        self._call("model_run", self._context, arrays, c_size_t(len(inputs)))

    def run(self, inputs: Inputs) -> Array:
        self._run(inputs)
        found = self._library.model_output(self._context, c_size_t(0)).contents
        output = np.empty(found.shape[: found.rank], DTYPES[found.dtype])
        ctypes.memmove(output.ctypes.data, found.data, output.nbytes)
        return output

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        return lambda: self._run(inputs)


open_session = Session
