"""Small ONNX networks whose weak spots are known."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

EXAMPLES = Path(__file__).resolve().parents[4] / "docs" / "examples"
# A layer that a pattern names is int8 however small it is, and however much it spoils the outputs.
ALL_INT8 = "--qconfig=*=default"


class Network:
    def __init__(self, *shape):
        self.input = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", *shape])
        self.nodes, self.weights = [], []
        self.random = np.random.default_rng(0)

    def op(self, kind, *operands, name=None, **attributes):
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                array = np.asarray(operand, np.float32)
                self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
            names.append(operand if isinstance(operand, str) else self.weights[-1].name)
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], name, **attributes))
        return result

    def layer(self, x, weight, bias, name, fragile=False):
        """A fragile layer reads its input twice, with large weights that cancel only in float."""
        if fragile:
            large = 100 * np.std(weight) * self.random.standard_normal(weight.shape)
            weight = np.concatenate([weight / 2 + large, weight / 2 - large], axis=1)
            x = self.op("Concat", x, x, axis=1)
        if np.ndim(weight) == 2:
            return self.op("Gemm", x, weight, bias, name=name, transB=1)
        return self.op("Conv", x, weight, bias, name=name, pads=[1] * 4)

    def seeded(self, x, shape, name, fragile=False):
        weight = self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        return self.layer(x, weight, np.zeros(shape[0]), name, fragile)

    def save(self, path, **outputs):
        self.nodes += [helper.make_node("Identity", [v], [name]) for name, v in outputs.items()]
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "network", [self.input], ports, self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
        return path


def digits(folder, fragile=None, names=("fc1", "fc2", "fc3")):
    """The trained digit reader and its test images: the model's path and the data's."""
    weights, net, x = load_file(EXAMPLES / "digits.safetensors"), Network(64), "x"
    for i, name in enumerate(names, 1):
        x = net.op("Relu", x) if i > 1 else x
        x = net.layer(x, weights[f"fc{i}.weight"], weights[f"fc{i}.bias"], name, name == fragile)
    np.savez(folder / "data.npz", x=np.load(EXAMPLES / "digits-test.npz")["pixels"][:200])
    return net.save(folder / "digits.onnx", logits=x), folder / "data.npz"


def residual(folder, fragile):
    """Eight seeded layers with skip connections."""
    net = Network(3, 8, 8)
    x = net.op("Relu", net.seeded("x", (16, 3, 3, 3), "stem"))
    for block in range(3):
        y = x
        for name in (f"block{block}.a", f"block{block}.b"):
            y = net.seeded(y, (16, 16, 3, 3), name, name == fragile)
            y = net.op("Relu", y if name.endswith("a") else net.op("Add", x, y))
        x = y
    y = net.seeded(net.op("Flatten", x), (10, 1024), "head")
    np.savez(folder / "data.npz", x=net.random.standard_normal((24, 3, 8, 8), np.float32))
    return net.save(folder / "residual.onnx", y=y), folder / "data.npz"


def sqnr(exact, found):
    exact, found = np.float64(exact), np.float64(found)
    return 10 * np.log10(np.square(exact).sum() / np.square(exact - found).sum())


def column_sqnr(exact, found, axis=-1):
    x, y = (np.moveaxis(np.float64(a), axis, 0).reshape(a.shape[axis], -1) for a in (exact, found))
    varies = np.ptp(x, axis=1) > 0
    x, y = x[varies], y[varies]
    ratios = np.minimum(np.square(x - y).mean(axis=1) / x.var(axis=1), 1)
    return -10 * np.log10(np.average(ratios, weights=(x != 0).mean(axis=1)))
