"""Notices when a weight changes, since compiled code has a copy of it.

A tensor's version counter misses writes through `.data`, and a checksum in every call would cost
more than the call. So the memory is marked copy-on-write, which costs nothing and copies nothing
while there is no second owner, and it is summed again only when the mark has gone.
"""

import ctypes
import threading
import weakref
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from qcc.torch.internals import is_copy_on_write, mark_copy_on_write

_lock = threading.Lock()
_checksums: dict[int, int] = {}  # By the identity of a storage. Graphs may share one.


def _is_private_mapping(address: int) -> bool:
    maps = Path("/proc/self/maps")
    for line in maps.read_bytes().splitlines() if maps.exists() else []:
        span, permissions, _, _, inode, *_ = line.split()
        low, high = (int(bound, 16) for bound in span.split(b"-"))
        if low <= address < high:
            return permissions.endswith(b"p") and inode != b"0"
    return False


def _refresh(weight: torch.Tensor) -> Any:
    storage = weight.untyped_storage()
    # What a checkpoint has mapped cannot be marked, so it moves into PyTorch's own memory.
    is_new = id(storage) not in _checksums
    if is_new and not storage.resizable() and _is_private_mapping(storage.data_ptr()):
        with torch.inference_mode(weight.is_inference()):
            weight.data = weight.detach().clone()
        storage = weight.untyped_storage()
    if is_new:
        weakref.finalize(storage, _checksums.pop, id(storage), None)
    contents = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
    _checksums[id(storage)] = zlib.crc32(contents)
    # Memory that NumPy or another process can reach may change at any time.
    if storage.resizable() and not storage.is_shared():
        mark_copy_on_write(weight)
    return storage


def examine(weights: Sequence[torch.Tensor]) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """Where the weights are, and a checksum of each."""
    places, checksums = [], []
    with _lock:
        for weight in weights:
            key = id(weight.untyped_storage())
            if key not in _checksums or not is_copy_on_write(weight):
                key = id(_refresh(weight))
            places.append((key, weight.storage_offset()))
            checksums.append(_checksums[key])
    return tuple(places), tuple(checksums)
