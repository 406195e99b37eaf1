"""Attention and rotary embeddings."""

from draft import require
from recipes.table import recipe
from tensors import BOOL, F32, I64, least
from tolerances import SUMMED


def nonzero_size(g):
    size = g.size()
    return size if least(size) else 2


def heads_of(g, flat, batch, heads, length, width):
    shape = [batch, length, heads * width] if flat else [batch, heads, length, width]
    return g.operand(F32, shape, 0.1)


@recipe("Attention")
def attention(g, op):
    batch, queries, keys, past = (nonzero_size(g) for _ in range(4))
    shared, group, width, value_width = (g.between(1, 3) for _ in range(4))
    flat, cached = g.chance(0.5), g.chance(0.4)
    widths = (width, value_width)
    operands = [heads_of(g, flat, batch, shared * group, queries, width)]
    operands += [heads_of(g, flat, batch, shared, keys, w) for w in widths]
    outer = g.narrower([batch, shared * group])
    mask = [*outer, queries, keys + past if cached else keys]
    operands.append(g.operand(g.choice([F32, BOOL]), mask) if g.chance(0.5) else None)
    operands += [heads_of(g, False, batch, shared, past, w) if cached else None for w in widths]
    named = {"q_num_heads": shared * group, "kv_num_heads": shared} if flat else {}
    if g.opset >= 24 and not cached and g.chance(0.3):
        named["nonpad_kv_seqlen"] = g.integers(I64, [batch], 1, least(keys))
    named |= {f"{side}_window_size": g.maybe(g.between(0, 2), 0.15) for side in ("left", "right")}
    if cached and least(queries) == 1:  # ONNX Runtime shows a lone query all the new keys.
        named["is_causal"] = None
    outputs = [True, cached, cached, True] if g.chance(0.3) else [True] * (3 if cached else 1)
    g.add(op, *operands, **named, outputs=outputs, tolerance=SUMMED)
    # ONNX Runtime shows a masked score as the lowest float, not as -inf.
    require((g.steps[-1].results[-1].elements > -1e38).all())


@recipe("RotaryEmbedding")
def rotary_embedding(g, op):
    batch, length = nonzero_size(g), nonzero_size(g)
    flat, heads, pairs = g.chance(0.5), g.between(1, 3), g.between(1, 4)
    x = heads_of(g, flat, batch, heads, length, 2 * pairs)
    rotated = g.maybe(g.between(1, pairs))
    positions = g.integers(I64, [batch, length], 0, 39) if g.chance(0.5) else None
    table = [*([40] if positions else [batch, length]), rotated or pairs]
    named = {"num_heads": heads if flat else None, "rotary_embedding_dim": rotated and 2 * rotated}
    g.add(op, x, *(g.uniform(table, -1, 1) for _ in range(2)), positions, **named, tolerance=SUMMED)
