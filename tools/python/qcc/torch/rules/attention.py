"""Attention, as the product, softmax and product that fusion makes one kernel of."""

import math

import torch

from qcc.errors import UnsupportedError
from qcc.torch.builder import Builder, Value
from qcc.torch.dims import divide, is_symbolic
from qcc.torch.rules.table import rule
from qcc.torch.rules.views import tiled

HEAD_AXIS, TOKEN_AXIS = -3, -2


def _for_each_head(b: Builder, x: Value, query: Value) -> Value:
    if x.shape[HEAD_AXIS] == 1:
        return x
    group = divide(query.shape[HEAD_AXIS], x.shape[HEAD_AXIS])
    return tiled(b, x, HEAD_AXIS, group, interleave=True)


def _scores(b: Builder, query: Value, key: Value, scale: float | None) -> Value:
    width = query.shape[-1]
    scores = b("matmul", query, b.move_axis(key, -1, -2))
    if scale is None and is_symbolic(width):
        return b("mul", scores, b("rsqrt", b.cast(width, b.dtype)))
    return b("mul", scores, b.operand(1 / math.sqrt(width) if scale is None else scale, b.dtype))


@rule("scaled_dot_product_attention")
def attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    if dropout_p:
        raise UnsupportedError("dropout is random; expected a module in eval mode")
    if enable_gqa:
        key, value = _for_each_head(b, key, query), _for_each_head(b, value, query)
    bias = attn_mask
    if bias and bias.dtype != torch.bool:
        bias = b.cast(bias, b.dtype)
    elif bias:
        bias = b("where", bias, b.cast(0, b.dtype), -math.inf)
    if is_causal:
        queries = b.along(b.arange(query.shape[TOKEN_AXIS]), 0, 2)
        seen = b("le", b.arange(key.shape[TOKEN_AXIS]), queries)
        bias = b("where", seen, bias or b.cast(0, b.dtype), -math.inf)
    scores = _scores(b, query, key, scale)
    y = b("matmul", b("softmax", b("add", scores, bias) if bias else scores), value)
    if not bias or not attn_mask:
        return y
    # A query that may see no key gives zeros.
    blind = b("eq", b("amax", bias, axes=[-1], keepdim=True), -math.inf)
    return b("where", blind, 0.0, y)
