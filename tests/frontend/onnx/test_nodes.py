"""ONNX's own node tests, for every operator and type that docs/onnx.md lists."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from graphs import assert_same, save

MANUAL = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
TABLE = MANUAL.partition("## Operators")[2].partition("From ONNX Runtime")[0]
OPERATORS = {name for row in TABLE.splitlines()[4:-1] for name in row.split("|")[2].split()}

FLOATS = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16}
BYTES = {TensorProto.INT8, TensorProto.UINT8, TensorProto.BOOL}
TYPES = FLOATS | BYTES | {TensorProto.INT32, TensorProto.INT64}

# The inputs that must be constants, and so are always frozen into initializers.
CONSTANT_INPUTS = {
    "CumSum": [1],
    "Dropout": [1, 2],
    "Squeeze": [1],
    "Unsqueeze": [1],
} | {name: [1] for name in OPERATORS if name.startswith("Reduce")}

# With those that decide a shape or a branch, which are tried both frozen and as inputs.
DECIDING_INPUTS = CONSTANT_INPUTS | {
    "ConstantOfShape": [0],
    "Expand": [1],
    "If": [0],
    "Loop": [0, 1],
    "NonMaxSuppression": [2],
    "OneHot": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [2, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Tile": [1],
    "TopK": [1],
    "Upsample": [1],
}

EXCLUDED = {
    r"test_training_dropout(_default)?(_mask)?": "its result is random",
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts taps beyond the padding, which PyTorch and qcc leave out"
    ),
    r"test_einsum_batch_diagonal": "a label repeated within a term is unsupported",
}


def all_nodes(graph):
    for node in graph.node:
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)
        yield node


def element_types(graph):
    yield from (port.type.tensor_type.elem_type for port in [*graph.input, *graph.output])
    for node in all_nodes(graph):
        for attribute in node.attribute:
            if attribute.name == "to":
                yield attribute.i
            elif attribute.HasField("t"):
                yield attribute.t.data_type


def is_in_scope(case):
    graph = case.model.graph
    return (
        all(node.op_type in OPERATORS and not node.domain for node in all_nodes(graph))
        and set(element_types(graph)) <= TYPES
    )


def exclusion(case):
    return next((why for name, why in EXCLUDED.items() if re.fullmatch(name, case.name)), None)


def chosen_cases():
    """An "expanded" case repeats another with the operator spelled out. One of each is enough."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in collect_testcases(None) if is_in_scope(case)]
    expanded = {case.name.split("_")[1]: case for case in cases[::-1] if "_expanded" in case.name}
    return [case for case in cases if "_expanded" not in case.name] + list(expanded.values())


CASES = chosen_cases()


def deciding_names(graph, inputs=DECIDING_INPUTS):
    """The values from which shapes are computed, other than by reading a shape."""
    names = set()
    for node in reversed(list(all_nodes(graph))):
        indices = inputs.get(node.op_type, [])
        names |= {name for index, name in enumerate(node.input) if index in indices}
        if names & set(node.output) and node.op_type not in ("Shape", "Size"):
            names |= set(node.input[:1] if node.op_type == "CastLike" else node.input)
            names |= {port.name for branch in node.attribute for port in branch.g.output}
    return names & {port.name for port in graph.input}


def forms():
    for case in CASES:
        most = deciding_names(case.model.graph)
        fewest = deciding_names(case.model.graph, CONSTANT_INPUTS)
        yield pytest.param(case, most, id=case.name)
        if fewest != most:
            yield pytest.param(case, fewest, id=f"{case.name}-unfrozen")


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def as_computed(value):
    array = as_array(value)
    is_float = onnx.helper.np_dtype_to_tensor_dtype(array.dtype) in FLOATS
    return array.astype(np.float32) if is_float and array.dtype != np.float64 else array


def with_constants(case, names):
    """A copy of the case's model, in which the inputs with these names have initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for port, value in zip(model.graph.input, case.data_sets[0][0], strict=True):
        if port.name in names:
            model.graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
    return model


def tolerances(case):
    """The case's own; but its expected values may have been rounded to 16 bits at each step."""
    types = set(element_types(case.model.graph))
    step = 2**-7 if TensorProto.BFLOAT16 in types else 2**-10 if TensorProto.FLOAT16 in types else 0
    return {"rtol": max(case.rtol, 2 * step), "atol": max(case.atol, step)}


@pytest.mark.parametrize(("case", "frozen"), list(forms()))
def test_case(qcc, case, frozen):
    if exclusion(case):
        pytest.skip(exclusion(case))
    model = with_constants(case, frozen)
    [(given, expected)] = case.data_sets
    ports = zip(model.graph.input, given, strict=True)
    inputs = {port.name: as_computed(value) for port, value in ports if port.name not in frozen}
    found = qcc.run(save(qcc, model), inputs, "--quantize=none")
    names = [port.name for port in model.graph.output]
    assert_same(
        found, dict(zip(names, map(as_computed, expected), strict=True)), **tolerances(case)
    )


def test_every_operator_has_a_case():
    tested = {node.op_type for case in CASES for node in all_nodes(case.model.graph)}
    assert tested == OPERATORS


def test_few_cases_are_excluded():
    assert sum(exclusion(case) is not None for case in CASES) <= 0.02 * len(CASES)
