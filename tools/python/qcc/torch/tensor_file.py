"""Writes safetensors files, so that no package is needed for it."""

import json
from pathlib import Path

import torch

from qcc.torch.builder import TYPE_NAMES

ALIGNMENT = 64


class TensorFile:
    def __init__(self) -> None:
        self._tensors: dict[str, torch.Tensor] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._tensors

    def add(self, key: str, tensor: torch.Tensor) -> str:
        self._tensors[key] = tensor
        return key

    def write(self, path: Path) -> None:
        # The format allows no gaps, so wide elements go first to keep every tensor aligned.
        ordered = sorted(self._tensors.items(), key=lambda item: -item[1].element_size())
        entries, offset = {}, 0
        for key, tensor in ordered:
            entries[key] = {
                "dtype": TYPE_NAMES[tensor.dtype].upper(),
                "shape": list(tensor.shape),
                "data_offsets": [offset, offset + tensor.nbytes],
            }
            offset += tensor.nbytes
        header = json.dumps(entries).encode()
        header += b" " * (-(8 + len(header)) % ALIGNMENT)
        with path.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for _, tensor in ordered:
                # A copy, since `numpy` marks the memory that it exposes as shared for good.
                file.write(tensor.clone(memory_format=torch.contiguous_format).numpy().data)
