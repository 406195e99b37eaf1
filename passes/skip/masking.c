#include "passes/skip/masking.h"

#include "ir/infer.h"
#include "ir/ops/attention.h"
#include "ir/ops/reduce.h"

#include <math.h>

/* `exp` gives exactly 0 from about -87 down. */
static const double hiding_gap = -128;

/* ---- Finding ---- */

const unsigned char *pass_find_origins(const ir_graph *graph, ir_arena *arena)
{
    unsigned char *origins = IR_ARRAY(arena, unsigned char, graph->value_count);
    for (int i = 1; i < graph->params.count; i++)
        origins[graph->params.items[i]->id] = PASS_FROM_INPUT;
    IR_EACH_NODE (n, graph) {
        bool is_layer = ir_has(n, IR_CONTRACTION) || n->op->role == IR_WEIGHTED;
        unsigned char origin = is_layer ? PASS_FROM_LAYER : 0;
        for (int i = 0; i < n->arg_count; i++)
            origin |= origins[ir_arg(n, i)->id];
        for (int i = 0; i < n->results.count; i++)
            origins[ir_result(n, i)->id] = origin;
    }
    return origins;
}

static bool is_monotonic_in(const ir_node *n, int index)
{
    return n->op == &ir_op_add || n->op == &ir_op_sub || n->op == &ir_op_mul ||
           (n->op == &ir_op_div && index == 0) || (n->op == &ir_op_where && index > 0);
}

/* The one operand that is data, if the node can be a link; else -1. */
static int data_operand(const ir_node *n, const unsigned char *origins)
{
    int data = -1;
    for (int i = 0; n && i < n->arg_count; i++) {
        if (!(origins[ir_arg(n, i)->id] & PASS_FROM_LAYER))
            continue;
        if (data >= 0 || !is_monotonic_in(n, i))
            return -1;
        data = i;
    }
    return data;
}

static bool brings_in_input(const ir_node *n, int data, const unsigned char *origins)
{
    for (int i = 0; i < n->arg_count; i++)
        if (i != data && origins[ir_arg(n, i)->id] & PASS_FROM_INPUT)
            return true;
    return false;
}

bool pass_find_masking(const ir_value *masked, int axis, pass_hiding hiding,
                       const unsigned char *origins, pass_masking *out)
{
    *out = (pass_masking){masked, axis, hiding};
    bool has_mask = false;
    const ir_node *n = masked->node;
    for (int data; out->count < PASS_LONGEST_MASKING && (data = data_operand(n, origins)) >= 0;) {
        has_mask |= brings_in_input(n, data, origins);
        out->links[out->count].node = n;
        out->links[out->count++].data = data;
        n = ir_arg(n, data)->node;
    }
    return has_mask && masked->type->dtype == QCC_F32;
}

double pass_shorten_masking(pass_masking *m, const unsigned char *origins, const double *bounds)
{
    for (;; m->count--) {
        const ir_node *first = m->links[m->count - 1].node;
        int data = m->links[m->count - 1].data;
        if (brings_in_input(first, data, origins) || isinf(bounds[ir_result(first, 0)->id]))
            return bounds[ir_arg(first, data)->id];
    }
}

bool pass_same_masking(const pass_masking *a, const pass_masking *b)
{
    bool same = a->masked->type == b->masked->type && a->axis == b->axis &&
                a->hiding == b->hiding && a->count == b->count;
    for (int i = 0; same && i < a->count; i++) {
        const ir_node *p = a->links[i].node, *q = b->links[i].node;
        same = p->op == q->op && a->links[i].data == b->links[i].data;
        for (int j = 0; same && j < p->arg_count; j++)
            same = j == a->links[i].data || ir_arg(p, j) == ir_arg(q, j);
    }
    return same;
}

/* ---- Building ---- */

/* A shape of that rank with 1 on every axis but one. */
static ir_shape along(ir_context *ctx, int rank, int axis, ir_dim size)
{
    ir_shape shape = {rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = i == axis ? size : ir_dim_const(ctx, 1);
    return shape;
}

/* A pooling mask is often expanded to every feature, and then cast. One feature tells as much. */
static ir_value *unexpanded(ir_builder *b, ir_value *x)
{
    const ir_node *cast = ir_producer(x, &ir_op_cast);
    const ir_node *expand = ir_producer(cast ? ir_arg(cast, 0) : x, &ir_op_expand);
    return expand && !expand->guards.count ? ir_cast(b, ir_arg(expand, 0), x->type->dtype) : x;
}

/* Runs the chain on data that is `number` for every token. Axes that no mask has stay at size 1. */
static ir_value *run_chain(ir_builder *b, const pass_masking *m, double number)
{
    const ir_shape *shape = ir_shape_of(m->masked);
    ir_value *x = ir_expand(b, ir_scalar(b, QCC_F32, number),
                            along(b->graph->ctx, shape->rank, m->axis, shape->dims[m->axis]));
    for (int i = m->count - 1; i >= 0; i--) {
        const ir_node *n = m->links[i].node;
        ir_value *args[IR_MAX_OPERANDS];
        for (int j = 0; j < n->arg_count; j++)
            args[j] = j == m->links[i].data ? x : unexpanded(b, ir_arg(n, j));
        x = ir_build(b, n->op, (ir_values){n->arg_count, args}, IR_NO_ATTRS);
    }
    return x;
}

/* A row's greatest element is at least its greatest `low`. NaN there makes every test false. */
static ir_value *is_far_below(ir_builder *b, ir_value *low, ir_value *high, int axis)
{
    ir_value *is_tame = IR_BUILD(b, lt, high, ir_scalar(b, QCC_F32, INFINITY));
    low = IR_BUILD(b, where, is_tame, low, ir_scalar(b, QCC_F32, NAN));
    ir_value *gap = IR_BUILD(b, sub, high, ir_reduce_axes(b, &ir_op_amax, low, 1U << axis, true));
    return IR_BUILD(b, le, gap, ir_scalar(b, QCC_F32, hiding_gap));
}

static ir_value *is_hidden(ir_builder *b, const pass_masking *m, double bound)
{
    ir_value *one_end = run_chain(b, m, -bound), *other_end = run_chain(b, m, bound);
    ir_value *low = IR_BUILD(b, minimum, one_end, other_end);
    ir_value *high = IR_BUILD(b, maximum, one_end, other_end);
    if (m->hiding == PASS_BY_BEING_LOW)
        return is_far_below(b, low, high, m->axis);
    ir_value *zero = ir_scalar(b, QCC_F32, 0), *starts_at_zero = IR_BUILD(b, eq, low, zero);
    return IR_BUILD(b, logical_and, starts_at_zero, IR_BUILD(b, eq, high, zero));
}

static ir_value *greatest_of_each_sample(ir_builder *b, ir_value *x, const pass_part *samples)
{
    if (!x || !samples)
        return ir_reduce_axes(b, &ir_op_amax, x, ~0U, false);
    ir_shape shape = *ir_shape_of(x);
    shape.dims[samples->axis] = samples->axis_size;
    x = ir_reshape(b, ir_expand(b, x, shape), pass_shape_around(b->graph->ctx, &shape, samples));
    return ir_reduce_axes(b, &ir_op_amax, x, 1U << 0 | 1U << 2, false);
}

ir_value *pass_build_reach(ir_builder *b, const pass_masking *m, double bound,
                           const pass_part *samples)
{
    const ir_shape *shape = ir_shape_of(m->masked);
    ir_dim length = shape->dims[m->axis];
    ir_value *counts = ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", length)));
    counts = ir_cast(b, IR_BUILD(b, add, counts, ir_scalar(b, QCC_I64, 1)), QCC_I32);
    counts = ir_reshape(b, counts, along(b->graph->ctx, shape->rank, m->axis, length));
    ir_value *hidden = is_hidden(b, m, bound);
    counts = IR_BUILD(b, where, hidden, ir_scalar(b, QCC_I32, 0), counts);
    counts = ir_reduce_axes(b, &ir_op_amax, counts, 1U << m->axis, true);
    return greatest_of_each_sample(b, counts, samples);
}

ir_value *pass_build_attention_reach(ir_builder *b, const ir_node *attention,
                                     const pass_part *samples)
{
    ir_shape scores = ir_scores_shape(attention);
    ir_value *end =
        ir_visible_keys(b, ir_arg(attention, IR_MASK), scores.dims[scores.rank - 1]).end;
    while (end && ir_shape_of(end)->rank < scores.rank)
        end = ir_unsqueeze(b, end, 0);
    return greatest_of_each_sample(b, end, samples);
}
