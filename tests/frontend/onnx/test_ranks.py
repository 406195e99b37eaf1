"""Ranks that depend on a run: Squeeze without axes, and an If whose branches differ in rank."""

import numpy as np
import pytest

import qcc as package
from graphs import assert_same, floats, parse, reference, save
from runs import check_runs, in_float

INDICES = {"zero": 0, "one": 1, "two": 2, "first": [0], "second": [1], "last": [-1]}
ROWS = [{"x": floats(n, 3)} for n in (1, 2, 1, 5)]
GRID = [{"x": floats(n, m, 3)} for n in (1, 2) for m in (1, 4)]


def squeezing(result, source, axis):
    """What PyTorch writes for `result = source.squeeze(axis)`."""
    return f"""
        {result}_shape = Shape({source})
        {result}_size = Gather({result}_shape, {axis})
        {result}_single = Equal({result}_size, second)
        {result} = If<
            then_branch = a () => (float[] {result}_p) {{ {result}_p = Squeeze({source}, {axis}) }},
            else_branch = b () => (float[] {result}_q) {{ {result}_q = Identity({source}) }}
        >({result}_single)"""


def test_softmax_sees_the_squeezed_axes():
    model = parse("g (float[n, 3] x) => (y) { s = Squeeze(x)  y = Softmax<axis = 0>(s) }")
    found = in_float(model).run({"x": np.float32([[1, 2, 3]])})
    assert_same(found, {"y": np.float32([0.090, 0.245, 0.665])}, atol=1e-3)
    check_runs(model, ROWS)


READERS = {
    "output": "y = Identity(s)",
    "elementwise": "y = Neg(s)",
    "softmax": "y = Softmax<axis = 0>(s)",
    "shape": "y = Shape(s)",
    "sum": "y = ReduceSum<keepdims = 0>(s, first)",
    "gather": "y = Gather(s, zero)",
    "transpose": "y = Transpose(s)",
    "unsqueeze": "y = Unsqueeze(s, second)",
    "flatten": "y = Flatten(s)",
    "concat": "y = Concat<axis = 0>(s, s)",
    "broadcast": "u = Unsqueeze(s, last)  v = Unsqueeze(s, first)  y = Mul(u, u)",
    "product": "y = MatMul(s, w)",
    "again": "t = ReduceMax(s, last)  y = Squeeze(t)",
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "squeeze",
    ["s = Squeeze(x)", squeezing("t0", "x", "second") + squeezing("s", "t0", "first")],
    ids=["without axes", "as PyTorch writes it"],
)
def test_reading_a_squeezed_value(squeeze, reader):
    text = f"g (float[n, m, 3] x) => (y) {{ {squeeze} {READERS[reader]} }}"
    check_runs(parse(text, **INDICES, w=floats(3, 2)), GRID)


def test_squeeze_as_an_output_beside_others():
    model = parse("g (float[n, m, 3] x) => (y, z, x) { y = Squeeze(x)  z = Neg(x) }")
    check_runs(model, [*GRID, {"x": floats(0, 1, 3)}])


@pytest.mark.parametrize("suffix", ["qir", "qmod"])
def test_a_saved_model_keeps_its_ranks(qcc, suffix):
    model = parse("g (float[n, 3] x) => (y) { s = Squeeze(x)  y = Softmax<axis = 0>(s) }")
    saved = qcc.folder / f"saved.{suffix}"
    qcc.command(save(qcc, model), "-o", saved)
    for feed in ROWS[:2]:
        assert_same(qcc.run(saved, feed), reference(model, feed))


@pytest.mark.parametrize(
    ("inside", "outside"),
    [("b = Squeeze(a)", "Softmax<axis = 0>"), ("s = Squeeze(a) b = Softmax<axis = 0>(s)", "Neg")],
)
def test_squeeze_in_a_function(inside, outside):
    model = parse(
        f"""g (float[n, 3] x) => (y) {{ h = local.F(x)  y = {outside}(h) }}
        <domain: "local", opset_import: ["": 18]> F (a) => (b) {{ {inside} }}"""
    )
    check_runs(model, ROWS)


@pytest.mark.parametrize("stacked", ["Softmax<axis = 0>(s)", "ReduceMax<keepdims = 0>(p)"])
def test_squeeze_in_a_loop(stacked):
    model = parse(
        f"""g (float[n, 3] x) => (y, all) {{
            y, all = Loop<body = b (int64 i, bool c, float[] v) => (bool d, float[] w, float[] e) {{
                d = Identity(c)  s = Squeeze(v)  p = Softmax<axis = 0>(s)  w = Add(v, p)
                e = {stacked}
            }}>(two, , x)
        }}""",
        **INDICES,
    )
    check_runs(model, ROWS)


def test_squeeze_of_a_size_from_data():
    model = parse(
        """g (float[n] x) => (y, z) {
            positive = Greater(x, none)  places = NonZero(positive)
            y = Squeeze(places)  z = Shape(y)
        }""",
        none=np.float32(0),
    )
    check_runs(model, [{"x": np.float32(x)} for x in ([-1, -2], [-1, 2], [1, -2, 3])])


def test_branches_on_data_that_differ_in_rank():
    model = parse(
        """g (float[n, 3] x, bool c) => (y) {
            s = If<then_branch = a () => (float[] p) { p = ReduceSum<keepdims = 0>(x, first) },
                   else_branch = b () => (float[] q) { q = Neg(x) }>(c)
            y = Softmax<axis = 0>(s)
        }""",
        **INDICES,
    )
    check_runs(model, [feed | {"c": np.array(c)} for feed in ROWS[:2] for c in (True, False)])


def test_a_long_chain_of_squeezes_is_not_built_for_each_combination():
    """Each is the same question, whether n is 1."""
    steps = "".join(
        f"s{i} = Squeeze(x{i})  t{i} = Softmax<axis = 0>(s{i})  x{i + 1} = Add(x{i}, t{i}) "
        for i in range(40)
    )
    model = parse(f"g (float[n, 3] x0) => (x40) {{ {steps} }}")
    check_runs(model, [{"x0": floats(n, 3)} for n in (1, 2)], rtol=1e-3, atol=1e-3)


def test_a_side_that_cannot_run_fails_only_when_it_is_taken():
    text = f"""g (float[n, 3] x) => (y) {{
        {squeezing("s", "x", "first")}  [columns] y = Softmax<axis = 1>(s)
    }}"""
    model = parse(text, **INDICES)
    check_runs(model, [{"x": floats(2, 3)}])
    with pytest.raises(package.Error, match=r"'columns'.*found axis 1"):
        in_float(model).run({"x": floats(1, 3)})
