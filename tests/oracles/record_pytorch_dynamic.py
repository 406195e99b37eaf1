"""Records what PyTorch's x86 engine computes, for test_pytorch_dynamic.py.

Needs an x86-64 machine, torch 2.10, numpy and safetensors. The recording's keys are
NETWORK/weightN, NETWORK/biasN, NETWORK/x/CASE and NETWORK/PRESET/CASE.
"""

import itertools
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch.ao import quantization

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "docs" / "examples"
PRESETS = {
    "default_dynamic": quantization.default_dynamic_qconfig,
    "per_channel_dynamic": quantization.per_channel_dynamic_qconfig,
}
random = np.random.default_rng(0)


def gaussian_layers(*widths, bias=True):
    return [
        (random.normal(0, k**-0.5, (n, k)), random.normal(0, 0.5, n) if bias else None)
        for k, n in itertools.pairwise(widths)
    ]


def awkward_layer():
    """One row for each way in which a weight observer can go wrong."""
    weight = random.normal(size=(8, 24))
    weight[0] = 0
    weight[1] *= 1e-9  # Its scale is below the observer's floor.
    weight[2] = abs(weight[2])
    weight[3] = -abs(weight[3])
    weight[4] = 0.75
    weight[5] = (np.arange(24) - 11.5) / 16  # Ties, since the next line makes the scale 1/16.
    weight[5, :2] = 127.5 / 16, -127.5 / 16
    weight[6] *= 1e-3
    return [(weight, random.normal(size=8))]


def digits_layers():
    weights = safetensors.numpy.load_file(EXAMPLES / "digits.safetensors")
    return [(weights[f"fc{i}.weight"], weights[f"fc{i}.bias"]) for i in (1, 2, 3)]


def ties(width, zero_point):
    """Values halfway between two codes, in a range that makes the scale 1/4."""
    codes = random.integers(0, 127, (3, width)) + 0.5
    codes[0, 0], codes[1, 0] = 0, 127
    return (codes - zero_point) / 4


def inputs(width):
    x = random.normal(size=(3, width))
    outlier = x.copy()
    outlier[1, 0] = 1000
    return {
        "gaussian": random.normal(size=(13, width)),
        "one-row": x[:1],
        "zeros": 0 * x,
        "constant": 0 * x + 0.3,
        "positive": abs(x) + 1,
        "negative": -abs(x) - 1,
        "outlier": outlier,
        "huge": x * 1e20,
        "above-least-scale": x / np.ptp(x) * 127 * 6.2e-5,
        "below-least-scale": x / np.ptp(x) * 127 * 6.0e-5,
        "tiny": x * 1e-12,
        "subnormal": x * 1e-41,
        "ties-even-zero-point": ties(width, 40),
        "ties-odd-zero-point": ties(width, 41),
        "tied-zero-point": ties(width, 40.5),
    }


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)


def relu_network(layers):
    modules = []
    for weight, bias in layers:
        linear = torch.nn.Linear(*weight.shape[::-1], bias=bias is not None)
        linear.weight.data = tensor(weight)
        if bias is not None:
            linear.bias.data = tensor(bias)
        modules += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*modules[:-1]).eval()


def record_outputs(layers, cases):
    record = {f"x/{case}": x for case, x in cases.items()}
    for preset, qconfig in PRESETS.items():
        network = quantization.quantize_dynamic(relu_network(layers), {torch.nn.Linear: qconfig})
        record |= {f"{preset}/{case}": network(tensor(x)).numpy() for case, x in cases.items()}
    return record


def record_network(layers):
    record = record_outputs(layers, inputs(layers[0][0].shape[1]))
    for i, (weight, bias) in enumerate(layers):
        record[f"weight{i}"] = weight
        if bias is not None:
            record[f"bias{i}"] = bias
    return record


def main():
    torch.backends.quantized.engine = "x86"
    pixels = np.load(EXAMPLES / "digits-test.npz")["pixels"]
    records = {
        "single": record_network(gaussian_layers(33, 17)),
        "unbiased": record_network(gaussian_layers(16, 24, 7, bias=False)),
        "deep": record_network(gaussian_layers(19, 40, 23, 31, 5)),
        "awkward": record_network(awkward_layer()),
        "digits": record_outputs(digits_layers(), {"one": pixels[:1], "many": pixels[:50]}),
    }
    arrays = {
        f"{network}/{key}": array.astype(np.float32)
        for network, record in records.items()
        for key, array in record.items()
    }
    np.savez_compressed(HERE / "Inputs" / "pytorch-dynamic.npz", **arrays)


if __name__ == "__main__":
    main()
