"""A model from quantization-aware training runs as int8 layers, and keeps its results."""

import numpy as np
import pytest
import safetensors.numpy

# For each layer: the op, the shape of its weight, its attributes, and the ops that follow it.
MLP = [
    ("linear", (40, 33), "", ["relu {}"]),
    ("linear", (24, 40), "", ["relu {}"]),
    ("linear", (10, 24), "", []),
]
CNN = [
    ("conv2d", (8, 3, 3, 3), "{pads = [1, 1, 1, 1]}", ["relu {}"]),
    ("conv2d", (8, 1, 3, 3), "{groups = 8}", ["relu {}", "max_pool2d {} {{kernel = [2, 2]}}"]),
    ("conv2d", (6, 8, 1, 1), "{stride = [2, 2]}", ["flatten {} {{first = 1}}"]),
    ("linear", (10, 54), "", []),
]
# An activation's range and zero point, and a weight's range.
SCHEMES = {
    "full": ((0, 255), 120, (-128, 127)),
    "reduced": ((0, 127), 60, (-127, 127)),
    "signed": ((-128, 127), -3, (-64, 63)),
}
SPAN = 8.0  # Of every activation.


def write_model(folder, layers, shape, scheme):
    (low, high), zero_point, (weight_low, weight_high) = scheme
    random, weights, lines = np.random.default_rng(0), {}, []

    def emit(node):
        lines.append(f"%v{len(lines)} = {node}")
        return f"%v{len(lines) - 1}"

    def stored(array, dtype):
        name = f"w{len(weights)}"
        weights[name] = array.astype(dtype)
        return emit(f"get_attr %self, @{name}")

    def observed(x):
        qparams = f"{SPAN / (high - low)}, {zero_point} {{quant_min = {low}, quant_max = {high}}}"
        return emit(f"fake_quantize_per_tensor_affine {x}, {qparams}")

    x = observed("%x")
    for op, dims, attributes, followers in layers:
        weight = random.normal(0, (2 / np.prod(dims[1:])) ** 0.5, dims)
        scales = abs(weight).reshape(dims[0], -1).max(axis=1) / weight_high
        operands = stored(weight, "f4"), stored(scales, "f4"), stored(0 * scales, "i4")
        bounds = f"{{axis = 0, quant_min = {weight_low}, quant_max = {weight_high}}}"
        w = emit(f"fake_quantize_per_channel_affine {', '.join(operands)} {bounds}")
        x = emit(f"{op} {x}, {w}, {stored(random.normal(0, 0.1, dims[0]), 'f4')} {attributes}")
        for follower in followers:
            x = emit(follower.format(x))
        x = observed(x)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    text = [
        'weights "model.safetensors"',
        "module @m {",
        *(
            f'attr @{k}: {v.dtype.kind}32{list(v.shape)} = weights("{k}")'
            for k, v in weights.items()
        ),
        f"method @forward(%self, %x: f32[batch, {', '.join(map(str, shape))}]) {{",
        *lines,
        f"return {x}\n}}\n}}",
    ]
    (folder / "model.qir").write_text("\n".join(text))
    return folder / "model.qir"


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
@pytest.mark.parametrize(("layers", "shape"), [(MLP, (33,)), (CNN, (3, 8, 8))], ids=["mlp", "cnn"])
def test_layers_become_int8(qcc, tmp_path, layers, shape, scheme):
    model = write_model(tmp_path, layers, shape, scheme)
    assert f"{len(layers)} of {len(layers)} layers" in qcc.command(model).stdout
    inputs = {"x": np.random.default_rng(1).standard_normal((16, *shape), np.float32)}
    simulated = qcc.run(model, inputs, "--quantize=none", "--interpret")["output"]
    real = qcc.run(model, inputs)["output"]
    np.testing.assert_array_equal(real, qcc.run(model, inputs, "--interpret")["output"])
    low, high = scheme[0]
    assert len(np.unique(simulated)) > 20
    assert np.rint(abs(real - simulated) / (SPAN / (high - low))).max() <= 1
