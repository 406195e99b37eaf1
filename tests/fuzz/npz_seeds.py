"""Archives as NumPy writes them, and lists of members as npz_fuzz.c reads them."""

import io
import struct

import numpy as np

import npy_seeds

DEFLATED, ZIP64, ENCRYPTED, LIES = 1, 2, 4, 8
SEPARATOR = b"\n--\n"


def member(name, contents, flags=0, claimed=None):
    claim = b"" if claimed is None else struct.pack("<Q", claimed)
    return bytes([flags | (LIES if claim else 0)]) + claim + name + b"\0" + contents


def seeds():
    x, ids = np.arange(12, dtype="f4").reshape(4, 3), np.arange(4)
    for save in (np.savez, np.savez_compressed):
        for unnamed, named in ([(), {}], [(x, ids), {}], [(), {"x": x.T, "n": 2, "größe": ids}]):
            stream = io.BytesIO()
            save(stream, *unnamed, **named)
            yield stream.getvalue()

    yield b""
    first = member(b"x.npy", npy_seeds.encode(x))
    for i, array in enumerate(npy_seeds.seeds()):
        yield member(b"arr_0.npy", array, i % 4) + (SEPARATOR + first if i % 3 else b"")
    for name in (b"x.npy", b"notes.txt", b"__MACOSX/._x.npy", b"X.NPY"):
        yield first + SEPARATOR + member(name, npy_seeds.encode(ids))
    yield member(b"x.npy", npy_seeds.encode(x), ENCRYPTED)
    for shape in ((5, 3), (3, 3), (2**36, 3), (1, 2**36)):
        stream = io.BytesIO()
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
        claimed = stream.tell() + 4 * shape[0] * shape[1]
        yield member(b"x.npy", stream.getvalue() + x.tobytes(), DEFLATED | ZIP64, claimed)


def words():
    yield from npy_seeds.words()
    yield from (SEPARATOR, b".npy\0", b"arr_1", b"PK\1\2", b"PK\3\4", b"PK\5\6", b"PK\6\6")
