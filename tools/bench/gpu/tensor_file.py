"""Reads and writes safetensors files, with no package for it."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gpu.case import Array

_DTYPES = {"F32": "float32", "I8": "int8", "I32": "int32", "I64": "int64", "BOOL": "bool"}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def read(path: Path) -> dict[str, Array]:
    contents = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(contents[:8].tobytes(), "little")
    tensors = {}
    for key, entry in json.loads(contents[8:start].tobytes()).items():
        data = contents[start:][slice(*entry["data_offsets"])]
        tensors[key] = np.asarray(data).view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
    return tensors


def write(path: Path, tensors: Mapping[str, Array]) -> None:
    ordered = sorted(tensors.items(), key=lambda item: -item[1].itemsize)  # Keeps each aligned.
    entries, offset = {}, 0
    for key, x in ordered:
        span = [offset, offset := offset + x.nbytes]
        entries[key] = {"dtype": _NAMES[x.dtype.name], "shape": x.shape, "data_offsets": span}
    header = json.dumps(entries).encode()
    header += b" " * (-(8 + len(header)) % 64)
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for _, x in ordered:
            file.write(np.ascontiguousarray(x).data)
