"""If, Loop and Scan, against ONNX Runtime."""

import numpy as np
import pytest

import qcc as package
from control_models import BODIES, GOES_ON, GROWING, LAYER, MALFORMED, looping, malformed, model_of
from graphs import floats, refusal
from runs import check_runs, in_float


def feeds(counts=(1, 2, 5), rows=(1, 4), go=True):
    return [{"x": floats(n, 3), "m": np.array(m), "go": np.array(go)} for m in counts for n in rows]


# ---- If ----


def test_nested_branches_with_sizes_of_their_own():
    model = model_of(
        """g (float[n, 3] x, bool a, bool b) => (y, size) {
            h = If<then_branch = t () => (p) {
                       p = If<then_branch = tt () => (r) { r = Concat<axis = 0>(x, x) },
                              else_branch = te () => (s) { s = MatMul(x, weight) }>(b)
                   },
                   else_branch = e () => (q) { q = Transpose(x) }>(a)
            size = Shape(h)
            y = Softmax(h)
        }"""
    )
    flags = [{"a": np.array(a), "b": np.array(b)} for a in (True, False) for b in (True, False)]
    check_runs(model, [{"x": floats(n, 3)} | flag for n in (1, 4) for flag in flags])


def test_both_branches_of_a_condition_on_a_size():
    model = model_of(
        """g (float[n, 3] x) => (y) {
            s = Shape(x)  n = Gather(s, zero)  many = Greater(n, two)
            y = If<then_branch = a () => (p) { p = Gather(x, two) },
                   else_branch = b () => (q) { q = ReduceSum<keepdims = 0>(x, first) }>(many)
        }"""
    )
    check_runs(model, [{"x": floats(n, 3)} for n in (1, 2, 3, 7)])


BROKEN_SIDE = """g (float[n, 3] x, bool go) => (y) {{
    s = Shape(x)  n = Gather(s, zero)  many = Greater(n, two)
    y = If<then_branch = a () => (p) {{ [broken] p = {node} }},
           else_branch = b () => (q) {{ q = Neg(x) }}>({condition})
}}"""


@pytest.mark.parametrize(
    ("condition", "node", "message"),
    [
        ("go", "Softmax<axis = 5>(x)", "found axis 5"),
        ("many", "Softmax<axis = 5>(x)", "found axis 5"),
        ("many", "MaxRoiPool(x)", "MaxRoiPool"),
    ],
)
def test_a_branch_that_cannot_run_fails_when_it_is_taken(condition, node, message):
    program = in_float(model_of(BROKEN_SIDE.format(node=node, condition=condition)))
    with pytest.raises(package.Error, match=message):
        program.run({"x": floats(3, 3), "go": np.array(True)})
    found = program.run({"x": floats(2, 3), "go": np.array(False)})
    np.testing.assert_array_equal(found["y"], -floats(2, 3))


def test_an_unsupported_operator_in_a_branch_on_data_is_refused(qcc):
    model = model_of(BROKEN_SIDE.format(node="MaxRoiPool(x)", condition="go"))
    assert "operator MaxRoiPool (opset 18), in 'broken'" in refusal(qcc, model)


# ---- Loop ----


@pytest.mark.parametrize("operands", ["m, , x", "m, go, x", "two, yes, x"])
@pytest.mark.parametrize("name", BODIES)
def test_loop(name, operands):
    check_runs(looping(BODIES[name], "y, all", operands), feeds(), rtol=1e-4)


@pytest.mark.parametrize("step", ["w = Add(v, x)", "w = Neg(x)", "w = Reshape(v, second)"])
def test_a_carried_number_takes_the_rank_that_the_body_gives(step):
    check_runs(looping(GOES_ON + step, operands="m, , ten"), feeds())


def test_a_carried_number_cannot_gain_an_axis_in_every_turn(qcc):
    model = looping(GOES_ON + "w = Unsqueeze(v, first)", operands="m, , ten")
    assert "keep its rank" in refusal(qcc, model)


def test_loop_with_only_a_condition():
    check_runs(looping(BODIES["early end"], "y, all", '"", go, x'), feeds([0]))


def test_the_largest_trip_count_means_no_limit():
    model = looping(BODIES["early end"], "y, all", "m, go, x")
    check_runs(model, feeds([np.iinfo(np.int64).max]))


@pytest.mark.parametrize("body", [LAYER, GROWING])
@pytest.mark.parametrize(
    ("count", "before"),
    [
        ("m", ""),
        ("k", "k = Identity(zero)"),
        ("k", "k = Neg(two)"),
        ("k", "s = Shape(x)  n = Gather(s, zero)  k = Sub(n, two)"),
    ],
    ids=["input", "zero", "negative", "size"],
)
def test_a_count_below_one_takes_no_turn(body, count, before):
    """ONNX defines a Loop as `for (i = 0; i < count; i++)`."""
    model = looping(GOES_ON + body, "y", f"{count}, go, x", before)
    check_runs(model, feeds([0, -1, 2, np.iinfo(np.int64).min]) + feeds([3], go=False))


@pytest.mark.parametrize("name", ["layer", "early end", "growing", "size found inside"])
def test_no_turns_give_empty_stacks(name):
    """ONNX Runtime takes their other sizes from the file, which states none here."""
    program = in_float(looping(BODIES[name], "y, all", "m, go, x"))
    for feed in feeds([0]) + feeds([3], go=False):
        found = program.run(feed)
        np.testing.assert_array_equal(found["y"], feed["x"])
        assert len(found["all"]) == 0


def test_carried_values_that_trade_places():
    model = model_of(
        """g (float[n, 3] x, int64 m, bool go) => (y, z) {
            y, z = Loop<body = b (int64 i, bool c, float[] u, float[] v) => (d, p, q) {
                d = Identity(c)  p = Identity(v)  q = Identity(u)
            }>(m, go, x, weight)
        }"""
    )
    check_runs(model, feeds([0, 1, 2, 3]))


@pytest.mark.parametrize(
    "item",
    [
        "e = Range(zero, i, one)",
        "e = Identity(w)",
        # 2 x 3, 3 x 2: the same number of elements.
        "r = Mod(i, two)  a = Add(r, two)  u = Unsqueeze(a, first)  l = Neg(second) "
        "s = Concat<axis = 0>(u, l)  t = Slice(weight, first, pair)  e = Reshape(t, s)",
        # 1, 3 and 2 elements: as many as three of the last.
        "k = Constant<value_ints = [1, 3, 2]>()  z = Gather(k, i)  e = Range(zero, z, one)",
    ],
    ids=["longer", "carried", "reshaped", "same total"],
)
def test_stacked_items_must_have_one_shape(item):
    before = "pair = Constant<value_ints = [2]>()"
    program = in_float(looping(GOES_ON + GROWING + item, "y, all", before=before))
    with pytest.raises(package.Error, match="'turns'"):
        program.run(feeds([3])[0])


# ---- Scan ----

SCAN = """g (float[3] h, float[n, m, 3] x, float[n, m] k) => (y, all, sums) {{
    y, all, sums = Scan<num_scan_inputs = 2, {attributes}
        body = b (float[3] v, float[?, 3] a, float[?] f) => (w, e, s) {{
            p = MatMul(f, a)  q = MatMul(v, weight)  r = Add(p, q)  w = Tanh(r)
            e = Mul(a, w)  s = ReduceSum<keepdims = 0>(w)
        }}>(h, x, k)
}}"""


@pytest.mark.parametrize(
    "attributes",
    [
        "",
        "scan_input_directions = [1, 0], scan_output_directions = [0, 1],",
        "scan_input_axes = [1, -1], scan_output_axes = [-1, 0],",
        "scan_input_axes = [1, 1], scan_input_directions = [1, 1], "
        "scan_output_axes = [1, -1], scan_output_directions = [1, 0],",
    ],
)
def test_scan(attributes):
    sizes = [(1, 1), (5, 2), (2, 7)]
    given = [{"h": floats(3), "x": floats(n, m, 3), "k": floats(n, m)} for n, m in sizes]
    check_runs(model_of(SCAN.format(attributes=attributes)), given)


def test_scanned_inputs_must_have_one_length():
    model = model_of(SCAN.format(attributes="scan_input_axes = [0, 1],"))
    with pytest.raises(package.Error, match="'y'"):
        in_float(model).run({"h": floats(3), "x": floats(2, 4, 3), "k": floats(2, 4)})


# ---- Malformed nodes ----


@pytest.mark.parametrize(("node", "message"), MALFORMED)
def test_malformed_node(node, message):
    with pytest.raises(package.Error, match=message):
        in_float(malformed(node))


def test_loops_nested_past_the_limit():
    """A body whose carried value grows is built twice, and so the innermost 2^25 times."""
    nodes = "v0 = Neg(x)"
    for k in range(1, 26):
        nodes = f"""v{k} = Loop<body = b (i{k}, c{k}, u{k}) => (c{k}, w{k}) {{
            {nodes}  w{k} = Concat<axis = 0>(u{k}, v{k - 1})
        }}>(one, , x)"""
    with pytest.raises(package.Error, match="expected branches and loops to"):
        in_float(model_of(f"g (float[2, 3] x) => (v25) {{ {nodes} }}"))
