/* Rules that shorten chains of views. */
#include "passes/rewrite.h"

/* Bounds the search that each `narrow` of a `cat` makes. */
enum { MOST_PARTS = 64 };

static ir_value *drop_if_shape_stays(pass_rewriter *rw, ir_node *n)
{
    bool same = ir_same_shape(ir_shape_of(ir_arg(n, 0)), ir_shape_of(ir_result(n, 0)));
    return same ? ir_arg(n, 0) : NULL;
}

static ir_value *merge_reshapes(pass_rewriter *rw, ir_node *n)
{
    const ir_node *inner = ir_producer(ir_arg(n, 0), &ir_op_reshape);
    if (!inner || inner->guards.count)
        return NULL;
    return ir_reshape(rw->b, ir_arg(inner, 0), *ir_shape_of(ir_result(n, 0)));
}

static ir_value *merge_permutes(pass_rewriter *rw, ir_node *n)
{
    const ir_node *inner = ir_producer(ir_arg(n, 0), &ir_op_permute);
    if (!inner)
        return NULL;
    const ir_attr *outer_axes = ir_attr_of(n, "axes");
    int64_t order[QCC_MAX_RANK];
    for (int i = 0; i < outer_axes->count; i++)
        order[i] = ir_attr_of(inner, "axes")->ints[outer_axes->ints[i]];
    return ir_permute(rw->b, ir_arg(inner, 0), order);
}

static ir_value *drop_identity_permute(pass_rewriter *rw, ir_node *n)
{
    const ir_attr *axes = ir_attr_of(n, "axes");
    for (int i = 0; i < axes->count; i++)
        if (axes->ints[i] != i)
            return NULL;
    return ir_arg(n, 0);
}

static ir_value *drop_whole_narrow(pass_rewriter *rw, ir_node *n)
{
    bool whole = ir_int_attr(n, "step") == 1 && ir_dim_is(ir_attr_of(n, "start")->dims[0], 0);
    return whole ? drop_if_shape_stays(rw, n) : NULL;
}

/* What is joined only to be taken apart again need not share a scale once it is quantized. */
static ir_value *narrow_one_part(pass_rewriter *rw, ir_node *n)
{
    const ir_node *cat = ir_producer(ir_arg(n, 0), &ir_op_cat);
    int64_t axis = ir_int_attr(n, "axis");
    if (!cat || cat->arg_count > MOST_PARTS || cat->guards.count ||
        ir_int_attr(cat, "axis") != axis || ir_int_attr(n, "step") != 1 ||
        ir_arg(n, 0)->type->dtype != QCC_F32)
        return NULL;
    ir_context *ctx = rw->pc->ctx;
    ir_dim start = ir_attr_of(n, "start")->dims[0], size = ir_shape_of(ir_result(n, 0))->dims[axis];
    for (int i = 0; i < cat->arg_count && start->low >= 0; i++) {
        ir_dim length = ir_shape_of(ir_arg(cat, i))->dims[axis];
        if (ir_dim_sub(ctx, length, ir_dim_add(ctx, start, size))->low >= 0)
            return ir_narrow(rw->b, ir_arg(cat, i), axis, start, size, 1);
        start = ir_dim_sub(ctx, start, length);
    }
    return NULL;
}

static ir_value *drop_idle_pad(pass_rewriter *rw, ir_node *n)
{
    const ir_attr *before = ir_attr_of(n, "before");
    for (int i = 0; i < before->count; i++)
        if (!ir_dim_is(before->dims[i], 0))
            return NULL;
    return drop_if_shape_stays(rw, n);
}

static ir_value *drop_empty_parts(pass_rewriter *rw, ir_node *n)
{
    ir_value **parts = IR_ARRAY(rw->pc->arena, ir_value *, n->arg_count);
    int count = 0;
    for (int i = 0; i < n->arg_count; i++)
        if (!ir_dim_is(ir_shape_of(ir_arg(n, i))->dims[ir_int_attr(n, "axis")], 0))
            parts[count++] = ir_arg(n, i);
    if (count <= 1)
        return count ? parts[0] : ir_arg(n, 0);
    if (count == n->arg_count)
        return NULL;
    return ir_result(ir_build_like(rw->b, n, (ir_values){count, parts}, NULL), 0);
}

const pass_rule pass_view_rules[] = {
    {&ir_op_reshape, drop_if_shape_stays},
    {&ir_op_reshape, merge_reshapes},
    {&ir_op_expand, drop_if_shape_stays},
    {&ir_op_expect_shape, drop_if_shape_stays},
    {&ir_op_permute, drop_identity_permute},
    {&ir_op_permute, merge_permutes},
    {&ir_op_narrow, drop_whole_narrow},
    {&ir_op_narrow, narrow_one_part},
    {&ir_op_pad, drop_idle_pad},
    {&ir_op_cat, drop_empty_parts},
    {0},
};
