"""The presets that are named after PyTorch's give the bits that its x86 engine gives."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

RECORDING = dict(np.load(Path(__file__).parent / "Inputs" / "pytorch-dynamic.npz"))

pytestmark = [
    pytest.mark.parametrize("engine", ["-O2", "--interpret"]),
    pytest.mark.parametrize("preset", ["default_dynamic", "per_channel_dynamic"]),
]


def recorded(prefix):
    return {k.removeprefix(prefix): v for k, v in RECORDING.items() if k.startswith(prefix)}


def relu_network(weights, case):
    """The lines that take %x{case} to %y{case}."""
    depth = sum(name.startswith("weight") for name in weights)
    value = f"%x{case}"
    for i in range(depth):
        bias = f", %bias{i}" if f"bias{i}" in weights else ""
        result = f"%y{case}" if i == depth - 1 else f"%h{case}_{i}"
        yield f"{result} = linear {value}, %weight{i}{bias}"
        if i < depth - 1:
            value = f"%a{case}_{i}"
            yield f"{value} = relu {result}"


def write_model(folder, weights, case_count):
    """One input and one output for each case, so that a single compilation serves them all."""
    safetensors.numpy.save_file(weights, folder / "network.safetensors")
    cases, width = range(case_count), weights["weight0"].shape[1]
    parameters = ", ".join(f"%x{case}: f32[batch{case}, {width}]" for case in cases)
    lines = [
        "qir 1",
        'weights "network.safetensors"',
        "module @network {",
        *(f'attr @{k}: f32{list(v.shape)} = weights("{k}")' for k, v in weights.items()),
        f"method @forward(%self, {parameters}) {{",
        *(f"%{name} = get_attr %self, @{name}" for name in weights),
        *(line for case in cases for line in relu_network(weights, case)),
        "return " + ", ".join(f"%y{case}" for case in cases),
        "}",
        "}",
    ]
    path = folder / "network.qir"
    path.write_text("\n".join(lines))
    return path


def assert_same_bits(found, key):
    expected = RECORDING[key].view(np.uint32)
    np.testing.assert_array_equal(found.view(np.uint32), expected, key, strict=True)


@pytest.mark.parametrize("network", ["single", "unbiased", "deep", "awkward"])
def test_networks(qcc, tmp_path, network, preset, engine):
    weights = {name: array for name, array in recorded(f"{network}/").items() if "/" not in name}
    cases = recorded(f"{network}/x/")
    model = write_model(tmp_path, weights, len(cases))
    inputs = {f"x{i}": x for i, x in enumerate(cases.values())}
    outputs = qcc.run(model, inputs, f"--qconfig={preset}", engine)
    for case, found in zip(cases, outputs.values(), strict=True):
        assert_same_bits(found, f"{network}/{preset}/{case}")


@pytest.mark.parametrize("case", ["one", "many"])
def test_digits(qcc, examples, case, preset, engine):
    inputs = {"pixels": RECORDING[f"digits/x/{case}"]}
    outputs = qcc.run(examples / "digits.qir", inputs, f"--qconfig={preset}", engine)
    assert_same_bits(outputs["logits"], f"digits/{preset}/{case}")
