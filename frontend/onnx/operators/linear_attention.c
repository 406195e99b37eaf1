/* The layers that hybrid decoders use in place of attention, which carry a state of fixed size. */
#include "frontend/onnx/control/loop.h"
#include "frontend/onnx/operators/attend.h"
#include "frontend/onnx/operators/table.h"

/* ---- LinearAttention ---- */

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA, INPUT_COUNT };

typedef struct recurrence {
    /* Each [batch, heads, tokens, size], with the state's heads but for the query; or NULL. */
    ir_value *inputs[INPUT_COUNT];
    bool stacks_states;
} recurrence;

/* One token of an input, as [batch, heads, 1, size]. */
static ir_value *row_of(onnx_call *c, const recurrence *r, int index, const onnx_turn *turn)
{
    ir_value *row = onnx_select(c, r->inputs[index], turn->number, ONNX_TOKEN_AXIS);
    return onnx_unsqueeze(c, row, ONNX_TOKEN_AXIS);
}

/* The state is [batch, heads, key size, value size]. It decays, and then gains the outer product of
 * the key and the value; under the delta rule, of what the state does not yet give for that key. */
static void take_token(onnx_call *c, const void *data, onnx_turn *turn)
{
    const recurrence *r = data;
    ir_builder *b = c->b;
    ir_value *state = turn->carried[0];
    ir_value *key = row_of(c, r, KEY, turn), *value = row_of(c, r, VALUE, turn);
    if (r->inputs[DECAY]) {
        ir_value *decay = ir_move_axis(b, row_of(c, r, DECAY, turn), -1, -2);
        state = IR_BUILD(b, mul, state, IR_BUILD(b, exp, decay));
    }
    if (r->inputs[BETA]) {
        value = IR_BUILD(b, sub, value, IR_BUILD(b, matmul, key, state));
        value = IR_BUILD(b, mul, row_of(c, r, BETA, turn), value);
    }
    state = IR_BUILD(b, add, state, IR_BUILD(b, mul, ir_move_axis(b, key, -1, -2), value));
    ir_value *query = row_of(c, r, QUERY, turn);
    ir_value *shared = onnx_share_heads(c, state, onnx_dim(c, query, ONNX_HEAD_AXIS));
    turn->stacked[0] = IR_BUILD(b, matmul, query, shared);
    turn->carried[0] = state;
    if (r->stacks_states)
        turn->stacked[1] = state;
}

static void check_rule(onnx_call *c)
{
    enum { GATED_DELTA, LINEAR, GATED, DELTA };
    int rule = ONNX_CHOICE(c, "update_rule", "gated_delta", "linear", "gated", "delta");
    bool decays = rule == GATED_DELTA || rule == GATED,
         corrects = rule == GATED_DELTA || rule == DELTA;
    if (decays != (c->x[DECAY] != NULL) || corrects != (c->x[BETA] != NULL))
        onnx_invalid(c, "expected 'decay' just for a gated rule, and 'beta' just for a delta rule");
    for (int i = 0; i < INPUT_COUNT; i++)
        onnx_expect_rank(c, i, 3 + (i == PAST_STATE), 3 + (i == PAST_STATE));
}

static recurrence split_inputs(onnx_call *c)
{
    ir_dim keys = onnx_size(c, onnx_count(c, "kv_num_heads", 0)), states = keys;
    if (onnx_int(c, "v_num_heads", 0))
        states = onnx_size(c, onnx_count(c, "v_num_heads", 0));
    ir_dim heads[] = {[QUERY] = onnx_size(c, onnx_count(c, "q_num_heads", 0)),
                      [KEY] = keys,
                      [VALUE] = states,
                      [DECAY] = states,
                      [BETA] = c->x[BETA] ? onnx_dim(c, c->x[BETA], -1) : NULL};
    recurrence r = {.stacks_states = onnx_wants(c, 2)};
    for (int i = 0; i < INPUT_COUNT; i++)
        if (c->x[i] && i != PAST_STATE)
            r.inputs[i] = onnx_split_heads(c, c->x[i], heads[i]);
    r.inputs[KEY] = onnx_share_heads(c, r.inputs[KEY], states);
    if (states != keys)
        r.inputs[QUERY] = onnx_share_heads(c, r.inputs[QUERY], states);
    return r;
}

static ir_value *scaled(onnx_call *c, ir_value *y, ir_dim key_size)
{
    float scale = onnx_float(c, "scale", 0);
    if (scale != 0)
        return onnx_scale(c, y, scale);
    ir_value *size = ir_dim_value(c->b, onnx_dtype_of(y), key_size);
    return IR_BUILD(c->b, mul, y, IR_BUILD(c->b, rsqrt, size));
}

static ir_value *linear_attention(onnx_call *c)
{
    check_rule(c);
    recurrence r = split_inputs(c);
    if (!onnx_ok(c))
        return NULL;
    ir_shape shape = onnx_shape(c, r.inputs[VALUE]);
    ir_dim tokens = shape.dims[ONNX_TOKEN_AXIS], key_size = onnx_dim(c, r.inputs[KEY], -1);
    shape.dims[ONNX_TOKEN_AXIS] = key_size;
    ir_value *first = c->x[PAST_STATE] ? ir_expect_shape(c->b, c->x[PAST_STATE], shape)
                                       : ir_expand(c->b, onnx_like(c, c->x[VALUE], 0), shape);
    ir_value **results = onnx_build_loop(c, &(onnx_loop){.turns = tokens,
                                                         .first = {1, &first},
                                                         .stack_count = 1 + r.stacks_states,
                                                         .build = take_token,
                                                         .data = &r});
    c->y[1] = results[0];
    c->y[2] = r.stacks_states ? ir_move_axis(c->b, results[2], 0, 1) : NULL;
    ir_value *y = ir_move_axis(c->b, results[1], 0, 1);
    return onnx_ok(c) ? scaled(c, onnx_merge_from(c, y, 2), key_size) : NULL;
}

/* ---- CausalConvWithState ---- */

/* One more sample is added and its result dropped, since a convolution must give at least one. */
static ir_value *causal_conv(onnx_call *c)
{
    enum { INPUT, WEIGHT, BIAS, PAST };
    bool is_activated = ONNX_CHOICE(c, "activation", "none", "silu", "swish");
    if (!onnx_expect_rank(c, INPUT, 3, 3) || !onnx_expect_rank(c, WEIGHT, 3, 3))
        return NULL;
    int64_t dilation = onnx_count(c, "dilation", 1);
    ir_shape shape = onnx_shape(c, c->x[INPUT]);
    ir_dim zero = onnx_size(c, 0), one = onnx_size(c, 1), length = shape.dims[2];
    ir_dim gaps = ir_dim_sub(c->ctx, onnx_dim(c, c->x[WEIGHT], 2), one);
    shape.dims[2] = ir_dim_mul(c->ctx, gaps, onnx_size(c, dilation));
    ir_value *past = c->x[PAST] ? ir_expect_shape(c->b, c->x[PAST], shape)
                                : ir_expand(c->b, onnx_like(c, c->x[INPUT], 0), shape);
    ir_value *all = onnx_cat(c, IR_ARGS(past, c->x[INPUT]), 2);
    c->y[1] = ir_narrow(c->b, all, 2, length, shape.dims[2], 1);
    int64_t pads[] = {0, 1};
    int64_t channels = onnx_fixed(c, onnx_dim(c, c->x[WEIGHT], 0), "weight");
    ir_value *y = ONNX_CONVERT_WITH(
        c, "Conv", IR_ARGS(all, c->x[WEIGHT], c->x[BIAS]),
        {"group", .kind = ONNX_AN_INT, .integer = channels},
        {"dilations", .kind = ONNX_INTS, .integers = {.items = &dilation, .count = 1}},
        {"pads", .kind = ONNX_INTS, .integers = {.items = pads, .count = 2}});
    y = ir_narrow(c->b, y, 2, zero, length, 1);
    return is_activated ? IR_BUILD(c->b, silu, y) : y;
}

const onnx_operator onnx_linear_attention_operators[] = {
    {"CausalConvWithState", causal_conv, 2, 4},
    {"LinearAttention", linear_attention, 3, INPUT_COUNT},
    {0},
};
