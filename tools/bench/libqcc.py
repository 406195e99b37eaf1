"""As much of qcc.h as the benchmark needs, through ctypes."""

import ctypes
import time
import weakref
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from samples import Array, Inputs

MAX_RANK = 8
DTYPES = [np.dtype(name) for name in ("f4", "i1", "u1", "i4", "i8", "bool", "f8")]


class _Error(ctypes.Structure):
    _fields_ = (("message", ctypes.c_char * 4096),)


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
    return _Array(
        name.encode(), DTYPES.index(array.dtype), array.ndim, array.shape, array.ctypes.data
    )


class Library:
    def __init__(self, build: Path) -> None:
        self.functions = ctypes.CDLL(str(build / "lib" / "libqcc.so"))
        self.functions.qcc_version.restype = c_char_p
        self.functions.qcc_context_output.restype = POINTER(_Array)
        self.version: str = self.functions.qcc_version().decode()
        self._error = _Error()

    def bind(self, name: str, *arguments: object) -> Callable[[], None]:
        """A call to a function that returns a status and takes an error last."""
        function, arguments = self.functions[name], (*arguments, byref(self._error))

        def call() -> None:
            if function(*arguments):
                raise RuntimeError(self._error.message.decode(errors="replace"))

        return call

    def new(self, name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self.bind(name, *arguments, byref(handle))()
        return handle


def _free(functions: ctypes.CDLL, context: c_void_p, program: c_void_p) -> None:
    functions.qcc_context_free(context)
    functions.qcc_program_free(program)


class Session:
    """A model that is loaded, quantized and compiled, with a context to run in."""

    def __init__(self, library: Library, path: Path, options: dict[str, str]) -> None:
        self._library = library
        functions = library.functions
        settings = library.new("qcc_options_new")
        model, program, self._context = c_void_p(), c_void_p(), c_void_p()
        weakref.finalize(self, _free, functions, self._context, program)
        try:
            for name, value in options.items():
                library.bind("qcc_options_set", settings, name.encode(), value.encode())()
            start = time.perf_counter()
            library.bind("qcc_model_load", bytes(path), settings, byref(model))()
            library.bind("qcc_model_quantize", model, settings)()
            library.bind("qcc_compile", model, settings, byref(program))()
            self.compile_seconds = time.perf_counter() - start
            library.bind("qcc_context_new", program, byref(self._context))()
        finally:
            functions.qcc_model_free(model)
            functions.qcc_options_free(settings)

    def bind(self, inputs: Inputs) -> Callable[[], object]:
        """A call that runs on `inputs`, which must outlive it, with nothing left to convert."""
        arrays = (_Array * len(inputs))(*(_describe(*item) for item in inputs.items()))
        return self._library.bind("qcc_run", self._context, arrays, c_size_t(len(inputs)))

    def run(self, inputs: Inputs) -> Array:
        self.bind(inputs)()
        found = self._library.functions.qcc_context_output(self._context, c_size_t(0)).contents
        output = np.empty(found.shape[: found.rank], DTYPES[found.dtype])
        ctypes.memmove(output.ctypes.data, found.data, output.nbytes)
        return output
