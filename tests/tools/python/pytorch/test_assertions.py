"""A module's checks on the values in a tensor fail where they do in eager PyTorch."""

import pytest
import torch
from comparing import Function, assert_same
from torch import nn

import qcc

ASSERTIONS = {
    "must be positive": lambda x: torch._assert_async((x > 0).all(), "must be positive"),
    "single nonzero value": lambda x: torch._assert_async(x.amin(0, keepdim=True)),
}


def checking(assertion):
    def function(x):
        assertion(x)
        return x

    return Function(function)


@pytest.mark.parametrize("message", ASSERTIONS)
def test_a_failed_assertion_ends_the_call(compile_by_route, message):
    module = nn.Sequential(nn.ReLU(), checking(ASSERTIONS[message]), nn.Tanh())
    model = compile_by_route(module, torch.ones(3))
    assert_same(model, module, torch.tensor([1, 0.5, 2]))
    with pytest.raises((qcc.DataError, RuntimeError), match=message):
        model(torch.tensor([1.0, -1, 2]))


@pytest.mark.parametrize("suffix", [".qmod", ".onnx"])
def test_a_saved_model_keeps_its_assertions(tmp_path, suffix):
    module = nn.Sequential(*map(checking, ASSERTIONS.values()))
    qcc.compile(module, torch.ones(3)).save(tmp_path / f"saved{suffix}")
    model = qcc.load(tmp_path / f"saved{suffix}")
    assert model(torch.ones(4)).tolist() == [1] * 4
    with pytest.raises(qcc.DataError, match="must be positive"):
        model(-torch.ones(4))


CHECKS = {
    "an integer": lambda x: torch._check(x.min().long().item() >= 1),
    "a sign": lambda x: torch._check(x.min().long().item() >= 0),
    "an item's value": lambda x: torch._check(x.min().long().item() == 1),
    "a count": lambda x: torch._check(x[x > 0].shape[0] > 2),
    "a count's value": lambda x: torch._check(x[x > 0].shape[0] == 3),
    "a count and a size": lambda x: torch._check(x[x > 0].shape[0] == x.shape[0]),
    "no count": lambda x: torch._check(x[x < 0].shape[0] != 1),
}


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_of_what_depends_on_values(name):
    module = checking(CHECKS[name])
    model = qcc.compile(module, torch.ones(3))
    assert_same(model, module, torch.tensor([1.0, 3, 2]))
    with pytest.raises(qcc.DataError):
        model(torch.tensor([1.0, -1, 2]))


def test_a_check_holds_when_the_result_is_empty():
    check = checking(lambda x: torch._assert_async(x.sum() > 0, "must be positive"))
    model = qcc.compile(nn.Sequential(check, Function(lambda x: x[x > 0])), torch.ones(3))
    with pytest.raises(qcc.DataError, match="must be positive"):
        model(-torch.ones(3))
