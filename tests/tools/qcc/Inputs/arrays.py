"""Makes and shows NumPy files with the standard library alone.

arrays.py make x.npy 'f4[1,2]=0.5,1'          one array; too few values are repeated
arrays.py make x.npz 'ids:i8[2]=3,4' ...      named arrays
arrays.py show x.npz
"""

import ast
import itertools
import math
import re
import struct
import sys
import zipfile
from pathlib import Path

FORMATS = {"b1": "?", "i1": "b", "u1": "B", "i4": "i", "i8": "q", "f4": "f", "f8": "d"}


def encode(text):
    code, dims, listed = re.fullmatch(r"(\w+)\[(.*)\]=(.*)", text).groups()
    shape = tuple(int(dim) for dim in dims.split(",") if dim)
    values = itertools.cycle(map(float if code[0] == "f" else int, listed.split(",")))
    count = math.prod(shape)
    header = repr({"descr": "<" + code, "fortran_order": False, "shape": shape}).encode()
    data = struct.pack(f"<{count}{FORMATS[code]}", *itertools.islice(values, count))
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def decode(contents):
    start = 10 + int.from_bytes(contents[8:10], "little")
    header = ast.literal_eval(contents[10:start].decode())
    code, shape = header["descr"][1:], header["shape"]
    return code, list(shape), struct.unpack(f"<{math.prod(shape)}{FORMATS[code]}", contents[start:])


def load(path):
    if not zipfile.is_zipfile(path):
        return {"": decode(Path(path).read_bytes())}
    with zipfile.ZipFile(path) as archive:
        return {name[: -len(".npy")]: decode(archive.read(name)) for name in archive.namelist()}


def make(path, *arrays):
    if path.endswith(".npy"):
        Path(path).write_bytes(encode(*arrays))
        return
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for array in arrays:
            name, text = array.rsplit(":", 1)
            archive.writestr(name + ".npy", encode(text))


def show(path):
    for name, (code, shape, values) in load(path).items():
        print(f"{name}: {code}{shape} = {list(values)}")


if __name__ == "__main__":
    {"make": make, "show": show}[sys.argv[1]](*sys.argv[2:])
