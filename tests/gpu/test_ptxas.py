"""The emulator runs LLVM's IR, so only ptxas shows that the PTX is valid."""

import pytest

import models
from ptxas import assemble, needs_ptxas, write_kernels

pytestmark = needs_ptxas


@pytest.mark.parametrize(
    ("name", "quantize", "level"),
    [
        ("decoder", "dynamic", "sm_90a"),
        ("residual", "static", "sm_90a"),
        ("mobile", "static", "sm_80"),
        ("unet", "none", "sm_90"),
    ],
)
def test_a_model_assembles(qcc, name, quantize, level):
    model, _ = models.write(qcc, name, quantize)
    path, kernels = write_kernels(qcc, model, level, "--quantize=none")
    assert kernels and assemble(path).keys() == kernels.keys()
