"""Random numbers. They are qcc's own, from its option `seed`, and the same in every call."""

import functools
import zlib
from typing import Any

from qcc.torch.builder import DOUBLE, INDEX, Builder, Operand, Value
from qcc.torch.rules.table import rule


def _draw(op: str, b: Builder, *like: Any, dtype: Any = None) -> Value:
    [seed] = b.emit("seed", [], {}, INDEX)
    stream = zlib.crc32(b.name.encode())
    return b(op, seed, shape=b.shape, dtype=dtype or b.dtype, stream=stream)


rule("rand.default rand_like.default")(functools.partial(_draw, "random_uniform"))
rule("randn.default randn_like.default")(functools.partial(_draw, "random_normal"))


@rule("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor normal.float_float")
def normal(b: Builder, mean: Operand, deviation: Operand = 1.0, size: Any = None) -> Value:
    y = b("mul", _draw("random_normal", b), b.operand(deviation, b.dtype))
    return b("add", y, b.operand(mean, b.dtype))


@rule("randint.low")
def integers(b: Builder, low: Operand, high: Operand, size: Any) -> Value:
    steps = b("mul", _draw("random_uniform", b, dtype=DOUBLE), b.operand(high - low, DOUBLE))
    return b("add", b.cast(steps, INDEX), b.operand(low, INDEX))
