"""Which axes of the inputs are left free."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch.export import Dim

from qcc.errors import UsageError
from qcc.torch.structure import Place, port_name


@dataclass(frozen=True)
class Freedom:
    required: bool = False  # Otherwise the module may fix the size.
    name: str | None = None
    least: int | None = None
    most: int | None = None


Axis: TypeAlias = tuple[Place, int]
Plan: TypeAlias = dict[Axis, Freedom]


def default_plans(inputs: Mapping[Place, torch.Tensor]) -> list[Plan]:
    """From the most general to the least. An image keeps its size, which makes faster code.

    An axis of size 1 is traced at 2, which suits a batch but not an axis that is to broadcast.
    """
    batches = [(place, 0) for place, x in inputs.items() if x.dim() and x.shape[0]]
    lengths = [
        (place, axis)
        for place, x in inputs.items()
        if x.dim() <= 3
        for axis in range(1, x.dim())
        if x.shape[axis] > 1 or (x.dim() == 2 and x.shape[axis] and not x.is_floating_point())
    ]
    wide = [(place, axis) for place, axis in batches + lengths if inputs[place].shape[axis] > 1]
    choices = [batches + lengths, batches + wide, batches[:1] + wide, batches, wide, []]
    return [
        dict.fromkeys(sorted(axes, key=str), Freedom())
        for axes in dict.fromkeys(map(frozenset, choices))
    ]


def _freedom(spec: Any, axis: Axis) -> Freedom | None:
    if spec is None or isinstance(spec, int) or spec == Dim.STATIC:
        return None
    if isinstance(spec, str):
        return Freedom(True, spec)
    least, most = (getattr(spec, bound, None) for bound in ("min", "max"))
    most = most if isinstance(most, int) else None
    if isinstance(spec, Dim):  # A derived one has an expression for a name.
        return Freedom(True, spec.__name__ if spec.__name__.isidentifier() else None, least, most)
    if isinstance(spec, type(Dim.AUTO)):
        return Freedom(spec.type == Dim.DYNAMIC.type, None, least, most)
    raise UsageError(
        f"dynamic_shapes: expected a name, a Dim or None for axis {axis[1]} of "
        f"'{port_name(axis[0])}', found {spec!r}"
    )


def _entries(spec: Any, place: Place) -> Iterator[tuple[Any, Any]]:
    if not isinstance(spec, Mapping | list | tuple):
        where = f" for '{port_name(place)}'" if place else ""
        raise UsageError(f"dynamic_shapes: expected a dictionary or tuple{where}, found {spec!r}")
    return iter(spec.items()) if isinstance(spec, Mapping) else enumerate(spec)


def _walk(spec: Any, place: Place, inputs: Mapping[Place, torch.Tensor], plan: Plan) -> None:
    if spec is None:
        return
    if place in inputs:
        rank = inputs[place].dim()
        for axis, item in _entries(spec, place):
            if not isinstance(axis, int) or not -rank <= axis < rank:
                raise UsageError(f"dynamic_shapes: '{port_name(place)}' has no axis {axis!r}")
            if freedom := _freedom(item, (place, axis)):
                plan[place, axis % rank] = freedom
        return
    keys = list(dict.fromkeys(p[len(place)] for p in inputs if p[: len(place)] == place))
    for key, item in _entries(spec, place):
        if item is not None and key not in keys:
            raise UsageError(f"dynamic_shapes: expected one of {keys}, found {key!r}")
        _walk(item, (*place, key), inputs, plan)


def given_plan(spec: Any, arguments: Sequence[str], inputs: Mapping[Place, torch.Tensor]) -> Plan:
    """Reads `dynamic_shapes` as torch.export does. Also, a string may stand for a Dim, and what
    is left out is fixed."""
    if isinstance(spec, list | tuple) and len(spec) <= len(arguments):
        spec = dict(zip(arguments, spec, strict=False))
    elif isinstance(spec, Mapping):  # An argument may be given by its position.
        positions = dict(enumerate(arguments))
        spec = {positions.get(key, key): item for key, item in spec.items()}
    plan: Plan = {}
    _walk(spec, (), inputs, plan)
    return plan


def widened(place: Place, x: torch.Tensor, plan: Plan) -> torch.Tensor:
    """A copy to trace on. PyTorch takes a size of 1 to be fixed."""
    counts = [1 + ((place, axis) in plan and size == 1) for axis, size in enumerate(x.shape)]
    return x.detach().repeat(counts).contiguous()


def usual_name(rank: int, axis: int) -> str:
    if axis == 0:
        return "batch"
    return ("channels", "height", "width")[axis - 1] if rank == 4 else "length"
