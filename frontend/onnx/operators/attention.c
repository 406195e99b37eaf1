/* Attention and rotary embeddings, as plain ops, which fusion makes into few kernels. */
#include "frontend/onnx/operators/table.h"
#include "ir/ops/reduce.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { HEAD_AXIS = 1, TOKEN_AXIS = 2 };

/* From [batch, length, heads * size] to [batch, heads, length, size], unless it is so already. */
static ir_value *split_heads(onnx_call *c, int index, const char *head_count)
{
    ir_value *x = c->x[index];
    if (!onnx_expect_rank(c, index, 3, 4) || onnx_rank(x) == 4)
        return x;
    ir_shape old = onnx_shape(c, x);
    ir_dim heads = onnx_size(c, onnx_count(c, head_count, 0));
    ir_dim size = ir_dim_div(c->ctx, old.dims[2], heads);
    x = ir_reshape(c->b, x, ONNX_SHAPE(old.dims[0], old.dims[1], heads, size));
    return ir_move_axis(c->b, x, TOKEN_AXIS, HEAD_AXIS);
}

/* Back to the form of the first input. */
static ir_value *merge_heads(onnx_call *c, ir_value *y)
{
    if (!onnx_ok(c) || onnx_rank(c->x[0]) == 4)
        return y;
    return onnx_merge_from(c, ir_move_axis(c->b, y, HEAD_AXIS, TOKEN_AXIS), 2);
}

/* ---- Masks ---- */

typedef struct masking {
    ir_value *allowed; /* Bool, or NULL for everything. */
    ir_value *bias;    /* Float, or NULL for none. */
} masking;

static void allow_only(onnx_call *c, masking *m, ir_value *allowed)
{
    m->allowed = m->allowed ? IR_BUILD(c->b, logical_and, m->allowed, allowed) : allowed;
}

static void apply_mask_input(onnx_call *c, masking *m, ir_dim keys)
{
    ir_value *mask = c->x[MASK];
    bool is_bool = onnx_dtype_of(mask) == QCC_BOOL;
    onnx_expect_rank(c, MASK, 1, 4);
    if (c->opset >= 24) {
        ir_dim missing = ir_dim_sub(c->ctx, keys, onnx_dim(c, mask, -1));
        mask = onnx_pad_axis(
            c, mask, -1, onnx_size(c, 0), missing,
            onnx_like(c, mask, rt_dtype_is_float(onnx_dtype_of(mask)) ? -INFINITY : 0));
    }
    *(is_bool ? &m->allowed : &m->bias) = mask;
}

/* How far each key lies after each query, whose block ends the keys if they are cached. */
static ir_value *distances(onnx_call *c, ir_dim queries, ir_dim keys)
{
    ir_value *diagonals = onnx_diagonals(c, queries, keys);
    if (c->x[PAST_KEY]) {
        ir_dim past = onnx_dim(c, c->x[PAST_KEY], TOKEN_AXIS);
        return IR_BUILD(c->b, sub, diagonals, ir_dim_value(c->b, QCC_I64, past));
    }
    if (!c->x[KEY_COUNTS])
        return diagonals;
    diagonals = IR_BUILD(c->b, add, diagonals, ir_dim_value(c->b, QCC_I64, queries));
    return IR_BUILD(c->b, sub, diagonals, onnx_along(c, c->x[KEY_COUNTS], 0, 4));
}

static masking masking_for(onnx_call *c, ir_dim queries, ir_dim keys)
{
    masking m = {0};
    if (c->x[MASK])
        apply_mask_input(c, &m, keys);
    int64_t left = onnx_int(c, "left_window_size", -1);
    int64_t right = onnx_int(c, "is_causal", 0) ? 0 : onnx_int(c, "right_window_size", -1);
    ir_value *ahead = distances(c, queries, keys);
    if (left >= 0 && left < RT_MAX_ELEMENTS)
        allow_only(c, &m, IR_BUILD(c->b, ge, ahead, onnx_like(c, ahead, (double)-left)));
    if (right >= 0 && right < RT_MAX_ELEMENTS)
        allow_only(c, &m, IR_BUILD(c->b, le, ahead, onnx_like(c, ahead, (double)right)));
    if (c->x[KEY_COUNTS]) {
        ir_value *counts = onnx_along(c, c->x[KEY_COUNTS], 0, 4);
        allow_only(c, &m, IR_BUILD(c->b, lt, onnx_arange(c, keys), counts));
    }
    return m;
}

/* What to add to the scores, or NULL. */
static ir_value *score_bias(onnx_call *c, ir_dim queries, ir_dim keys)
{
    masking m = masking_for(c, queries, keys);
    if (!m.allowed)
        return m.bias;
    ir_value *bias = m.bias ? m.bias : onnx_like(c, onnx_as_real(c, c->x[QUERY]), 0);
    return IR_BUILD(c->b, where, m.allowed, bias,
                    onnx_like(c, onnx_as_real(c, c->x[QUERY]), -INFINITY));
}

/* A query that may see no key gives zeros. Causality alone always leaves it one. */
static ir_value *zero_blind_rows(onnx_call *c, ir_value *x, ir_value *bias)
{
    if (!bias || !(c->x[MASK] || c->x[KEY_COUNTS] || onnx_has(c, "left_window_size")))
        return x;
    ir_value *best = ir_reduce_rows(c->b, IR_MAXIMUM, bias);
    ir_value *blind =
        IR_BUILD(c->b, eq, best, onnx_like(c, onnx_as_real(c, c->x[QUERY]), -INFINITY));
    return IR_BUILD(c->b, where, blind, onnx_like(c, onnx_as_real(c, c->x[QUERY]), 0), x);
}

/* ---- Attention ---- */

static ir_value *with_past(onnx_call *c, int index, int past)
{
    ir_value *x = split_heads(c, index, "kv_num_heads");
    return c->x[past] ? onnx_cat(c, IR_ARGS(c->x[past], x), TOKEN_AXIS) : x;
}

/* Each head of keys or values serves a group of the query's heads. */
static ir_value *for_each_head(onnx_call *c, ir_value *x, const ir_value *query)
{
    ir_dim heads = onnx_dim(c, x, HEAD_AXIS);
    if (ir_dim_is(heads, 1))
        return x;
    ir_dim group = ir_dim_div(c->ctx, onnx_dim(c, query, HEAD_AXIS), heads);
    return onnx_repeat(c, x, HEAD_AXIS, group, true);
}

static ir_value *scaled_scores(onnx_call *c, ir_value *query, ir_value *key)
{
    key = ir_move_axis(c->b, for_each_head(c, key, query), -1, -2);
    ir_value *scores = IR_BUILD(c->b, matmul, query, key);
    if (onnx_has(c, "scale"))
        return onnx_scale(c, scores, onnx_float(c, "scale", 1));
    ir_value *size = ir_dim_value(c->b, onnx_dtype_of(query), onnx_dim(c, query, -1));
    return IR_BUILD(c->b, mul, scores, IR_BUILD(c->b, rsqrt, size));
}

static ir_value *capped(onnx_call *c, ir_value *scores)
{
    float cap = onnx_float(c, "softcap", 0);
    if (cap <= 0)
        return scores;
    return onnx_scale(c, IR_BUILD(c->b, tanh, onnx_scale(c, scores, 1.0 / cap)), cap);
}

static ir_value *attention(onnx_call *c)
{
    enum { RAW, CAPPED, BIASED, WEIGHTS, STAGE_COUNT };
    if (!c->x[PAST_KEY] != !c->x[PAST_VALUE])
        return onnx_invalid(c, "expected both 'past_key' and 'past_value', or neither");
    ir_value *query = split_heads(c, QUERY, "q_num_heads");
    c->y[1] = with_past(c, KEY, PAST_KEY);
    c->y[2] = with_past(c, VALUE, PAST_VALUE);
    ir_value *bias =
        score_bias(c, onnx_dim(c, query, TOKEN_AXIS), onnx_dim(c, c->y[1], TOKEN_AXIS));
    ir_value *value = for_each_head(c, c->y[2], query), *stages[STAGE_COUNT];
    stages[RAW] = scaled_scores(c, query, c->y[1]);
    stages[CAPPED] = capped(c, stages[RAW]);
    stages[BIASED] = bias ? IR_BUILD(c->b, add, stages[CAPPED], bias) : stages[CAPPED];
    ir_value *weights = IR_BUILD(c->b, softmax, stages[BIASED]);
    stages[WEIGHTS] = zero_blind_rows(c, weights, bias);
    int64_t shown = onnx_int(c, "qk_matmul_output_mode", RAW);
    if (shown < 0 || shown >= STAGE_COUNT)
        return onnx_invalid(c, "expected 0 to 3 for 'qk_matmul_output_mode'");
    c->y[3] = stages[shown];
    return merge_heads(c, zero_blind_rows(c, IR_BUILD(c->b, matmul, weights, value), bias));
}

/* ---- Rotary embeddings ---- */

/* As [batch, 1, length, pairs]. */
static ir_value *rotation_table(onnx_call *c, int index)
{
    int rank = c->x[3] ? 2 : 3;
    onnx_expect_rank(c, index, rank, rank);
    onnx_expect_rank(c, 3, 2, 2);
    ir_value *table = c->x[3] ? onnx_select(c, c->x[index], c->x[3], 0) : c->x[index];
    return onnx_unsqueeze(c, table, HEAD_AXIS);
}

/* `op(a * b, x * y)`. */
static ir_value *combine(onnx_call *c, const ir_op *op, ir_value *a, ir_value *b, ir_value *x,
                         ir_value *y)
{
    ir_value *first = IR_BUILD(c->b, mul, a, b);
    return ir_build(c->b, op, IR_ARGS(first, IR_BUILD(c->b, mul, x, y)), IR_NO_ATTRS);
}

static ir_value *rotate(onnx_call *c, ir_value *x, ir_dim pairs)
{
    bool interleaved = onnx_int(c, "interleaved", 0);
    int64_t step = interleaved ? 2 : 1;
    ir_value *cosine = rotation_table(c, 1), *sine = rotation_table(c, 2);
    ir_value *first = ir_narrow(c->b, x, -1, onnx_size(c, 0), pairs, step);
    ir_value *second = ir_narrow(c->b, x, -1, interleaved ? onnx_size(c, 1) : pairs, pairs, step);
    ir_value *parts[2];
    parts[0] = combine(c, &ir_op_sub, cosine, first, sine, second);
    parts[1] = combine(c, &ir_op_add, sine, first, cosine, second);
    for (int i = 0; i < 2 && interleaved; i++)
        parts[i] = onnx_unsqueeze(c, parts[i], -1);
    ir_value *y = onnx_cat(c, (ir_values){2, parts}, -1);
    return onnx_ok(c) ? onnx_merge_from(c, y, 3) : NULL;
}

static ir_value *rotary_embedding(onnx_call *c)
{
    ir_value *x = split_heads(c, 0, "num_heads");
    int64_t given = onnx_int(c, "rotary_embedding_dim", 0);
    ir_dim size = onnx_dim(c, x, -1), rotated = given ? onnx_size(c, given) : size;
    ir_dim pairs = ir_dim_div(c->ctx, rotated, onnx_size(c, 2));
    ir_value *y = rotate(c, x, pairs);
    ir_dim done = ir_dim_add(c->ctx, pairs, pairs), rest = ir_dim_sub(c->ctx, size, done);
    if (!ir_dim_is(rest, 0))
        y = onnx_cat(c, IR_ARGS(y, ir_narrow(c->b, x, -1, done, rest, 1)), -1);
    return merge_heads(c, y);
}

const onnx_operator onnx_attention_operators[] = {
    {"Attention", attention, 3, 7},
    {"RotaryEmbedding", rotary_embedding, 3, 4},
    {0},
};
