"""The fake-quantize ops give PyTorch's bits, and still do once they are converted to real codes."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

TYPES = {"float32": "f32", "int32": "i32", "int64": "i64"}
RECORDING = defaultdict(lambda: defaultdict(dict))
for key, array in np.load(Path(__file__).parent / "Inputs" / "pytorch-fake-quantize.npz").items():
    form, case, name = key.split("/")
    RECORDING[form][case][name] = array


def type_of(array):
    return f"{TYPES[array.dtype.name]}{list(array.shape)}"


def write_model(path, form, constant_qparams):
    """One node for each case, so that a single compilation serves them all."""
    inputs, expected, lines = {}, {}, []
    for case, arrays in RECORDING[form].items():
        operands, results = (
            {f"{case}.{name}": arrays[name] for name in names if name in arrays}
            for names in (["x", "scale", "zero_point", "enabled"], ["y", "mask"])
        )
        for name, array in operands.items():
            if constant_qparams and not name.endswith(".x"):
                lines.append(f"%{name} = constant {array.tolist()} : {type_of(array)}")
            else:
                inputs[name] = array
        attributes = "quant_min = {}, quant_max = {}".format(*arrays["range"])
        if "axis" in arrays:
            attributes += f", axis = {arrays['axis']}"
        node = f"fake_quantize_{form} %{', %'.join(operands)} {{{attributes}}}"
        lines.append(f"%{', %'.join(results)} = {node}")
        expected |= results
    parameters = ", ".join(f"%{name}: {type_of(array)}" for name, array in inputs.items())
    body = "\n".join([*lines, "return %" + ", %".join(expected)])
    path.write_text(f"module @m {{\nmethod @forward(%self, {parameters}) {{\n{body}\n}}\n}}\n")
    return inputs, expected


def bits(array):
    return array.view(np.uint32) if array.dtype == np.float32 else array


@pytest.mark.parametrize("engine", ["-O0", "-O2", "--interpret"])
@pytest.mark.parametrize("qparams", ["inputs", "constants"])
@pytest.mark.parametrize("form", RECORDING)
def test_same_bits(qcc, tmp_path, form, qparams, engine):
    model = tmp_path / "model.qir"
    inputs, expected = write_model(model, form, qparams == "constants")
    outputs = qcc.run(model, inputs, engine)
    for (name, wanted), found in zip(expected.items(), outputs.values(), strict=True):
        np.testing.assert_array_equal(bits(found), bits(wanted), name, strict=True)
