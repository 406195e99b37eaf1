"""Small arrays of every type, byte order and layout, as NumPy writes them."""

import io
import itertools

import numpy as np

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
SHAPES = [(), (4,), (3, 2), (0, 2), (2, 0), (2, 1, 3), (1,) * 8]


def encode(array, version=(1, 0)):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def seeds():
    for code, shape, ends in itertools.product(TYPES, SHAPES, "<>"):
        array = np.arange(np.prod(shape, dtype=int)).astype(ends + code).reshape(shape)
        yield encode(array.copy("F" if ends == ">" else "C"))
    yield encode(np.array([np.nan, np.inf]), (2, 0))
    yield encode(np.array([1e300]), (3, 0))
    yield encode(np.array([2**63], "u8"))
    for code in ("O", "U1", "c8", "M8[s]", "V2", "f4,i4"):
        yield encode(np.zeros(1, code))


def words():
    yield from (f"'{ends}{code}'".encode() for code in TYPES for ends in "<>")
    yield from (b"\x93NUMPY", b"'descr':", b"'fortran_order':", b"'shape':", b"True", b"False")
    yield from (b"0,", b"1,", b"1L", b"1099511627776,", b"1048576,")
