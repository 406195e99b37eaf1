"""The arithmetic on shapes that exporters write, for the operands that decide a shape."""

from onnx import TensorProto

from draft import require
from tensors import F32, I64, Value, is_fixed, least, size_from


def number_in(value):
    return size_from(array.item() for array in value.arrays)


def measured(g, size):
    """A vector of one element, read from the shape of a value that has this size."""
    x = g.choice([x for x in g.inputs + g.pool if size in x.shape])
    axis = x.shape.index(size)
    if g.opset >= 15 and g.chance(0.3):
        return g.add("Shape", x, start=g.spelled(axis, x.rank), end=axis + 1)
    shape = g.add("Shape", x)
    if g.chance(0.3):
        return g.add("Slice", shape, starts=[axis], ends=[axis + 1])
    if g.chance(0.5):
        return g.add("Gather", shape, indices=[g.spelled(axis, x.rank)])
    return g.add("Unsqueeze", g.add("Gather", shape, indices=g.spelled(axis, x.rank)), axes=[0])


def any_measured(g):
    sizes = [size for x in g.pool for size in x.shape]
    return measured(g, g.choice([size for size in sizes if not is_fixed(size)] or sizes))


def in_float(g, size):
    """The factors are exact in f32, since qcc takes any other for the fraction that was meant."""
    real = g.add("Cast", size, to=TensorProto.FLOAT)
    real = g.add(g.choice(["Mul", "Div"]), real, g.constant(g.choice([0.5, 2, 4]), F32))
    real = g.add(g.choice(["Floor", "Ceil", "Identity"]), real)
    return g.add("Cast", real, to=TensorProto.INT64)


def changed(g, size):
    op = g.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Where", "Cast", "Abs"])
    if op == "Cast":
        return in_float(g, size)
    if op == "Abs":
        return g.add(op, g.add("Sub", size, g.constant([3], I64)))
    if op in ("Div", "Mod"):
        return g.add(op, size, g.constant([g.between(1, 3)], I64))
    other = any_measured(g) if g.chance(0.3) else g.constant([g.between(0, 4)], I64)
    if op == "Where":
        return g.add(op, g.add(g.choice(["Less", "Equal", "Greater"]), size, other), other, size)
    return g.add(op, size, other)


def computed(g, fewest=0):
    """A vector of one element that follows from the shapes."""
    size = any_measured(g)
    for _ in range(g.choice([0, 1, 1, 2])):
        size = changed(g, size)
    require(fewest <= least(number_in(size)))
    return size


def count(g, low, high):
    """A small number for `vector`, now and then a computed one."""
    return computed(g, low) if g.chance(0.15) else g.between(low, high)


def vector(g, items):
    """An operand from ints, sizes and vectors of one element."""
    if all(isinstance(item, int) for item in items):
        return list(items)

    def part(item):
        if isinstance(item, Value):
            return item
        return g.constant([item], I64) if is_fixed(item) else measured(g, item)

    parts = [part(item) for item in items]
    return g.add("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]


def scalar(g, item):
    if isinstance(item, int):
        return g.constant(item, I64)
    return g.add("Squeeze", vector(g, [item]), axes=[0])
