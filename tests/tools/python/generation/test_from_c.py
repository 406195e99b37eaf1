"""A decoder from C: the manual's example, and a standalone object."""

import ctypes
import subprocess

import numpy as np
import onnx
import pytest
import tiny_decoder

from standalone_model import Array, ModelError, Standalone, as_numpy, write

PROMPT = [72, 101, 108]


@pytest.fixture
def decoder(qcc):
    onnx.save(tiny_decoder.model(), qcc.folder / "decoder.onnx")
    return qcc.folder / "decoder.onnx"


def test_the_example_takes_likely_tokens(qcc, decoder):
    example = qcc.path.parent / "generate"
    printed = subprocess.check_output([example, decoder, *map(str, PROMPT)], text=True)
    tokens, reference = [*PROMPT, *map(int, printed.split())], tiny_decoder.Reference()
    assert len(tokens) == len(PROMPT) + 16
    for i in range(len(PROMPT), len(tokens)):  # int8 may break a near tie the other way.
        logits = reference.logits(tokens[:i])
        assert logits[tokens[i]] > logits.max() - logits.std() / 10


def test_a_standalone_decoder_keeps_sequences(qcc, decoder):
    model = Standalone(write(qcc, "decoder", decoder, "--context=5", "--quantize=none"))
    model.function("sequence_logits").restype = ctypes.POINTER(Array)
    context, sequence = ctypes.c_void_p(), ctypes.c_void_p()
    model.call("context_new", model.model, None, ctypes.byref(context))
    model.call("sequence_new", model.model, ctypes.byref(sequence))

    def feed(*tokens):
        ids, one = (ctypes.c_int64 * len(tokens))(*tokens), ctypes.c_size_t(1)
        model.call("feed", context, ctypes.byref(sequence), one, ids, ctypes.c_size_t(len(tokens)))
        return as_numpy(model.function("sequence_logits")(sequence)[0])

    feed(*PROMPT, 9)
    with pytest.raises(ModelError, match="the context holds 5 tokens"):
        feed(1, 2)
    model.call("sequence_truncate", sequence, ctypes.c_int64(len(PROMPT)))
    expected = tiny_decoder.Reference().logits([*PROMPT, 7])
    np.testing.assert_allclose(feed(7), expected, atol=np.abs(expected).max() / 1000)
    assert model.function("sequence_length")(sequence) == len(PROMPT) + 1
    with pytest.raises(ModelError, match="only by feeding"):
        none = np.zeros((0, 0), np.uint8)
        model.run(
            {"tokens": np.int64([[1]]), "past": none, "memory": none, "lengths": np.int64([[0]])}
        )
    model.function("sequence_free")(sequence)
    model.function("context_free")(context)
