"""A multilayer perceptron with seeded Gaussian weights, as QIR and as ONNX."""

import itertools
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray
from onnx import helper, numpy_helper

WIDTHS = (512, 1024, 1024, 256)
LAYERS = [f"fc{i}" for i in range(1, len(WIDTHS))]


def weights() -> dict[str, NDArray[np.float32]]:
    random = np.random.default_rng(0)
    arrays = {}
    for layer, (inputs, outputs) in zip(LAYERS, itertools.pairwise(WIDTHS), strict=True):
        arrays[f"{layer}.weight"] = random.normal(0, (2 / inputs) ** 0.5, (outputs, inputs))
        arrays[f"{layer}.bias"] = random.normal(0, 0.1, outputs)
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def write_safetensors(path: Path) -> None:
    safetensors.numpy.save_file(weights(), path)


def write_qir(path: Path) -> None:
    lines = ["qir 1", f'weights "{path.stem}.safetensors"', "", "module @mlp {"]
    for name, array in weights().items():
        lines.append(
            f'  attr @{name.replace(".", "_")}: f32{list(array.shape)} = weights("{name}")'
        )
    x_type, y_type = f"f32[batch, {WIDTHS[0]}]", f"f32[batch, {WIDTHS[-1]}]"
    lines.append(f"  method @forward(%self, %x: {x_type}) -> (%y: {y_type}) {{")
    value = "%x"
    for layer in LAYERS:
        lines += [
            f"    %{layer}_weight = get_attr %self, @{layer}_weight",
            f"    %{layer}_bias = get_attr %self, @{layer}_bias",
            f"    %{layer} = linear {value}, %{layer}_weight, %{layer}_bias",
        ]
        value = f"%{layer}"
        if layer != LAYERS[-1]:
            lines.append(f"    {value}_relu = relu {value}")
            value += "_relu"
    path.write_text("\n".join([*lines, f"    return {value}", "  }", "}", ""]))


def write_onnx(path: Path) -> None:
    nodes, value = [], "x"
    for layer in LAYERS:
        total = "y" if layer == LAYERS[-1] else f"{layer}.sum"
        nodes += [
            helper.make_node("MatMul", [value, f"{layer}.weight"], [f"{layer}.product"], layer),
            helper.make_node("Add", [f"{layer}.product", f"{layer}.bias"], [total]),
        ]
        if layer != LAYERS[-1]:
            value = f"{layer}.relu"
            nodes.append(helper.make_node("Relu", [total], [value]))
    graph = helper.make_graph(
        nodes,
        "mlp",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", WIDTHS[0]])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["batch", WIDTHS[-1]])],
        [numpy_helper.from_array(array.T, name) for name, array in weights().items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
