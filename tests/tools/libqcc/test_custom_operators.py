"""What a host's callback is told of an ONNX node that qcc does not know."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p

import numpy as np
import pytest

from graphs import floats, parse, save
from standalone_model import DTYPES, Array, ModelError, as_arrays, as_numpy, call


class HostCall(ctypes.Structure):
    _fields_ = [
        *((name, c_char_p) for name in ["op", "node"]),
        *((name, POINTER(Array)) for name in ["attributes", "inputs", "outputs"]),
        ("output_data", POINTER(c_void_p)),
        *((name, c_size_t) for name in ["attribute_count", "input_count", "output_count"]),
    ]


def run(qcc, text, **inputs):
    """The attributes and inputs that local.Mine gets, and the shapes and types asked of it."""
    seen = []

    @ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, POINTER(HostCall), c_void_p)
    def callback(user, pointer, error):
        c = pointer[0]
        seen.append({a.name.decode(): as_numpy(a) for a in c.attributes[: c.attribute_count]})
        seen.append([as_numpy(a) for a in c.inputs[: c.input_count]])
        seen.append([(DTYPES[a.dtype], a.shape[: a.rank]) for a in c.outputs[: c.output_count]])
        return 0

    library = ctypes.CDLL(str(qcc.path.parent.parent / "lib" / "libqcc.so"))
    options, model, program, context = (c_void_p() for _ in range(4))
    try:
        call(library.qcc_options_new, byref(options))
        call(library.qcc_options_set_host_op, options, b"local.Mine", callback, None)
        call(library.qcc_model_load, bytes(save(qcc, parse(text))), options, byref(model))
        call(library.qcc_compile, model, options, byref(program))
        call(library.qcc_context_new, program, byref(context))
        call(library.qcc_run, context, *as_arrays(inputs))
    finally:
        library.qcc_context_free(context)
        library.qcc_program_free(program)
        library.qcc_model_free(model)
        library.qcc_options_free(options)
    return seen


def test_every_kind_of_attribute(qcc):
    text = """g (float[2] x) => (y) {
        y = local.Mine<count = -3, rate = 0.5, mode = "edge", axes = [4, -1], gains = [1.5, 2.0],
                       table = int32[2, 2] {1, 2, 3, -4}, weights = float[1] {0.25}>(x)
    }"""
    expected = {
        "count": np.int64(-3),
        "rate": np.float32(0.5),
        "mode": np.uint8(list(b"edge")),
        "axes": np.int64([4, -1]),
        "gains": np.float32([1.5, 2]),
        "table": np.int64([1, 2, 3, -4]),
        "weights": np.float32([0.25]),
    }
    attributes, _, _ = run(qcc, text, x=floats(2))
    assert attributes.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_array_equal(attributes[name], value, name, strict=True)


@pytest.mark.parametrize(
    ("declared", "dtype", "shape"),
    [
        ("y", np.float32, [2, 3]),
        ("int64[7] y", np.int64, [7]),
        ("bool[k, 1, n] y", np.bool_, [5, 1, 2]),
        ("float[k, unnamed] y", np.float32, [5, 3]),
    ],
)
def test_a_result_is_as_declared_or_else_like_the_first_input(qcc, declared, dtype, shape):
    text = f"g (float[n, 3] x, float[k] other) => ({declared}) {{ y = local.Mine(x, , other) }}"
    x, other = floats(2, 3), floats(5)
    _, inputs, outputs = run(qcc, text, x=x, other=other)
    assert [array.tolist() for array in inputs] == [x.tolist(), [], other.tolist()]
    assert outputs == [(dtype, shape)]


@pytest.mark.parametrize(
    ("declared", "node", "message"),
    [
        ("float[other] y", "Mine(x)", "expected axis 0 of 'y' to have a fixed size"),
        ("string[2] y", "Mine(x)", "the type of 'y', .* is unsupported"),
        ("y", "Mine()", "expected the file to declare the type of 'y'"),
        ("y", 'Mine<names = ["a", "b"]>(x)', "or one string for the attribute 'names'"),
    ],
)
def test_refusals(qcc, declared, node, message):
    with pytest.raises(ModelError, match=message):
        run(qcc, f"g (float[n, 3] x) => ({declared}) {{ y = local.{node} }}", x=floats(2, 3))
