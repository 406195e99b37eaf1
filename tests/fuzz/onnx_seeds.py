"""ONNX's node tests in up to four forms each, and models for what those leave out."""

import re

import numpy as np

import control_models
import recurrent_models
import test_nodes
from corpus import ROOT
from graphs import codes, floats, parse

LARGEST = 4096

CONSTANTS = {
    "w": floats(4, 4),
    "q": codes(np.int8, 4, 4),
    "s": np.float32(0.5),
    "z": np.uint8(3),
    "zi": np.int8(0),
    "zero": 0,
    "one": 1,
    "axes": [0],
    "open": [-1],
}
FUNCTION = """<domain: "local", opset_import: ["": 18]>
    F <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
SHAPES = "d = Shape(x) n = Gather(d, zero)"
CODES = "c = QuantizeLinear(x, s, z)"
GRAPHS = [
    "h = local.F<slope = 0.25>(x) y = local.F(h)",
    'y, h = host.Own<k = 2, f = [1.0], t = int64[1] {3}, s = "a">(x, , w)',
    "h = Squeeze(x) y = Softmax<axis = 0>(h)",
    "h = MatMul(x, w) r = Relu(h) y = Gemm<transB = 1>(r, w)",
    f"{SHAPES} u = Unsqueeze(n, axes) t = Concat<axis = 0>(open, u) y = Reshape(x, t)",
    f"{SHAPES} f = Cast<to = 1>(n) h = Div(f, s) m = Cast<to = 7>(h) y = Range(n, m, one)",
    f"""{SHAPES} e = Equal(n, one)
        y = If<then_branch = a () => (p) {{ p = local.F(x) }},
               else_branch = b () => (r) {{ r = Neg(w) }}>(e)""",
    f"{CODES} h = DequantizeLinear(c, s, z) v = DequantizeLinear(q, s) y = MatMul(h, v)",
    f"{CODES} y = com.microsoft.QLinearAdd(c, s, z, c, s, z, s, z)",
    f"{CODES} y = com.microsoft.QLinearConcat<axis = 1>(s, z, c, s, z, c, s, z)",
    f"{CODES} y = com.microsoft.QLinearSoftmax<opset = 13>(c, s, z, s, z)",
    f"{CODES} y = com.microsoft.QLinearReduceMean<axes = [1]>(c, s, z, s, z)",
    f"{CODES} y = com.microsoft.QLinearGlobalAveragePool<channels_last = 1>(c, s, z, s, z)",
    f"{CODES} m = IsNaN(x) y = com.microsoft.QLinearWhere(m, c, s, z, c, s, z, s, z)",
    f"{CODES} y = com.microsoft.QGemm(c, s, z, q, s, zi, , s, z)",
    f"{CODES} y = com.microsoft.MatMulIntegerToFloat(c, q, s, s, z, zi)",
    "y = com.microsoft.DynamicQuantizeMatMul(x, q, s, zi)",
    "h = com.microsoft.FastGelu(x, s) y = com.microsoft.QuickGelu(h)",
]


def node_models():
    """With sizes from values, fixed sizes and named ones, and with every input a constant."""
    for case in test_nodes.CASES:
        if case.model.ByteSize() > LARGEST:
            continue
        if test_nodes.deciding_names(case.model.graph):
            yield case.model
        yield (
            model := test_nodes.with_constants(case, test_nodes.deciding_names(case.model.graph))
        )
        for port in model.graph.input[:1]:
            for axis, extent in enumerate(port.type.tensor_type.shape.dim):
                if axis != 1:
                    extent.dim_param = f"n{axis}"
        yield model
        yield test_nodes.with_constants(case, {port.name for port in model.graph.input})


def own_models():
    for nodes in GRAPHS:
        used = {
            name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", nodes)
        }
        function = FUNCTION if "local." in nodes else ""
        yield parse(f"g (float[batch, 4] x) => (y) {{ {nodes} }} {function}", **used)


def looping_models():
    """Loops and recurrent layers, both sound and malformed."""
    for body in control_models.BODIES.values():
        yield control_models.looping(body, "y, all", "m, go, x")
    for op in recurrent_models.GATES:
        yield recurrent_models.Layer(op, "b lengths h c p", 2, 2, direction="bidirectional").model
    for suite in (control_models, recurrent_models):
        yield from (suite.malformed(node) for node, _ in suite.MALFORMED)


def seeds():
    for models in (node_models(), own_models(), looping_models()):
        yield from (model.SerializeToString() for model in models if model.ByteSize() <= LARGEST)


def words():
    """The strings in the converters: the names of operators, attributes and their choices."""
    for path in (ROOT / "frontend" / "onnx" / "operators").glob("*.c"):
        yield from re.findall(rb'"(\w+)"', path.read_bytes())
