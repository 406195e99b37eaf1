"""Recurrent layers, sound and malformed, for tests and as fuzz seeds."""

import numpy as np
from onnx import helper

from graphs import floats, parse

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
SIZES = [(1, 1), (7, 3), (20, 2)]  # The length and the batch.
INPUTS = ["x", "w", "r", "b", "lengths", "h", "c", "p"]


class Layer:
    """One node, with those of its optional inputs that are named in `given`."""

    def __init__(self, op, given="b", features=5, width=6, **attributes):
        self.features, self.width = features, width
        self.ways = 2 if attributes.get("direction") == "bidirectional" else 1
        rows = GATES[op] * width
        shapes = {"w": (rows, features), "r": (rows, width), "b": (2 * rows,), "p": (3 * width,)}
        names = INPUTS[: 8 if op == "LSTM" else 6]
        self.names = [name if name in f"x w r {given}".split() else "" for name in names]
        weights = {
            name: floats(self.ways, *shape, seed=seed) / np.float32(width**0.5)
            for seed, (name, shape) in enumerate(shapes.items())
            if name in self.names
        }
        state = f"batch, {self.ways}" if attributes.get("layout") else f"{self.ways}, batch"
        steps = "batch, length" if attributes.get("layout") else "length, batch"
        types = {"x": f"float[{steps}, {features}]", "lengths": "int32[batch]"}
        types |= dict.fromkeys("hc", f"float[{state}, {width}]")
        ports = ", ".join(f"{kind} {name}" for name, kind in types.items() if name in self.names)
        outputs = ["y", "last_h", "last_c"][: 3 if op == "LSTM" else 2]
        results = ", ".join(f"float[] {name}" for name in outputs)
        self.model = parse(f"g ({ports}) => ({results}) {{}}", **weights)
        node = helper.make_node(op, self.names, outputs, "layer", hidden_size=width, **attributes)
        self.model.graph.node.append(node)

    def feed(self, length, batch):
        state = (self.ways, batch, self.width)
        arrays = {"x": floats(length, batch, self.features), "h": floats(*state, seed=1)}
        arrays |= {"c": floats(*state), "lengths": np.int32([length, length // 2, 0][:batch])}
        return {name: array for name, array in arrays.items() if name in self.names}

    def feeds(self):
        return [self.feed(*size) for size in SIZES]


WEIGHTS = {"w": floats(1, 8, 3), "r": floats(1, 8, 2), "flat": floats(8), "none": np.float32(0)}
WEIGHTS |= {"codes": np.ones((1, 3, 8), np.int8), "own": np.ones((1, 2, 8), np.int8)}
WEIGHTS |= {"scale": np.float32([1]), "count": np.int32([1, 1, 1]), "wide": floats(1, 12)}
QUANTIZED = "com.microsoft.DynamicQuantizeLSTM"

MALFORMED = [
    ("LSTM(x, w)", "expected input 3, which is missing"),
    ("LSTM(flat, w, r)", "expected rank 3"),
    ("LSTM(x, flat, r)", "expected rank 3"),
    ("LSTM(x, w, none)", "expected rank 3"),
    ("LSTM(x, r, r)", "'y'"),
    ("LSTM(x, w, w)", "'y'"),
    ("GRU(x, w, r)", "'y'"),
    ("LSTM(x, codes, own)", "'y'"),
    ("LSTM(x, w, r, flat)", "'y'"),
    ("LSTM(x, w, r, none)", "'y'"),
    ("LSTM(x, w, r, , count)", "'y'"),
    ("LSTM(x, w, r, , , none)", "'y'"),
    ("LSTM(x, w, r, , , r)", "'y'"),
    ("LSTM(x, w, r, , , , flat)", "'y'"),
    ("LSTM(x, w, r, , , , , none)", "'y'"),
    ("LSTM(x, w, r, , , , , flat)", "'y'"),
    ("LSTM(x, w, r, , , , , wide)", "'y'"),
    ("LSTM<hidden_size = 3>(x, w, r)", "'hidden_size'"),
    ('LSTM<direction = "bidirectional">(x, w, r)', "'y'"),
    ('LSTM<direction = "up">(x, w, r)', "forward, reverse or bidirectional"),
    ('LSTM<activations = ["Tanh"]>(x, w, r)', "expected 3 activations, found 1"),
    ('LSTM<activations = ["Tanh", "Tanh", "Loop"]>(x, w, r)', "the activation 'Loop'"),
    ('LSTM<clip = "far">(x, w, r)', "for 'clip'"),
    (f"{QUANTIZED}(x, codes, own)", "the scales of W and R"),
    (f"{QUANTIZED}(x, w, r, , , , , , scale, , scale)", "'y'"),
    (f"{QUANTIZED}(x, codes, own, , , , , , none, , none)", "'y'"),
    (f"{QUANTIZED}(x, codes, own, , , , , , wide, , scale)", "'y'"),
]


def malformed(node):
    return parse(f"g (float[n, 2, 3] x) => (y) {{ y = {node} }}", **WEIGHTS)
