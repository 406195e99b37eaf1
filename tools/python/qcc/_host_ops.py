"""Operators that Python runs."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from qcc._arrays import Array
from qcc.errors import UsageError

HostOps: TypeAlias = Mapping[str, Callable[..., Any]]


def checked(ops: HostOps | None) -> HostOps:
    for name, function in (ops or {}).items():
        if not isinstance(name, str) or not name or "\0" in name or not callable(function):
            raise UsageError(f"expected an operator's name and a function, found {name!r}")
    return dict(ops or {})


def _attribute(array: Array) -> Any:
    return array.tobytes().decode(errors="replace") if array.dtype == np.uint8 else array.tolist()


def run(
    ops: HostOps,
    op: bytes,
    inputs: list[Array],
    attributes: list[tuple[bytes, Array]],
    outputs: list[Array],
) -> None:
    """Calls the function for `op`, and copies its results into `outputs`."""
    name = op.decode(errors="surrogateescape")
    keywords = {key.decode(errors="replace"): _attribute(value) for key, value in attributes}
    returned = ops[name](*inputs, **keywords)
    results = returned if isinstance(returned, tuple) else (returned,)
    if len(results) != len(outputs):
        raise UsageError(f"expected {len(outputs)} results from {name}, found {len(results)}")
    for output, result in zip(outputs, map(np.asarray, results), strict=True):
        if result.shape != output.shape or not np.can_cast(result.dtype, output.dtype, "same_kind"):
            raise UsageError(
                f"expected {output.dtype}{list(output.shape)} from {name}, "
                f"found {result.dtype}{list(result.shape)}"
            )
        output[...] = result
