"""LSTM, GRU and RNN.

For each layer and direction, one product covers the whole sequence's inputs. A loop then adds the
product with the state, which needs the step before.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qcc.errors import UnsupportedError
from qcc.torch.builder import INDEX, Builder, Value, with_size
from qcc.torch.rules.control import loop
from qcc.torch.rules.table import rule
from qcc.torch.rules.views import flip, select

States = Sequence[Value]  # The hidden state, and for an LSTM the cell's.


@dataclass
class _Weights:
    """Of one layer and direction."""

    input: Value
    hidden: Value
    input_bias: Value | None = None
    hidden_bias: Value | None = None
    projection: Value | None = None


def _linear(b: Builder, x: Value, weight: Value, bias: Value | None = None) -> Value:
    return b.shaped(b("linear", x, weight, bias), with_size(x.shape, -1, weight.shape[0]))


def _gates(b: Builder, x: Value, count: int) -> list[Value]:
    width = x.shape[1] // count
    return [b.narrow(x, 1, i * width, width) for i in range(count)]


def _lstm(b: Builder, given: Value, recalled: Value, states: States) -> list[Value]:
    enter, forget, new, leave = _gates(b, b.shaped(b("add", given, recalled), given.shape), 4)
    kept = b("mul", b("sigmoid", forget), states[1])
    cell = b("add", kept, b("mul", b("sigmoid", enter), b("tanh", new)))
    return [b("mul", b("sigmoid", leave), b("tanh", cell)), cell]


def _gru(b: Builder, given: Value, recalled: Value, states: States) -> list[Value]:
    x, h = _gates(b, given, 3), _gates(b, recalled, 3)
    reset, update = (b("sigmoid", b("add", x[i], h[i])) for i in range(2))
    new = b("tanh", b("add", x[2], b("mul", reset, h[2])))
    return [b("add", new, b("mul", update, b("sub", states[0], new)))]


def _plain(op: str, b: Builder, given: Value, recalled: Value, states: States) -> list[Value]:
    return [b(op, b("add", given, recalled))]


# Each takes the products with the input and with the hidden state, and gives the next states.
_CELLS: dict[str, Callable[[Builder, Value, Value, States], list[Value]]] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": functools.partial(_plain, "tanh"),
    "rnn_relu": functools.partial(_plain, "relu"),
}


def _one_direction(
    b: Builder, kind: str, x: Value, first: States, weights: _Weights, reverse: bool
) -> list[Value]:
    """The outputs for x[length, batch, features], and then the last states."""
    input_bias, hidden_bias = weights.input_bias, weights.hidden_bias
    if hidden_bias and kind != "gru":  # A GRU's reset gate scales its hidden bias.
        input_bias, hidden_bias = b("add", input_bias, hidden_bias), None
    given, length = _linear(b, x, weights.input, input_bias), x.shape[0]

    def step(body: Builder, turn: Value, states: States) -> list[Value]:
        row = body("sub", body.operand(length - 1, INDEX), turn) if reverse else turn
        recalled = _linear(body, states[0], weights.hidden, hidden_bias)
        hidden, *rest = _CELLS[kind](body, body.take(given, row), recalled, states)
        if weights.projection:
            hidden = body("linear", hidden, weights.projection)
        return [body.shaped(hidden, states[0].shape), *rest, hidden]

    *last, y = loop(b, first, step, length)
    return [flip(b, y, [0]) if reverse else y, *last]


def _grouped(weights: Sequence[Value], groups: int, has_biases: bool) -> list[_Weights]:
    size = len(weights) // groups
    parts = [weights[start : start + size] for start in range(0, len(weights), size)]
    return [_Weights(*p) if has_biases else _Weights(p[0], p[1], None, None, *p[2:]) for p in parts]


@rule("recurrent", "qcc")
def recurrent(
    b: Builder,
    kind: str,
    x: Value,
    states: States,
    weights: Sequence[Value],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Value]:
    if train and dropout:
        raise UnsupportedError("expected eval mode, found dropout between the layers")
    directions, order = 1 + bidirectional, [1, 0, 2] if batch_first else [0, 1, 2]
    groups = _grouped(weights, layers * directions, has_biases)
    x, lasts = b.permute(x, order), []
    for layer in range(layers):
        outputs = []
        for i in range(layer * directions, (layer + 1) * directions):
            first = [select(b, state, 0, i) for state in states]
            y, *last = _one_direction(b, kind, x, first, groups[i], reverse=i % directions == 1)
            outputs.append(y)
            lasts.append([b.unsqueeze(state, 0) for state in last])
        x = b.cat(outputs, 2)
    return [b.permute(x, order), *(b.cat(parts, 0) for parts in zip(*lasts, strict=True))]
