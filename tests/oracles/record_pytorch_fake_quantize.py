"""Records PyTorch's fake-quantize ops, for test_pytorch_fake_quantize.py.

Needs an x86-64 machine, torch 2.10 and numpy. The recording's keys are FORM/CASE/NAME, where NAME
is an operand, an attribute or a result.
"""

from pathlib import Path

import numpy as np
import torch

U8, I8, U7, I32 = (0, 255), (-128, 127), (0, 127), (-(2**31), 2**31 - 1)
# Scale, zero point and range. The first six are those of OpenVINO's tests of these ops.
PER_TENSOR = [
    (1.0, 1, U8),
    (0.01, 0, U8),
    (-0.01, 0, U8),
    (0.5, 0, I8),
    (0.5, -1, I8),
    (1.0, 0, U7),
    (0.1, 3, (-8, 7)),
    (0.3, 9, (9, 9)),
    (0.0, 5, U8),
    (1e-40, 5, U8),
    (0.003, -7, (-128, 255)),
    (1e-7, 12345, I32),
]
# The same with an axis. The first four are OpenVINO's.
PER_CHANNEL = [
    ([0.005, 0.7], np.float32([0, 0]), U8, 1),
    ([1.5, -0.7, -0.1], np.int32([1, 0, -1]), I8, 0),
    ([-0.005, 0.7], np.int32([0, 1]), U7, 1),
    ([-0.005, -0.7, 0.1], np.int32([1, 0, 1]), U8, 0),
    ([0.1, 1.0, 0.03], np.int32([0, 1, -5]), (-127, 127), 0),
    ([0.1, 1.0], np.float32([7, 1]), I8, 1),
    ([0.1, -0.3, 0.07], np.float32([0.25, -3.5, 300.1]), I8, 0),
    ([0.0, 0.2], np.int32([3, 200]), U8, 1),
]
EXTREMES = np.float32([0, -0.0, 1e-42, -1e-9, np.nan, 1e20, -1e20, np.inf, -np.inf])
random = np.random.default_rng(0)


def inputs(scale, axis=0):
    """A small Gaussian tensor; and one of ties, their neighbours and extremes."""
    yield "gaussian", random.standard_normal((3, 2, 2), np.float32)
    steps = np.concatenate(
        [random.integers(-4, 4, (3, 2, 3)), random.integers(-280, 280, (3, 2, 5))], 2
    )
    ties = np.float32((steps + 0.5) * np.reshape(scale, [-1] + [1] * (2 - axis)))
    near = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    yield "hard", np.concatenate([ties, *near, np.tile(EXTREMES, (3, 2, 1))], 2)


def per_tensor(x, scale, zero_point, bounds):
    y = torch.fake_quantize_per_tensor_affine(torch.tensor(x), scale, zero_point, *bounds)
    return y.numpy()


def cachemask(x, scale, zero_point, enabled, bounds):
    operands = map(torch.tensor, (x, scale, zero_point, enabled))
    y, mask = torch._fake_quantize_per_tensor_affine_cachemask_tensor_qparams(*operands, *bounds)
    return {"y": y.numpy(), "mask": mask.numpy()}


def per_channel(x, scale, zero_point, bounds, axis):
    """PyTorch's op gives quant_min where x / scale overflows an integer, and qcc saturates. So
    it is given a smaller x there, and the per-tensor op stands in where a scale is 0."""
    along = np.reshape(scale, [-1] + [1] * (2 - axis))
    with np.errstate(all="ignore"):
        steps = x * (1 / along)
    tamed = np.where(abs(steps) > 1e6, np.copysign(1e6, steps) * along, x).astype(np.float32)
    operands = map(torch.tensor, (tamed, scale, zero_point))
    y = torch.fake_quantize_per_channel_affine(*operands, axis, *bounds).numpy()
    for i in np.flatnonzero(scale == 0):
        channel = (slice(None),) * axis + (i,)
        y[channel] = per_tensor(x[channel], 0.0, int(zero_point[i]), bounds)
    return y


def case(x, scale, zero_point, bounds, **more):
    return {"x": x, "scale": scale, "zero_point": zero_point, "range": bounds, **more}


def per_tensor_cases():
    for i, (scale, zero_point, bounds) in enumerate(PER_TENSOR):
        for name, x in inputs(scale):
            y = per_tensor(x, scale, zero_point, bounds)
            yield f"{name}{i}", case(x, np.float32(scale), np.int32(zero_point), bounds, y=y)


def cachemask_cases():
    rows = [(*row, 1) for row in PER_TENSOR] + [(0.1, 300, U8, 1), (0.1, 3, U8, 0)]
    for i, (scale, zero_point, bounds, enabled) in enumerate(rows):
        qparams, flag = (np.float32([scale]), np.int32([zero_point])), np.int64([enabled])
        for name, x in inputs(scale):
            results = cachemask(x, *qparams, flag, bounds)
            yield f"{name}{i}", case(x, *qparams, bounds, enabled=flag, **results)


def per_channel_cases():
    for i, (scale, zero_point, bounds, axis) in enumerate(PER_CHANNEL):
        for name, x in inputs(scale, axis):
            operands = x, np.float32(scale), zero_point, bounds
            yield f"{name}{i}", case(*operands, axis=axis, y=per_channel(*operands, axis))


def main():
    forms = {
        "per_tensor_affine": per_tensor_cases(),
        "per_tensor_affine_cachemask": cachemask_cases(),
        "per_channel_affine": per_channel_cases(),
    }
    arrays = {
        f"{form}/{name}/{key}": value
        for form, cases in forms.items()
        for name, values in cases
        for key, value in values.items()
    }
    np.savez_compressed(Path(__file__).parent / "Inputs" / "pytorch-fake-quantize.npz", **arrays)


if __name__ == "__main__":
    main()
