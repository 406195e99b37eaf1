"""A file from the safetensors package, and headers with data as safetensors_fuzz.c reads them."""

import json

import numpy as np
from safetensors.numpy import save

SIZES = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2, "F8_E4M3": 1, "BOOL": 1}
SIZES |= {f"{sign}{bits}": bits // 8 for sign in "IU" for bits in (8, 16, 32, 64)}


def seeds():
    yield save({"w": np.eye(3, dtype="f4"), "größe": np.arange(3)}, {"format": "pt"})
    for name, size in SIZES.items():
        header = {
            "a": {"dtype": name, "shape": [2, 1], "data_offsets": [0, 2 * size]},
            "a.1": {"dtype": name, "shape": [], "data_offsets": [2 * size, 3 * size]},
            "": {"dtype": name, "shape": [0, 7], "data_offsets": [0, 0]},
        }
        for data in (b"\1" + bytes(3 * size - 1), b"\x7f\xfe" * 2 * size):
            yield json.dumps(header, separators=(",", ":")).encode() + b"\0" + data


def words():
    names = [*SIZES, "dtype", "shape", "data_offsets", "__metadata__"]
    yield from (f'"{name}"'.encode() for name in names)
    yield from (b"1099511627776", b"9223372036854775807", b"-1", b"1.5", b"null", b"\\u0000")
