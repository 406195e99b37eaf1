"""docs/limits.md: past a limit qcc refuses at once, and below them its cost is linear.

Every run has a small stack and caps on CPU time and memory, which exponential or quadratic work
would pass many times over.
"""

import re

import numpy as np
import onnx
import pytest
from onnx import helper

from large_graphs import SHAPES, listed, module, run_capped, run_mode

ROW = "%x: f32[n]"


@pytest.fixture
def capped(qcc, tmp_path):
    def run(text, options="", status=0, seconds=10, megabytes=1500):
        (tmp_path / "m.qir").write_text(text)
        found, errors, _ = run_capped(qcc.path, f"m.qir {options}", tmp_path, seconds, megabytes)
        assert found == status, errors[:2000]
        return errors

    return run


def calls(depth, width, leaf="%y = neg %x"):
    """Each method calls the one below it `width` times."""
    methods = [f"method @f0(%self, {ROW}) {{\n{leaf}\nreturn %y\n}}"]
    for level in range(1, depth):
        body = [f"%x{i} = call_method %self, @f{level - 1}(%x)" for i in range(width)]
        methods += [f"method @f{level}(%self, {ROW}) {{", *body, "return %x0\n}"]
    return module([f"%y = call_method %self, @f{depth - 1}(%x)"], "%y", ROW, methods)


def joined(count):
    lines = [f"%y = cat {listed('%x#', count)} {{axis = 0}}"]
    return module(lines, "%y", listed("%x#: f32[n#]", count))


def one_node(node, params=ROW):
    return module([f"%y = {node}"], "%y", params)


def ever_longer_size():
    lines = [f"%x{i + 1} = slice %x{i} {{axis = 0, start = -m, end = m}}" for i in range(100)]
    return module(lines, "%x100", "%x0: f32[n], %other: f32[m]")


NODES = "at most 1048576 nodes"
BULK = "at most 256 MiB of operands, attributes and names"
REFUSALS = {
    "rank": (one_node("neg %x", "%x: f32[1, 1, 1, 1, 1, 1, 1, 1, 1]"), "at most 8"),
    "elements": (one_node("expand %x {shape = [2097152, 1048576]}", "%x: f32[1]"), r"2\^40"),
    "nested calls": (calls(128, 1), "128"),
    "doubling calls": (calls(100, 2), NODES),
    "doubling wide nodes": (calls(16, 2, f"%y = cat {listed('%x', 5000)} {{axis = 0}}"), BULK),
    "doubling long names": (calls(16, 2, f'%y = neg %x from "{"a" * 100000}"'), BULK),
    "terms": (joined(129), "sum of over 128 terms"),
    "factors": (one_node(f"sizes {{values = [{' * '.join('n' * 13)}]}}"), "over 12 factors"),
    "leaves": (ever_longer_size(), "over 1024 numbers and symbols"),
    "sizes": (one_node(f"sizes {{values = [{listed('n + #', 1025)}]}}"), "at most 1024 values"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refuses_with_place_and_limit(capped, name):
    text, limit = REFUSALS[name]
    # The interpreter inlines nothing, so it would take forever rather than run out of memory.
    errors = capped(text, "--interpret --quantize=none", status=1, seconds=3)
    assert re.match(rf"m\.qir:\d+:\d+: error: .*{limit}", errors), errors[:2000]


def test_refuses_doubling_onnx_functions(qcc, tmp_path):
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("local", 1)]

    def call(level, source, target):
        op, domain = (f"f{level}", "local") if level else ("Neg", "")
        return helper.make_node(op, [source], [target], domain=domain)

    functions = [
        helper.make_function(
            "local", f"f{i + 1}", ["x"], ["y"], [call(i, "x", "h"), call(i, "h", "y")], opsets
        )
        for i in range(21)
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([call(21, "x", "y")], "g", [x], [y])
    model = helper.make_model(graph, opset_imports=opsets, functions=functions)
    onnx.save(model, tmp_path / "m.onnx")
    status, errors, _ = run_capped(qcc.path, "m.onnx", tmp_path, 3, 1500)
    assert status == 1
    assert re.match(rf"m\.onnx: error: .*{NODES}", errors), errors


def test_refuses_an_expansion_into_millions_of_nodes(capped):
    params = "%x: f32[1, 2097152, 1, 1], %w: f32[1048576, 2, 1, 1]"
    errors = capped(one_node("conv2d %x, %w {groups = 1048576}", params), status=1, seconds=20)
    assert re.match(r"m\.qir:3:\d+: error: .*at most 104\d{4} nodes", errors), errors


def test_folding_stops_before_a_constant_has_doubled_too_often(capped, tmp_path):
    lines = ["%c0 = constant [1, 2] : f32[2]"]
    lines += [f"%c{i + 1} = cat %c{i}, %c{i} {{axis = 0}}" for i in range(38)]
    capped(module(lines, "%c38", ROW), "--quantize=none -o m.qmod")
    assert (tmp_path / "m.qmod").stat().st_size <= 33 << 20


@pytest.mark.parametrize("options", ["", "--interpret", "--verify"])
def test_the_deepest_model_runs_on_a_small_stack(capped, tmp_path, options):
    size = "(" * 120 + "(n + 3) / 2 / 2" + ")" * 120
    leaf = f"%a = narrow %x {{axis = 0, start = 0, size = {size}}}\n%y = neg %a"
    np.save(tmp_path / "x.npy", np.arange(8, dtype=np.float32))
    capped(calls(127, 1, leaf), f"--input=x.npy --output=y.npy {options}")
    assert np.load(tmp_path / "y.npy").tolist() == [0, -1]


def test_the_longest_sum_of_sizes_runs(capped, tmp_path):
    np.savez(tmp_path / "x.npz", **{f"x{i}": np.full(i % 3, i, np.float32) for i in range(128)})
    capped(joined(128), "--input=x.npz --output=y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [i for i in range(128) for _ in range(i % 3)]


def test_a_squeeze_checks_an_empty_tensor_after_it_is_simplified(capped, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 0), np.float32))
    errors = capped(one_node("squeeze %x {axis = 0}", "%x: f32[n, m]"), "--input=x.npy", status=1)
    assert re.search("to equal 1, found 2|to be 1, found 2", errors), errors


# Each has work that a plain search would repeat for every node.
LARGE = [
    ("views_and_work", "none", 20000),
    ("many_heads", "static", 15000),
    ("cat_and_split", "none", 80000),
    ("many_heads", "qconfig", 60000),
]


@pytest.mark.parametrize(("shape", "mode", "nodes"), LARGE)
def test_large_graphs_take_linear_time(qcc, tmp_path, shape, mode, nodes):
    for status, errors, _ in run_mode(qcc.path, SHAPES[shape](nodes), mode, tmp_path, 20, 3000):
        assert status == 0, errors
