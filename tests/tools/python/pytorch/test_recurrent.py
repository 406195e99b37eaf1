"""LSTM, GRU and RNN take any length from one compilation."""

import numpy as np
import pytest
import torch
from comparing import Function, assert_same, compile_float, normal
from torch import nn
from torch.export import Dim

import qcc
from qcc.torch import export_module

LAYERS = {
    "lstm": lambda: nn.LSTM(4, 6),
    "deep bilstm": lambda: nn.LSTM(4, 6, 2, batch_first=True, bidirectional=True, dropout=0.5),
    "projected": lambda: nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3),
    "projected, no bias": lambda: nn.LSTM(4, 6, bias=False, proj_size=3),
    "gru": lambda: nn.GRU(4, 6, 2, batch_first=True, bidirectional=True),
    "gru, no bias": lambda: nn.GRU(4, 6, bias=False),
    "tanh": lambda: nn.RNN(4, 6, 3),
    "relu": lambda: nn.RNN(4, 6, nonlinearity="relu", bidirectional=True),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", LAYERS)
def test_any_length_and_batch(name):
    module = LAYERS[name]().eval()
    model = compile_float(module, normal(3, 5, 4))
    for sizes in (1, 1), (1, 9), (40, 2):
        assert_same(model, module, normal(*sizes, 4))


@pytest.mark.parametrize("name", ["projected", "gru"])
def test_unbatched(name):
    module = LAYERS[name]()
    model = compile_float(module, normal(3, 4))
    for length in 1, 17:
        assert_same(model, module, normal(length, 4))


@pytest.mark.short
def test_given_states():
    lstm, gru = LAYERS["projected"](), LAYERS["gru"]()
    model = compile_float(lstm, normal(5, 2, 4), (normal(4, 2, 3), normal(4, 2, 6)))
    assert_same(model, lstm, normal(8, 3, 4), (normal(4, 3, 3), normal(4, 3, 6)))
    model = compile_float(gru, normal(2, 5, 4), normal(4, 2, 6))
    assert_same(model, gru, normal(1, 7, 4), normal(4, 1, 6))
    with pytest.raises(qcc.DataError):
        model(normal(3, 7, 4), normal(4, 1, 6))


def test_doubles():
    module = LAYERS["gru"]().double()
    model, x = compile_float(module, normal(2, 3, 4).double()), normal(3, 9, 4).double()
    torch.testing.assert_close(model(x), module(x), rtol=1e-12, atol=1e-12)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(20, 32), nn.Linear(64, 5)
        self.lstm = nn.LSTM(32, 32, 2, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        return self.head(self.lstm(self.embed(tokens))[0])


def test_dynamic_int8_covers_the_weights_unless_a_qconfig_says_otherwise():
    module, tokens = Tagger(), torch.randint(20, (2, 50))
    for qconfig, count in ({}, 8), ({"lstm": "float"}, 0):
        model = qcc.compile(module, tokens[:1, :4], qconfig=qconfig)
        layers = [layer for layer in model.layers if layer.name.startswith("lstm")]
        assert len(layers) == 8
        assert sum(layer.weight_dtype == np.int8 for layer in layers) == count
        torch.testing.assert_close(model(tokens), module(tokens), rtol=0, atol=0.01)


def test_the_program_does_not_grow_with_a_fixed_length(tmp_path):
    text = export_module(nn.GRU(4, 6), normal(100, 1, 4), {}, tmp_path).path.read_text()
    assert (text.count("= loop"), text.count("= linear")) == (1, 2)


def test_a_packed_sequence_is_refused():
    module = Function(lambda x, lengths: nn.utils.rnn.pack_padded_sequence(x, lengths).data)
    with pytest.raises(qcc.UnsupportedError, match="PackedSequence"):
        qcc.compile(module, (normal(3, 2, 4), torch.tensor([3, 2])))


def test_an_exported_program():
    module = LAYERS["deep bilstm"]().eval()
    program = torch.export.export(module, (normal(2, 5, 4),), dynamic_shapes=({0: Dim.AUTO},))
    assert_same(qcc.compile(program, quantize="none"), module, normal(3, 5, 4))
