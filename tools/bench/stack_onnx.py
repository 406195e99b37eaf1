"""A network of the sweep as ONNX, with seeded Gaussian weights and every size left free."""

import itertools
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from stacks import Stack


def _weights(stack: Stack) -> dict[str, np.ndarray]:
    random, arrays = np.random.default_rng(0), {}
    window = (stack.window,) * stack.rank
    for i, (inputs, outputs) in enumerate(itertools.pairwise(stack.channels)):
        read = 1 if stack.depthwise else inputs
        shape = (inputs, outputs) if stack.transposed else (outputs, read)
        arrays[f"weight{i}"] = random.normal(0, (read * np.prod(window)) ** -0.5, shape + window)
        arrays[f"bias{i}"] = random.normal(0, 0.1, outputs)
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _convolution(stack: Stack, i: int, source: str, target: str) -> onnx.NodeProto:
    """It is padded so that only the stride changes the size, give or take one."""
    reach = stack.dilation * (stack.window - 1) + 1
    return helper.make_node(
        "ConvTranspose" if stack.transposed else "Conv",
        [source, f"weight{i}", f"bias{i}"],
        [target],
        f"layer{i}",
        group=stack.channels[i] if stack.depthwise else 1,
        kernel_shape=[stack.window] * stack.rank,
        strides=[stack.stride] * stack.rank,
        dilations=[stack.dilation] * stack.rank,
        pads=[(reach - stack.stride + 1) // 2] * (2 * stack.rank),
    )


def _port(name: str, channels: int, rank: int) -> onnx.ValueInfoProto:
    sizes = [f"{name}_size{axis}" for axis in range(rank)]
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", channels, *sizes])


def write(stack: Stack, path: Path) -> None:
    nodes, value, last = [], "x", len(stack.channels) - 2
    for i in range(last):
        nodes.append(_convolution(stack, i, value, f"sum{i}"))
        value = f"relu{i}"
        nodes.append(helper.make_node("Relu", [f"sum{i}"], [value]))
    graph = helper.make_graph(
        [*nodes, _convolution(stack, last, value, "y")],
        "stack",
        [_port("x", stack.channels[0], stack.rank)],
        [_port("y", stack.channels[-1], stack.rank)],
        [numpy_helper.from_array(array, name) for name, array in _weights(stack).items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
