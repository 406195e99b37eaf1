#include "frontend/onnx/operators/attend.h"

#include "frontend/onnx/operators/pieces.h"
#include "frontend/onnx/walk.h"
#include "ir/ops/reduce.h"

#include <math.h>

/* ---- Heads ---- */

ir_value *onnx_split_heads(onnx_call *c, ir_value *x, ir_dim heads)
{
    ir_shape old = onnx_shape(c, x);
    ir_dim size = ir_dim_div(c->ctx, old.dims[2], heads);
    x = ir_reshape(c->b, x, ONNX_SHAPE(old.dims[0], old.dims[1], heads, size));
    return ir_move_axis(c->b, x, ONNX_TOKEN_AXIS, ONNX_HEAD_AXIS);
}

ir_value *onnx_merge_heads(onnx_call *c, ir_value *x)
{
    x = ir_move_axis(c->b, x, ONNX_HEAD_AXIS, ONNX_TOKEN_AXIS);
    return onnx_ok(c) ? onnx_merge_from(c, x, 2) : NULL;
}

ir_value *onnx_share_heads(onnx_call *c, ir_value *x, ir_dim heads)
{
    ir_dim own = onnx_dim(c, x, ONNX_HEAD_AXIS);
    if (ir_dim_is(own, 1))
        return x;
    return onnx_repeat(c, x, ONNX_HEAD_AXIS, ir_dim_div(c->ctx, heads, own), true);
}

ir_value *onnx_after_past(onnx_call *c, ir_value *past, ir_value *x)
{
    return past ? onnx_cat(c, IR_ARGS(past, x), ONNX_TOKEN_AXIS) : x;
}

/* ---- Masks ---- */

static ir_value *real(onnx_call *c, const onnx_attention *a, double value)
{
    return onnx_like(c, onnx_as_real(c, a->query), value);
}

void onnx_allow_only(onnx_call *c, onnx_attention *a, ir_value *allowed)
{
    a->allowed = a->allowed ? IR_BUILD(c->b, logical_and, a->allowed, allowed) : allowed;
}

void onnx_allow_window(onnx_call *c, onnx_attention *a, ir_value *offset, int64_t before,
                       int64_t after)
{
    ir_dim queries = onnx_dim(c, a->query, ONNX_TOKEN_AXIS);
    ir_value *ahead = onnx_diagonals(c, queries, onnx_dim(c, a->key, ONNX_TOKEN_AXIS));
    ahead = offset ? IR_BUILD(c->b, sub, ahead, offset) : ahead;
    if (before >= 0 && before < RT_MAX_ELEMENTS)
        onnx_allow_only(c, a, IR_BUILD(c->b, ge, ahead, onnx_like(c, ahead, (double)-before)));
    if (after >= 0 && after < RT_MAX_ELEMENTS)
        onnx_allow_only(c, a, IR_BUILD(c->b, le, ahead, onnx_like(c, ahead, (double)after)));
}

/* What to add to the scores, or NULL. */
static ir_value *joined_masks(onnx_call *c, const onnx_attention *a)
{
    if (!a->allowed)
        return a->bias;
    ir_value *bias = a->bias ? a->bias : real(c, a, 0);
    return IR_BUILD(c->b, where, a->allowed, bias, real(c, a, -INFINITY));
}

static ir_value *zero_blind_rows(onnx_call *c, const onnx_attention *a, ir_value *x, ir_value *mask)
{
    if (!mask || !a->may_be_blind)
        return x;
    ir_value *best = ir_reduce_rows(c->b, IR_MAXIMUM, mask);
    ir_value *blind = IR_BUILD(c->b, eq, best, real(c, a, -INFINITY));
    return IR_BUILD(c->b, where, blind, real(c, a, 0), x);
}

/* ---- Attention ---- */

static ir_value *scaled_scores(onnx_call *c, const onnx_attention *a, ir_dim heads)
{
    ir_value *key = ir_move_axis(c->b, onnx_share_heads(c, a->key, heads), -1, -2);
    ir_value *scores = IR_BUILD(c->b, matmul, a->query, key);
    if (a->has_scale)
        return onnx_scale(c, scores, a->scale);
    ir_value *size = ir_dim_value(c->b, onnx_dtype_of(a->query), onnx_dim(c, a->query, -1));
    return IR_BUILD(c->b, mul, scores, IR_BUILD(c->b, rsqrt, size));
}

static ir_value *capped(onnx_call *c, ir_value *scores, float cap)
{
    if (cap <= 0)
        return scores;
    return onnx_scale(c, IR_BUILD(c->b, tanh, onnx_scale(c, scores, 1.0 / cap)), cap);
}

static ir_value *changed(onnx_call *c, ir_value *x, const onnx_graph *change)
{
    if (!change || !onnx_ok(c))
        return x;
    if (change->inputs.count != 1 || change->outputs.count != 1)
        return onnx_invalid(c, "expected each of its graphs to have one input and one output");
    ir_value *y = NULL;
    ir_shape shape = onnx_shape(c, x);
    onnx_run_subgraph(c, change, &x, &y);
    return ir_expect_shape(c->b, onnx_expect_tensor(c, y), shape);
}

static ir_value *softmax_with_sink(onnx_call *c, ir_value *scores, ir_value *sink)
{
    if (!sink || !onnx_ok(c))
        return IR_BUILD(c->b, softmax, scores);
    ir_shape column = onnx_shape(c, scores);
    column.dims[column.rank - 1] = onnx_size(c, 1);
    ir_value *all = onnx_cat(c, IR_ARGS(scores, ir_expand(c->b, sink, column)), -1);
    all = IR_BUILD(c->b, softmax, all);
    return ir_narrow(c->b, all, -1, onnx_size(c, 0), onnx_dim(c, scores, -1), 1);
}

ir_value *onnx_attend(onnx_call *c, const onnx_attention *a, ir_value **all_scores)
{
    ir_value *unused[ONNX_SCORE_KINDS];
    all_scores = all_scores ? all_scores : unused;
    ir_dim heads = onnx_dim(c, a->query, ONNX_HEAD_AXIS);
    ir_value *mask = joined_masks(c, a), *value = onnx_share_heads(c, a->value, heads);
    ir_value *scores = all_scores[ONNX_SCALED] = scaled_scores(c, a, heads);
    scores = all_scores[ONNX_CAPPED] = capped(c, scores, a->softcap);
    scores = all_scores[ONNX_MASKED] = mask ? IR_BUILD(c->b, add, scores, mask) : scores;
    ir_value *weights = softmax_with_sink(c, changed(c, scores, a->change_scores), a->sink);
    weights = changed(c, weights, a->change_weights);
    all_scores[ONNX_WEIGHTS] = zero_blind_rows(c, a, weights, mask);
    return zero_blind_rows(c, a, IR_BUILD(c->b, matmul, weights, value), mask);
}

/* ---- Rotary embeddings ---- */

/* `op(a * b, x * y)`. */
static ir_value *combine(onnx_call *c, const ir_op *op, ir_value *a, ir_value *b, ir_value *x,
                         ir_value *y)
{
    ir_value *first = IR_BUILD(c->b, mul, a, b);
    return ir_build(c->b, op, IR_ARGS(first, IR_BUILD(c->b, mul, x, y)), IR_NO_ATTRS);
}

static ir_value *rotate_pairs(onnx_call *c, ir_value *x, const onnx_rotation *r)
{
    int64_t step = r->is_interleaved ? 2 : 1;
    ir_value *cosine = onnx_unsqueeze(c, r->cosine, ONNX_HEAD_AXIS);
    ir_value *sine = onnx_unsqueeze(c, r->sine, ONNX_HEAD_AXIS);
    ir_value *first = ir_narrow(c->b, x, -1, onnx_size(c, 0), r->pairs, step);
    ir_value *second =
        ir_narrow(c->b, x, -1, r->is_interleaved ? onnx_size(c, 1) : r->pairs, r->pairs, step);
    ir_value *parts[2];
    parts[0] = combine(c, &ir_op_sub, cosine, first, sine, second);
    parts[1] = combine(c, &ir_op_add, sine, first, cosine, second);
    for (int i = 0; i < 2 && r->is_interleaved; i++)
        parts[i] = onnx_unsqueeze(c, parts[i], -1);
    ir_value *y = onnx_cat(c, (ir_values){2, parts}, -1);
    return onnx_ok(c) ? onnx_merge_from(c, y, 3) : NULL;
}

ir_value *onnx_rotate(onnx_call *c, ir_value *x, const onnx_rotation *r)
{
    ir_value *y = rotate_pairs(c, x, r);
    ir_dim done = ir_dim_add(c->ctx, r->pairs, r->pairs);
    ir_dim rest = ir_dim_sub(c->ctx, onnx_dim(c, x, -1), done);
    if (ir_dim_is(rest, 0))
        return y;
    return onnx_cat(c, IR_ARGS(y, ir_narrow(c->b, x, -1, done, rest, 1)), -1);
}
