/* Views cost nothing, but a kernel cannot fuse across one, and reads a permuted operand slowly. So
 * this pass moves views past the ops that do not care, until they cancel or reach an edge. */
#include "passes/lower/masks.h"

#include <string.h>

static bool is_single(ir_context *ctx, const ir_value *value)
{
    return ir_dim_is(ir_shape_count(ctx, ir_shape_of(value)), 1);
}

/* The first operand that a view of kind `op` makes and that has the result's full shape. */
static const ir_node *full_view(const ir_node *n, const ir_op *op)
{
    for (int i = 0; i < n->arg_count; i++)
        if (ir_producer(ir_arg(n, i), op) &&
            ir_same_shape(ir_shape_of(ir_arg(n, i)), ir_shape_of(ir_result(n, 0))))
            return ir_arg(n, i)->node;
    return NULL;
}

/* `x` as it would have been before the permute, at its rank. */
static ir_value *unpermute(ir_builder *b, ir_value *x, const ir_attr *axes)
{
    const ir_shape *own = ir_shape_of(x);
    if (own->rank == 0)
        return x;
    ir_shape padded = {axes->count};
    int64_t inverse[QCC_MAX_RANK];
    for (int i = 0, j = own->rank - axes->count; i < axes->count; i++, j++) {
        padded.dims[i] = j < 0 ? ir_dim_const(b->graph->ctx, 1) : own->dims[j];
        inverse[axes->ints[i]] = i;
    }
    return ir_permute(b, ir_reshape(b, x, padded), inverse);
}

static ir_values unpermuted_args(pass_rewriter *rw, const ir_node *n, const ir_attr *axes)
{
    ir_value **args = IR_ARRAY(rw->pc->arena, ir_value *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++)
        args[i] = unpermute(rw->b, ir_arg(n, i), axes);
    return (ir_values){n->arg_count, args};
}

/* Whether undoing the permute makes the operand simpler, or leaves one that cannot start this rule
 * again: a constant, an input, or one that is broadcast. */
static bool follows(const ir_node *n, const ir_value *arg, const ir_attr *axes)
{
    const ir_node *permute = ir_producer(arg, &ir_op_permute);
    if (permute && ir_attr_equal(ir_attr_of(permute, "axes"), axes))
        return true;
    bool broadcast =
        n->op != &ir_op_cat && !ir_same_shape(ir_shape_of(arg), ir_shape_of(ir_result(n, 0)));
    return broadcast || ir_peek_constant(arg) || !arg->node;
}

static bool all_follow(const ir_node *n, const ir_attr *axes)
{
    for (int i = 0; i < n->arg_count; i++)
        if (!follows(n, ir_arg(n, i), axes))
            return false;
    return true;
}

/* A norm is one pass over a row only while all its steps see the same axes as its reductions.
 * And the two passes that make 16-bit codes should share one transposed copy. */
static bool is_reduced(const ir_value *value)
{
    enum { MOST_USERS = 64 }; /* Every user asks, and a norm has few. */
    int seen = 0;
    for (const ir_use *use = value->uses; use && seen++ < MOST_USERS; use = use->next)
        if (use->user->op == &ir_op_reduce_rows || use->user->op == &ir_op_round_to_pairs)
            return true;
    return false;
}

static ir_value *sink_permute(pass_rewriter *rw, ir_node *n)
{
    if (!ir_has(n, IR_ELEMENTWISE) || n->results.count > 1 || pass_has_moved_far(rw))
        return NULL;
    const ir_node *permute = full_view(n, &ir_op_permute);
    if (!permute || !ir_arg(permute, 0)->node || is_reduced(ir_result(permute, 0)) ||
        !all_follow(n, ir_attr_of(permute, "axes")))
        return NULL;
    const ir_attr *axes = ir_attr_of(permute, "axes");
    ir_node *moved = ir_build_like(rw->b, n, unpermuted_args(rw, n, axes), NULL);
    return ir_permute(rw->b, ir_result(moved, 0), axes->ints);
}

/* The node's attributes, with any that name or list axes renumbered as before the permute. */
static ir_attrs unpermuted_attrs(pass_rewriter *rw, const ir_node *n, const ir_attr *axes)
{
    int count = ir_attr_count(n->op);
    ir_attr *attrs = ir_copy(rw->pc->arena, n->attrs, (size_t)count, sizeof *attrs);
    for (ir_attr *attr = attrs; attr < attrs + count; attr++) {
        if (strcmp(attr->name, "axis") == 0)
            attr->integer = axes->ints[attr->integer];
        if (attr->kind != IR_ATTR_DIMS)
            continue;
        ir_dim *dims = IR_ARRAY(rw->pc->arena, ir_dim, attr->count);
        for (int i = 0; i < attr->count; i++)
            dims[axes->ints[i]] = attr->dims[i];
        attr->dims = dims;
    }
    return (ir_attrs){count, attrs};
}

/* For ops that keep the rank, and whose attributes say all there is to say about axes. */
static ir_value *sink_permute_past_axes(pass_rewriter *rw, ir_node *n)
{
    const ir_node *permute = ir_producer(ir_arg(n, 0), &ir_op_permute);
    if (!permute || !ir_arg(permute, 0)->node || pass_has_moved_far(rw))
        return NULL;
    const ir_attr *axes = ir_attr_of(permute, "axes");
    bool joins = n->op == &ir_op_cat;
    if (joins ? !all_follow(n, axes) : ir_shape_of(ir_result(n, 0))->rank != axes->count)
        return NULL;
    ir_values args =
        joins ? unpermuted_args(rw, n, axes) : IR_ARGS(ir_arg(permute, 0), ir_arg(n, 1));
    return ir_permute(rw->b, ir_build(rw->b, n->op, args, unpermuted_attrs(rw, n, axes)),
                      axes->ints);
}

/* Whether a constant varies only within the last axes of a reshape's result, `tail`, that its
 * operand's last axis was split into. */
static bool lies_within_rows(const ir_value *constant, const ir_node *reshape, ir_shape *tail)
{
    ir_context *ctx = reshape->graph->ctx;
    const ir_shape *to = ir_shape_of(ir_result(reshape, 0)), *own = ir_shape_of(constant);
    ir_dim row = ir_last_dim(ctx, ir_shape_of(ir_arg(reshape, 0)));
    if (!ir_constant_of(constant) || !ir_dim_is_const(row) || row->constant < 2)
        return false;
    for (int rank = 1; rank <= to->rank; rank++) {
        if (ir_dim_product(ctx, to->dims + to->rank - rank, rank) != row)
            continue;
        *tail = (ir_shape){(int)rt_max(rank, own->rank)};
        for (int i = 1; i <= tail->rank; i++)
            tail->dims[tail->rank - i] = i <= rank ? to->dims[to->rank - i] : ir_dim_const(ctx, 1);
        return ir_dim_is(ir_dim_product(ctx, own->dims, tail->rank - rank), 1);
    }
    return false;
}

static ir_value *unreshape(ir_builder *b, ir_value *x, const ir_node *reshape)
{
    ir_context *ctx = b->graph->ctx;
    ir_shape tail;
    if (x->node == reshape)
        return ir_arg(reshape, 0);
    if (!is_single(ctx, x) && ir_same_shape(ir_shape_of(x), ir_shape_of(ir_result(reshape, 0))))
        return ir_reshape(b, x, *ir_shape_of(ir_arg(reshape, 0)));
    if (is_single(ctx, x) || !lies_within_rows(x, reshape, &tail))
        return ir_reshape(b, x, (ir_shape){0});
    return ir_reshape(b, ir_expand(b, x, tail), (ir_shape){1, {ir_shape_count(ctx, &tail)}});
}

static ir_value *sink_reshape(pass_rewriter *rw, ir_node *n)
{
    if (!ir_has(n, IR_ELEMENTWISE) || n->results.count > 1 || pass_has_moved_far(rw))
        return NULL;
    const ir_node *reshape = full_view(n, &ir_op_reshape);
    if (!reshape || !ir_arg(reshape, 0)->node || ir_only_user(ir_result(reshape, 0)) != n)
        return NULL;
    /* In some ops the first operand sets the result's shape, so it must not become the smaller. */
    if (is_single(rw->pc->ctx, ir_result(n, 0)) && ir_arg(n, 0)->node != reshape &&
        ir_shape_of(ir_arg(reshape, 0))->rank)
        return NULL;
    for (int i = 0; i < n->arg_count; i++)
        if (ir_arg(n, i)->node != reshape && !is_single(rw->pc->ctx, ir_arg(n, i)) &&
            !lies_within_rows(ir_arg(n, i), reshape, &(ir_shape){0}))
            return NULL;
    ir_value *args[IR_MAX_OPERANDS];
    for (int i = 0; i < n->arg_count; i++)
        args[i] = unreshape(rw->b, ir_arg(n, i), reshape);
    ir_node *moved = ir_build_like(rw->b, n, (ir_values){n->arg_count, args}, NULL);
    return ir_reshape(rw->b, ir_result(moved, 0), *ir_shape_of(ir_result(n, 0)));
}

/* ---- Convolutions along one axis, whose results are images that have lost their height of 1 ----
 */

enum { NO_AXIS = -1 };

/* The axis of size 1 that `x` lacks, if it is otherwise the result of a permute. */
static int dropped_axis(const ir_value *x)
{
    const ir_node *reshape = ir_producer(x, &ir_op_reshape);
    if (!reshape || reshape->guards.count || !ir_producer(ir_arg(reshape, 0), &ir_op_permute))
        return NO_AXIS;
    const ir_shape *from = ir_shape_of(ir_arg(reshape, 0)), *to = ir_shape_of(x);
    int axis = 0;
    while (axis < to->rank && from->rank > to->rank && from->dims[axis] == to->dims[axis])
        axis++;
    bool drops = from->rank == to->rank + 1 && ir_dim_is(from->dims[axis], 1);
    for (int i = axis; drops && i < to->rank; i++)
        drops = from->dims[i + 1] == to->dims[i];
    return drops ? axis : NO_AXIS;
}

/* Inserts an axis of size 1 before the last `later`, unless broadcasting will. */
static ir_value *with_axis(ir_builder *b, ir_value *x, int later)
{
    const ir_shape *own = ir_shape_of(x);
    if (own->rank == 0 || own->rank < later)
        return x;
    ir_shape shape = {own->rank + 1};
    for (int i = 0, axis = own->rank - later; i < shape.rank; i++)
        shape.dims[i] = i == axis ? ir_dim_const(b->graph->ctx, 1) : own->dims[i - (i > axis)];
    return ir_reshape(b, x, shape);
}

/* Puts that axis back into all the operands, so that the permute can sink too. A residual network
 * then stays channels-last from one convolution to the next. */
static ir_value *sink_dropped_axis(pass_rewriter *rw, ir_node *n)
{
    const ir_node *reshape =
        ir_has(n, IR_ELEMENTWISE) && n->results.count == 1 ? full_view(n, &ir_op_reshape) : NULL;
    int axis = reshape ? dropped_axis(ir_result(reshape, 0)) : NO_AXIS;
    if (axis == NO_AXIS || is_reduced(ir_result(reshape, 0)) || pass_has_moved_far(rw))
        return NULL;
    const ir_shape *result = ir_shape_of(ir_result(n, 0));
    for (int i = 0; i < n->arg_count; i++) {
        const ir_value *arg = ir_arg(n, i);
        if (arg->node && ir_same_shape(ir_shape_of(arg), result) && dropped_axis(arg) != axis)
            return NULL;
    }
    ir_value *args[IR_MAX_OPERANDS];
    for (int i = 0; i < n->arg_count; i++)
        args[i] = with_axis(rw->b, ir_arg(n, i), result->rank - axis);
    ir_node *moved = ir_build_like(rw->b, n, (ir_values){n->arg_count, args}, NULL);
    return ir_reshape(rw->b, ir_result(moved, 0), *result);
}

/* ---- The pass ---- */

static ir_value *ignore_order(pass_rewriter *rw, ir_node *n)
{
    const ir_node *permute =
        ir_has(n, IR_UNORDERED) ? ir_producer(ir_arg(n, 0), &ir_op_permute) : NULL;
    if (permute)
        ir_set_arg(n, 0, ir_arg(permute, 0));
    return NULL;
}

static const pass_rule rules[] = {
    {.include = pass_folding_rules},
    {.include = pass_view_rules},
    {.include = pass_batch_rules},
    {NULL, sink_permute},
    {NULL, sink_reshape},
    {NULL, sink_dropped_axis},
    {NULL, pass_compute_before_expand},
    {NULL, ignore_order},
    {&ir_op_cat, sink_permute_past_axes},
    {&ir_op_narrow, sink_permute_past_axes},
    {&ir_op_extend, sink_permute_past_axes},
    {&ir_op_index_select, sink_permute_past_axes},
    {&ir_op_expect_shape, sink_permute_past_axes},
    {0},
};

const pass pass_layout = {
    .name = "layout",
    .doc = "Moves permutes and reshapes past elementwise ops, joins, slices and pads, so that they "
           "cancel or end up at the edges of the graph.",
    .rules = rules,
};
