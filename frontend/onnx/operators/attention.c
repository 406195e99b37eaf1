/* ONNX's own operators for attention and rotary embeddings. */
#include "frontend/onnx/operators/attend.h"
#include "frontend/onnx/operators/table.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };

/* An input as [batch, heads, tokens, size], which it may be already. */
static ir_value *by_head(onnx_call *c, int index, const char *head_count)
{
    if (!onnx_expect_rank(c, index, 3, 4) || onnx_rank(c->x[index]) == 4)
        return c->x[index];
    return onnx_split_heads(c, c->x[index], onnx_size(c, onnx_count(c, head_count, 0)));
}

static ir_value *like_first_input(onnx_call *c, ir_value *y)
{
    return onnx_rank(c->x[0]) == 4 ? y : onnx_merge_heads(c, y);
}

static onnx_attention with_scale(onnx_call *c)
{
    return (onnx_attention){.has_scale = onnx_has(c, "scale"), .scale = onnx_float(c, "scale", 1)};
}

/* ---- Attention ---- */

static void apply_mask_input(onnx_call *c, onnx_attention *a, ir_dim keys)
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
    *(is_bool ? &a->allowed : &a->bias) = mask;
}

/* The queries' block ends the keys if they are cached. */
static ir_value *first_query_position(onnx_call *c, const onnx_attention *a)
{
    if (c->x[PAST_KEY])
        return ir_dim_value(c->b, QCC_I64, onnx_dim(c, c->x[PAST_KEY], ONNX_TOKEN_AXIS));
    if (!c->x[KEY_COUNTS])
        return NULL;
    ir_value *queries = ir_dim_value(c->b, QCC_I64, onnx_dim(c, a->query, ONNX_TOKEN_AXIS));
    return IR_BUILD(c->b, sub, onnx_along(c, c->x[KEY_COUNTS], 0, 4), queries);
}

/* Causality alone always leaves a query one key. */
static void add_masks(onnx_call *c, onnx_attention *a)
{
    ir_dim keys = onnx_dim(c, a->key, ONNX_TOKEN_AXIS);
    if (c->x[MASK])
        apply_mask_input(c, a, keys);
    int64_t left = onnx_int(c, "left_window_size", -1);
    int64_t right = onnx_int(c, "is_causal", 0) ? 0 : onnx_int(c, "right_window_size", -1);
    onnx_allow_window(c, a, first_query_position(c, a), left, right);
    if (c->x[KEY_COUNTS]) {
        ir_value *counts = onnx_along(c, c->x[KEY_COUNTS], 0, 4);
        onnx_allow_only(c, a, IR_BUILD(c->b, lt, onnx_arange(c, keys), counts));
    }
    a->may_be_blind = c->x[MASK] || c->x[KEY_COUNTS] || onnx_has(c, "left_window_size");
}

static ir_value *attention(onnx_call *c)
{
    if (!c->x[PAST_KEY] != !c->x[PAST_VALUE])
        return onnx_invalid(c, "expected both 'past_key' and 'past_value', or neither");
    int64_t shown = onnx_int(c, "qk_matmul_output_mode", ONNX_SCALED);
    if (shown < 0 || shown >= ONNX_SCORE_KINDS)
        return onnx_invalid(c, "expected 0 to 3 for 'qk_matmul_output_mode'");
    onnx_attention a = with_scale(c);
    a.softcap = onnx_float(c, "softcap", 0);
    a.query = by_head(c, QUERY, "q_num_heads");
    a.key = c->y[1] = onnx_after_past(c, c->x[PAST_KEY], by_head(c, KEY, "kv_num_heads"));
    a.value = c->y[2] = onnx_after_past(c, c->x[PAST_VALUE], by_head(c, VALUE, "kv_num_heads"));
    add_masks(c, &a);
    ir_value *all_scores[ONNX_SCORE_KINDS], *y = onnx_attend(c, &a, all_scores);
    c->y[3] = all_scores[shown];
    return like_first_input(c, y);
}

static const onnx_graph *optional_graph(onnx_call *c, const char *name)
{
    const onnx_attribute *attribute = onnx_attribute_of(c, name, ONNX_A_GRAPH);
    return attribute ? attribute->graph : NULL;
}

static ir_value *flex_attention(onnx_call *c)
{
    qcc_dtype dtype = onnx_dtype_of(c->x[QUERY]), wide = onnx_type(c, "softmax_precision", dtype);
    onnx_attention a = with_scale(c);
    ir_value **operands[] = {[QUERY] = &a.query, [KEY] = &a.key, [VALUE] = &a.value};
    for (int i = QUERY; i <= VALUE; i++) {
        onnx_expect_rank(c, i, 4, 4);
        *operands[i] = ir_cast(c->b, c->x[i], wide);
    }
    a.change_scores = optional_graph(c, "score_mod");
    a.change_weights = optional_graph(c, "prob_mod");
    return ir_cast(c->b, onnx_attend(c, &a, NULL), dtype);
}

/* ---- Rotary embeddings ---- */

static ir_value *rotation_table(onnx_call *c, int index)
{
    int rank = c->x[3] ? 2 : 3;
    onnx_expect_rank(c, index, rank, rank);
    onnx_expect_rank(c, 3, 2, 2);
    return c->x[3] ? onnx_select(c, c->x[index], c->x[3], 0) : c->x[index];
}

static ir_value *rotary_embedding(onnx_call *c)
{
    ir_value *x = by_head(c, 0, "num_heads");
    int64_t given = onnx_int(c, "rotary_embedding_dim", 0);
    ir_dim rotated = given ? onnx_size(c, given) : onnx_dim(c, x, -1);
    onnx_rotation r = {.pairs = ir_dim_div(c->ctx, rotated, onnx_size(c, 2)),
                       .is_interleaved = onnx_int(c, "interleaved", 0)};
    r.cosine = rotation_table(c, 1);
    r.sine = rotation_table(c, 2);
    return like_first_input(c, onnx_rotate(c, x, &r));
}

const onnx_operator onnx_attention_operators[] = {
    {"Attention", attention, 3, 7},
    {"RotaryEmbedding", rotary_embedding, 3, 4},
    {"ai.onnx.preview.FlexAttention", flex_attention, 3, 3},
    {0},
};
