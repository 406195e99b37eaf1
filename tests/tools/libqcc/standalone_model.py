"""Calling a standalone model through ctypes, as a C program would."""

import ctypes
import subprocess

import numpy as np

DTYPES = [np.float32, np.int8, np.uint8, np.int32, np.int64, np.bool_]


class Array(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("shape", ctypes.c_int64 * 8),
        ("data", ctypes.c_void_p),
    ]


class Options(ctypes.Structure):
    _fields_ = [("threads", ctypes.c_int), ("callbacks", ctypes.c_void_p * 5)]


class ModelError(Exception):
    pass


def link(path, runtime):
    """Makes an object into a library much sooner than -o NAME.so, which compiles the runtime."""
    library = path.with_suffix(".so")
    subprocess.run(["cc", "-shared", path, runtime, "-lm", "-pthread", "-o", library], check=True)
    return library


def write(qcc, name, model, *options, example=None):
    """Writes an object, and returns a library that holds it."""
    path = qcc.folder / f"{name}.o"
    if example:
        np.savez(qcc.folder / "example.npz", **example)
        options = (f"--input={qcc.folder / 'example.npz'}", *options)
    qcc.command(model, "-o", path, *options)
    return link(path, qcc.path.parent.parent / "lib" / "libqcc_runtime.a")


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, array in expected.items():
        assert (found[name].shape, found[name].tobytes()) == (array.shape, array.tobytes())


def call(function, *arguments):
    """For a function whose last parameter is a qcc_error."""
    error = ctypes.create_string_buffer(4096)
    if function(*arguments, error):
        raise ModelError(error.value.decode())


def as_arrays(inputs):
    """A pointer and a count. They point into the dict's arrays, which must be contiguous."""
    arrays = (Array * len(inputs))()
    for i, (name, x) in enumerate(inputs.items()):
        arrays[i] = Array(name.encode(), DTYPES.index(x.dtype), x.ndim, x.shape, x.ctypes.data)
    return arrays, ctypes.c_size_t(len(inputs))


def as_numpy(array):
    y = np.empty(array.shape[: array.rank], DTYPES[array.dtype])
    ctypes.memmove(y.ctypes.data, array.data, y.nbytes)
    return y


class Standalone:
    def __init__(self, path, threads=1):
        self.library, self.name = ctypes.CDLL(str(path)), path.stem
        self.function("output").restype = ctypes.POINTER(Array)
        self.model = ctypes.c_void_p()
        self.call("open", ctypes.byref(Options(threads)), ctypes.byref(self.model))

    def function(self, name):
        return getattr(self.library, f"{self.name}_{name}")

    def call(self, name, *arguments):
        call(self.function(name), *arguments)

    def run(self, inputs, method=None):
        """Takes and gives dicts of arrays."""
        inputs = {name: np.require(x, requirements="C") for name, x in inputs.items()}
        context = ctypes.c_void_p()
        self.call("context_new", self.model, method and method.encode(), ctypes.byref(context))
        try:
            self.call("run", context, *as_arrays(inputs))
            return dict(self.outputs(context))
        finally:
            self.function("context_free")(context)

    def outputs(self, context):
        index = 0
        while found := self.function("output")(context, ctypes.c_size_t(index)):
            yield found[0].name.decode(), as_numpy(found[0])
            index += 1
