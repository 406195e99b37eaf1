"""Products of matrices."""

from draft import require
from recipes.table import recipe
from tensors import least
from tolerances import SUMMED


def right_shape(g, x):
    """That of a right operand for MatMul."""
    if g.chance(0.1):
        return x.shape[-1:]
    batch = g.compatible(x.shape[:-2]) if g.chance(0.4) else []
    return [*batch, x.shape[-1], g.size()]


@recipe("MatMul")
def matmul(g, op):
    x = g.subject(op, range(1, 5))
    g.add(op, x, g.operand(x.dtype, right_shape(g, x), 0.8), tolerance=SUMMED)


def gemm_shapes(g, a):
    """The attributes, and the shapes of the right operand and the result."""
    flip_a, flip_b = int(g.chance(0.25)), int(g.chance(0.5))
    rows, depth = a.shape[::-1] if flip_a else a.shape
    columns = g.size()
    flips = {"transA": flip_a or None, "transB": flip_b or None}
    return flips, [columns, depth] if flip_b else [depth, columns], [rows, columns]


@recipe("Gemm")
def gemm(g, op):
    a = g.subject(op, [2])
    flips, right, result = gemm_shapes(g, a)
    addend = g.choice([None, result[-1:], g.narrower(result)])
    addend = None if addend is None else g.operand(a.dtype, addend, 0.8)
    g.add(op, a, g.operand(a.dtype, right, 0.8), addend, **flips, tolerance=SUMMED)


@recipe("Einsum")
def einsum(g, op):
    x = g.subject(op, range(5), empty=False)  # ONNX Runtime divides by an empty size.
    dots = g.between(0, min(x.rank, 2)) if g.chance(0.3) else None
    batch = x.shape[: dots or 0]
    labels = g.random.sample("abcdijkABZ", x.rank - len(batch) + 2)
    size_of = dict(zip(labels, x.shape[len(batch) :] + g.shape(2), strict=True))
    require(all(map(least, size_of.values())))
    terms, operands = [labels[:-2]], [x]
    for _ in range(g.choice([0, 1, 1, 1, 2])):
        terms.append(g.random.sample(labels, g.between(0, min(len(labels), 3))))
        outer = [1 if g.chance(0.2) else size for size in batch]
        operands.append(g.operand(x.dtype, outer + [size_of[label] for label in terms[-1]]))
    prefix = "" if dots is None else "..."
    equation = g.choice([",", ", "]).join(prefix + "".join(term) for term in terms)
    if g.chance(0.75):
        used = sorted({label for term in terms for label in term})
        result = g.random.sample(used, g.between(0, len(used)))
        result.insert(g.between(0, len(result)), prefix)
        equation += "->" + "".join(result)
    g.add(op, *operands, equation=equation, tolerance=SUMMED)
