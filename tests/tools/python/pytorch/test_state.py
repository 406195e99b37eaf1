"""What a module remembers between calls, or writes to its inputs, is carried or refused."""

import collections
import copy
import itertools
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from comparing import Function, assert_same, compile_float, normal
from torch import nn

import qcc
from qcc.torch.backend import compile_graph


class Holder(nn.Module):
    """Has one attribute, `h`, and a function of itself and the input."""

    def __init__(self, h, step):
        super().__init__()
        self.h, self.step = h, step

    def forward(self, x):
        return self.step(self, x)


def accumulate(m, x):
    m.h = m.h + x
    return m.h


def accumulate_in_place(m, x):
    m.h.add_(1)
    return x + m.h


def accumulate_data(m, x):
    m.h.data = m.h.data + 1
    return x + m.h


def delay(m, x):
    last, m.h = m.h, x.clone()
    return x - last


def keep_first(m, x):
    m.h = x.clone() if m.h is None else m.h
    return x - m.h


def count(m, x):
    m.h += 1
    return x if m.h < 4 else -x


def warm_up(m, x):
    y, m.h = x * 2 if m.h else x + 0, False
    return y


def append(m, x):
    m.h.append(x)
    return sum(m.h)


def count_inside(m, x):
    m.h["state"].calls += 1
    return x * m.h["state"].calls


STATEFUL = {
    accumulate: torch.zeros(3),
    accumulate_in_place: torch.zeros(3),
    accumulate_data: torch.zeros(3),
    delay: torch.zeros(2, 3),
    keep_first: None,
    count: 0,
    warm_up: True,
    append: [],
    count_inside: {"state": SimpleNamespace(calls=0)},
}


def nested(step, h):
    return nn.Sequential(nn.Identity(), Holder(copy.deepcopy(h), step))


@pytest.mark.parametrize(
    ("step", "h"),
    [*STATEFUL.items(), (append, collections.deque(maxlen=2)), (count, np.zeros(1))],
)
def test_state_is_refused_by_name_and_left_as_it_was(step, h):
    module, untouched = nested(step, h), nested(step, h)
    with pytest.raises(qcc.UnsupportedError, match=r"keeps no state, but it writes '1\.h"):
        qcc.compile(module, torch.zeros(2, 3))
    for _ in range(4):
        torch.testing.assert_close(module(normal(2, 3)), untouched(normal(2, 3)))


def test_state_outside_the_module_is_refused():
    calls = itertools.count()
    with pytest.raises(qcc.UnsupportedError, match="two calls on the same inputs differ"):
        qcc.compile(Function(lambda x: x * next(calls)), torch.zeros(2, 3))


@pytest.mark.short
def test_a_remembered_size_is_refused():
    def step(m, x):
        last, m.h = m.h, x.shape[0]
        return x * last

    with pytest.raises(qcc.UnsupportedError, match="keeps no state"):
        qcc.compile(Holder(2, step), torch.zeros(2, 3))


# PyTorch itself refuses to compile an assignment to `.data`.
@pytest.mark.parametrize("step", [step for step in STATEFUL if step is not accumulate_data])
def test_the_backend_carries_state(step):
    torch.compiler.reset()
    module, eager = nested(step, STATEFUL[step]), nested(step, STATEFUL[step])
    compiled = torch.compile(module, backend=compile_graph)
    with torch.no_grad():
        for i in range(5):
            torch.testing.assert_close(compiled(normal(2, 3) + i), eager(normal(2, 3) + i))


def cache_table(m, x):
    if m.h is None or len(m.h) < x.shape[1]:
        m.h = torch.arange(x.shape[1]).cos() * x.new_ones(1)
    return x * m.h[: x.shape[1]]


def keep_for_inspection(m, x):
    m.h = x.softmax(1)
    return m.h * 2


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize(
    "make",
    [
        lambda: Holder(None, cache_table),
        lambda: Holder(None, keep_for_inspection),
        lambda: nn.utils.weight_norm(nn.Linear(3, 3)),
        lambda: nn.utils.spectral_norm(nn.Linear(3, 3)).eval(),
        lambda: nn.utils.parametrizations.weight_norm(nn.Linear(3, 3)),
    ],
)
def test_what_is_only_cached_or_recomputed_compiles(make):
    module = make()
    assert_same(compile_float(module, normal(2, 3)), module, normal(5, 3))


def update(x, cache):
    cache[:, 1:] += x[:, 1:]
    return cache.sum(1)


@pytest.mark.parametrize("route", ["module", "pickle", "program", "backend"])
def test_a_write_to_an_input_reaches_the_caller(route):
    module, x, found, expected = Function(update), normal(2, 3), torch.ones(2, 3), torch.ones(2, 3)
    if route == "backend":
        model = torch.compile(module, backend=compile_graph)
    elif route == "program":
        model = qcc.compile(torch.export.export(module, (x, found.clone())))
    else:
        model = qcc.compile(module, (x, found))
        model = pickle.loads(pickle.dumps(model)) if route == "pickle" else model
    for _ in range(3):
        torch.testing.assert_close(model(x, found), module(x, expected))
        torch.testing.assert_close(found, expected)


def test_a_written_input_is_an_output_of_a_file_and_must_be_writable():
    model = qcc.compile(Function(update), (normal(2, 3), normal(2, 3)))
    assert [port.name for port in model.outputs] == ["output", "inputs_1.new"]
    x, cache = np.ones((2, 2, 3), np.float32)
    model(x, cache)
    assert cache.tolist() == [[1, 2, 2]] * 2
    with pytest.raises(qcc.DataError, match="share no memory"):
        model(x, x)
    with pytest.raises(qcc.DataError, match="can be written"):
        model(x, cache.tolist())


def test_a_change_to_an_arguments_items_is_refused():
    def function(x, history):
        history.append(x)
        return x + history[0]

    with pytest.raises(qcc.UnsupportedError, match="items of its argument 'inputs_1'"):
        qcc.compile(Function(function), (normal(2, 3), [normal(2, 3)]))


def test_a_dictionary_that_is_filled_and_returned_is_filled():
    def function(features):
        features["twice"] = features["x"] * 2
        return features

    model, features = qcc.compile(Function(function), ({"x": normal(2, 3)},)), {"x": normal(4, 3)}
    assert model(features) is features
    torch.testing.assert_close(features, {"x": normal(4, 3), "twice": normal(4, 3) * 2})
