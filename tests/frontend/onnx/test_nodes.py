"""ONNX's own node tests whose inputs and outputs are tensors, as they are. Each passes, or is
refused by name, or has a reason here to differ. Most also have "expanded" forms, which spell the
operator out; one of those runs for each operator, or with QCC_TEST_LONG all of them."""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import qcc
from graphs import assert_same

MANUAL = (Path(__file__).parents[3] / "docs" / "onnx.md").read_text()
TABLE = MANUAL.partition("## Operators")[2].partition("From ONNX Runtime")[0]
OPERATORS = {name for row in TABLE.splitlines()[4:-1] for name in row.split("|")[2].split()}

# By the case's name: what the refusal must name.
REFUSED = {
    r"adagrad.*|adam.*|.*momentum.*": r"ai\.onnx\.preview\.training",
    r"ai_onnx_ml_tree_ensemble.*": "TreeEnsemble",
    r"ai_onnx_ml_label_encoder.*|equal_string.*|regex.*|string_.*|strnormalizer.*": "string",
    r"image_decoder.*": "ImageDecoder",
    r"dequantizepacked.*": "DequantizePacked",
    r"affine_grid_3d_align_corners_expanded": "branches to lead to tensors of one rank",
}

# By the case's name: why its values differ. It must still run, to the right types and shapes.
DIFFERENT = {
    r"bernoulli.*|training_dropout(_default)?(_mask)?": "it expects NumPy's random numbers",
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts taps beyond the padding, which PyTorch and qcc leave out"
    ),
    r"cast(like)?_FLOAT(16)?_to_INT[24].*": "ONNX leaves a float out of range undefined",
    r"dft_inverse(_opset19)?": "it expects NumPy's rounding error of 2e-7 in place of an exact 0",
    r"logsoftmax_small.*float(32|64).*_expanded(_ver18)?": "its expansion rounds a sum to 1",
}

# Models mostly have constants for the inputs that decide a shape or a branch, so that is tried too.
DECIDING_INPUTS = {name: [1] for name in OPERATORS if name.startswith(("Reduce", "Cum"))} | {
    "CenterCropPad": [1],
    "Col2Im": [1, 2],
    "DFT": [1, 2],
    "Dropout": [1, 2],
    "Squeeze": [1],
    "STFT": [1, 3],
    "Unsqueeze": [1],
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


def all_nodes(graph):
    for node in graph.node:
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)
        yield node


def entry(table, case):
    return next((v for name, v in table.items() if re.fullmatch(f"test_({name})", case.name)), None)


def cases_on_tensors():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for case in collect_testcases(None):
            ports = [*case.model.graph.input, *case.model.graph.output]
            if all(port.type.HasField("tensor_type") for port in ports):
                yield case


ALL_CASES = list(cases_on_tensors())
EXPANDED = {case.name.split("_")[1]: case for case in ALL_CASES[::-1] if "_expanded" in case.name}
CASES = [case for case in ALL_CASES if "_expanded" not in case.name] + list(EXPANDED.values())


def deciding_names(graph):
    """The values from which shapes are computed, other than by reading a shape."""
    names = set()
    for node in reversed(list(all_nodes(graph))):
        indices = DECIDING_INPUTS.get(node.op_type, [])
        names |= {name for index, name in enumerate(node.input) if index in indices}
        if names & set(node.output) and node.op_type not in ("Shape", "Size"):
            names |= set(node.input[:1] if node.op_type == "CastLike" else node.input)
            names |= {port.name for branch in node.attribute for port in branch.g.output}
    return names & {port.name for port in graph.input}


def forms():
    for case in ALL_CASES if "QCC_TEST_LONG" in os.environ else CASES:
        yield pytest.param(case, set(), id=case.name)
        if not entry(REFUSED, case) and (names := deciding_names(case.model.graph)):
            yield pytest.param(case, names, id=f"{case.name}-frozen")


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return numpy_helper.to_array(value) if is_proto else np.asarray(value)


def as_computed(value):
    """In the type that holds it, if it has a narrow one."""
    array = as_array(value)
    if "float" in array.dtype.name and array.dtype.itemsize < 4:
        return array.astype(np.float32)
    return array.astype(re.sub("int[24]$", "int8", array.dtype.name))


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
    types = {as_array(value).dtype.name for values in case.data_sets[0] for value in values}
    step = 2**-7 if "bfloat16" in types else 2**-10 if "float16" in types else 0
    return {"rtol": max(case.rtol, 2 * step), "atol": max(case.atol, step)}


@pytest.mark.parametrize(("case", "frozen"), list(forms()))
def test_case(case, frozen):
    source = with_constants(case, frozen).SerializeToString()
    if entry(REFUSED, case):
        with pytest.raises(qcc.UnsupportedError, match=entry(REFUSED, case)):
            qcc.compile(source)
        return
    [(given, outputs)] = case.data_sets
    graph = case.model.graph
    ports = zip(graph.input, given, strict=True)
    inputs = {port.name: as_computed(value) for port, value in ports if port.name not in frozen}
    found = qcc.compile(source, quantize="none", threads=1).run(**inputs)
    expected = {port.name: as_computed(y) for port, y in zip(graph.output, outputs, strict=True)}
    if entry(DIFFERENT, case):
        assert_same(*({k: np.zeros_like(y) for k, y in ys.items()} for ys in (found, expected)))
        pytest.skip(entry(DIFFERENT, case))
    assert_same(found, expected, **tolerances(case))


def test_every_operator_in_the_manual_has_a_case():
    """ONNX has none for most random operators, which test_random.py checks."""
    cases = [case for case in ALL_CASES if not entry(REFUSED, case)]
    tested = {node.op_type for case in cases for node in all_nodes(case.model.graph)}
    assert OPERATORS - tested == {
        "Multinomial",
        "RandomNormal",
        "RandomNormalLike",
        "RandomUniform",
    }


def test_nearly_all_cases_must_pass():
    exempt = [case for case in ALL_CASES if entry(REFUSED, case) or entry(DIFFERENT, case)]
    assert len(exempt) <= 0.05 * len(ALL_CASES)
