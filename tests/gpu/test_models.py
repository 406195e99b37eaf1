"""Whole models give the CPU's bits."""

import pytest

import models
import networks
from standalone_model import assert_same

pytestmark = pytest.mark.usefixtures("emulator")


@pytest.mark.parametrize(("quantize", "level"), [("static", "sm_90a"), ("none", "sm_80")])
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_an_image_network(qcc, name, quantize, level):
    model, inputs = models.write(qcc, name, quantize)
    expected = qcc.run(model, inputs, "--quantize=none")
    assert_same(qcc.run(model, inputs, "--quantize=none", f"--cpu={level}"), expected)
