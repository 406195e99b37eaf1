"""Operands that decide a shape, given as the model runs, with one compilation for all of them."""

import numpy as np
import pytest

import qcc as package
from graphs import floats, parse
from runs import check_runs, in_float

LAST = np.iinfo(np.int64).max
CONSTANTS = {"zero": 0, "one": 1, "two": 2, "first": [0], "second": [1], "last": [-1]}
CONSTANTS |= {"values": np.float32([2, 5]), "none": np.float32(0)}

# The nodes, and the lists of integers that each of a, b and c holds in each run.
CASES = {
    "reshape": ("y = Reshape(x, a)", [[2, 12]], [[0, -1]], [[-1, 0]], [[-1, 1]]),
    "reshape in part": (
        "s = Concat<axis = 0>(a, last)  y = Reshape(x, s)",
        *([[size]] for size in (0, 1, 8)),
    ),
    "reshape with a copy": (
        "s = Concat<axis = 0>(first, a)  y = Reshape(x, s)",
        *([sizes] for sizes in ([-1, 2], [0, 1], [2, 3])),
    ),
    "expand": ("y = Expand(x, a)", [[2, 1, 1]], [[1, 4, 6]], [[0, 4, 1]]),
    "tile": ("y = Tile(x, a)", [[1, 1]], [[2, 3]], [[0, 2]]),
    "constant": ("y = ConstantOfShape(a)", [[2, 3]], [[0, 1]]),
    "top": ("y, i = TopK(x, a)", [[1]], [[6]], [[0]]),
    "split": ("p, q = Split<axis = 1>(x, a)  y = Concat<axis = 1>(q, p)", [[1, 5]], [[6, 0]]),
    "one hot": ("i = Cast<to = 7>(x)  y = OneHot(i, a, values)", [[1]], [[4]]),
    "range": (
        "p = Squeeze(a)  q = Squeeze(b)  r = Squeeze(c)  y = Range(p, q, r)",
        *([[p], [q], [r]] for p, q, r in [(0, 5, 1), (7, -3, -4), (2, 2, 3), (5, 1, 2), (1, 8, 3)]),
    ),
    "slice": (
        "y = Slice(x, a, b, second, c)",
        *([[p], [q], [r]] for p, q, r in [(1, 4, 1), (-2, LAST, 1), (LAST, -LAST, -2), (4, 2, 1)]),
        *([[p], [q], [r]] for p, q, r in [(-99, 99, 4), (0, 6, 99), (-99, -99, -1), (3, 3, -1)]),
    ),
    "slice of any axis": ("y = Slice(x, a, b, c)", [[1], [3], [0]], [[-4], [-1], [-1]]),
    "pad": ("y = Pad(x, a)", [[0, 0, 0, 0]], [[1, 2, 3, 0]], [[-1, 2, 1, -3]]),
    "pad by reflection": ('y = Pad<mode = "reflect">(x, a)', [[1, 2, 3, 0]], [[0, 5, 0, 1]]),
    "pad at one end": (
        "s = Concat<axis = 0>(a, second, first)  y = Pad(x, s)",
        [[2, -1]],
        [[0, 3]],
    ),
    "pad of any axis": ("y = Pad(x, a, , b)", [[1, 2], [0]], [[3, -1], [-1]]),
    "resize": ('y = Resize<mode = "linear">(x, , , a)', [[4, 6]], [[7, 3]]),
    "resize by scales": (
        's = Cast<to = 1>(a)  t = Div(s, values)  y = Resize<mode = "linear">(x, , t)',
        [[2, 5]],
        [[3, 4]],
    ),
}


def model_and_feeds(nodes, *runs):
    ports = "".join(f", int64[{len(v)}] {name}" for name, v in zip("abc", runs[0], strict=False))
    model = parse(f"g (float[n, m] x{ports}) => (y) {{ {nodes} }}", **CONSTANTS)
    given = [dict(zip("abc", map(np.int64, run), strict=False)) for run in runs]
    return model, [{"x": floats(4, 6)} | arrays for arrays in given]


@pytest.mark.parametrize("name", CASES)
def test_operand(name):
    check_runs(*model_and_feeds(*CASES[name]))


@pytest.mark.parametrize(
    ("name", "run"),
    [
        ("reshape", [[5, 5]]),
        ("reshape", [[-1, -1]]),
        ("reshape", [[-2, 12]]),
        ("reshape", [[-1, 5]]),
        ("reshape", [[LAST, LAST]]),
        ("expand", [[1, 3, 6]]),
        ("expand", [[-1, 4, 6]]),
        ("tile", [[-1, 1]]),
        ("constant", [[2**40, 2**40]]),
        ("top", [[7]]),
        ("top", [[-1]]),
        ("split", [[1, 4]]),
        ("split", [[5, 5]]),
        ("range", [[0], [5], [0]]),
        ("range", [[0], [LAST], [1]]),
        ("range", [[0], [LAST], [2]]),
        ("slice", [[0], [5], [0]]),
        ("slice of any axis", [[0], [1], [2]]),
        ("slice of any axis", [[0, 0], [1, 1], [1, -1]]),
        ("pad", [[-3, 0, -3, 0]]),
        ("pad of any axis", [[1, 1], [-3]]),
        ("resize", [[-1, 3]]),
    ],
    ids=str,
)
def test_bad_operand(name, run):
    model, [feed] = model_and_feeds(CASES[name][0], run)
    with pytest.raises(package.Error):
        in_float(model).run(feed)


def test_selections_feed_later_shapes():
    model = parse(
        """g (float[n, 3] x) => (y, counts) {
            sums = ReduceSum<keepdims = 0>(x, second)  keep = Greater(sums, none)
            rows = Compress<axis = 0>(x, keep)  rounded = Round(rows)
            distinct, places, inverse, counts = Unique(rounded)
            size = Shape(distinct)  ones = ConstantOfShape<value = float[1] {1}>(size)
            y = Add(distinct, ones)
        }""",
        **CONSTANTS,
    )
    check_runs(model, [{"x": x} for x in (floats(9, 3), floats(40, 3), -abs(floats(2, 3)))])


@pytest.mark.parametrize("rounding", ["Floor", "Ceil", "Identity"])
@pytest.mark.parametrize(
    "scaling", ["Mul(f, ratio)", "Mul(f, tenth)", "Div(f, ratio)", "Div(f, tenth)"]
)
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_a_float_that_scales_a_size_rounds_as_the_model_says(real, scaling, rounding):
    """As a double, 90 * 0.7 is just under 63."""
    model = parse(
        f"""g (float[n] x) => (y) {{
            s = Shape(x)  f = CastLike(s, ratio)  g = {scaling}  h = {rounding}(g)
            size = Cast<to = 7>(h)  y = ConstantOfShape(size)
        }}""",
        ratio=real(0.7),
        tenth=real(0.1),
    )
    check_runs(model, [{"x": floats(n)} for n in (0, 3, 7, 10, 21, 30, 90, 170, 180)])


def test_resize_rounds_its_size_as_onnx_runtime_does():
    model = parse("g (float[n] x) => (y) { y = Resize(x, , scales) }", scales=np.float32([0.7]))
    check_runs(model, [{"x": np.ones(n, np.float32)} for n in (10, 90, 170, 180, 1290)])
