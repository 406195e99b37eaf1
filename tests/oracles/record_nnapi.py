"""Records what PyTorch computes for nnapi_cases.py, for test_nnapi.py.

Needs torch 2.10 with its qnnpack engine, and numpy. The recording's keys are CASE/NAME for each
operand and output, and CASE/qparams for a quantized output.
"""

from pathlib import Path

import numpy as np
import torch

from nnapi_cases import CASES, INPUT_QPARAMS, WEIGHT_SCALE


def operand(case, name, shape):
    # Operands of one name and shape are alike, and few bits each keep the recording small.
    random = np.random.default_rng([*name.encode(), *shape])
    x = torch.tensor(np.round(random.normal(size=shape) * 32) + 0.5, dtype=torch.float32) / 32
    x = x / 4 if name == "w" else x
    if case.quantized and name in case.inputs:
        return torch.quantize_per_tensor(x, *INPUT_QPARAMS, torch.quint8)
    if case.quantized and name == "w":
        return torch.quantize_per_tensor(x, WEIGHT_SCALE, 0, torch.qint8)
    return x


def record(case):
    shapes = case.inputs | case.constants
    tensors = {name: operand(case, name, shape) for name, shape in shapes.items()}
    y = case.function(torch, *tensors.values())
    tensors |= {"y": y[0], "y2": y[1]} if isinstance(y, tuple) else {"y": y}
    if case.quantized:
        tensors["qparams"] = torch.tensor([y.q_scale(), y.q_zero_point()])
    return {k: (v.int_repr() if v.is_quantized else v).numpy() for k, v in tensors.items()}


def main():
    # The x86 engine saturates on codes of full range.
    torch.backends.quantized.engine = "qnnpack"
    arrays = {
        f"{name}/{key}": np.ascontiguousarray(array)
        for name, case in CASES.items()
        for key, array in record(case).items()
    }
    np.savez_compressed(Path(__file__).parent / "Inputs" / "nnapi.npz", **arrays)


if __name__ == "__main__":
    main()
