"""Branches, loops and sizes from values give the same in ONNX Runtime, and loaded back."""

import re

import numpy as np
import pytest

from exports import export
from graphs import EVERY_LAYER, assert_same, floats, reference

POSITIVE = "%s = sum %x {axes = [0]}\n %c = gt %s, 0\n"
COUNT = "%m = gt %x, 0\n %i = cast %m {dtype = i64}\n %count = sum %i {axes = [0]}\n"
VECTORS = [[1, -2, 3], [-1, -2], [4], [], [2, 2, -1, 5, 2]]

BODIES = {
    "if": POSITIVE + """%y, %z = if %c do { %a = add %x, %s\n return %a, %a }
        else { %e = neg %x\n return %x, %e }\n return %y, %z""",
    "if of two sizes": POSITIVE + """%y = if %c {binds = [k]} : f32[k] do {
        %a = cat %x, %x {axis = 0}\n return %a } else { %b = constant [7.0]\n return %b }
        %z = expand %s {shape = [k + n]}\n return %y, %z""",
    "running sums": """%zero = constant 0.0
        %total, %sums = loop %zero {turns = n} do (%t, %so_far) {
        %e = index_select %x, %t {axis = 0}\n %next = add %so_far, %e\n return %next, %next }
        return %total, %sums""",
    "nothing carried": "%y, %z = loop {turns = n / 2} do (%t) { return %x, %t }\n return %y, %z",
    "no turn": "%y, %z = loop %x {turns = 0} do (%t, %v) { return %v, %v }\n return %y, %z",
    "trading places": """%d = add %x, %x
        %a, %b, %old = loop %x, %d {turns = n} do (%t, %p, %q) { return %q, %p, %p }
        return %a, %b, %old""",
    "while": POSITIVE + """%on, %last, %all = loop %c, %s {while = true, binds = [made]}
        do (%t, %go, %v) { %w = add %v, %v\n %more = lt %w, 40\n %row = mul %x, %w
        return %more, %w, %row }\n return %on, %last, %all""",
    "while with a limit": POSITIVE + """%on, %last = loop %c, %s
        {turns = n, while = true, binds = [made]} do (%t, %go, %v) {
        %w = add %v, %v\n %more = lt %w, 40\n return %more, %w }
        %y = expand %last {shape = [made]}\n return %y""",
    "growing": """%one = constant [9.0]\n %a, %b = loop %x, %one {turns = n, binds = [j, k]}
        do (%t, %p: f32[j], %q: f32[k]) { %more = expand %one {shape = [j]}
        %longer = cat %q, %more {axis = 0}\n return %longer, %p }
        %z = sizes {values = [j, k]}\n return %a, %b, %z""",
    "nested": """%y = loop %x {turns = n} do (%t, %v) { bind_size %t {binds = [k]}
        %w = loop %v {turns = k} do (%u, %inner) { %odd = remainder %u, 2\n %c = eq %odd, 1
        %z = if %c do { %a = add %inner, %x\n return %a } else { %b = neg %inner\n return %b }
        return %z }\n return %w }\n return %y""",
    "top few": COUNT + """bind_size %count {binds = [k], most = n}
        %y = narrow %x {axis = 0, start = 0, size = k}\n return %y""",
    "two sizes": COUNT + """%d = constant [1, 2]\n %v = mul %d, %count
        bind_size %v {binds = [j, k]}\n %y = expand %count {shape = [j, k]}\n return %y""",
    "nonzero": """%m = lt %x, 2\n %at = nonzero %m {binds = [k]}\n %y = gather_nd %x, %at
        return %y, %at""",
    "nonzero of a scalar": POSITIVE + "%at = nonzero %c {binds = [k]}\n return %at",
    "unique": """%a, %b, %c = unique %x {binds = [k]}\n %r = reshape %x {shape = [n, 1]}
        %d, %e, %f = unique %r {sorted = false, binds = [j]}\n return %a, %b, %c, %d, %e, %f""",
    "unique of empty slices": """%s = reshape %x {shape = [1, n]}\n %r = expand %s {shape = [3, n]}
        %a, %b, %c = unique %r {binds = [k]}\n return %a, %b, %c""",
    "nms": """%c = reshape %x {shape = [1, n, 1]}\n %d = constant [0.0, 0.0, 6.0, 6.0]
        %boxes = add %c, %d\n %scores = reshape %x {shape = [1, 1, n]}
        %y = nms %boxes, %scores, 0.4 {most = n, centered = true, binds = [k]}\n return %y""",
    "hidden": "%y = reshape %x {shape = [1, n, 1]}\n return %y {hidden = [5 * (n % 2)]}",
    "hidden where 1": "%y = reshape %x {shape = [1, n, 1]}\n return %y, %x {hidden = [3, 0]}",
    "hidden by values": COUNT + """bind_size %count {binds = [k]}
        %y = reshape %x {shape = [1, n]}\n return %y {hidden = [min(k, 1)]}""",
}  # fmt: skip


def module_of(body, signature="%x: f32[n]"):
    body = re.sub(r"\n\s*(?=else|do |\{)", " ", body)
    return f"module @m {{\n method @forward(%self, {signature}) {{\n{body}\n}}\n}}"


def write(qcc, *parts):
    path = qcc.folder / "model.qir"
    path.write_text(module_of(*parts))
    return path


def runners(qcc, path, runtime):
    target, model = export(qcc, path, "--quantize=none")
    if runtime == "qcc":
        return [lambda x: qcc.run(target, x, "--quantize=none", "--interpret")]
    return [lambda x, on=on: reference(model, x, optimized=on) for on in (False, True)]


@pytest.mark.parametrize("runtime", ["onnxruntime", "qcc"])
@pytest.mark.parametrize("name", BODIES)
def test_results(qcc, name, runtime):
    path = write(qcc, BODIES[name])
    for run in runners(qcc, path, runtime):
        for vector in VECTORS:
            inputs = {"x": np.float32(vector)}
            assert_same(run(inputs), qcc.run(path, inputs, "--interpret"))


# Each gives its input back for (1, 2, 3), and fails for (-1, -2).
FAILURES = {
    "no way": POSITIVE + """if %c do { return } else { fail {message = "no way"}\n return }
        return %x""",
    # ONNX Runtime renames the nodes of a branch that it inlines.
    "deep down|_if_then_branch": POSITIVE + """%always = constant true\n loop {turns = n} do (%t) {
        if %c do { return } else { if %always do { fail {message = "deep down"}\n return }
        else { return }\n return }\n return }\n return %x""",
    "in a turn": """loop {turns = 3 - n} do (%t) { fail {message = "in a turn"}\n return }
        return %x""",
    "expected n to equal 7": POSITIVE + """%y = if %c do { return %x } else {
        %z = check_size %x {size = n, bound = 7}\n return %z }\n return %y""",
    "expected the number of turns": """%y = loop %x {turns = n - 3} do (%t, %v) { return %v }
        return %y""",
    "to equal n": """%y = loop %x {turns = 3 - n} do (%t, %v) { %w = cat %v, %v {axis = 0}
        return %w }\n return %y""",
    "expected k to be from 0": """%s = sum %x {axes = [0]}\n %i = cast %s {dtype = i64}
        bind_size %i {binds = [k]}\n return %x""",
    "expected j to be from 0": """%m = lt %x, 0\n %i = cast %m {dtype = i64}
        %s = sum %i {axes = [0]}\n bind_size %s {binds = [j], most = n - 1}\n return %x""",
}  # fmt: skip


@pytest.mark.parametrize("runtime", ["onnxruntime", "qcc"])
@pytest.mark.parametrize("message", FAILURES)
def test_a_check_fails_only_where_it_runs(qcc, message, runtime):
    good = np.float32([1, 2, 3])
    for run in runners(qcc, write(qcc, FAILURES[message]), runtime):
        np.testing.assert_array_equal(*run({"x": good}).values(), good, strict=True)
        with pytest.raises(Exception, match=message):
            run({"x": np.float32([-1, -2])})


def all_operators(graph):
    inner = [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return [node.op_type for node in graph.node] + [op for g in inner for op in all_operators(g)]


@pytest.mark.parametrize("runtime", ["onnxruntime", "qcc"])
@pytest.mark.parametrize("scheme", ["float", "dynamic", "static"])
def test_layers_in_regions(qcc, scheme, runtime):
    w, v = ((floats(32, 32, seed=seed) / 6).tolist() for seed in (1, 2))
    body = f"""%w = constant {w}\n %v = constant {v}\n %first = linear %x, %v
        %y, %all = loop %first {{turns = 3}} do (%t, %h) {{
        %a = linear %h, %w\n %r = relu %a\n %c = eq %t, 1
        %z = if %c do {{ %b = linear %r, %v\n return %b }} else {{ return %r }}
        return %z, %r }}\n return %y, %all"""
    path, inputs = write(qcc, body, "%x: f32[n, 32]"), {"x": floats(16, 32)}
    np.savez(qcc.folder / "data.npz", **inputs)
    options = {"float": ["--quantize=none"], "static": [f"--calibrate={qcc.folder / 'data.npz'}"]}
    quantized = qcc.folder / "quantized.qir"
    qcc.command(path, *options.get(scheme, []), EVERY_LAYER, "-o", quantized)
    expected = qcc.run(quantized, inputs, "--quantize=none", "--interpret")

    graph = export(qcc, quantized, "--quantize=none")[1].graph
    operators = all_operators(graph)
    assert operators.count("MatMulInteger" if scheme == "dynamic" else "MatMul") == 3
    assert (operators.count("DequantizeLinear") >= 6) == (scheme == "static")
    assert sum(tensor.dims == [32, 32] for tensor in graph.initializer) <= 3
    for run in runners(qcc, quantized, runtime):
        for name, found in run(inputs).items():
            # Rounding that differs moves a few codes by one; quantizing moves all by up to half.
            error = np.abs(found - expected[name]).mean() / np.abs(expected[name]).mean()
            assert error < (1e-5 if scheme == "float" else 2e-3)


def nested_branches(qcc, depth):
    body = "%y0 = neg %x"
    for level in range(1, depth + 1):
        body = f"%y{level} = if %c do {{\n{body}\n return %y{level - 1} }} else {{ return %x }}"
    return write(qcc, f"{POSITIVE}{body}\n return %y{depth}")


def test_the_deepest_nesting(qcc):
    _, model = export(qcc, nested_branches(qcc, 31))
    np.testing.assert_array_equal(*reference(model, {"x": np.float32([2])}).values(), [-2])
    refused = qcc.command(nested_branches(qcc, 32), "-o", qcc.folder / "m.onnx", status=1)
    assert "cannot export branches and loops more than 31 deep" in refused.stderr


def test_state_in_a_region_is_refused(qcc):
    path = write(qcc, "loop {turns = n} do (%t) { set_attr %self, @last, %t\n return }\n return %x")
    path.write_text(path.read_text().replace("{", "{\n attr @last: i64[] = 0", 1))
    message = qcc.command(path, "-o", qcc.folder / "m.onnx", status=1).stderr
    assert re.search(r"model.qir:4:\d+: error: set_attr.*: cannot export the use of @last", message)
