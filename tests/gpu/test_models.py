"""Whole models give the CPU's bits."""

import pytest

import models
import networks
from graphs import floats, parse, save
from standalone_model import assert_same

pytestmark = pytest.mark.usefixtures("emulator")


@pytest.mark.parametrize(("quantize", "level"), [("static", "sm_90a"), ("none", "sm_80")])
@pytest.mark.parametrize("name", networks.NETWORKS)
def test_an_image_network(qcc, name, quantize, level):
    model, inputs = models.write(qcc, name, quantize)
    expected = qcc.run(model, inputs, "--quantize=none")
    assert_same(qcc.run(model, inputs, "--quantize=none", f"--cpu={level}"), expected)


@pytest.mark.parametrize("level", models.LEVELS)
def test_dynamic_convolutions(qcc, level):
    text = """g (float[n,16,6,6] x) => (y) {
        a = Conv<pads = [1,1,1,1]>(x, w) r = Relu(a) y = Conv(r, point) }"""
    source = save(qcc, parse(text, w=floats(16, 16, 3, 3), point=floats(40, 16, 1, 1)))
    inputs = {"x": floats(2, 16, 6, 6)}
    assert "2 of 2 layers" in qcc.command(source).stdout
    assert_same(qcc.run(source, inputs, f"--cpu={level}"), qcc.run(source, inputs))
