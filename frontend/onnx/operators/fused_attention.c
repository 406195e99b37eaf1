/* The attention that ONNX Runtime's optimizers write for encoders, and for decoders whose past
 * grows with each call. */
#include "frontend/onnx/operators/attend.h"
#include "frontend/onnx/operators/matmul.h"
#include "frontend/onnx/operators/table.h"
#include "ir/ops/reduce.h"

#include <float.h>

enum { QUERY, KEY, VALUE, PART_COUNT };

static const float usual_filter_value = -10000;

/* ---- Masks ---- */

static ir_value *part_of(onnx_call *c, ir_value *x, int axis, ir_dim start, ir_dim size)
{
    return ir_narrow(c->b, x, axis, start, size, 1);
}

/* The vector holds where each sample's keys end, and then perhaps where they start. */
static ir_value *keys_within(onnx_call *c, ir_value *bounds, ir_dim batch, ir_dim keys)
{
    bounds = ir_cast(c->b, bounds, QCC_I64);
    ir_dim count = onnx_dim(c, bounds, 0);
    bool has_starts = count != batch && count == ir_dim_add(c->ctx, batch, batch);
    ir_value *ends = has_starts ? part_of(c, bounds, 0, onnx_size(c, 0), batch)
                                : ir_expect_shape(c->b, bounds, ONNX_SHAPE(batch));
    ir_value *positions = onnx_arange(c, keys);
    ir_value *visible = IR_BUILD(c->b, lt, positions, onnx_along(c, ends, 0, 4));
    if (!has_starts)
        return visible;
    ir_value *starts = onnx_along(c, part_of(c, bounds, 0, batch, batch), 0, 4);
    return IR_BUILD(c->b, logical_and, visible, IR_BUILD(c->b, ge, positions, starts));
}

/* A mask is lengths, or flags as [batch, keys] or [batch, queries, keys]. */
static ir_value *visible_keys(onnx_call *c, const onnx_attention *a, int index)
{
    ir_value *mask = c->x[index];
    if (!onnx_expect_rank(c, index, 1, 3))
        return NULL;
    if (onnx_rank(mask) == 1)
        return keys_within(c, mask, onnx_dim(c, a->query, 0), onnx_dim(c, a->key, ONNX_TOKEN_AXIS));
    ir_value *flags = onnx_unsqueeze(c, IR_BUILD(c->b, gt, mask, onnx_like(c, mask, 0)), 1);
    return onnx_rank(mask) == 2 ? onnx_unsqueeze(c, flags, 1) : flags;
}

/* ONNX Runtime adds 'mask_filter_value' to a hidden key's score. The usual value stands for the
 * lowest float of the model before it was optimized, and only that lets `skip-padding` prove that
 * padding has no effect. So it comes back, in each row that has a key to see. */
static ir_value *mask_bias(onnx_call *c, ir_value *visible, bool is_causal)
{
    float filter = onnx_float(c, "mask_filter_value", usual_filter_value);
    ir_value *hidden = ir_scalar(c->b, QCC_F32, filter);
    if (filter <= usual_filter_value && filter > -FLT_MAX && !is_causal) {
        ir_value *most =
            ir_reduce_axes(c->b, &ir_op_amax, ir_cast(c->b, visible, QCC_F32), 1U << 3, true);
        ir_value *sees_any = ir_cast(c->b, most, QCC_BOOL);
        hidden = IR_BUILD(c->b, where, sees_any, ir_scalar(c->b, QCC_F32, -FLT_MAX), hidden);
    }
    return IR_BUILD(c->b, where, visible, ir_scalar(c->b, QCC_F32, 0), hidden);
}

/* ---- What the operators share ---- */

/* Where an operator has its optional inputs. */
typedef struct layout {
    int mask, bias;
} layout;

static ir_value *attend(onnx_call *c, ir_value *const *parts, ir_value *const *past, layout at)
{
    onnx_attention a = {.query = parts[QUERY], .bias = c->x[at.bias]};
    a.key = c->y[KEY] = onnx_after_past(c, past[KEY], parts[KEY]);
    a.value = c->y[VALUE] = onnx_after_past(c, past[VALUE], parts[VALUE]);
    a.scale = onnx_float(c, "scale", 0);
    a.has_scale = a.scale != 0;
    bool is_causal = onnx_int(c, "unidirectional", 0);
    if (c->x[at.mask]) {
        ir_value *mask = mask_bias(c, visible_keys(c, &a, at.mask), is_causal);
        a.bias = a.bias ? IR_BUILD(c->b, add, a.bias, mask) : mask;
    }
    if (is_causal) {
        ir_dim before = past[KEY] ? onnx_dim(c, past[KEY], ONNX_TOKEN_AXIS) : onnx_size(c, 0);
        onnx_allow_window(c, &a, ir_dim_value(c->b, QCC_I64, before), -1, 0);
    }
    return onnx_merge_heads(c, onnx_attend(c, &a, NULL));
}

static ir_dim head_count(onnx_call *c)
{
    return onnx_size(c, onnx_count(c, "num_heads", 0));
}

static ir_value *item_of(onnx_call *c, ir_value *x, int axis, int index)
{
    return onnx_squeeze(c, part_of(c, x, axis, onnx_size(c, index), onnx_size(c, 1)), axis);
}

/* ---- Attention and QAttention, which include the three projections ---- */

enum { INPUT, WEIGHT, BIAS };

/* Some columns of the packed weights. */
typedef struct columns {
    ir_dim start, count;
} columns;

/* A value that is the same for all columns stays whole. */
static ir_value *columns_of(onnx_call *c, ir_value *x, columns part)
{
    if (!x || ir_dim_is(onnx_element_count(c, x), 1))
        return x;
    return onnx_fold(c->importer, part_of(c, x, -1, part.start, part.count));
}

typedef ir_value *projection(onnx_call *c, columns part);

/* As three layers, as before the model was optimized: a classifier's last needs few queries. */
static void project(onnx_call *c, projection *layer, ir_value **parts)
{
    onnx_expect_rank(c, INPUT, 3, 3);
    onnx_expect_rank(c, WEIGHT, 2, 2);
    onnx_list sizes = onnx_exactly(c, -1, "qkv_hidden_sizes", PART_COUNT);
    ir_dim all = onnx_dim(c, c->x[WEIGHT], -1);
    columns part = {onnx_size(c, 0), ir_dim_div(c->ctx, all, onnx_size(c, PART_COUNT))};
    for (int i = 0; i < PART_COUNT; i++) {
        part.count = sizes.given ? sizes.items[i] : part.count;
        parts[i] = onnx_split_heads(c, layer(c, part), head_count(c));
        part.start = ir_dim_add(c->ctx, part.start, part.count);
    }
    if (part.start != all)
        onnx_invalid(c, "expected the weights' columns to be those of queries, keys and values");
}

/* The past and the present are [2, batch, heads, tokens, size]: keys, and then values. */
static ir_value *self_attention(onnx_call *c, projection *layer, int past_index, layout at)
{
    onnx_refuse_flags(c, "do_rotary", "past_present_share_buffer");
    ir_value *parts[PART_COUNT], *past[PART_COUNT] = {0};
    project(c, layer, parts);
    for (int i = KEY; c->x[past_index] && onnx_expect_rank(c, past_index, 5, 5) && i <= VALUE; i++)
        past[i] = item_of(c, c->x[past_index], 0, i - KEY);
    ir_value *y = attend(c, parts, past, at);
    if (onnx_wants(c, 1)) {
        ir_value *keys = onnx_unsqueeze(c, c->y[KEY], 0);
        c->y[1] = onnx_cat(c, IR_ARGS(keys, onnx_unsqueeze(c, c->y[VALUE], 0)), 0);
    }
    c->y[VALUE] = NULL;
    return y;
}

static ir_value *float_projection(onnx_call *c, columns part)
{
    ir_value *y = onnx_matmul(c, c->x[INPUT], columns_of(c, c->x[WEIGHT], part));
    return c->x[BIAS] ? IR_BUILD(c->b, add, y, columns_of(c, c->x[BIAS], part)) : y;
}

static ir_value *attention(onnx_call *c)
{
    enum { MASK = 3, PAST, SCORE_BIAS };
    return self_attention(c, float_projection, PAST, (layout){.mask = MASK, .bias = SCORE_BIAS});
}

enum { INPUT_SCALE = 3, WEIGHT_SCALE, Q_MASK, INPUT_ZERO, WEIGHT_ZERO, Q_PAST, Q_INPUT_COUNT };

static ir_value *integer_projection(onnx_call *c, columns part)
{
    ir_value *weight = columns_of(c, c->x[WEIGHT], part);
    ir_value *scale = columns_of(c, c->x[WEIGHT_SCALE], part);
    ir_value *zero_point = columns_of(c, c->x[WEIGHT_ZERO], part);
    return onnx_convert_as(c, ONNX_MICROSOFT "MatMulIntegerToFloat",
                           IR_ARGS(c->x[INPUT], weight, c->x[INPUT_SCALE], scale, c->x[INPUT_ZERO],
                                   zero_point, columns_of(c, c->x[BIAS], part)));
}

/* QAttention has no bias for the scores, so the layout puts the bias past the last input. */
static ir_value *quantized_attention(onnx_call *c)
{
    return self_attention(c, integer_projection, Q_PAST,
                          (layout){.mask = Q_MASK, .bias = Q_INPUT_COUNT});
}

/* ---- MultiHeadAttention ---- */

enum { PART_BIAS = 3, KEY_MASK, KEY_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, CACHE_INDIRECTION };

/* Keys and values of rank 4 are split into heads already, and have had their bias. */
static void split_parts(onnx_call *c, ir_value **parts)
{
    ir_dim start = onnx_size(c, 0);
    for (int i = 0; i < PART_COUNT; i++) {
        parts[i] = c->x[i];
        if (!onnx_expect_rank(c, i, 3, i == QUERY ? 3 : 4) || onnx_rank(parts[i]) == 4)
            continue;
        columns part = {start, onnx_dim(c, parts[i], -1)};
        if (c->x[PART_BIAS])
            parts[i] = IR_BUILD(c->b, add, parts[i], columns_of(c, c->x[PART_BIAS], part));
        parts[i] = onnx_split_heads(c, parts[i], head_count(c));
        start = ir_dim_add(c->ctx, start, part.count);
    }
}

static ir_value *multi_head_attention(onnx_call *c)
{
    if (!c->x[KEY] || !c->x[VALUE])
        return onnx_refuse(c,
                           "packed queries, keys and values, which are for GPUs, are unsupported");
    if (c->x[PAST_LENGTH] || c->x[CACHE_INDIRECTION])
        return onnx_refuse(c, "a past that shares its buffer with the present is unsupported");
    if (!c->x[PAST_KEY] != !c->x[PAST_VALUE])
        return onnx_invalid(c, "expected both 'past_key' and 'past_value', or neither");
    ir_value *parts[PART_COUNT];
    split_parts(c, parts);
    ir_value *past[] = {[KEY] = c->x[PAST_KEY], [VALUE] = c->x[PAST_VALUE]};
    return attend(c, parts, past, (layout){.mask = KEY_MASK, .bias = KEY_BIAS});
}

const onnx_operator onnx_fused_attention_operators[] = {
    {ONNX_MICROSOFT "Attention", attention, 2, 7},
    {ONNX_MICROSOFT "MultiHeadAttention", multi_head_attention, 1, 10},
    {ONNX_MICROSOFT "QAttention", quantized_attention, 5, Q_INPUT_COUNT},
    {0},
};
