/* ONNX Runtime's operators for decoders with rotary embeddings. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/operators/attend.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

/* ---- Rotary embeddings ---- */

/* From the inputs at `tables` and the next, which are [positions, pairs]. */
static onnx_rotation rotation_at(onnx_call *c, int tables, ir_value *positions, ir_dim pairs)
{
    ir_value *rows[2];
    for (int i = 0; i < 2; i++) {
        onnx_expect_rank(c, tables + i, 2, 2);
        rows[i] = onnx_select(c, c->x[tables + i], positions, 0);
        if (onnx_dim(c, rows[i], -1) != pairs)
            rows[i] = ir_narrow(c->b, rows[i], -1, onnx_size(c, 0), pairs, 1);
    }
    return (onnx_rotation){rows[0], rows[1], pairs};
}

/* The positions of `count` tokens from each of `firsts` on, as [batch, count]. */
static ir_value *positions_from(onnx_call *c, ir_value *firsts, ir_dim count)
{
    firsts = ir_reshape(c->b, firsts, ONNX_SHAPE(onnx_element_count(c, firsts), onnx_size(c, 1)));
    return IR_BUILD(c->b, add, firsts, onnx_arange(c, count));
}

/* One position alone is that of the first token. */
static ir_value *rotary_embedding(onnx_call *c)
{
    enum { INPUT, POSITIONS, COSINES };
    onnx_refuse_flags(c, "is_packed_batching");
    if (!onnx_expect_rank(c, INPUT, 3, 4) || !onnx_expect_rank(c, POSITIONS, 0, 2))
        return NULL;
    ir_value *x = c->x[INPUT], *positions = c->x[POSITIONS];
    bool is_partial = onnx_int(c, "rotary_embedding_dim", 0), has_heads = onnx_rank(x) == 4;
    ir_dim pairs = is_partial ? onnx_size(c, onnx_count(c, "rotary_embedding_dim", 0) / 2)
                              : onnx_dim(c, c->x[COSINES], -1);
    if (!has_heads && (is_partial || onnx_int(c, "num_heads", 0)))
        x = onnx_split_heads(c, x, onnx_size(c, onnx_count(c, "num_heads", 0)));
    else if (!has_heads)
        x = onnx_split_heads(
            c, x, ir_dim_div(c->ctx, onnx_dim(c, x, -1), ir_dim_add(c->ctx, pairs, pairs)));
    if (onnx_rank(positions) < 2)
        positions =
            positions_from(c, onnx_as_scalar(c, positions), onnx_dim(c, x, ONNX_TOKEN_AXIS));
    onnx_rotation r = rotation_at(c, COSINES, positions, pairs);
    r.is_interleaved = onnx_int(c, "interleaved", 0);
    x = onnx_rotate(c, x, &r);
    return has_heads ? x : onnx_merge_heads(c, x);
}

/* ---- GroupQueryAttention, whose past is a cache of which each sample has filled a part ---- */

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_POSITIONS,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    HEAD_SINK,
    FIRST_UNSUPPORTED,
};

typedef struct cache {
    ir_dim tokens, room; /* The new tokens, and the length of the present. */
    ir_value *filled;    /* For each sample. */
    ir_value *lengths;   /* For each sample, with the new tokens but not a prompt's padding. */
} cache;

/* A call whose tokens are all that there are is a prompt, and finds the cache empty. */
static cache read_cache(onnx_call *c, ir_dim batch, ir_dim tokens)
{
    ir_builder *b = c->b;
    onnx_list total = onnx_bound_sizes(c, TOTAL_LENGTH, "total_sequence_length", 1);
    if (!onnx_ok(c))
        return (cache){tokens, tokens};
    ir_dim past = c->x[PAST_KEY] ? onnx_dim(c, c->x[PAST_KEY], ONNX_TOKEN_AXIS) : onnx_size(c, 0);
    cache k = {tokens, ir_dim_max(c->ctx, past, total.items[0])};
    ir_value *last = ir_reshape(b, ir_cast(b, c->x[LAST_POSITIONS], QCC_I64), ONNX_SHAPE(batch));
    k.lengths = IR_BUILD(b, add, last, onnx_i64(c, 1));
    ir_value *count = ir_dim_value(b, QCC_I64, tokens), *zero = onnx_i64(c, 0);
    ir_value *is_prompt = IR_BUILD(b, eq, count, ir_dim_value(b, QCC_I64, total.items[0]));
    k.filled = IR_BUILD(b, where, is_prompt, zero, IR_BUILD(b, sub, k.lengths, count));
    ir_dim most = ir_dim_min(c->ctx, past, ir_dim_sub(c->ctx, k.room, tokens));
    ir_value *within = IR_BUILD(b, clamp, k.filled, zero, ir_dim_value(b, QCC_I64, most));
    ir_value *fits = IR_BUILD(b, eq, within, k.filled);
    onnx_require(
        c, IR_BUILD(b, logical_and, fits, IR_BUILD(b, ge, last, zero)),
        "expected each of 'seqlens_k' to be a position within the past and the new tokens");
    return k;
}

static ir_value *present(onnx_call *c, const cache *k, ir_value *past, ir_value *x)
{
    if (!past)
        past = ir_narrow(c->b, x, ONNX_TOKEN_AXIS, onnx_size(c, 0), onnx_size(c, 0), 1);
    return ir_build(c->b, &ir_op_place_tokens, IR_ARGS(past, x, k->filled),
                    IR_ATTRS(IR_DIM("room", k->room)));
}

/* The query may hold the keys and values too, after its own heads. */
static void split_parts(onnx_call *c, ir_value **parts)
{
    int64_t shared = onnx_count(c, "kv_num_heads", 0);
    int64_t heads[] = {[QUERY] = onnx_count(c, "num_heads", 0), [KEY] = shared, [VALUE] = shared};
    if (!c->x[KEY] != !c->x[VALUE] || !c->x[PAST_KEY] != !c->x[PAST_VALUE])
        onnx_invalid(c, "expected both keys and values, or neither");
    for (int64_t i = QUERY, start = 0; i <= VALUE; start += heads[i++]) {
        onnx_expect_rank(c, (int)i, 3, 3);
        if (c->x[KEY]) {
            parts[i] = onnx_split_heads(c, c->x[i], onnx_size(c, heads[i]));
            continue;
        }
        parts[i] = onnx_split_heads(c, c->x[QUERY], onnx_size(c, heads[QUERY] + 2 * shared));
        parts[i] = ir_narrow(c->b, parts[i], ONNX_HEAD_AXIS, onnx_size(c, start),
                             onnx_size(c, heads[i]), 1);
    }
}

static void rotate_parts(onnx_call *c, const cache *k, ir_value **parts)
{
    if (!c->x[COSINES] || !c->x[SINES])
        onnx_invalid(c, "expected 'cos_cache' and 'sin_cache'");
    onnx_expect_rank(c, POSITIONS, 2, 2);
    ir_value *positions =
        c->x[POSITIONS] ? c->x[POSITIONS] : positions_from(c, k->filled, k->tokens);
    onnx_rotation r = rotation_at(c, COSINES, positions, onnx_dim(c, c->x[COSINES], -1));
    r.is_interleaved = onnx_int(c, "rotary_interleaved", 0);
    parts[QUERY] = onnx_rotate(c, parts[QUERY], &r);
    parts[KEY] = onnx_rotate(c, parts[KEY], &r);
}

static void add_masks(onnx_call *c, const cache *k, onnx_attention *a)
{
    int64_t window = onnx_int(c, "local_window_size", -1);
    onnx_allow_window(c, a, onnx_along(c, k->filled, 0, 4), window > 0 ? window - 1 : -1, 0);
    ir_value *positions = onnx_arange(c, k->room);
    onnx_allow_only(c, a, IR_BUILD(c->b, lt, positions, onnx_along(c, k->lengths, 0, 4)));
    a->may_be_blind = window > 0; /* As is a prompt's padding, far from the end. */
    if (c->x[SCORE_BIAS]) {
        ir_dim missing = ir_dim_sub(c->ctx, k->room, onnx_dim(c, c->x[SCORE_BIAS], -1));
        a->bias = onnx_pad_axis(c, c->x[SCORE_BIAS], -1, onnx_size(c, 0), missing, NULL);
    }
    if (c->x[HEAD_SINK])
        a->sink = onnx_along(c, c->x[HEAD_SINK], ONNX_HEAD_AXIS, 4);
    else if (onnx_int(c, "smooth_softmax", 0) == 1)
        a->sink = onnx_like(c, a->query, 0);
}

static void refuse_rare_forms(onnx_call *c)
{
    onnx_refuse_flags(c, "sliding_window_cache", "kv_cache_bit_width");
    if (!onnx_int(c, "causal", 1))
        onnx_refuse(c, "expected 1 for 'causal'");
    for (int i = FIRST_UNSUPPORTED; i < c->input_count; i++)
        if (c->x[i])
            onnx_refuse(c, "inputs after 'head_sink' are unsupported");
}

static ir_value *group_query_attention(onnx_call *c)
{
    refuse_rare_forms(c);
    if (!c->x[LAST_POSITIONS] || !c->x[TOTAL_LENGTH])
        return onnx_invalid(c, "expected 'seqlens_k' and 'total_sequence_length'");
    ir_value *parts[VALUE + 1];
    split_parts(c, parts);
    cache k = read_cache(c, onnx_dim(c, c->x[QUERY], 0), onnx_dim(c, c->x[QUERY], 1));
    if (onnx_int(c, "do_rotary", 0))
        rotate_parts(c, &k, parts);
    onnx_attention a = {.query = parts[QUERY], .scale = onnx_float(c, "scale", 0)};
    a.has_scale = a.scale != 0;
    a.softcap = onnx_float(c, "softcap", 0);
    a.key = c->y[1] = present(c, &k, c->x[PAST_KEY], parts[KEY]);
    a.value = c->y[2] = present(c, &k, c->x[PAST_VALUE], parts[VALUE]);
    add_masks(c, &k, &a);
    return onnx_merge_heads(c, onnx_attend(c, &a, NULL));
}

const onnx_operator onnx_grouped_attention_operators[] = {
    {ONNX_MICROSOFT "GroupQueryAttention", group_query_attention, 1, 17},
    {ONNX_MICROSOFT "RotaryEmbedding", rotary_embedding, 4, 4},
    {0},
};
