"""Writes safetensors files, so that no package is needed for it."""

import json
from pathlib import Path

import torch

from qcc._progress import Listener
from qcc.torch.builder import HALF_FORMATS, TYPE_NAMES

ALIGNMENT = 64
ELEMENTS_AT_ONCE = 1 << 22


class TensorFile:
    def __init__(self) -> None:
        self._tensors: dict[str, torch.Tensor] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._tensors

    def add(self, key: str, tensor: torch.Tensor) -> str:
        self._tensors[key] = tensor
        return key

    def write(self, path: Path, progress: Listener | None = None) -> None:
        # The format allows no gaps, so wide elements go first to keep every tensor aligned.
        ordered = sorted(self._tensors.items(), key=lambda item: -item[1].element_size())
        entries, offset = {}, 0
        for key, tensor in ordered:
            entries[key] = {
                "dtype": (TYPE_NAMES | HALF_FORMATS)[tensor.dtype].upper(),
                "shape": list(tensor.shape),
                "data_offsets": [offset, offset + tensor.nbytes],
            }
            offset += tensor.nbytes
        header = json.dumps(entries).encode()
        header += b" " * (-(8 + len(header)) % ALIGNMENT)
        with path.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for done, (_, tensor) in enumerate(ordered, 1):
                for part in tensor.reshape(-1).split(ELEMENTS_AT_ONCE):
                    # A copy, since `numpy` marks the memory that it exposes as shared for good.
                    copy = torch.empty(part.shape, dtype=part.dtype).copy_(part)
                    file.write(copy.view(torch.uint8).numpy().data)
                if progress:
                    progress("write weights", done, len(ordered))
