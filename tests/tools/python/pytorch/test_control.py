"""torch.cond, torch.while_loop, scan and map."""

import numpy as np
import pytest
import torch
from comparing import Function, assert_same, compile_float, normal
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan

import qcc
from qcc.torch.backend import compile_graph


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def by_sign(x, then, otherwise):
    return torch.cond(x.sum() > 0, then, otherwise, (x,))


def doubled(x):
    """It would never end for a negative sum."""
    return torch.while_loop(lambda y: y.sum() < 100, lambda y: (y * 2,), (x,))[0]


def counted(x):
    step = lambda i, y: (i + 1, y.sin() + i)  # noqa: E731
    turns, y = torch.while_loop(lambda i, y: i < y.shape[0], step, (0, x))
    return y * turns, y[: turns - 1]


def halved_or_raised(x):
    step = lambda i, y: (i + 1, by_sign(y, lambda y: y / 2 - 1, lambda y: y + 3))  # noqa: E731
    return torch.while_loop(lambda i, y: i < 4, step, (torch.tensor(0), x))


FUNCTIONS = {
    "cond": lambda x: by_sign(x, lambda x: x.sin(), lambda x: x.cos()) + x,
    "two results": lambda x: by_sign(x, lambda x: (x + 1, x.sum(0)), lambda x: (-x, x.amax(0))),
    "on a size": lambda x: torch.cond(x.shape[0] > 3, lambda: x * 2, lambda: x - 1),
    "other sizes": lambda x: by_sign(x, lambda x: torch.cat([x, x]), lambda x: x[:1] * 2).exp(),
    "a selection": lambda x: by_sign(x, lambda x: x[x > 1], lambda x: x.flatten() * 2) + 1,
    "on a count": lambda x: torch.cond(x[x > 1].shape[0] > 0, lambda: x * 2, lambda: x - 1),
    "nested": lambda x: by_sign(x, lambda x: by_sign(x - 1, torch.exp, torch.neg), torch.abs),
    "a constant": lambda x: by_sign(x, lambda x: x * torch.tensor([1.0, 2, 3]), torch.abs),
    "while": lambda x: doubled(x.abs()),
    "no turn": lambda x: doubled(x.abs() + 100),
    "a counter": counted,
    "a branch in a loop": halved_or_raised,
    "scan": lambda x: scan(lambda total, row: (total + row, total * row), x[0] * 0, x),
    "reverse scan": lambda x: scan(lambda s, row: (s + row, s * 2), x[0] * 0, x, reverse=True),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_eager(name):
    module = Function(FUNCTIONS[name])
    model = compile_float(module, normal(4, 3))
    with torch.compiler.set_stance("force_eager"):
        for rows in 1, 2, 7:
            assert_same(model, module, normal(rows, 3).abs() + 0.5)
            assert_same(model, module, -normal(rows, 3).abs())


def test_map():
    compile_float(Function(lambda x: map_rows(lambda row, y: row * y, x, x.sum(0))), normal(4, 3))


def test_trials_do_not_wait_for_a_loop_that_never_ends():
    module = Function(doubled)
    assert_same(compile_float(module, torch.ones(2, 3)), module, torch.ones(1, 3))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right, self.step = (nn.Linear(32, 32) for _ in range(3))

    def forward(self, x):
        y = by_sign(x, lambda x: self.left(x).relu(), lambda x: self.right(x))
        step = lambda i, y: (i + 1, self.step(y).tanh())  # noqa: E731
        return torch.while_loop(lambda i, y: i < 3, step, (torch.tensor(0), y))[1]


@pytest.mark.short
def test_layers_inside_are_quantized_and_have_their_names():
    module, x = nn.Sequential(Gated()), normal(2, 32)
    model = qcc.compile(module, x, qconfig={"0.right": "float"})
    types = {layer.name: layer.weight_dtype for layer in model.layers}
    assert types == {"0.left": np.int8, "0.right": np.float32, "0.step": np.int8}
    for y in x, -x:
        torch.testing.assert_close(model(y), module(y), rtol=0, atol=0.02)


def test_an_assertion_holds_only_where_its_branch_runs():
    def checked(x):
        torch._assert_async((x > 0).all(), "must be positive")
        return x.log()

    module = Function(lambda x: by_sign(x, checked, torch.abs))
    model = compile_float(module, torch.ones(2))
    assert model(-torch.ones(2)).tolist() == [1, 1]
    with pytest.raises(qcc.DataError, match="must be positive"):
        model(torch.tensor([3.0, -1]))


def test_a_refusal_names_the_op_inside():
    module = Function(lambda x: by_sign(x, torch.lgamma, torch.abs))
    with pytest.raises(qcc.UnsupportedError, match=r"cond in the root module: aten\.lgamma inside"):
        qcc.compile(module, normal(3), dynamic_shapes={})


@pytest.mark.parametrize(
    ("module", "block", "compiled"),
    [
        (Gated(), [], {"cond", "while_loop"}),
        (Gated(), ["op:tanh"], {"cond"}),
        (Function(FUNCTIONS["other sizes"]), [], set()),
    ],
)
def test_the_backend(module, block, compiled):
    regions = []
    options = {"on_region": regions.append, "block": block}
    model = torch.compile(module, backend=compile_graph, options=options)
    with torch.no_grad():
        for x in normal(2, 32), -normal(2, 32), normal(5, 32):
            assert_same(model, module, x)
    assert {op for region in regions for op in region.ops} & {"cond", "while_loop"} == compiled
