#include "passes/refine/refine.h"

#include "ir/support/workers.h"
#include "passes/quantize/observe/observers.h"

#include <stdlib.h>
#include <string.h>

static bool has_one_layer(const ir_value *weight)
{
    int readers = 0;
    for (const ir_use *use = weight->uses; use && readers < 2; use = use->next)
        readers += use->user->op != &ir_op_index_select;
    return readers == 1;
}

bool pass_read_layer(ir_node *n, pass_weighted *out)
{
    if ((n->op != &ir_op_linear && n->op != &ir_op_conv2d) || ir_arg(n, 0)->type->dtype != QCC_F32)
        return false;
    ir_node *reader = pass_observer_of(ir_arg(n, 1)->node) ? ir_arg(n, 1)->node : n;
    const rt_tensor *weight = ir_peek_constant(ir_arg(reader, 1));
    const rt_tensor *bias = ir_constant_of(ir_arg(n, 2));
    if (!weight || !weight->count || (ir_arg(n, 2) && !bias) || !has_one_layer(ir_arg(n, 1)) ||
        !has_one_layer(ir_arg(reader, 1)))
        return false;
    int64_t outputs = weight->dims[0], inputs = weight->dims[1];
    *out = (pass_weighted){n,
                           reader,
                           weight,
                           bias,
                           outputs,
                           inputs,
                           weight->count / outputs / inputs,
                           n->op == &ir_op_conv2d ? ir_int_attr(n, "groups") : 1};
    return true;
}

pass_weighted pass_with_elements(const pass_weighted *l, ir_arena *arena)
{
    pass_weighted loaded = *l;
    loaded.weight = ir_read_tensor(l->node->graph->ctx, arena, l->weight);
    return loaded;
}

ir_values pass_first_operands(const pass_context *pc, const ir_op *op)
{
    IR_LIST(ir_value *) operands = {0};
    bool *is_listed = IR_ARRAY(pc->arena, bool, pc->method->graph->value_count);
    IR_EACH_NODE (n, pc->method->graph)
        if (n->op == op && !is_listed[ir_arg(n, 0)->id]) {
            is_listed[ir_arg(n, 0)->id] = true;
            IR_PUSH(pc->arena, operands, ir_arg(n, 0));
        }
    return IR_VALUES(operands);
}

bool pass_is_refined(const pass_context *pc, const ir_node *n)
{
    return pass_qconfig_of(pc->qconfigs, n)->refine;
}

bool pass_is_refined_static(const pass_context *pc, const pass_weighted *l)
{
    return l->reader != l->node && pass_is_refined(pc, l->node) &&
           pass_is_observed(ir_arg(l->node, 0));
}

int64_t pass_first_input(const pass_weighted *l, int64_t output)
{
    return output / (l->outputs / l->groups) * l->inputs;
}

/* ---- Sums down columns. Workers take strips of columns, so each sum keeps its order. ---- */

enum { STRIP = 128 };

typedef struct column_sums {
    const pass_weighted *layer;
    double *shares; /* What each output's squares are multiplied by; NULL for 1. */
    double *sums;
} column_sums;

static void add_squares(double *sums, const float *weights, int64_t stride, int64_t count,
                        double share)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] += share * weights[i * stride] * weights[i * stride];
}

static void add_strips(void *data, int64_t first_strip, int64_t end_strip, int worker)
{
    const column_sums *c = data;
    const pass_weighted *l = c->layer;
    int64_t first = first_strip * STRIP, count = rt_min(end_strip * STRIP, l->inputs) - first;
    for (int64_t output = 0; output < l->outputs; output++) {
        const float *row = (const float *)l->weight->data + (output * l->inputs + first) * l->taps;
        double *own = c->sums + pass_first_input(l, output) + first;
        double share = c->shares ? c->shares[output] : 1;
        if (l->taps == 1) /* A constant stride lets the compiler use vectors. */
            add_squares(own, row, 1, count, share);
        else
            for (int64_t tap = 0; tap < l->taps; tap++)
                add_squares(own, row + tap, l->taps, count, share);
    }
}

static void add_columns(column_sums c)
{
    const pass_weighted *l = c.layer;
    ir_share_work(l->node->graph->ctx, rt_ceil_div(l->inputs, STRIP), STRIP * l->outputs * l->taps,
                  add_strips, &c);
}

void pass_add_column_squares(const pass_weighted *l, double *sums)
{
    add_columns((column_sums){.layer = l, .sums = sums});
}

static void find_shares(void *data, int64_t first, int64_t end, int worker)
{
    const column_sums *c = data;
    int64_t length = c->layer->inputs * c->layer->taps;
    for (int64_t output = first; output < end; output++) {
        const float *row = (const float *)c->layer->weight->data + output * length;
        double total = 0;
        for (int64_t i = 0; i < length; i++)
            total += (double)row[i] * row[i];
        c->shares[output] = total == 0 ? 0 : 1 / total;
    }
}

void pass_add_column_shares(const pass_weighted *l, ir_arena *arena, double *sums)
{
    column_sums c = {l, IR_ARRAY(arena, double, l->outputs), sums};
    ir_share_work(l->node->graph->ctx, l->outputs, l->inputs * l->taps, find_shares, &c);
    add_columns(c);
}

static int by_value(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double pass_quantile(ir_arena *arena, const double *values, int64_t count, int parts)
{
    double *sorted = ir_copy(arena, values, (size_t)count, sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, by_value);
    return sorted[(count - 1) / parts];
}

/* ---- Changing a layer ---- */

ir_value *pass_vector(ir_builder *b, const float *values, int64_t count)
{
    ir_arena *arena = ir_arena_new(b->graph->arena);
    rt_tensor *tensor = ir_tensor_new(arena, QCC_F32, 1, &count);
    memcpy(tensor->data, values, rt_tensor_bytes(tensor));
    ir_value *constant = ir_constant(b, tensor);
    ir_arena_free(arena);
    return constant;
}

static qcc_status replace_constant(ir_node *user, int index, rt_tensor *tensor)
{
    ir_builder b = ir_builder_before(user);
    ir_value *old = ir_arg(user, index), *constant = ir_constant(&b, tensor);
    RT_TRY(b.status);
    constant->name = old->name;
    ir_set_arg(user, index, constant);
    if (!old->uses)
        ir_remove_node(old->node);
    return QCC_OK;
}

qcc_status pass_set_weight(pass_weighted *l, rt_tensor *weight)
{
    l->weight = weight;
    return replace_constant(l->reader, 1, weight);
}

qcc_status pass_edit_weight(pass_weighted *l, ir_arena *arena, ir_row_edit edit)
{
    return pass_set_weight(l, ir_edit_rows(l->node->graph->ctx, arena, l->weight, edit));
}

typedef struct scaling {
    int64_t outputs, group_outputs;
    float factors[]; /* One for each output; then, for each group, one for each weight of a row. */
} scaling;

static void scale_row(const void *params, int64_t output, float *weights, int64_t length)
{
    const scaling *s = params;
    const float *own = s->factors + s->outputs + output / s->group_outputs * length;
    float factor = s->factors[output];
    for (int64_t i = 0; i < length; i++)
        weights[i] = weights[i] * own[i] * factor;
}

static ir_row_edit scaling_of(const pass_weighted *l, ir_arena *arena, const float *by_output,
                              const float *by_input)
{
    int64_t columns = l->inputs * l->taps * l->groups;
    size_t size = sizeof(scaling) + (size_t)(l->outputs + columns) * sizeof(float);
    scaling *s = ir_alloc(arena, 1, size);
    *s = (scaling){l->outputs, l->outputs / l->groups};
    for (int64_t i = 0; i < l->outputs; i++)
        s->factors[i] = by_output ? by_output[i] : 1;
    for (int64_t i = 0; i < columns; i++)
        s->factors[l->outputs + i] = by_input ? by_input[i / l->taps] : 1;
    return (ir_row_edit){scale_row, s, size};
}

qcc_status pass_scale_layer(pass_weighted *l, ir_arena *arena, const float *by_output,
                            const float *by_input)
{
    RT_TRY(pass_edit_weight(l, arena, scaling_of(l, arena, by_output, by_input)));
    if (!l->bias || !by_output)
        return QCC_OK;
    rt_tensor *bias = ir_tensor_new(arena, QCC_F32, 1, &l->outputs);
    for (int64_t i = 0; i < l->outputs; i++)
        ((float *)bias->data)[i] = ((const float *)l->bias->data)[i] * by_output[i];
    l->bias = bias;
    return replace_constant(l->node, 2, bias);
}

static qcc_status rebuild_with_bias(pass_weighted *l, rt_tensor *bias)
{
    ir_node *old = l->node;
    ir_builder b = ir_builder_before(old);
    ir_value *constant = ir_constant(&b, bias);
    l->node = ir_build_like(&b, old, IR_ARGS(ir_arg(old, 0), ir_arg(old, 1), constant), NULL);
    RT_TRY(b.status);
    l->reader = l->reader == old ? l->node : l->reader;
    ir_replace_uses(ir_result(old, 0), ir_result(l->node, 0));
    ir_remove_node(old);
    return QCC_OK;
}

qcc_status pass_add_to_bias(pass_weighted *l, ir_arena *arena, const double *addends)
{
    rt_tensor *bias = ir_tensor_new(arena, QCC_F32, 1, &l->outputs);
    for (int64_t i = 0; i < l->outputs; i++)
        ((float *)bias->data)[i] = (float)((l->bias ? rt_get_real(l->bias, i) : 0) + addends[i]);
    l->bias = bias;
    return ir_arg(l->node, 2) ? replace_constant(l->node, 2, bias) : rebuild_with_bias(l, bias);
}
