"""Each kind of bad model gets an error that names the file, the place and the cause."""

import numpy as np
import pytest
from onnx import AttributeProto, helper

from graphs import floats, one_node, parse, refusal, save

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90\n"
WHOLE = parse("g (float[3] x) => (y) { y = Add(x, b) }", b=floats(3)).SerializeToString()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "found an empty file"),
        (LFS_POINTER, "found a Git LFS pointer"),
        (b"<!DOCTYPE html><title>Not found</title>", "damaged, cut short or of another kind"),
        (WHOLE[: len(WHOLE) // 2], "damaged, cut short or of another kind"),
        (WHOLE[:2], "it has no graph"),
    ],
)
def test_file_that_is_no_model(qcc, contents, message):
    path = qcc.folder / "model.onnx"
    path.write_bytes(contents)
    assert message in refusal(qcc, path)


def test_everything_unsupported_is_listed_at_once(qcc):
    model = parse(
        """g (float[3, 3] x, complex64[3] samples) => (y) {
            [first] a = MaxRoiPool(x)
            [second] b = MaxRoiPool(x)
            [widen] c = Cast<to = 15>(b)
            [mine] y = local.Custom(a, c, names)
        }""",
        names=np.array(["a"], object),
    )
    assert refusal(qcc, model).splitlines()[1:] == [
        "  operator MaxRoiPool (opset 18), in 'first', 'second'",
        "  type complex128, in 'widen'",
        "  operator local.Custom (opset 1), in 'mine'",
        "  type complex64, in 'samples'",
        "  type string, in 'names'",
    ]


def test_refused_forms_are_listed_behind_unknown_operators(qcc):
    model = parse(
        """g (float[2, 3] x, bool c, int64[k] axes, float[] bare) => (y) {
            [unknown] a = local.Custom(x, bare)
            [first] b = Gelu<approximate = "fast">(a)
            [second] d = Gelu<approximate = "fast">(b)
            [mismatch] e = MatMul(x, x)
            f = If<then_branch = t () => (p) { [inner] p = ReduceSum(d, axes) },
                   else_branch = u () => (q) { [other] q = local.Rare(e) }>(c)
            g = local.Function(f)
            [guessed] y = Unsqueeze(g, a)
            [unneeded] z = local.Unused(y)
        }
        <domain: "local", opset_import: ["": 18]>
        Function (x) => (y) { [called] y = Gelu<approximate = "slow">(x) }"""
    )
    lines = refusal(qcc, model).splitlines()[1:]
    assert [(line.split()[0], line.rpartition(", in ")[2]) for line in lines] == [
        ("operator", "'unknown'"),
        ("operator", "'other'"),
        ("an", "'bare'"),
        ("Gelu:", "'first', 'second'"),
        ("ReduceSum:", "'inner'"),
        ("Gelu:", "'called'"),
    ]


def test_guessed_sizes_add_no_refusals(qcc):
    chain = " ".join(
        f"s{i + 1} = Squeeze(u{i}) u{i + 1} = local.Custom(s{i + 1})" for i in range(40)
    )
    model = parse(
        f"""g (float[2, 3] u0) => (y) {{
            {chain} a = local.Custom(axes) b = Neg(a) y = Unsqueeze(u40, b)
        }}""",
        axes=[0],
    )
    assert len(refusal(qcc, model).splitlines()) == 2


def test_many_unsupported_operators_fit_the_message(qcc):
    model = parse("g (float[3] v0) => (v60) {}")
    model.graph.node.extend(
        helper.make_node(f"Op{i}", [f"v{i}"], [f"v{i + 1}"], "/a/long/path" * 9) for i in range(60)
    )
    assert refusal(qcc, model).count("(opset 18)") == 60


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Add(x, y) \n b = Neg(a) \n y = Neg(b)", "no cycle, found 'a' -> 'b' -> 'y' -> 'a'"),
        ("y = Add(x, y)", "no cycle, found 'y' -> 'y'"),
        ("y = Add(x, ghost)", "Add in 'y' reads 'ghost', which nothing defines"),
        ("z = Neg(x)", "nothing defines the output 'y'"),
        ("y = Neg(x) \n y = Abs(x)", "expected one definition of 'y'"),
        ("y = Add(x)", "Add in 'y': expected input 2"),
        ("y = Neg(x, x)", "expected at most 1 input, found 2"),
        ("a, y = Neg(x)", "output 2, 'y', is unsupported"),
        ("y = Concat(x, x)", "expected the attribute 'axis'"),
        ("y = Softmax<axis = 1.0>(x)", "expected an integer for 'axis', found a float"),
        ("y = Softmax<axis = 2>(x)", "expected one of 2 axes, found axis 2"),
        ('y = Gelu<approximate = "fast">(x)', "expected none or tanh for 'approximate'"),
        ("y = Transpose<perm = [0]>(x)", "expected 2 values for 'perm', found 1"),
        ("y = Transpose<perm = [0, 0]>(x)", "found 0 twice"),
        ("y = Transpose<perm = [0, 2]>(x)", "expected one of 2 axes, found axis 2"),
        ("y = Reshape(x, pair)", "the new shape's number of elements"),
        ("y = Squeeze(x, pair)", "expected axis 0 to have size 1, found 2"),
        ("a, y = Split<axis = 1>(x, pair)", "expected parts that add up to 3, found 1"),
        ("y = MatMul(x, x)", "matmul in 'y': expected [..., M, K] and [..., K, N]"),
        ("y = Add(x, pair)", "add in 'y': expected f32 for 'b'"),
        ("y = Range(zero, zero, zero)", "with a step other than 0"),
        ("y = Div(pair, zero)", "division by zero"),
        ("y = ThresholdedRelu<alpha = 1e30>(pair)", "attributes that are numbers of type i64"),
    ],
)
def test_bad_graph(qcc, nodes, message):
    model = parse(f"g (float[2, 3] x) => (y) {{ {nodes} }}", pair=[0, 1], zero=0, yes=True)
    if "Reshape" in nodes:
        model.graph.node[0].attribute.append(helper.make_attribute("allowzero", 1))
    assert message in refusal(qcc, model)


@pytest.mark.parametrize(
    ("port", "message"),
    [
        ("float[] x", "to declare its rank"),
        ("float[1, 1, 1, 1, 1, 1, 1, 1, 1] x", "at most 8 axes, found 9"),
        ("float[4000000000, 4000000000] x", "0 to 2^40 elements"),
        ("seq(float[2]) x", "an input that is not a tensor"),
    ],
)
def test_bad_input(qcc, port, message):
    assert message in refusal(qcc, parse(f"g ({port}) => (y) {{ y = Identity(x) }}"))


@pytest.mark.parametrize(
    ("opset", "node", "message"),
    [
        (99, "Neg(x)", "opset 99 (expected 1 to 29)"),
        (6, "Add<broadcast = 1, axis = 0>(x, x)", "operator Add as in opset 6"),
    ],
)
def test_unknown_meaning(qcc, opset, node, message):
    assert message in refusal(qcc, parse(f"g (float[2] x) => (y) {{ y = {node} }}", opset))


@pytest.mark.parametrize(
    ("size", "message"),
    [(4, "expected 16 bytes in the tensor 'b', found 12"), (-3, "0 to 2^40 elements")],
)
def test_tensor_of_the_wrong_size(qcc, size, message):
    model = parse("g () => (b) {}", b=floats(3))
    model.graph.initializer[0].dims[0] = size
    assert message in refusal(qcc, model)


LONG_TEXT = '"' + "a" * 20000 + '"'
BRANCHING = """c = Constant<value = bool {{1}}>()
    y = If<then_branch = a () => (p) {{ h = {next}(x) \n p = {next}(h) }},
           else_branch = b () => (q) {{ q = Neg(x) }}>(c)"""


def functions(count, body):
    """A model that calls F0, where `body` may call the next function as {next}."""
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    text = "g (float[2] x) => (y) { y = local.F0(x) }"
    for i in range(count):
        text += f"{header} F{i} (x) => (y) {{ {body.format(next=f'local.F{i + 1}')} }}"
    return parse(f"{text} {header} F{count} (x) => (y) {{ y = Neg(x) }}")


@pytest.mark.parametrize(
    ("count", "body", "message"),
    [
        (1, "y = local.F0(x)", "the function 'F0' calls itself"),
        (100, "y = {next}(x)", "nested at most 64 deep"),
        (40, "h = {next}(x) \n y = {next}(h)", "nodes once functions are inlined"),
        (30, BRANCHING, "nodes once functions are inlined"),
        (15, "h = {next}(x) \n y = {next}<note = " + LONG_TEXT + ">(h)", "grow by at most 256 MiB"),
        (12, "[" + "n" * 20000 + "] h = {next}(x) \n y = {next}(h)", "grow by at most 256 MiB"),
    ],
    ids=["cycle", "depth", "calls", "calls in branches", "attributes", "names"],
)
def test_functions_without_end(qcc, count, body, message):
    assert message in refusal(qcc, functions(count, body))


def test_default_that_is_a_reference(qcc):
    model = functions(1, "y = Constant<value: tensor = @v>()")
    default = helper.make_attribute_ref("v", AttributeProto.TENSOR)
    model.functions[0].attribute_proto.append(default)
    assert "expected a tensor for 'value', found something else" in refusal(qcc, model)


def test_too_many_attributes(qcc):
    model = one_node("Neg", {"x": floats(2)}, **{f"a{i}": i for i in range(257)})
    assert "at most 256 attributes" in refusal(qcc, model)


def test_output_without_a_name(qcc):
    model = parse("g () => (b) {}", b=floats(3))
    model.graph.initializer[0].name = model.graph.output[0].name = ""
    assert "expected output 1 to have a name" in refusal(qcc, model)


def test_domain_in_the_name_of_an_operator(qcc):
    model = one_node("Neg", {"x": floats(2)})
    model.graph.node[0].op_type = "com.microsoft.Gelu"
    assert "operator com.microsoft.Gelu (opset 18)" in refusal(qcc, model)


def test_one_hot_past_the_most_axes(qcc):
    indices = np.zeros([1] * 8, np.int64)
    model = one_node("OneHot", {"x": indices}, {"depth": 2, "values": floats(2)}, axis=0)
    assert "expected a result of at most 8 axes" in refusal(qcc, model)


def test_token_beyond_the_vocabulary(qcc):
    model = parse("g (int64[n] t) => (y) { [embed] y = Gather(table, t) }", table=floats(50, 4))
    np.save(qcc.folder / "t.npy", np.array([3, 50]))
    message = qcc.command(save(qcc, model), f"--input=t={qcc.folder / 't.npy'}", status=1).stderr
    assert "'embed'" in message
    assert "50" in message.partition("'embed'")[2]
