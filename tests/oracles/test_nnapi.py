"""The ops of PyTorch's NNAPI lowering give PyTorch's results: with fixed and named sizes, on
channels-last images, and on codes."""

import re
from pathlib import Path

import numpy as np
import pytest

from nnapi_cases import CASES, INPUT_QPARAMS, WEIGHT_SCALE

RECORDING = dict(np.load(Path(__file__).parent / "Inputs" / "nnapi.npz"))
TYPES = {"float32": "f32", "uint8": "qu8", "int8": "qi8"}


def has_images(case):
    return any(len(shape) == 4 for shape in case.inputs.values())


def variants():
    for name, case in CASES.items():
        for style in "interpreted", "fixed", "named":
            yield name, style
        if has_images(case):
            yield name, "channels-last"


def run_method(qcc, parameters, lines, inputs, *options):
    model = qcc.folder / "model.qir"
    body = "\n".join(lines)
    model.write_text(f"module @m {{\nmethod @forward(%self, {parameters}) {{\n{body}\n}}\n}}\n")
    return list(qcc.run(model, inputs, "--quantize=none", *options).values())


class Method:
    """A case as a QIR method: its own lines, between those for the inputs and for the outputs."""

    def __init__(self, name, style):
        self.case, self.style = CASES[name], style
        prefix = f"{name}/"
        self.arrays = {k[len(prefix) :]: v for k, v in RECORDING.items() if k.startswith(prefix)}
        self.parameters, self.lines, self.inputs, self.expected = [], [], {}, []
        for key in self.case.inputs:
            self.add_input(key)
        for key in self.case.constants:
            self.add_constant(key)
        self.lines += self.case.qir.split(";")
        results = [self.add_output(key) for key in ("y", "y2") if key in self.arrays]
        self.lines.append("return " + ", ".join(results))

    def is_channels_last(self, array):
        return self.style == "channels-last" and array.ndim == 4

    def define(self, key, value, qparams):
        is_codes = self.arrays[key].dtype != np.float32
        node = f"dequantize {value}, {qparams[0]}, {qparams[1]}" if is_codes else f"detach {value}"
        self.lines.append(f"%{key} = {node}")

    def add_input(self, key):
        array, value = self.arrays[key], f"%{key}.in"
        dims = [f"{key}_{axis}" for axis in range(array.ndim)]
        is_gate = key == "z" and array.shape[2:] == (1, 1)  # It stays plain, to mix the layouts.
        if self.is_channels_last(array) and not is_gate:
            array, dims = array.transpose(0, 2, 3, 1), [dims[i] for i in (0, 2, 3, 1)]
            self.lines.append(f"%{key}.planes = permute {value} {{axes = [0, 3, 1, 2]}}")
            value = f"%{key}.planes"
        self.parameters.append(f"%{key}.in: {TYPES[array.dtype.name]}[{', '.join(dims)}]")
        self.inputs[f"{key}.in"] = np.ascontiguousarray(array)
        self.define(key, value, INPUT_QPARAMS)

    def add_constant(self, key):
        array = self.arrays[key]
        kind = f"{TYPES[array.dtype.name]}{list(array.shape)}"
        self.lines.append(f"%{key}.stored = constant {array.tolist()} : {kind}")
        self.define(key, f"%{key}.stored", (WEIGHT_SCALE, 0))

    def add_output(self, key):
        array, value = self.arrays[key], f"%{key}"
        if self.case.quantized:
            scale, zero_point = self.arrays["qparams"].tolist()
            node = f"quantize_per_tensor {value}, {scale}, {int(zero_point)} {{dtype = u8}}"
            value += ".codes"
            self.lines.append(f"{value} = {node}")
        if self.is_channels_last(array):
            array = array.transpose(0, 2, 3, 1)
            self.lines.append(f"%{key}.out = permute {value} {{axes = [0, 2, 3, 1]}}")
            value = f"%{key}.out"
        self.expected.append(array)
        return value

    def fix_sizes(self, text):
        """A layer's channels are always fixed, as its weights are."""

        def size(match):
            key, axis = match[1], int(match[2])
            fixed = self.style == "fixed" or (axis == 1 and "w" in self.case.constants)
            return str(self.case.inputs[key][axis]) if fixed else match[0]

        return re.sub(r"\b([xz])_(\d)\b", size, text)

    def run(self, qcc):
        parameters = self.fix_sizes(", ".join(self.parameters))
        engine = "--interpret" if self.style == "interpreted" else "-O2"
        return run_method(qcc, parameters, map(self.fix_sizes, self.lines), self.inputs, engine)


@pytest.mark.parametrize(("name", "style"), list(variants()))
def test_case(qcc, name, style):
    method = Method(name, style)
    for found, expected in zip(method.run(qcc), method.expected, strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if method.case.quantized:
            distance = abs(found.astype(int) - expected)
            assert distance.max() <= 1 and distance.mean() <= method.case.inexact
        else:  # PyTorch's own tolerance for float32.
            np.testing.assert_allclose(found, expected, rtol=1.3e-6, atol=1e-5)


@pytest.mark.parametrize("engine", ["-O2", "--interpret"])
class TestWorkedValues:
    """Small enough to follow by hand; PyTorch gives the same."""

    def test_quantize_and_dequantize(self, qcc, engine):
        lines = [
            "%planes = permute %x {axes = [0, 3, 1, 2]}",
            "%codes = quantize_per_tensor %planes, 0.25, 2 {dtype = u8}",
            "%y = dequantize %codes, 0.25, 2",
            "return %codes, %y",
        ]
        x = np.float32([[[[1, 2]]]])
        codes, y = run_method(qcc, "%x: f32[1, 1, 1, 2]", lines, {"x": x}, engine)
        assert codes.tolist() == [[[[6]], [[10]]]]
        assert y.tolist() == [[[[1]], [[2]]]]

    def test_activations(self, qcc, engine):
        lines = [
            f"%codes = quantize_per_tensor %x, {1 / 256}, 0 {{dtype = u8}}",
            f"%a = dequantize %codes, {1 / 256}, 0",
            "%r = relu %a",
            "%s = sigmoid %a",
            *(f"%q{v} = quantize_per_tensor %{v}, {1 / 256}, 0 {{dtype = u8}}" for v in "rs"),
            "return %qr, %qs",
        ]
        outputs = run_method(qcc, "%x: f32[2]", lines, {"x": np.float32([-1, 1])}, engine)
        assert [y.tolist() for y in outputs] == [[0, 255], [128, 187]]

    @pytest.mark.parametrize("rows", [1, 3])
    def test_arithmetic_broadcasts(self, qcc, engine, rows):
        lines = [
            *(f"%{v} = dequantize %q{v}, 0.25, 128" for v in "ab"),
            "%s = add %a, %b",
            "%r = relu %s",
            "%p = mul %a, %b",
            *(f"%q{v} = quantize_per_tensor %{v}, 0.5, 120 {{dtype = u8}}" for v in "srp"),
            "return %qs, %qr, %qp",
        ]
        inputs = {"qa": np.uint8([[132, 136]]), "qb": np.uint8([[140, 144]] * rows)}
        outputs = run_method(qcc, "%qa: qu8[m, 2], %qb: qu8[n, 2]", lines, inputs, engine)
        expected = [128, 132], [128, 132], [126, 136]
        assert [y.tolist() for y in outputs] == [[row] * rows for row in expected]
