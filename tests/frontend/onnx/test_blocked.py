"""Nodes on the block list, which the command runs on the interpreter, against ONNX Runtime."""

import numpy as np
import pytest

from graphs import assert_same, floats, parse, reference, save

GRAPHS = {
    "an input left out": "y = Clip(x, , most)",
    "an operand twice": "a, b = Split<axis = 1, num_outputs = 2>(x)  y = Add(a, a)",
    "an operand that the importer drops": """
        flat = Reshape(x, open)
        joined = Concat<axis = 0>(none, flat)
        y = Unsqueeze(joined, open)""",
    "no work": "y = Identity(x)",
    "a weight": "y = MatMul(x, weight)",
    "shapes and a tensor attribute": """
        s = Shape(x)
        c = ConstantOfShape<value = float[1] {2.0}>(s)
        y = Add(x, c)""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_blocking_every_node(qcc, name):
    text = f"g (float[batch, 4] x) => (float[batch, width] y) {{ {GRAPHS[name]} }}"
    model = parse(text, most=np.float32(0.5), weight=floats(4, 4), none=floats(0), open=[-1])
    inputs = {"x": floats(3, 4)}
    saved = qcc.folder / "blocked.qmod"
    qcc.command(save(qcc, model), "--block=node:*", "-o", saved)
    assert "on the interpreter" in qcc.command(saved).stdout
    assert_same(qcc.run(saved, inputs), reference(model, inputs))


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("block", ["op:Squeeze", "node:*"])
def test_blocking_a_node_whose_rank_depends_on_the_run(qcc, block, batch):
    model = parse("g (float[batch, 4] x) => (y) { h = Squeeze(x)  y = Softmax<axis = 0>(h) }")
    inputs = {"x": floats(batch, 4)}
    assert_same(qcc.run(save(qcc, model), inputs, f"--block={block}"), reference(model, inputs))


@pytest.mark.parametrize(
    ("op", "cause"),
    [("NonZero", "finds or checks a size"), ("RandomNormalLike", "draws random numbers")],
)
def test_a_node_that_cannot_be_blocked_says_why(qcc, op, cause):
    model = parse(f"g (float[batch, 4] x) => (y) {{ y = {op}(x) }}")
    message = qcc.command(save(qcc, model), f"--block=op:{op}", status=1).stderr
    assert op in message and "cannot be blocked" in message and cause in message
