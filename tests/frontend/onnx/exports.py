"""Exporting models, and comparing an export with qcc one layer at a time."""

import re

import numpy as np
import onnx

from graphs import reference

NAME = r'%(?:"(?:[^"\\]|\\.)*"|[\w.]+)'


def export(qcc, path, *options):
    """Returns the path of an export, and the model, which has passed ONNX's full check."""
    target = qcc.folder / "exported.onnx"
    qcc.command(path, *options, "-o", target)
    onnx.checker.check_model(target, full_check=True)
    model = onnx.load(target)
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    return target, model


def operators(model):
    return [node.op_type for node in model.graph.node]


def expose_layers(path):
    """Makes a quantized .qir file return its codes, and what its dynamic layers take and give."""
    text = path.read_text()
    values = re.findall(rf"({NAME}) = (?:requantize|quantize_per_tensor) ", text)
    for result, operand in re.findall(rf"({NAME}) = linear_dynamic ({NAME})", text):
        values += [operand, result]
    returned = re.search(r"^ *return (.*)$", text, re.MULTILINE)
    values = dict.fromkeys([*re.findall(NAME, returned[1]), *values])
    text = text.replace(returned[0], f"return {', '.join(values)}")
    path.write_text(re.sub(r"\) -> .* \{$", ") {", text, flags=re.MULTILINE))


def behind_checks(graph):
    """For each output that is multiplied by what the checks of sizes give: the node that starts
    that, by reading the output's own value."""
    checks, producers, starts = set(), {}, {}
    for node in graph.node:
        producers |= dict.fromkeys(node.output, node)
        if node.name.startswith("expected ") or (node.input and node.input[0] in checks):
            checks |= set(node.output)
    for output in graph.output:
        node = producers.get(output.name)
        is_cast = node is not None and node.op_type == "Cast"
        product = producers.get(node.input[0]) if is_cast else node
        if product is not None and product.op_type == "Mul" and product.input[1] in checks:
            start = producers.get(product.input[0]) if is_cast else product
            if start is not None and start.op_type == node.op_type:  # Or it was a constant.
                starts[output.name] = start
    return starts


def cut_at_outputs(model):
    """Makes the nodes that read an output read a new input, 'given' and that output's name."""
    starts = behind_checks(model.graph)
    given = {output.name: f"given {output.name}" for output in model.graph.output}
    given |= {node.input[0]: f"given {name}" for name, node in starts.items()}
    kept = {node.output[0] for node in starts.values()}
    for node in model.graph.node:
        if not kept & set(node.output):
            node.input[:] = [given.get(name, name) for name in node.input]
    for output in model.graph.output:
        model.graph.input.add(name=f"given {output.name}", type=output.type)


def codes_apart(found, expected):
    """For floats, a code is 1/255 of the range of their row."""
    difference = np.abs(found.astype(np.float64) - expected)
    if expected.dtype == np.float32:
        difference /= np.maximum(np.ptp(expected, axis=-1, keepdims=True) / 255, 1e-6)
    return difference


def compare_layers(qcc, path, inputs, *options):
    """How far each layer of an export is from qcc's, both being given qcc's input to that layer:
    in ONNX Runtime, and loaded back into qcc."""
    quantized = qcc.folder / "quantized.qir"
    qcc.command(path, *options, "-o", quantized)
    expose_layers(quantized)
    expected = qcc.run(quantized, inputs, "--quantize=none")
    target, model = export(qcc, quantized, "--quantize=none")
    cut_at_outputs(model)
    onnx.save(model, target)
    inputs = inputs | {f"given {name}": array for name, array in expected.items()}
    return [
        [codes_apart(found[name], array) for name, array in expected.items()]
        for found in (reference(model, inputs), qcc.run(target, inputs))
    ]
