"""Arithmetic on shapes becomes dimension expressions, which hold for every size."""

import numpy as np
import pytest

from exports import export
from graphs import assert_same, check, floats, imported, parse, reference, refusal, save

LAST = np.iinfo(np.int64).max
INDICES = {"zero": 0, "one": 1, "two": 2, "first": [0], "second": [1], "last": [-1]}


def test_heads_are_split_by_a_plain_reshape(qcc):
    model = parse(
        """g (float[batch, length, 12] x) => (y) {
            shape = Shape(x)
            b = Gather(shape, zero)
            bs = Unsqueeze(b, first)
            ls = Slice(shape, second, third)
            target = Concat<axis = 0>(bs, ls, last, four)
            y = Reshape(x, target)
        }""",
        **INDICES,
        third=[2],
        four=[4],
    )
    text = imported(qcc, model)
    assert "reshape %x {shape = [batch, length, 3, 4]}" in text
    assert "sizes" not in text
    for batch, length in [(1, 1), (2, 5)]:
        check(qcc, model, {"x": floats(batch, length, 12)})
    empty = qcc.run(save(qcc, model), {"x": floats(0, 5, 12)}, "--quantize=none")
    assert empty["y"].shape == (0, 5, 3, 4)


def test_expand_with_minus_one(qcc):
    model = parse(
        """g (float[batch, 1, n] x, float[length] like) => (y) {
            l = Shape(like)
            wanted = Concat<axis = 0>(last, l, last)
            rank = Shape(wanted)
            ones = ConstantOfShape<value = int64[1] {1}>(rank)
            open = Equal(wanted, last)
            target = Where(open, ones, wanted)
            y = Expand(x, target)
        }""",
        **INDICES,
    )
    assert "expand %x {shape = [batch, length, n]}" in imported(qcc, model)
    for batch, length in [(1, 1), (3, 4), (2, 0)]:
        check(qcc, model, {"x": floats(batch, 1, 2), "like": floats(length)})


@pytest.mark.parametrize(("past", "length"), [(0, 4), (4, 1), (3, 2)])
def test_decoder_with_a_past(qcc, past, length):
    model = parse(
        """g (float[batch, past, 4] cache, float[batch, length, 4] x) => (y, present) {
            present = Concat<axis = 1>(cache, x)
            before = Shape(cache)
            after = Shape(present)
            start = Gather(before, one)
            end = Gather(after, one)
            positions = Range(start, end, one)
            learned = Gather(table, positions)
            query = Add(x, learned)
            keys = Transpose<perm = [0, 2, 1]>(present)
            scores = MatMul(query, keys)
            starts = Unsqueeze(start, first)
            ends = Unsqueeze(end, first)
            rows = Slice(causal, starts, ends, first)
            allowed = Slice(rows, first, ends, second)
            masked = Where(allowed, scores, lowest)
            weights = Softmax(masked)
            y = MatMul(weights, present)
        }""",
        **INDICES,
        table=floats(16, 4),
        causal=np.tri(16, dtype=bool),
        lowest=np.finfo(np.float32).min,
    )
    assert "arange {size = length}" in imported(qcc, model)
    check(qcc, model, {"cache": floats(2, past, 4), "x": floats(2, length, 4, seed=1)})


EXPRESSIONS = {
    "truncating_division": "d = Sub(n, five) \n v = Div(d, two)",
    "negative_divisor": "d = Neg(two) \n v = Div(n, d)",
    "floored_remainder": "d = Sub(n, five) \n v = Mod(d, three)",
    "negative_modulus": "d = Neg(three) \n v = Mod(n, d)",
    "truncated_remainder": "d = Sub(n, five) \n v = Mod<fmod = 1>(d, three)",
    "magnitude": "d = Sub(n, five) \n v = Abs(d)",
    "square": "v = Pow(n, two)",
    "extremes": "d = Min(n, five) \n v = Max(d, two)",
    "clip": "v = Clip(n, two, five)",
    "open_equality": "c = Equal(n, three) \n v = Where(c, five, n)",
    "open_order": "c = Less(n, five) \n d = Greater(n, one) \n e = Xor(c, d) \n v = Cast<to=7>(e)",
    "as_bool": "c = Cast<to=9>(n) \n d = Not(c) \n v = Cast<to=7>(d)",
    "through_i32": "c = Cast<to=6>(n) \n d = Mul(c, c) \n v = Cast<to=7>(d)",
    "floor": "f = Cast<to=1>(n) \n g = Mul(f, ratio) \n h = Floor(g) \n v = Cast<to=7>(h)",
    "ceil": "f = Cast<to=1>(n) \n g = Div(f, step) \n h = Ceil(g) \n v = Cast<to=7>(h)",
    "truncation": "f = Cast<to=1>(n) \n g = Sub(f, step) \n v = Cast<to=7>(g)",
    "product": "s = Shape(x) \n v = ReduceProd<keepdims = 0>(s)",
    "size": "v = Size(x)",
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expression_decides_a_shape(qcc, name):
    model = parse(
        f"""g (float[n, 2] x) => (v, y) {{
            shape = Shape(x)
            n = Gather(shape, zero)
            {EXPRESSIONS[name]}
            y = Range(start, v, one)
        }}""",
        **INDICES,
        three=3,
        five=5,
        start=-9,
        ratio=np.float32(0.7),
        step=np.float32(2.5),
    )
    for n in [0, 3, 10]:
        check(qcc, model, {"x": floats(n, 2)})


def test_floats_of_sizes_are_computed_in_a_run(qcc):
    model = parse(
        """g (float[n, d] x) => (y) {
            size = Shape<start = -1>(x)
            real = Cast<to = 1>(size)
            root = Sqrt(real)
            y = Div(x, root)
        }"""
    )
    check(qcc, model, {"x": floats(2, 7)})


@pytest.mark.parametrize("width", [1, 7, 8])
def test_padding_to_a_multiple(qcc, width):
    model = parse(
        """g (float[2, width] x) => (y) {
            w = Shape<start = 1>(x)
            over = Mod(w, four)
            under = Sub(four, over)
            missing = Mod(under, four)
            torch_order = Concat<axis = 0>(first, missing, first, first)
            pairs = Reshape(torch_order, square)
            reversed = Slice(pairs, last, lowest, first, last)
            sides = Transpose(reversed)
            pads = Reshape(sides, last)
            padded = Pad(x, pads)
            y = Reshape(padded, windows)
        }""",
        **INDICES,
        four=[4],
        square=[-1, 2],
        lowest=[-LAST],
        windows=[2, -1, 4],
    )
    check(qcc, model, {"x": floats(2, width)})


def test_same_padding_computed_in_floats(qcc):
    """As ports of TensorFlow models do it. The expressions must not grow from layer to layer."""
    layer = """
        size{i} = Shape<start = 2>(x{i})
        real{i} = Cast<to = 1>(size{i})
        half{i} = Div(real{i}, stride)
        windows{i} = Ceil(half{i})
        starts{i} = Mul(windows{i}, stride)
        reach{i} = Add(starts{i}, overlap)
        excess{i} = Sub(reach{i}, real{i})
        total{i} = Relu(excess{i})
        after{i} = Cast<to = 7>(total{i})
        pads{i} = Concat<axis = 0>(none, after{i})
        padded{i} = Pad(x{i}, pads{i})
        x{next} = MaxPool<kernel_shape = [3], strides = [2]>(padded{i})"""
    layers = "".join(layer.format(i=i, next=i + 1) for i in range(7))
    model = parse(
        f"g (float[1, 1, n] x0) => (x7) {{ {layers} }}",
        stride=np.float32(2),
        overlap=np.float32(1),
        none=[0] * 5,
    )
    assert "-> (%x7: f32[1, 1, (n + 127) / 128])" in imported(qcc, model)
    check(qcc, model, {"x0": floats(1, 1, 301)})


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("factor", [2.0, 1.5, 0.7])
def test_resize_of_named_sizes(qcc, mode, factor):
    model = parse(
        f"""g (float[n, 2, h, w] x) => (y) {{
            y = Resize<mode = "{mode}", coordinate_transformation_mode = "asymmetric",
                       nearest_mode = "floor">(x, , scales)
        }}""",
        scales=np.float32([1, 1, factor, factor]),
    )
    check(qcc, model, {"x": floats(1, 2, 10, 7)})


def test_upsample_to_the_size_of_another_input(qcc):
    model = parse(
        """g (float[1, 2, h, w] x, float[1, 2, height, width] skip) => (y) {
            small = Shape(x)
            large = Shape(skip)
            from = Cast<to = 1>(small)
            to = Cast<to = 1>(large)
            scales = Div(to, from)
            grown = Upsample(x, scales)
            y = Add(grown, skip)
        }""",
        opset=9,
    )
    check(qcc, model, {"x": floats(1, 2, 2, 4), "skip": floats(1, 2, 5, 8)})


@pytest.mark.parametrize(("start", "end", "step"), [(-1, LAST, 1), (1, -1, 2), (-2, -LAST, -1)])
def test_slice_of_a_named_size(qcc, start, end, step):
    model = parse(
        "g (float[n] x) => (y) { y = Slice(x, start, end, first, step) }",
        **INDICES,
        start=[start],
        end=[end],
        step=[step],
    )
    for n in [2, 3, 8]:
        check(qcc, model, {"x": floats(n)})


def test_unnamed_sizes_are_independent(qcc):
    model = parse("g (float[?, ?] x) => (float[9, 9, 9] y) { y = Transpose(x) }")
    assert "%x: f32[x_0, x_1]" in imported(qcc, model)
    for size in model.graph.input[0].type.tensor_type.shape.dim:
        size.dim_value = -1
    x = floats(2, 3)
    np.testing.assert_array_equal(qcc.run(save(qcc, model), {"x": x})["y"], x.T)


BRANCHES = """g (float[n, 3] x) => (y) {{
    shape = Shape(x)
    size = Gather(shape, {index})
    condition = {test}(size, {bound})
    y = If<then_branch = a () => (p) {{ p = Neg(x) }},
           else_branch = b () => (q) {{ q = MaxRoiPool(x) }}>(condition)
}}"""


@pytest.mark.parametrize(
    ("index", "test", "bound"), [("one", "Greater", "two"), ("zero", "GreaterOrEqual", "zero")]
)
def test_if_is_decided_by_sizes_and_their_bounds(qcc, index, test, bound):
    model = parse(BRANCHES.format(index=index, test=test, bound=bound), **INDICES)
    x = floats(2, 3)
    np.testing.assert_array_equal(qcc.run(save(qcc, model), {"x": x})["y"], -x)


SQUEEZE = """g (float[n, 3] x) => (y) {
    shape = Shape(x)
    size = Gather(shape, zero)
    single = Equal(size, one)
    s = If<then_branch = a () => (p) { p = Squeeze(x, first) },
           else_branch = b () => (q) { q = Identity(x) }>(single)
    y = Neg(s)
}"""


@pytest.mark.parametrize("option", ["--interpret", "-O2"])
def test_if_on_a_named_size_holds_at_every_size(qcc, option):
    model = parse(SQUEEZE, **INDICES)
    path, saved = save(qcc, model), qcc.folder / "saved.qmod"
    qcc.command(path, "-o", saved)
    for rows in (1, 4):
        inputs = {"x": floats(rows, 3)}
        for source in ([path], [saved], [path, f"--dim=n={rows}"]):
            assert_same(qcc.run(source[0], inputs, option, *source[1:]), reference(model, inputs))


def test_if_on_a_named_size_is_exported_for_every_size(qcc):
    model = parse(SQUEEZE, **INDICES)
    exported = export(qcc, save(qcc, model))[1]
    for inputs in ({"x": floats(1, 3)}, {"x": floats(4, 3)}):
        assert_same(reference(exported, inputs), reference(model, inputs))


@pytest.mark.parametrize("option", ["--interpret", "-O0", "-O2"])
@pytest.mark.parametrize("pads", [[1, 2, 3, 0], [2, -1, 0, 3], [0, 4, 1, -2]])
def test_padding_an_axis_that_is_empty_in_a_run(qcc, option, pads):
    model = parse("g (float[n, m] x) => (y) { y = Pad(x, pads, v) }", pads=pads, v=np.float32(7))
    for x in (floats(0, 3), floats(2, 0), floats(2, 3)):
        wide = np.pad(x, 9, constant_values=7)
        expected = wide[9 - pads[0] : pads[2] - 9, 9 - pads[1] : pads[3] - 9]
        found = qcc.run(save(qcc, model), {"x": x}, option)["y"]
        np.testing.assert_array_equal(found, expected, strict=True)


def joining(count):
    ports = ", ".join(f"float[n{i}] x{i}" for i in range(count))
    names = ", ".join(f"x{i}" for i in range(count))
    return parse(f"g ({ports}) => (y) {{ y = Concat<axis = 0>({names}) }}")


def test_joining_many_named_sizes(qcc):
    check(qcc, joining(100), {f"x{i}": floats(i % 4, seed=i) for i in range(100)})
    assert "sum of over 128 terms" in refusal(qcc, joining(129))


@pytest.mark.parametrize(
    "nodes",
    [
        "target = Gather(shape, order)",
        "target = GatherElements(shape, order)",
        "negated = Neg(shape)  target = Sub(nine, negated)",
        "small = LessOrEqual(shape, three)  target = Where(small, shape, nine)",
        """real = Cast<to = 1>(shape)  inverse = Reciprocal(real)  square = Mul(real, real)
           same = Mul(square, inverse)  target = Cast<to = 7>(same)""",
    ],
)
def test_rarer_arithmetic_on_shapes(qcc, nodes):
    model = parse(
        f"""g (float[a, b, 4] x) => (y) {{
            shape = Shape(x)  {nodes}  y = ConstantOfShape<value = float[1] {{1.0}}>(target)
        }}""",
        order=[-1, 0, 0, 1],
        three=3,
        nine=9,
    )
    for shape in [(1, 2, 4), (8, 2, 4)]:
        check(qcc, model, {"x": floats(*shape)})


def test_negative_axes_that_transpose_nothing(qcc):
    text = "g (float[2, 3] x) => (y) { t = Transpose<perm = [-2, -1]>(w)  y = MatMul(x, t) }"
    x, w = floats(2, 3), floats(3, 2000)
    found = qcc.run(save(qcc, parse(text, w=w)), {"x": x}, "--quantize=none")
    np.testing.assert_allclose(found["y"], x @ w, atol=1e-5)
