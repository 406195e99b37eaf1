"""Lists of tensors, as scripted PyTorch models export them, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import qcc
from graphs import reference

HEAD = """<ir_version: 8, opset_import: ["": 17]>
lists (float[n, 3] x) => (float[?] y)
<int64 one = {1}, int64 two = {2}, int64 last = {-1}, int64[1] zeros = {0}, int64[2] parts = {1, 2}>
"""
LOOP = """
    rows = SplitToSequence <keepdims = 0> (x)
    count = SequenceLength (rows)
    empty = SequenceEmpty ()
    row = SequenceAt (rows, last)
    seeded = SequenceConstruct (row, row)
    full = Loop (count, , FIRST) <body = turn (int64 i, bool on, seq(float) before)
        => (bool still, seq(float) after) {
        still = Identity (on)
        BODY
        after = SequenceInsert (before, item)
    }>
"""
ROW = "r = SequenceAt (rows, i)  item = Neg (r)"
RUNNING = "r = SequenceAt (rows, i)  p = SequenceAt (before, last)  item = Add (r, p)"
PREFIX = "j = Add (i, one)  e = Unsqueeze (j, zeros)  item = Slice (x, zeros, e)"
STACK = "y = ConcatFromSequence <axis = 1, new_axis = 1> (full)"
JOIN = "y = ConcatFromSequence <axis = 0> (full)"


def looping(first, body, end):
    return LOOP.replace("FIRST", first).replace("BODY", body) + end


BODIES = {
    "appended": looping("empty", ROW, STACK),
    "appended to some": looping("seeded", ROW, JOIN),
    "read back": looping("seeded", RUNNING, STACK),
    "ragged": looping("empty", PREFIX, JOIN),
    "ragged item": looping("empty", PREFIX, "y = SequenceAt (full, last)"),
    "split by sizes": "s = SplitToSequence <axis = 1> (x, parts)  y = SequenceAt (s, one)",
    "split evenly": "s = SplitToSequence (x, two)  y = SequenceAt (s, last)",
    "split and kept": "full = SplitToSequence <axis = 1> (x)" + JOIN,
    "edited": """a = Neg (x)  b = Abs (x)  s = SequenceConstruct (x, a)
        t = SequenceInsert (s, b, one)  full = SequenceErase (t)"""
    + JOIN,
    "constants": """c = Constant <value = float[2] {1, 2}> ()
        s = SplitToSequence <keepdims = 0> (c)
        k = SequenceAt (s, one)  y = Mul (x, k)""",
}


def saved(tmp_path, body):
    model = onnx.parser.parse_model(f"{HEAD} {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "lists.onnx")
    return model, tmp_path / "lists.onnx"


@pytest.mark.parametrize("name", BODIES)
def test_agrees_with_onnx_runtime(tmp_path, name):
    model, path = saved(tmp_path, BODIES[name])
    compiled = qcc.compile(path)
    for rows in [1, 5]:
        x = np.random.default_rng(rows).standard_normal((rows, 3), np.float32)
        np.testing.assert_array_equal(compiled(x), reference(model, {"x": x})["y"], strict=True)


def test_items_of_unlike_lengths_are_not_stacked(tmp_path):
    _, path = saved(tmp_path, looping("empty", PREFIX, STACK))
    with pytest.raises(qcc.DataError):  # Their 1 + 2 + 3 rows would fill three items of two.
        qcc.compile(path)(np.ones((3, 3), np.float32))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = SequenceConstruct (x)", "the output 'y' to be a tensor"),
        ("s = SequenceConstruct (x)  y = Neg (s)", "expected a tensor, found a sequence"),
        ("y = SequenceAt (x, one)", "expected a sequence"),
        ("s = SequenceConstruct (x)  y = SequenceAt (s, one)", "a position among 1 items"),
        ("full = SequenceEmpty ()" + JOIN, "it is empty"),
    ],
)
def test_misuse_is_an_error(tmp_path, body, message):
    with pytest.raises(qcc.Error, match=message):
        qcc.compile(saved(tmp_path, body)[1])
