"""Writing small ONNX models, and running them on ONNX Runtime."""

import subprocess

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser

# Layers as small as a test's stay in float unless a pattern names them.
EVERY_LAYER = "--qconfig=*=default"

DOMAINS = '"com.microsoft": 1, "ai.onnx.ml": 4, "local": 1'


def parse(text, opset=18, **constants):
    """A model from a graph, and any functions, in ONNX's text syntax."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, {DOMAINS}]>'
    model = parser.parse_model(f"{header}\n{text}")
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def one_node(op, inputs, constants=None, version=18, outputs=("y",), **attributes):
    """A model of one node, which takes the arrays in `inputs` and then those in `constants`."""
    constants = constants or {}
    names = [name if value is not None else "" for name, value in (inputs | constants).items()]
    domain, _, op = op.rpartition(".")
    model = parse(
        "node () => () {}", version, **{k: v for k, v in constants.items() if v is not None}
    )
    model.graph.node.append(helper.make_node(op, names, outputs, domain=domain, **attributes))
    for name, array in inputs.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model


def save(qcc, model, name="model.onnx"):
    path = qcc.folder / name
    path.write_bytes(model.SerializeToString())
    return path


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def codes(dtype, *shape, low=None, high=None):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return np.random.default_rng(shape).integers(low, high, shape, dtype, endpoint=True)


def reference(model, inputs, optimized=False):
    """ONNX Runtime's outputs, by default with none of its rewrites."""
    options = onnxruntime.SessionOptions()
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_same(found, expected, rtol=1e-5, atol=1e-5, codes_apart=0):
    assert list(found) == list(expected)
    for name, array in expected.items():
        assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape), name
        if array.dtype == np.float32:
            np.testing.assert_allclose(found[name], array, rtol, atol, err_msg=name)
        elif array.dtype == np.float64:
            np.testing.assert_allclose(found[name], array, 1e-12, 1e-12, err_msg=name)
        elif codes_apart:
            np.testing.assert_allclose(found[name].astype(int), array, 0, codes_apart, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], array, name)


def check(qcc, model, inputs, **tolerances):
    """Expects qcc, adding no quantization, to agree with ONNX Runtime."""
    found = qcc.run(save(qcc, model), inputs, "--quantize=none")
    assert_same(found, reference(model, inputs), **tolerances)
    return found


def imported(qcc, model):
    """The QIR that the importer makes."""
    command = [qcc.path.with_name("qcc-opt"), save(qcc, model)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def refusal(qcc, model):
    """What qcc says of a bad model, or of the file at a path."""
    path = save(qcc, model) if isinstance(model, onnx.ModelProto) else model
    message = qcc.command(path, status=1).stderr
    assert f"{path}: error: " in message
    return message
