"""Records PyTorch's observers and quantized ops, for test_pytorch_static.py.

Needs an x86-64 machine, torch 2.10 and numpy.
"""

from pathlib import Path

import numpy as np
import torch
from torch.ao import quantization

OBSERVERS = {
    "minmax": quantization.MinMaxObserver,
    "moving_average": quantization.MovingAverageMinMaxObserver,
    "histogram": quantization.HistogramObserver,
    "default_static": quantization.default_qconfig.activation,
    "x86": quantization.get_default_qconfig("x86").activation,
    "qnnpack": quantization.get_default_qconfig("qnnpack").activation,
}
random = np.random.default_rng(0)
recording = {}


def record_observers():
    widening = np.float32([[1], [0.5], [2], [3]])
    data = {
        "normal": random.normal(0.5, 1, (4, 4096)) * widening,
        "rectified": np.maximum(random.laplace(0, 1, (4, 4096)), 0) * widening,
    }
    data["mirrored"] = -data["rectified"]  # Its outliers are at the low end.
    for name, wide in data.items():
        recording[f"samples/{name}"] = samples = wide.astype(np.float16)
        for preset, make in OBSERVERS.items():
            observer = make()
            for sample in samples:
                observer(torch.tensor(sample).float())
            recording[f"qparams/{name}/{preset}"] = [q.item() for q in observer.calculate_qparams()]


def as_quantized(codes, scale, zero_point):
    x = torch._make_per_tensor_quantized_tensor(torch.tensor(codes), scale, zero_point)
    return x.contiguous(memory_format=torch.channels_last)


def record_ops():
    """Codes have 7 bits, since the x86 engine saturates on more."""
    ops = torch.ops.quantized
    codes = random.integers(0, 128, (2, 1, 8, 6, 6), np.uint8)
    weight = random.integers(-128, 128, (8, 8, 3, 3), np.int8)
    scales = random.uniform(0.001, 0.003, 8).astype(np.float32)
    bias = random.normal(0, 1, 8).astype(np.float32)
    recording.update(a=codes[0], b=codes[1], weight=weight, scales=scales, bias=bias)
    a, b = as_quantized(codes[0], 0.1, 61), as_quantized(codes[1], 0.03, 70)
    w = torch._make_per_channel_quantized_tensor(
        torch.tensor(weight), torch.tensor(scales).double(), torch.zeros(8).long(), 0
    )
    packed = ops.conv2d_prepack(w, torch.tensor(bias), [1, 1], [1, 1], [1, 1], 1)
    results = {
        "conv": ops.conv2d(a, packed, 0.07, 120),
        "conv_relu": ops.conv2d_relu(a, packed, 0.07, 120),
        "add": ops.add(a, b, 0.07, 120),
        "mul": ops.mul(a, b, 0.07, 120),
        "cat": ops.cat([a, b], 1, 0.07, 120),
        "max_pool": torch.nn.functional.max_pool2d(a, 3, 2, 1),
        "avg_pool": torch.nn.functional.avg_pool2d(a, 2),
    }
    recording.update({f"op/{name}": y.int_repr().numpy() for name, y in results.items()})


torch.backends.quantized.engine = "fbgemm"
record_observers()
record_ops()
np.savez_compressed(Path(__file__).parent / "Inputs" / "pytorch-static.npz", **recording)
