"""A model takes each size at which its trace is right, and refuses the others."""

import itertools

import pytest
import torch
from comparing import Function, assert_same, compile_float, normal
from torch.export import Dim
from torch.nn import functional as F

import qcc

pytestmark = pytest.mark.short

KERNEL, TABLE = normal(3, 3, 3), normal(20, 20)
LENGTHS = range(2, 24)


def shrunk(x):
    """One item long for the lengths 3 and 4."""
    return F.conv1d(x, KERNEL, stride=2)


def branch_on_shrunk(x):
    """The convolution has asked the same, so PyTorch does not note the module's question."""
    y = shrunk(x)
    return -y if y.shape[2] == 1 else y


# Functions of x[batch, 3, length], with the lengths that a trace at 12 has to refuse.
CASES = {
    "a result of size one": (lambda x: shrunk(x).transpose(1, 2).flatten(1), [2]),
    "a branch on that size": (branch_on_shrunk, [2, 3, 4]),
    "a slice that is whole": (lambda x: x[..., :8].relu().flatten(1), range(2, 8)),
    "a slice that falls short": (lambda x: shrunk(x)[..., :2] * 2, [2, 3, 4]),
    "a corner of a table": (lambda x: x @ TABLE[: x.shape[2], : x.shape[2]].exp(), range(21, 24)),
    "a branch that no trial shows": (lambda x: x.clamp(max=99) if x.shape[2] == 7 else x + 0, [7]),
}


def refused_lengths(model, module):
    refused = []
    for batch, length in itertools.product((1, 3), LENGTHS):
        try:
            model(normal(batch, 3, length))
        except qcc.DataError:
            refused.append(length)
        else:
            assert_same(model, module, normal(batch, 3, length))
    return refused


@pytest.mark.parametrize("name", CASES)
def test_only_lengths_at_which_the_trace_is_wrong_are_refused(name):
    function, wrong = CASES[name]
    model = compile_float(Function(function), normal(2, 3, 12))
    assert refused_lengths(model, function) == [*wrong, *wrong]


@pytest.mark.parametrize("name", ["a result of size one", "a branch that no trial shows"])
def test_the_same_holds_for_an_exported_program(name):
    function, wrong = CASES[name]
    free = (({0: Dim.AUTO, 2: Dim.AUTO},),)
    program = torch.export.export(Function(function), (normal(2, 3, 12),), dynamic_shapes=free)
    assert refused_lengths(qcc.compile(program, quantize="none"), function) == [*wrong, *wrong]


def channels_last_pool(x):
    image = x[..., None].expand(-1, -1, -1, 4).contiguous().permute(0, 3, 1, 2)
    return F.max_pool2d(image, 2, ceil_mode=True).permute(0, 2, 3, 1).view(x.shape[0], -1, 4)


POOLS = {
    "rounding down": lambda x: (F.max_pool1d(x, 2), F.avg_pool1d(x, 3, 2, 1), F.lp_pool1d(x, 2, 2)),
    "rounding up": lambda x: [
        pool(x, *window, ceil_mode=True)
        for pool in (F.max_pool1d, F.avg_pool2d)
        for window in ((2, 2, 0), (2, 2, 1), (3, 3, 1), (2, 3, 0))
    ],
    "channels last": channels_last_pool,
}


@pytest.mark.parametrize("name", POOLS)
def test_a_pool_takes_any_remainder(name):
    free = [{0: "batch", 2: "length"}]
    model = compile_float(Function(POOLS[name]), normal(2, 3, 12), dynamic_shapes=free)
    for length in range(4, 12):
        assert_same(model, POOLS[name], normal(3, 3, length))


def test_a_program_counts_distinct_values_in_integers():
    module = Function(lambda x: x.unique(return_inverse=True, return_counts=True))
    x = torch.arange(600) % 2 == 0
    assert_same(qcc.compile(torch.export.export(module, (x.byte(),))), module, x.byte())
