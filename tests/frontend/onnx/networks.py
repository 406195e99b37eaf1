"""Small image networks, and data for them."""

import re

import numpy as np
import onnx

from graphs import floats, parse

SAME = "<pads = [1,1,1,1]>"
HALVE = "<kernel_shape = [2,2], strides = [2,2]>"
NETWORKS = {
    "residual": f"""
        a = Conv{SAME}(x, first, b) r = Relu(a) p = MaxPool{HALVE}(r)
        c = Conv{SAME}(p, w1, b) d = Add(c, p) e = Relu(d)
        f = Conv{SAME}(e, w2, b) g = Conv(e, point) h = Add(f, g) i = Relu(h)
        j = GlobalAveragePool(i) k = Flatten(j) y = Gemm(k, dense, b)""",
    "mobile": f"""
        a = Conv{SAME}(x, first, b) r = Clip(a, zero, six)
        c = Conv<group = 8, pads = [1,1,1,1]>(r, depthwise, b) s = Sigmoid(c) d = Mul(c, s)
        m = GlobalAveragePool(d) n = Conv(m, point, b) gate = HardSigmoid(n) e = Mul(d, gate)
        f = Conv(e, point) g = HardSwish(f) h = AveragePool{HALVE}(g) y = Conv(h, w1)""",
    "unet": f"""
        a = Conv{SAME}(x, first, b) skip = Relu(a) p = MaxPool{HALVE}(skip)
        c = Conv{SAME}(p, w1, b) d = Relu(c) e = ConvTranspose<strides = [2,2]>(d, up, b)
        f = Resize(d, , twice) g = Concat<axis = 1>(skip, e, f) h = Pad(g, pads)
        y = Conv(h, join)""",
}


def network(name):
    shapes = {
        "first": (8, 3, 3, 3),
        "w1": (8, 8, 3, 3),
        "w2": (8, 8, 3, 3),
        "point": (8, 8, 1, 1),
        "depthwise": (8, 1, 3, 3),
        "up": (8, 8, 2, 2),
        "join": (4, 24, 3, 3),
        "dense": (8, 8),
        "b": (8,),
    }
    constants = {
        key: floats(*shape, seed=i) / np.float32(np.prod(shape[1:]) ** 0.5)
        for i, (key, shape) in enumerate(shapes.items())
    }
    constants |= {"zero": np.float32(0), "six": np.float32(6), "twice": np.float32([1, 1, 2, 2])}
    constants["pads"] = [0, 0, 1, 1, 0, 0, 1, 1]
    used = {k: v for k, v in constants.items() if k in re.findall(r"\w+", NETWORKS[name])}
    model = parse(f"g (float[n,3,12,12] x) => (y) {{ {NETWORKS[name]} }}", **used)
    return onnx.shape_inference.infer_shapes(model)


SAMPLES = floats(16, 3, 12, 12)
INPUTS = {"x": floats(3, 3, 12, 12, seed=1)}


def calibration(qcc, samples=SAMPLES):
    np.savez(qcc.folder / "samples.npz", x=samples)
    return f"--calibrate={qcc.folder / 'samples.npz'}"
