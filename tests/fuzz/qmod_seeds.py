"""The stored modules as they are, and the models of the lit tests in the target's open form."""

import json

import qir_seeds
from qir_seeds import DATA, TENSORS, TESTS, WEIGHTED


def unsealed(text, tensors, data):
    blank = "0" * 16
    metadata = {"qmod": "1", "header_xxh3": blank, "data_xxh3": blank, "qir": text.decode("latin1")}
    header = json.dumps({"__metadata__": metadata, **tensors}, separators=(",", ":"))
    return header.encode() + b"\0" + data


def seeds():
    yield from (path.read_bytes() for path in TESTS.glob("**/*.qmod"))
    yield unsealed(WEIGHTED, TENSORS, DATA)
    yield unsealed(WEIGHTED.replace(b"%x", "%größe".encode()), TENSORS, DATA)
    yield from (unsealed(text, {}, b"") for text in qir_seeds.lit_models())


def words():
    yield from qir_seeds.words()
    yield from (b"\\n", b'\\"', b"\\u00ff", b"\\u0100", b"\\ud83d\\ude00", b"BF16", b"I64", b"BOOL")
