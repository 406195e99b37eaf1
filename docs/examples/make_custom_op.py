"""Writes custom_op.onnx: two layers, with an operator between them that only its host knows."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

graph = helper.make_graph(
    [
        helper.make_node("MatMul", ["x", "w1"], ["a"], "fc1"),
        helper.make_node("Swish", ["a"], ["b"], "swish", domain="com.example", beta=1.5),
        helper.make_node("MatMul", ["b", "w2"], ["c"], "fc2"),
        helper.make_node("Softmax", ["c"], ["y"], "softmax", axis=-1),
    ],
    "custom_op",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 2])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 2])],
    [
        numpy_helper.from_array(np.array([[1, 0], [0, -1]], np.float32), "w1"),
        numpy_helper.from_array(np.array([[0, 1], [1, 0]], np.float32), "w2"),
    ],
)
opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
onnx.save(helper.make_model(graph, opset_imports=opsets), Path(__file__).parent / "custom_op.onnx")
