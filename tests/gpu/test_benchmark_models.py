"""The benchmark's models. Opt in by naming their folder in QCC_BENCH_MODELS, as `tools/dev
test-gpu` does."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from models import LEVELS
from ptxas import assemble, needs_ptxas, write_kernels
from standalone_model import assert_same

FOLDER = Path(os.environ.get("QCC_BENCH_MODELS", ""))
NAMES = ["mlp", "minilm", "bert", "vit", "resnet18", "resnet50", "mobilenetv2"]

pytestmark = pytest.mark.skipif(
    "QCC_BENCH_MODELS" not in os.environ, reason="QCC_BENCH_MODELS is not set"
)


def quantized(qcc, name):
    """As the benchmark has it: statically for convolutional networks, and else dynamically."""
    data, path = FOLDER / f"{name}.calibration.npz", qcc.folder / "model.qmod"
    option = f"--calibrate={data}" if "net" in name else "--quantize=dynamic"
    qcc.command(FOLDER / f"{name}.onnx", option, "-o", path)
    return path


@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize(("name", "shape"), [("minilm", "1x128"), ("resnet18", "1x0")])
def test_a_model_gives_the_cpus_bits(qcc, name, shape):
    model, inputs = quantized(qcc, name), dict(np.load(FOLDER / f"{name}.inputs-{shape}.npz"))
    expected = qcc.run(model, inputs)
    for level in LEVELS:
        assert_same(qcc.run(model, inputs, f"--cpu={level}"), expected)


@needs_ptxas
@pytest.mark.parametrize("name", NAMES)
def test_a_model_assembles_with_no_spills(qcc, name):
    model, spills = quantized(qcc, name), {}
    for level in ["sm_80", "sm_90", "sm_90a"]:
        path, kernels = write_kernels(qcc, model, level)
        frames = assemble(path)
        assert kernels and frames.keys() == kernels.keys()
        spills |= {f"{kernel} for {level}": size for kernel, size in frames.items() if size}
    assert not spills, f"bytes on the stack: {spills}"


@pytest.mark.parametrize("name", NAMES)
def test_int8_layers_use_the_tensor_cores(qcc, name):
    model = quantized(qcc, name)
    for level in ["sm_80", "sm_90", "sm_90a"]:
        _, kernels = write_kernels(qcc, model, level)
        # ViT's first convolution stays in float. A depthwise one is a window, and no product.
        others = "map|window|_rows|_scores" + "|fma" * (name == "vit")
        products = [text for kernel, text in kernels.items() if not re.search(others, kernel)]
        assert products and all(re.search(r"mma\S*\.s32\.u8\.s8", text) for text in products)
