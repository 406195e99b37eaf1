#include "passes/lower/masks.h"

#include "ir/infer.h"
#include "ir/ops/attention.h"

enum {
    LONGEST_STORED_SIDE = 256, /* A mask that cannot be larger stays in the cache anyway. */
    MOST_NODES = 32,           /* In one mask, counting a shared node for each use. */
};

/* Elementwise ops that take an instruction or two, and cannot fail. */
static bool is_cheap(const ir_node *n)
{
    static const ir_op *const ops[] = {
        &ir_op_add,         &ir_op_sub,        &ir_op_mul,         &ir_op_neg,        &ir_op_abs,
        &ir_op_minimum,     &ir_op_maximum,    &ir_op_cast,        &ir_op_eq,         &ir_op_ne,
        &ir_op_lt,          &ir_op_le,         &ir_op_gt,          &ir_op_ge,         &ir_op_where,
        &ir_op_logical_and, &ir_op_logical_or, &ir_op_logical_xor, &ir_op_logical_not};
    for (int i = 0; i < RT_COUNT(ops); i++)
        if (n->op == ops[i])
            return true;
    return false;
}

/* ---- Expanding last ---- */

/* Marks the axes of `result`, as bits, that `x` fills. Returns false if a run may decide that. */
static bool mark_filled_axes(const ir_value *x, const ir_shape *result, unsigned *filled)
{
    const ir_shape *own = ir_shape_of(x);
    for (int i = 0, axis = result->rank - own->rank; i < own->rank; i++, axis++) {
        if (own->dims[i] == result->dims[axis])
            *filled |= 1U << axis;
        else if (!ir_dim_is(own->dims[i], 1))
            return false;
    }
    return true;
}

ir_value *pass_compute_before_expand(pass_rewriter *rw, ir_node *n)
{
    if (!is_cheap(n) || pass_has_moved_far(rw))
        return NULL;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    ir_value *args[IR_MAX_OPERANDS];
    unsigned filled = 0;
    for (int i = 0; i < n->arg_count; i++) {
        const ir_node *expand = ir_producer(ir_arg(n, i), &ir_op_expand);
        args[i] = expand ? ir_arg(expand, 0) : ir_arg(n, i);
        if (!mark_filled_axes(args[i], result, &filled))
            return NULL;
    }
    for (int axis = 0; axis < result->rank; axis++)
        if (!(filled & 1U << axis) && !ir_dim_is(result->dims[axis], 1))
            return ir_expand(
                rw->b, ir_result(ir_build_like(rw->b, n, (ir_values){n->arg_count, args}, NULL), 0),
                *result);
    return NULL;
}

/* ---- Recomputing ---- */

/* A scalar, a vector, or a stack of rows or of columns. */
static bool is_thin(const ir_value *x)
{
    const ir_shape *shape = ir_shape_of(x);
    return shape->rank < 2 || shape->dims[shape->rank - 1]->high <= 1 ||
           shape->dims[shape->rank - 2]->high <= 1;
}

static bool is_made_of_thin_parts(const ir_value *x, int *budget)
{
    const ir_node *n = x->node;
    if (is_thin(x))
        return true;
    if (!n || --*budget < 0 || !(n->op->view || is_cheap(n)))
        return false;
    /* Only a broadcast makes much of little. A sound's [n, channels, 1, length] merely looks thin.
     */
    if (n->op->view && n->op != &ir_op_expand && is_thin(ir_arg(n, 0)))
        return false;
    for (int i = 0; i < n->arg_count; i++)
        if (!is_made_of_thin_parts(ir_arg(n, i), budget))
            return false;
    return true;
}

bool pass_is_mask(const ir_value *x)
{
    const ir_shape *shape = ir_shape_of(x);
    return shape->rank >= 2 && shape->dims[shape->rank - 1]->high > LONGEST_STORED_SIDE &&
           shape->dims[shape->rank - 2]->high > LONGEST_STORED_SIDE &&
           is_made_of_thin_parts(x, &(int){MOST_NODES});
}

/* The way from a part of a mask to the kernel: views, and broadcasts to a shape. */
typedef struct route {
    const ir_node *view;
    const ir_shape *shape;
    const struct route *next;
} route;

/* Views commute with elementwise ops, so it is the thin parts that take the route. */
static ir_value *rebuild(ir_builder *b, ir_value *x, const route *r)
{
    if (is_thin(x)) {
        for (; r && x; r = r->next)
            x = r->view ? ir_result(ir_build_like(b, r->view, IR_ARGS(x), NULL), 0)
                        : ir_expand(b, x, *r->shape);
        return x;
    }
    const ir_node *n = x->node;
    if (n->op->view)
        return rebuild(b, ir_arg(n, 0), &(route){.view = n, .next = r});
    ir_value *args[IR_MAX_OPERANDS];
    for (int i = 0; i < n->arg_count; i++) {
        args[i] = ir_arg(n, i);
        if (ir_shape_of(args[i])->rank)
            args[i] = rebuild(b, args[i], &(route){.shape = ir_shape_of(x), .next = r});
    }
    return ir_result(ir_build_like(b, n, (ir_values){n->arg_count, args}, NULL), 0);
}

static bool is_computed(const ir_value *mask)
{
    while (!is_thin(mask) && mask->node->op->view)
        mask = ir_arg(mask->node, 0);
    return !is_thin(mask);
}

static qcc_status recompute_operand(ir_node *n, int index, const ir_shape *kernel)
{
    if (!pass_is_mask(ir_arg(n, index)) || !is_computed(ir_arg(n, index)))
        return QCC_OK;
    ir_builder b = ir_builder_before(n);
    ir_value *own = rebuild(&b, ir_arg(n, index), &(route){.shape = kernel});
    RT_TRY(b.status);
    ir_set_arg(n, index, own);
    return QCC_OK;
}

/* The sum of a mask for each sample and a bias for each head is far larger than either. */
static qcc_status recompute_bias(ir_node *attend)
{
    ir_shape scores = ir_scores_shape(attend);
    const ir_node *sum = ir_producer(ir_arg(attend, IR_BIAS), &ir_op_add);
    if (!sum || pass_is_mask(ir_result(sum, 0)))
        return recompute_operand(attend, IR_BIAS, &scores);
    ir_builder b = ir_builder_before(attend);
    ir_node *own = ir_build_like(&b, sum, IR_ARGS(ir_arg(sum, 0), ir_arg(sum, 1)), NULL);
    RT_TRY(b.status);
    ir_set_arg(attend, IR_BIAS, ir_result(own, 0));
    return pass_recompute_masks(own);
}

qcc_status pass_recompute_masks(ir_node *n)
{
    if (n->op == &ir_op_attend && ir_arg(n, IR_BIAS))
        return recompute_bias(n);
    bool reduces = n->op == &ir_op_reduce_rows;
    if (!reduces && (!ir_has(n, IR_ELEMENTWISE) || pass_is_mask(ir_result(n, 0))))
        return QCC_OK;
    for (int i = 0; i < n->arg_count; i++)
        RT_TRY(recompute_operand(n, i, ir_shape_of(reduces ? ir_arg(n, 0) : ir_result(n, 0))));
    return QCC_OK;
}
