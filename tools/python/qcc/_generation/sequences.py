"""A compiled decoder, and the sequences of tokens whose keys and values it keeps."""

import operator
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from qcc._arrays import Array, encode_names, to_array
from qcc._library import native
from qcc._program import Program
from qcc.errors import DataError, UsageError


def token_array(token_ids: Any) -> Array:
    """Takes one id, a list or array of them, or a batch of one such."""
    try:
        ids = np.atleast_1d(to_array(token_ids))
    except (RuntimeError, TypeError, ValueError) as cause:
        raise DataError(f"expected token ids: {cause}") from None
    ids = ids[0] if ids.ndim == 2 and len(ids) == 1 else ids
    if not ids.size:
        raise DataError("expected at least one token, found none")
    if ids.ndim != 1 or ids.dtype.kind not in "iu":
        raise DataError(f"expected a list of token ids, found {ids.dtype}{list(ids.shape)}")
    return ids.astype(np.int64)


class Sequence:
    """The tokens that a model has read. `Generator.sequence` makes one."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._handle = native.new_sequence(program.handle)
        self._lock = threading.RLock()
        # Ids are noted before they are fed, so only the first `len(self)` count. That keeps the
        # two in step whenever Ctrl-C comes.
        self._noted: list[int] = []

    def __len__(self) -> int:
        with self._lock:
            return native.sequence_length(self._handle)

    @property
    def tokens(self) -> list[int]:
        return self._noted[: len(self)]

    def feed(self, token_ids: Any) -> Array:
        """Appends tokens, and returns the logits after the last. A failure changes nothing."""
        return feed_together(self._program, [self], [token_ids])[0]

    def truncate(self, length: int) -> None:
        """Keeps the first `length` tokens."""
        with self._lock:
            if not 0 <= operator.index(length) <= len(self):
                raise UsageError(f"expected a length from 0 to {len(self)}, found {length}")
            native.truncate(self._handle, operator.index(length))

    def _set_memory(self, arrays: Mapping[str, Array]) -> None:
        with self._lock:
            native.set_memory(self._handle, list(arrays.values()), encode_names(arrays))

    def __repr__(self) -> str:
        return f"<qcc.Sequence of {len(self)} tokens>"


def check_owner(program: Program, sequence: object) -> None:
    if not isinstance(sequence, Sequence) or sequence._program is not program:
        raise UsageError("expected a sequence that this generator made")


def feed_together(program: Program, sequences: list[Sequence], rows: Iterable[Any]) -> list[Array]:
    """Feeds a row of tokens to each sequence, in one pass over the weights."""
    arrays = [token_array(row) for row in rows]
    if len(arrays) != len(sequences) or len(set(map(len, arrays))) != 1:
        raise DataError(
            f"expected equally many tokens for each of {len(sequences)} sequences, "
            f"found {list(map(len, arrays))}"
        )
    with ExitStack() as locks:
        for sequence in sorted(sequences, key=id):
            locks.enter_context(sequence._lock)
        for sequence, ids in zip(sequences, arrays, strict=True):
            sequence._noted[len(sequence) :] = ids.tolist()
        return program.feed([sequence._handle for sequence in sequences], np.stack(arrays))
