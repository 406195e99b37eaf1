/* Attention is often written on merged axes: [batch * heads, ...], with the heads split off again
 * for a mask, or with shared keys and values repeated for each head of a group. Moving the reshape
 * that merges them down the graph lets one kernel do it all, with no head copied. */
#include "ir/ops/attention.h"
#include "passes/rewrite.h"

/* How many ops may lie between a softmax's exponential and the product with the values. */
enum { SOFTMAX_TAIL = 4 };

/* A reshape that only makes one axis of several, ahead of the two axes of a matrix. */
typedef struct merge {
    ir_value *source; /* NULL if there is none. */
    int axis, count;  /* Of the result; of the source's axes that become it. */
} merge;

static bool merges_at(const ir_shape *from, const ir_shape *to, int axis)
{
    for (int i = 0; i < to->rank; i++)
        if (i != axis && to->dims[i] != from->dims[i < axis ? i : i + from->rank - to->rank])
            return false;
    return true;
}

static merge merge_of(const ir_value *value)
{
    const ir_node *reshape = ir_producer(value, &ir_op_reshape);
    if (!reshape || reshape->guards.count || !ir_arg(reshape, 0)->node)
        return (merge){0};
    const ir_shape *from = ir_shape_of(ir_arg(reshape, 0)), *to = ir_shape_of(value);
    for (int axis = 0; from->rank > to->rank && axis < to->rank - 2; axis++)
        if (merges_at(from, to, axis))
            return (merge){ir_arg(reshape, 0), axis, from->rank - to->rank + 1};
    return (merge){0};
}

/* The size of an operand on an axis of the result that it broadcasts to; NULL if it has none. */
static ir_dim size_on(const ir_value *operand, const ir_shape *result, int axis)
{
    int own = axis + ir_shape_of(operand)->rank - result->rank;
    return own < 0 ? NULL : ir_shape_of(operand)->dims[own];
}

static ir_value *split(ir_builder *b, ir_value *x, const ir_shape *result, merge m)
{
    const ir_shape *own = ir_shape_of(x);
    int axis = m.axis + own->rank - result->rank;
    ir_shape shape = {0};
    for (int i = 0; i < own->rank; i++)
        for (int j = 0; j < (i == axis ? m.count : 1); j++) {
            bool whole = i == axis && own->dims[i] == result->dims[m.axis];
            shape.dims[shape.rank++] =
                whole ? ir_shape_of(m.source)->dims[m.axis + j] : own->dims[i];
        }
    return ir_reshape(b, x, shape);
}

static bool follows_exponential(const ir_value *value, int depth)
{
    const ir_node *n = value->node;
    for (int i = 0; n && depth > 0 && ir_has(n, IR_ELEMENTWISE) && i < n->arg_count; i++)
        if (n->op == &ir_op_exp || follows_exponential(ir_arg(n, i), depth - 1))
            return true;
    return false;
}

/* The merge that makes an operand, if all the others can be split alike. */
static merge common_merge(const ir_node *n)
{
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    merge m = {0};
    for (int i = 0; !m.source && i < n->arg_count; i++) {
        m = merge_of(ir_arg(n, i));
        if (ir_shape_of(ir_arg(n, i))->rank != result->rank ||
            (m.source && size_on(ir_arg(n, i), result, m.axis) != result->dims[m.axis]))
            m.source = NULL;
        /* Splitting the probabilities alone would cut attention in two. */
        if (!m.source && n->op == &ir_op_matmul && follows_exponential(ir_arg(n, i), SOFTMAX_TAIL))
            return m;
    }
    for (int i = 0; m.source && i < n->arg_count; i++) {
        ir_dim size = size_on(ir_arg(n, i), result, m.axis);
        if (size && size != result->dims[m.axis] && !ir_dim_is(size, 1))
            m.source = NULL;
    }
    return m;
}

static ir_value *sink_past_matrix_op(pass_rewriter *rw, ir_node *n)
{
    if (!ir_has(n, IR_ELEMENTWISE) && n->op != &ir_op_reduce_rows && n->op != &ir_op_matmul &&
        (n->op != &ir_op_attend || ir_has_cache(n)))
        return NULL;
    merge m = common_merge(n);
    if (!m.source || pass_has_moved_far(rw))
        return NULL;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    ir_value *args[IR_MAX_OPERANDS];
    for (int i = 0; i < n->arg_count; i++)
        args[i] = split(rw->b, ir_arg(n, i), result, m);
    const ir_node *moved = ir_build_like(rw->b, n, (ir_values){n->arg_count, args}, NULL);
    for (int i = 0; i < n->results.count; i++)
        rw->results[i] = ir_reshape(rw->b, ir_result(moved, i), *result);
    return rw->results[0];
}

ir_value *pass_sink_merge_past_permute(pass_rewriter *rw, ir_node *n)
{
    merge m = merge_of(ir_arg(n, 0));
    const ir_attr *axes = ir_attr_of(n, "axes");
    if (!m.source || axes->ints[axes->count - 1] == m.axis || pass_has_moved_far(rw))
        return NULL;
    int64_t order[QCC_MAX_RANK];
    for (int i = 0, count = 0; i < axes->count; i++) {
        int64_t axis = axes->ints[i], first = axis > m.axis ? axis + m.count - 1 : axis;
        for (int j = 0; j < (axis == m.axis ? m.count : 1); j++)
            order[count++] = first + j;
    }
    return ir_reshape(rw->b, ir_permute(rw->b, m.source, order), *ir_shape_of(ir_result(n, 0)));
}

const pass_rule pass_batch_rules[] = {
    {NULL, sink_past_matrix_op},
    {&ir_op_permute, pass_sink_merge_past_permute},
    {0},
};
