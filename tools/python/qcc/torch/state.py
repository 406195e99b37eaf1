"""Refuses a module that remembers its earlier calls, since a trace records only one.

Writing an attribute is not enough to refuse: weight norms, rotary tables and RNNs all do that. So
the module is called several times on the same inputs, while its ops are recorded. It keeps state if
a call reads what an earlier one computed from its inputs, if two calls treat their inputs
differently, or if its attributes never settle.
"""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import torch
from torch.utils.weak import WeakIdKeyDictionary

from qcc.errors import UnsupportedError
from qcc.torch.internals import HigherOrderOperator, TorchDispatchMode, pytree, schema
from qcc.torch.snapshot import Snapshot, is_same, memory_of, preserved
from qcc.torch.tracing import FlatModule
from qcc.torch.trials import trial_inputs, trial_run

# The ops that one call applied to what depends on its inputs, each followed by its other operands.
Recording: TypeAlias = list[Any]


def _tensors_in(tree: Any) -> list[torch.Tensor]:
    return [x for x in pytree.tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _written_by(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    parameters = schema(op).arguments
    given = dict(zip((p.name for p in parameters), args, strict=False)) | kwargs
    return _tensors_in([given.get(p.name) for p in parameters if p.is_write])


def _reads_only_shapes(op: Any) -> bool:
    name = op.overloadpacket.__name__
    return bool(name.startswith("new_") or name.endswith("_like"))


class _Observer(TorchDispatchMode):
    """Follows the inputs of each call through the ops, and saves weights before they change."""

    supports_higher_order_operators = True

    def __init__(self, flat: FlatModule, start: Snapshot) -> None:
        super().__init__()
        self._flat = flat
        self._paths = {id(memory_of(x)): path for path, x in reversed(list(start.tensors()))}
        self._call_of = WeakIdKeyDictionary()  # From memory to the call whose inputs reached it.
        self._recording: Recording = []  # Also stands for the call in progress.
        self._saved: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.remembered: list[Any] = []  # The memory that one call wrote and another read.

    def call(self, inputs: Sequence[torch.Tensor]) -> Recording:
        self._recording = []
        copies = [x.clone() for x in inputs]
        self._mark(copies)
        with trial_run(), self:
            outputs = self._flat(*copies)
        self._record(outputs)
        return [x for x in self._recording if self._origin(x) is None]

    def _origin(self, x: Any) -> Any:
        return self._call_of.get(memory_of(x)) if isinstance(x, torch.Tensor) else None

    def _mark(self, tensors: Sequence[torch.Tensor]) -> None:
        for x in tensors:
            self._call_of[memory_of(x)] = self._recording

    def _record(self, items: Sequence[Any]) -> None:
        for x in items:
            if self._origin(x) is None:
                self._recording.append(x)
            elif self._origin(x) is not self._recording:
                self.remembered.append(memory_of(x))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if isinstance(op, HigherOrderOperator):  # A branch or loop, which writes nothing.
            result = op(*args, **(kwargs or {}))
            self._record([op, *_tensors_in(args)])
            self._mark([x for x in _tensors_in(result) if id(memory_of(x)) not in self._paths])
            return result
        written = _written_by(op, args, kwargs or {})
        self._saved += [(x, x.clone()) for x in written if id(memory_of(x)) in self._paths]
        operands = pytree.tree_leaves((args, kwargs))
        varies = any(self._origin(x) is not None for x in operands) and not _reads_only_shapes(op)
        result = op(*args, **(kwargs or {}))
        if varies or torch.Tag.nondeterministic_seeded in op.tags:
            self._record([op, *operands])
            self._mark(_tensors_in(result) + written)
        return result

    def overwritten(self) -> list[str]:
        return [self._paths[id(memory_of(x))] for x, old in self._saved if not is_same(x, old)]

    def undo_writes(self) -> None:
        for x, old in reversed(self._saved):
            x.copy_(old)


@contextlib.contextmanager
def _observed(flat: FlatModule) -> Iterator[tuple[_Observer, Snapshot]]:
    with preserved(flat.inner) as start, warnings.catch_warnings(action="ignore"):
        observer = _Observer(flat, start)
        try:
            yield observer, start
        finally:
            observer.undo_writes()


def _attempt(observer: _Observer, inputs: Sequence[torch.Tensor]) -> Recording | None:
    """None if the module does not take the inputs."""
    try:
        return observer.call(inputs)
    except Exception:
        return None


def _repeats(observer: _Observer, inputs: Sequence[torch.Tensor], first: Recording) -> bool:
    again = _attempt(observer, inputs)
    return again is not None and len(again) == len(first) and all(map(is_same, again, first))


def _refusal(paths: Sequence[str]) -> UnsupportedError:
    cause = f"it writes '{paths[0]}'" if paths else "two calls on the same inputs differ"
    return UnsupportedError(
        f"expected a module that keeps no state, but {cause}; make the state an argument and a "
        'result, or use torch.compile(module, backend="qcc")'
    )


def _check_calls(flat: FlatModule, inputs: Sequence[torch.Tensor]) -> bool:
    """False if the module does not take these inputs."""
    with _observed(flat) as (observer, start):
        if (first := _attempt(observer, inputs)) is None:
            return False
        after_first = Snapshot(flat.inner)
        repeats = _repeats(observer, inputs, first)
        after_second = Snapshot(flat.inner)
        read = set(map(id, observer.remembered))
        paths = [path for path, x in after_first.tensors() if id(memory_of(x)) in read]
        paths += observer.overwritten() + after_first.differences(after_second)
        if paths or observer.remembered or not repeats:
            raise _refusal(paths or start.differences(after_first))
    return True


def refuse_state(flat: FlatModule, example: Sequence[torch.Tensor]) -> None:
    """Leaves the module as it found it. If it takes no inputs at all, tracing will say why."""
    for inputs in next(trial_inputs(example)), example:
        if _check_calls(flat, inputs):
            return


def refuse_remembered_sizes(
    flat: FlatModule, example: Sequence[torch.Tensor], smaller: Sequence[torch.Tensor]
) -> None:
    """A call on `smaller` inputs must have no bearing on the next."""
    with _observed(flat) as (observer, start):
        _attempt(observer, smaller)
        if paths := start.differences(Snapshot(flat.inner)):
            after_smaller = _attempt(observer, example)
            start.restore()
            if after_smaller is not None and not _repeats(observer, example, after_smaller):
                raise _refusal(paths)
