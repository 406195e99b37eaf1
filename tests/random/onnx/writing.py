"""A draft as an ONNX model, in any of the forms that mean the same."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from oracle import element_type, model_of, opsets_of, port_of, tensor_of
from tensors import F32, I64, is_fixed


class Writer:
    def __init__(self, draft):
        self.g = draft
        self.nodes, self.initializers, self.functions = [], [], []
        self.branches_on_sizes = False
        self.inputs = [self._input(x) for x in draft.inputs]
        for value in draft.constants:
            self._constant(value)
        for step in draft.steps:
            self.nodes.append(self._disguised(step))

    def model(self, outputs):
        ports = [port_of(y, self.g.real) for y in outputs]
        graph = helper.make_graph(self.nodes, "random", self.inputs, ports, self.initializers)
        return model_of(graph, self.g.opset, self.functions)

    def _input(self, x):
        port = port_of(x, self.g.real)
        for dim, size in zip(port.type.tensor_type.shape.dim, x.shape, strict=True):
            if not is_fixed(size) and self.g.chance(0.9):
                dim.dim_param = "n" + "_".join(map(str, size))
        return port

    def _constant(self, value):
        g, array = self.g, value.arrays[0]
        tensor = tensor_of(array, g.real, value.name)
        if g.chance(0.2):
            elements = numpy_helper.to_array(tensor).ravel()
            tensor = helper.make_tensor(value.name, tensor.data_type, array.shape, elements)
        if g.opset >= 9 and g.chance(0.25):
            attribute = self._literal(array) or {"value": tensor}
            self.nodes.append(helper.make_node("Constant", [], [value.name], **attribute))
            return
        self.initializers.append(tensor)
        if g.chance(0.1):
            self.inputs.append(port_of(value, g.real))

    def _literal(self, array):
        kind = {I64: "int", F32: "float" if self.g.real == onnx.TensorProto.FLOAT else None}
        if self.g.opset >= 12 and kind.get(array.dtype) and array.ndim <= 1 and array.size:
            return self.g.maybe({f"value_{kind[array.dtype]}{'s' * array.ndim}": array.tolist()})
        return None

    def _disguised(self, step):
        if self.g.opset >= 16 and self.g.chance(0.04):
            return self._in_branch(step)
        return self._in_function(step) if self.g.chance(0.04) else step.node

    def _condition(self, name):
        """Adds one, and returns whether it holds. One that depends on a named size must."""
        g = self.g
        if not g.inputs or g.chance(0.5):
            holds = g.chance(0.5)
            self.initializers.append(numpy_helper.from_array(np.array(holds), name))
            return holds
        self.branches_on_sizes = True
        self.initializers.append(numpy_helper.from_array(np.array(10**6, I64), f"{name}_most"))
        self.nodes.append(helper.make_node("Size", [g.choice(g.inputs).name], [f"{name}_size"]))
        self.nodes.append(helper.make_node("Less", [f"{name}_size", f"{name}_most"], [name]))
        return True

    def _in_branch(self, step):
        """The branch that is not taken gives zeros."""
        names = [y.name for y in step.results]
        types = [element_type(y.dtype, self.g.real) for y in step.results]

        def branch(suffix, nodes):
            ports = zip(names, types, strict=True)
            ports = [helper.make_tensor_value_info(y + suffix, t, None) for y, t in ports]
            return helper.make_graph(nodes, suffix, [], ports)

        inner = onnx.NodeProto()
        inner.CopyFrom(step.node)
        inner.output[:] = [name and f"{name}_taken" for name in inner.output]
        zeros = [tensor_of(np.zeros((), y.dtype), self.g.real) for y in step.results]
        others = [
            helper.make_node("Constant", [], [f"{name}_other"], value=zero)
            for name, zero in zip(names, zeros, strict=True)
        ]
        branches = [branch("_taken", [inner]), branch("_other", others)]
        condition = f"{names[0]}_if"
        first, second = branches if self._condition(condition) else reversed(branches)
        return helper.make_node("If", [condition], names, then_branch=first, else_branch=second)

    def _in_function(self, step):
        """The call holds the attributes, and the body refers to them."""
        node, name = step.node, f"Local_{step.results[0].name}"
        inputs, outputs = step.oracle.operands, [y.name for y in step.results]
        inputs = [x.name for x in inputs]
        body = helper.make_node(node.op_type, node.input, node.output, domain=node.domain)
        for attribute in node.attribute:
            body.attribute.add(
                name=attribute.name, ref_attr_name=attribute.name, type=attribute.type
            )
        attributes, opsets = [a.name for a in node.attribute], opsets_of(self.g.opset)
        function = helper.make_function("local", name, inputs, outputs, [body], opsets, attributes)
        self.functions.append(function)
        call = helper.make_node(name, inputs, outputs, domain="local")
        call.attribute.extend(node.attribute)
        return call
