"""Calibration data from Python. qcc reads it several times, so it is first copied to a temporary
file: that suits a generator or a shuffling loader, and need not fit in memory."""

import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple, Protocol

import numpy as np

from qcc._arrays import Array, Names, dense, encode_names, is_array, nearest_dtype, to_array
from qcc._progress import Progress
from qcc.errors import DataError, UsageError


class Structure(Protocol):
    """How a module's arguments and results relate to the model's flat inputs and outputs."""

    @property
    def positional(self) -> Sequence[str]: ...
    @property
    def arguments(self) -> Mapping[str, Any]: ...
    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]: ...
    def write_back(self, inputs: Sequence[Any], outputs: list[Any]) -> None: ...
    def unflatten(
        self, outputs: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any: ...


class Arguments(NamedTuple):
    """A batch that has inputs both in order and by name."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def arguments_of(batch: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A batch is inputs by name, inputs in order, or the only input."""
    if isinstance(batch, Arguments):
        return batch
    if isinstance(batch, Mapping):
        return (), dict(batch)
    # A data loader makes lists of tensors; a list of numbers, or of lists, is itself an array.
    holds_arrays = isinstance(batch, list) and any(map(is_array, batch))
    return (tuple(batch) if isinstance(batch, tuple) or holds_arrays else (batch,)), {}


def _whole(data: Any) -> Array:
    try:
        return to_array(data)
    except (RuntimeError, TypeError, ValueError) as cause:
        raise DataError(f"calibrate: expected an array: {cause}") from None


def _rows(data: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Arrays by name have their samples stacked on axis 0, as in a .npz file."""
    columns = {name: _whole(value) for name, value in data.items()}
    lengths = {name: len(column) for name, column in columns.items() if column.ndim}
    if len(set(lengths.values())) != 1:
        raise DataError(f"calibrate: expected as many samples in each array, found {lengths}")
    for i in range(max(lengths.values())):
        yield {name: column[i] if column.ndim else column for name, column in columns.items()}


def _numbers(value: Any) -> Array | None:
    try:
        array = to_array(value)
    except (TypeError, ValueError):
        return None
    dtype = nearest_dtype(array.dtype)
    return None if dtype is None else dense(array, dtype)


def _flatten_wanted(
    structure: Structure, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, ...]:
    """Leaves out what the module was not traced with, such as a label."""
    given = dict(zip(structure.positional, args, strict=False)) | kwargs
    wanted = {name: value for name, value in given.items() if name in structure.arguments}
    return tuple(structure.flatten((), wanted or given))


class Samples:
    """Batches that can be read by number."""

    def __init__(self, data: Any, progress: Progress, structure: Structure | None) -> None:
        self._structure = structure
        self._offsets = [0]
        batches = self._batches(data)
        total = len(batches) if isinstance(batches, Sequence | np.ndarray) else 0
        with tempfile.TemporaryFile() as file:
            for batch in batches:
                pickle.dump(self._entries(batch), file, protocol=5)
                self._offsets.append(file.tell())
                progress("read", len(self), total)
            if len(self) == 0:
                spent = "" if isinstance(data, Sized) else "; was the iterator used before?"
                raise DataError(f"calibrate: expected at least one batch, found none{spent}")
            file.flush()
            # Mapped, since a read stops at 2 GB and a forked process shares the file's position.
            self._stored = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def read(self, index: int) -> tuple[list[Array], Names]:
        start, end = self._offsets[index : index + 2]
        entries = pickle.loads(self._stored[start:end])
        return [array for _, array in entries], encode_names(name for name, _ in entries)

    @staticmethod
    def _batches(data: Any) -> Iterable[Any]:
        if isinstance(data, Mapping):
            return _rows(data)
        batches: Iterable[Any] = _whole(data) if hasattr(data, "__dlpack__") else data
        is_iterable = isinstance(batches, Iterable) or hasattr(batches, "__getitem__")
        if not is_iterable or getattr(batches, "ndim", 1) == 0:
            found = type(data).__name__
            raise UsageError(f"calibrate: expected a path or an iterable of batches, found {found}")
        return batches

    def _entries(self, batch: Any) -> list[tuple[str, Array]]:
        args, kwargs = arguments_of(batch)
        if self._structure:
            args, kwargs = _flatten_wanted(self._structure, args, kwargs), {}
        named = {f"arr_{i}": value for i, value in enumerate(args)} | kwargs
        # What is not numbers may be a label. If it is an input, the library will miss it.
        entries = [(name, a) for name, value in named.items() if (a := _numbers(value)) is not None]
        if not entries:
            found = type(batch).__name__
            raise DataError(f"calibrate[{len(self)}]: expected arrays of numbers, found {found}")
        return entries
