"""Reading and writing by index."""

import math
from collections.abc import Sequence

import torch

from qcc.errors import UnsupportedError
from qcc.torch.builder import INDEX, Builder, Operand, Value, with_size
from qcc.torch.dims import Shape, Size
from qcc.torch.rules.elementwise import scaled
from qcc.torch.rules.selection import nonzero
from qcc.torch.rules.table import rule
from qcc.torch.rules.views import from_start, select, slice_start

Indices = Sequence[Value | None]


@rule("embedding")
def embedding(b: Builder, table: Value, indices: Value, *for_training: object) -> Value:
    return b("index_select", table, indices, wrap=False)


@rule("index_select")
def index_select(b: Builder, x: Value, axis: int, indices: Value) -> Value:
    if not x.rank:
        return b("index_select", b.along(x, 0, 1), b.reshape(indices, ()), wrap=False)
    return b("index_select", x, b.along(indices, 0, 1), axis=axis, wrap=False)


@rule("gather")
def gather(b: Builder, x: Value, axis: int, indices: Value, sparse_grad: bool = False) -> Value:
    if not x.rank or not indices.rank:
        return b("index_select", b.along(x, 0, 1), indices, wrap=False)
    return b("gather", x, indices, axis=axis, wrap=False)


@rule("unfold")
def unfold(b: Builder, x: Value, axis: int, size: Size, step: Size) -> Value:
    axis %= x.rank
    count = b.shape[axis]
    starts = b("mul", b.along(b.arange(count), 0, 2), b.operand(step, INDEX))
    windows = b("index_select", x, b("add", starts, b.arange(size)), axis=axis)
    b.shaped(windows, (*x.shape[:axis], count, size, *x.shape[axis + 1 :]))
    return b.move_axis(windows, axis + 1, -1)


def _broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in columns)


def _rows(b: Builder, indices: Sequence[Value]) -> Value:
    """Coordinates side by side, as `gather_nd` and `scatter_nd` take them."""
    shape = _broadcast([index.shape for index in indices])
    return b.cat([b.unsqueeze(b.expand(b.cast(i, INDEX), shape), -1) for i in indices], -1)


def _without_masks(b: Builder, indices: Indices) -> Indices:
    """A mask stands for the coordinates of its true elements, along each of its axes."""
    result: list[Value | None] = []
    for index in indices:
        if index is None or index.dtype not in (torch.bool, torch.uint8):
            result.append(index)
        elif not index.rank:
            raise UnsupportedError("expected a mask with at least one axis")
        else:
            rows = nonzero(b, index)
            result += [select(b, rows, 1, axis) for axis in range(index.rank)]
    return result


class _Advanced:
    """Indexing by tensors, done with the indexed axes of x in front."""

    def __init__(self, b: Builder, x: Value, indices: Indices) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        self.order = [*given, *(axis for axis in range(x.rank) if axis not in given)]
        self.x, self.rows = b.permute(x, self.order), _rows(b, list(given.values()))
        self.shape = (*self.rows.shape[:-1], *self.x.shape[len(given) :])
        # PyTorch leaves the new axes in place if the indexed ones are neighbours.
        first = min(given) if max(given) - min(given) < len(given) else 0
        new, axes = self.rows.rank - 1, list(range(len(self.shape)))
        self.result_order = axes[new : new + first] + axes[:new] + axes[new + first :]


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@rule("index.Tensor _unsafe_index")
def index(b: Builder, x: Value, indices: Indices) -> Value:
    indices = _without_masks(b, indices)
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) == 1:
        return b.take(x, given[0][1], given[0][0])
    plan = _Advanced(b, x, indices)
    return b.permute(b.shaped(b("gather_nd", plan.x, plan.rows), plan.shape), plan.result_order)


def _put_masked(b: Builder, x: Value, axis: int, mask: Value, value: Value, add: bool) -> Value:
    mask = b.reshape(mask, (*mask.shape, *[1] * (x.rank - axis - mask.rank)))
    value = b.reshape(value, ())
    return b("where", mask, b("add", x, value) if add else value, x)


@rule("index_put _unsafe_index_put")
def index_put(b: Builder, x: Value, indices: Indices, new: Value, add: bool = False) -> Value:
    new = b.cast(new, x.dtype)
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) == 1 and given[0][1].dtype == torch.bool and math.prod(new.shape) == 1:
        return _put_masked(b, x, *given[0], new, add)
    plan = _Advanced(b, x, _without_masks(b, indices))
    new = b.reshape(new, new.shape[max(new.rank - len(plan.shape), 0) :])
    new = b.expand(new, [plan.shape[axis] for axis in plan.result_order])
    new = b.permute(new, _inverse(plan.result_order))
    y = b("scatter_nd", plan.x, plan.rows, new, reduction="add" if add else "none")
    return b.permute(b.shaped(y, plan.x.shape), _inverse(plan.order))


def _not_negative(b: Builder, indices: Value, size: Size) -> Value:
    """The indices themselves; but the run fails for one that is not in [0, size)."""
    return b.shaped(b("index_select", b.arange(size), indices, wrap=False), indices.shape)


def _put_slices(b: Builder, x: Value, axis: int, indices: Value, new: Value, add: bool) -> Value:
    whole = x if x.rank else b.reshape(x, [1])
    axis %= whole.rank
    indices = _not_negative(b, b.along(indices, 0, 1), whole.shape[axis])
    return b.reshape(index_put(b, whole, [*[None] * axis, indices], new, add), x.shape)


def _flat_broadcast(b: Builder, *operands: Value) -> list[Value]:
    shape = _broadcast([x.shape for x in operands])
    return [b.along(b.expand(x, shape), 0, 1) for x in operands]


@rule("masked_select.default")
def masked_select(b: Builder, x: Value, mask: Value) -> Value:
    x, mask = _flat_broadcast(b, x, mask)
    return index(b, x, [mask])


@rule("masked_scatter.default")
def masked_scatter(b: Builder, x: Value, mask: Value, source: Value) -> Value:
    x, mask = _flat_broadcast(b, x, mask)
    rows = nonzero(b, mask)
    new = b.narrow(b.along(source, 0, 1), 0, 0, rows.shape[0])
    return b.reshape(b("scatter_nd", x, rows, new), b.shape, always=True)


@rule("repeat_interleave.Tensor")
def repeat_interleave(b: Builder, repeats: Value, output_size: Size = None) -> Value:
    """Each index as often as `repeats` says, which is the number of runs that have ended."""
    repeats = b.cast(repeats, INDEX)
    total = b.bind_size(b("sum", repeats))
    ends = b.shaped(b("cumsum", _not_negative(b, repeats, total + 1), axis=0), repeats.shape)
    ended = scatter(b, b.expand(b.cast(0, INDEX), [total + 1]), 0, ends, 1, "add")
    return b.narrow(b.shaped(b("cumsum", ended, axis=0), [total + 1]), 0, 0, total)


@rule("index_copy.default")
def index_copy(b: Builder, x: Value, axis: int, indices: Value, source: Value) -> Value:
    return _put_slices(b, x, axis, indices, source, add=False)


@rule("index_add.default")
def index_add(
    b: Builder, x: Value, axis: int, indices: Value, source: Value, alpha: Operand = 1
) -> Value:
    if x.dtype == torch.bool:
        raise UnsupportedError("expected numbers to add, found bool")
    source = b.shaped(scaled(b, source, alpha), source.shape)
    return _put_slices(b, x, axis, indices, source, add=True)


@rule("index_fill.int_Scalar index_fill.int_Tensor")
def index_fill(b: Builder, x: Value, axis: int, indices: Value, value: Operand) -> Value:
    """Unlike `index_copy`, to which PyTorch would reduce it, this counts from the end."""
    whole = x if x.rank else b.reshape(x, [1])
    places = [*[None] * (axis % whole.rank), b.along(indices, 0, 1)]
    return b.reshape(index_put(b, whole, places, b.cast(value, x.dtype)), x.shape)


@rule("max_unpool2d.default max_unpool3d.default")
def max_unpool(
    b: Builder, x: Value, indices: Value, size: Sequence[Size], *window: object
) -> Value:
    """Each index is a place in its own plane."""
    planes = math.prod(x.shape[: -len(size)])
    rows = planes, math.prod(x.shape[-len(size) :])
    zeros = b.expand(b.cast(0, x.dtype), (planes, math.prod(b.shape[-len(size) :])))
    filled = scatter(b, zeros, 1, b.reshape(indices, rows), b.reshape(x, rows))
    return b.reshape(filled, b.shape)


@rule("one_hot")
def one_hot(b: Builder, indices: Value, classes: Size = -1) -> Value:
    indices = _not_negative(b, indices, b.shape[-1])
    return b("eq", b.unsqueeze(indices, -1), b.arange(b.shape[-1]))


@rule("scatter.src scatter.value")
def scatter(
    b: Builder, x: Value, axis: int, indices: Value, source: Operand, reduction: str = "none"
) -> Value:
    if not x.rank:
        y = scatter(b, b.along(x, 0, 1), 0, b.along(indices, 0, 1), source, reduction)
        return b.reshape(y, (), always=True)
    source, indices = b.cast(source, x.dtype), _not_negative(b, indices, x.shape[axis])
    for i in range(source.rank):
        source = b.narrow(source, i, 0, indices.shape[i])
    coordinates = [
        indices if i == axis % x.rank else b.along(b.arange(size), i, x.rank)
        for i, size in enumerate(indices.shape)
    ]
    updates = b.expand(source, indices.shape)
    return b("scatter_nd", x, _rows(b, coordinates), updates, reduction=reduction)


@rule("scatter_add")
def scatter_add(b: Builder, x: Value, axis: int, indices: Value, source: Value) -> Value:
    return scatter(b, x, axis, indices, source, "add")


@rule("scatter_reduce")
def scatter_reduce(
    b: Builder,
    x: Value,
    axis: int,
    indices: Value,
    source: Value,
    reduce: str,
    include_self: bool = True,
) -> Value:
    reductions = {"sum": "add", "prod": "mul", "amin": "min", "amax": "max"}
    if reduce not in reductions or not include_self:
        raise UnsupportedError("expected a sum, product or extreme, with include_self")
    return scatter(b, x, axis, indices, source, reductions[reduce])


@rule("slice_scatter")
def slice_scatter(
    b: Builder,
    x: Value,
    part: Value,
    axis: int = 0,
    start: Size = None,
    end: Size = None,
    step: int = 1,
) -> Value:
    part, size = b.cast(part, x.dtype), part.shape[axis]
    if size == x.shape[axis]:
        return part
    start = slice_start(b, start, x.shape[axis])
    if step != 1:
        places = b("add", b("mul", b.arange(size), step), b.operand(start, INDEX))
        return index_put(b, x, [*[None] * (axis % x.rank), b.shaped(places, [size])], part)
    rest = b.narrow(x, axis, start + size, x.shape[axis] - start - size)
    return b.cat([b.narrow(x, axis, 0, start), part, rest], axis)


@rule("select_scatter")
def select_scatter(b: Builder, x: Value, part: Value, axis: int, index: Size) -> Value:
    part = b.reshape(part, with_size(x.shape, axis, 1))
    return slice_scatter(b, x, part, axis, from_start(b, index, x.shape[axis]))


@rule("diagonal")
def diagonal(b: Builder, x: Value, offset: int = 0, first: int = 0, second: int = 1) -> Value:
    axes = [first % x.rank, second % x.rank]
    x = b.permute(x, [*(axis for axis in range(x.rank) if axis not in axes), *axes])
    *others, rows, columns = x.shape
    flat = b.reshape(x, (*others, rows * columns))
    start = offset if offset >= 0 else -offset * columns
    steps = b("mul", b.arange(b.shape[-1]), b.operand(columns + 1, INDEX))
    return b("index_select", flat, b("add", steps, b.operand(start, INDEX)), axis=-1)
