"""An export fails at the sizes and indices that its model refuses, in ONNX Runtime and in qcc."""

import numpy as np
import pytest

import qcc as package
from exports import export
from graphs import reference

TYPES = {"f32": np.float32, "u8": np.uint8, "i64": np.int64, "bool": np.bool_}


def assert_guarded(qcc, signature, body, good, expected, bad, message, *options):
    path = qcc.folder / "model.qir"
    path.write_text(
        f"module @m {{\n method @forward(%self, {signature}) {{\n{body}\n return %y\n}}\n}}"
    )
    target, model = export(qcc, path, "--quantize=none", *options)
    runs = [lambda x, on=on: reference(model, x, optimized=on) for on in (False, True)]
    runs += [package.load(target, interpret=on).run for on in (False, True)]
    for run in runs:
        np.testing.assert_array_equal(*run(good).values(), expected, strict=True)
        with pytest.raises(Exception, match=message):
            run(bad)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("condition", "size", "message"),
    [
        ("size = n, relation = at_least, bound = 2", 1, "expected n to be at least 2"),
        ("size = n, relation = at_least, bound = 1", 0, "expected n to be at least 1"),
        ("size = n % 2, bound = 0", 3, "expected n % 2 to"),
    ],
)
def test_a_condition(qcc, condition, size, message, dtype):
    x = np.arange(12).reshape(4, 3).astype(TYPES[dtype])
    body = f"%y = check_size %x {{{condition}}}"
    assert_guarded(qcc, f"%x: {dtype}[n, 3]", body, {"x": x}, x, {"x": x[:size]}, message)


def test_a_bound(qcc):
    x = np.float32([1, 2, 3, 4])
    good, bad, message = {"x": x[:3]}, {"x": x}, "expected n to be at most 3"
    assert_guarded(qcc, "%x: f32[n]", "%y = neg %x", good, -x[:3], bad, message, "--dim=n<=3")


def test_axes_of_one_name(qcc):
    x = np.float32([1, 2, 3])
    good, bad = {"a": x, "b": x}, {"a": x, "b": x[:1]}
    assert_guarded(qcc, "%a: f32[n], %b: f32[n]", "%y = add %a, %b", good, 2 * x, bad, "'b'")


def test_a_part_that_lies_beyond_the_end(qcc):
    x, body = np.float32([1, 2, 3]), "%y = narrow %x {axis = 0, start = 0, size = 2}"
    assert_guarded(qcc, "%x: f32[n]", body, {"x": x}, x[:2], {"x": x[:1]}, "expected")


@pytest.mark.parametrize("op", ["index_select", "gather"])
def test_a_negative_index_that_may_not_wrap(qcc, op):
    x, body = np.float32([1, 2, 3]), f"%y = {op} %x, %i {{wrap = false}}"
    good, bad = ({"x": x, "i": np.int64([i])} for i in (2, -1))
    assert_guarded(
        qcc, "%x: f32[3], %i: i64[1]", body, good, x[2:], bad, "[Oo]ut of (data )?(range|bounds)"
    )
