"""One node as a model of its own: ONNX's checker and ONNX Runtime say whether it is valid, and
ONNX Runtime what it gives."""

import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from tensors import F32, is_fixed

FLOAT = TensorProto.FLOAT
REFUSALS = (
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)

NEWEST_OPSET = 28  # That ONNX Runtime runs. The next only adds to it.

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads = 1
OPTIONS.log_severity_level = 4
OPTIONS.enable_cpu_mem_arena = False


def open_session(model):
    return onnxruntime.InferenceSession(
        model.SerializeToString(), OPTIONS, ["CPUExecutionProvider"], enable_fallback=False
    )


def element_type(dtype, real):
    """`real` is the type that a model declares for its floats."""
    return real if dtype == F32 else helper.np_dtype_to_tensor_dtype(dtype)


def tensor_of(array, real, name=None):
    stored = helper.tensor_dtype_to_np_dtype(element_type(array.dtype, real))
    return numpy_helper.from_array(array.astype(stored), name)


def port_of(value, real):
    shape = [size if is_fixed(size) else None for size in value.shape]
    return helper.make_tensor_value_info(value.name, element_type(value.dtype, real), shape)


def opsets_of(opset):
    versions = {"": opset, "com.microsoft": 1, "local": 1}
    return [helper.make_opsetid(*pair) for pair in versions.items()]


def model_of(graph, opset, functions=()):
    imports = opsets_of(opset)
    return helper.make_model(graph, ir_version=10, opset_imports=imports, functions=functions)


def with_floats_as(node, real):
    """A copy of the node, whose attributes say `real` where they said float."""
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    for attribute in copy.attribute:
        if attribute.name == "to" and attribute.i == FLOAT:
            attribute.i = real
        elif attribute.HasField("t"):
            attribute.t.CopyFrom(tensor_of(numpy_helper.to_array(attribute.t), real))
    return copy


class Oracle:
    """It computes in f32 whatever a model declares, as qcc does."""

    def __init__(self, nodes, operands, opset):
        self.operands, self.opset = list(dict.fromkeys(operands)), opset
        results = [onnx.ValueInfoProto(name=name) for name in nodes[-1].output if name]
        self.session = open_session(self._model(nodes, results, FLOAT, min(opset, NEWEST_OPSET)))

    def _model(self, nodes, results, real, opset):
        inputs = [port_of(x, real) for x in self.operands if not x.is_constant]
        constants = [tensor_of(x.arrays[0], real, x.name) for x in self.operands if x.is_constant]
        return model_of(helper.make_graph(nodes, "node", inputs, results, constants), opset)

    def run(self, arrays):
        feed = {x.name: arrays[x.name] for x in self.operands if not x.is_constant}
        return self.session.run(None, feed)

    def check(self, node, results, real):
        """This also turns away a result whose shape ONNX Runtime and ONNX disagree on."""
        model = self._model([node], [port_of(y, real) for y in results], real, self.opset)
        onnx.checker.check_model(model, full_check=True)
