/* Reductions and searches. */
#include "ir/ops/reduce.h"

#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

static unsigned reduced_axes(onnx_call *c)
{
    onnx_list axes = onnx_sizes(c, 1, "axes");
    if (axes.count)
        return onnx_axis_set(c, axes, onnx_rank(c->x[0]));
    return onnx_int(c, "noop_with_empty_axes", 0) ? 0 : ~0U;
}

static ir_value *reduce_with(onnx_call *c, const ir_op *op, ir_value *x)
{
    return ir_reduce_axes(c->b, op, x, reduced_axes(c), onnx_int(c, "keepdims", 1));
}

static ir_value *reduce(onnx_call *c)
{
    ir_value *x = c->x[0];
    if (onnx_dtype_of(x) != QCC_BOOL)
        return reduce_with(c, c->op, x);
    return ir_cast(c->b, reduce_with(c, c->op, ir_cast(c->b, x, QCC_U8)), QCC_BOOL);
}

static ir_value *reduce_l1(onnx_call *c)
{
    return reduce_with(c, &ir_op_sum, IR_BUILD(c->b, abs, c->x[0]));
}

static ir_value *reduce_sum_square(onnx_call *c)
{
    return reduce_with(c, &ir_op_sum, IR_BUILD(c->b, mul, c->x[0], c->x[0]));
}

static ir_value *reduce_l2(onnx_call *c)
{
    ir_value *x = onnx_as_real(c, c->x[0]);
    ir_value *total = reduce_with(c, &ir_op_sum, IR_BUILD(c->b, mul, x, x));
    return ir_cast(c->b, IR_BUILD(c->b, sqrt, total), onnx_dtype_of(c->x[0]));
}

static ir_value *reduce_log_sum(onnx_call *c)
{
    ir_value *total = reduce_with(c, &ir_op_sum, onnx_as_real(c, c->x[0]));
    return ir_cast(c->b, IR_BUILD(c->b, log, total), onnx_dtype_of(c->x[0]));
}

/* The shift is kept finite, so that infinities do not cancel to NaN. */
static ir_value *reduce_log_sum_exp(onnx_call *c)
{
    ir_value *x = onnx_as_real(c, c->x[0]);
    ir_value *shift = ir_reduce_axes(c->b, &ir_op_amax, x, reduced_axes(c), true);
    ir_value *zero = onnx_like(c, shift, 0);
    shift = IR_BUILD(c->b, where, IR_BUILD(c->b, isinf, shift), zero, shift);
    ir_value *powers = IR_BUILD(c->b, exp, IR_BUILD(c->b, sub, x, shift));
    ir_value *y = IR_BUILD(c->b, log, reduce_with(c, &ir_op_sum, powers));
    y = IR_BUILD(c->b, add, y, ir_reshape(c->b, shift, onnx_shape(c, y)));
    return ir_cast(c->b, y, onnx_dtype_of(c->x[0]));
}

static ir_value *search(onnx_call *c)
{
    return ir_build(c->b, c->op, IR_ARGS(c->x[0]),
                    IR_ATTRS(IR_INT("axis", onnx_int(c, "axis", 0)),
                             IR_INT("keepdim", onnx_int(c, "keepdims", 1) != 0),
                             IR_INT("last", onnx_int(c, "select_last_index", 0) != 0)));
}

static ir_value *top_k(onnx_call *c)
{
    onnx_list given = c->x[1] ? onnx_bound_sizes(c, 1, "K", 1) : (onnx_list){0};
    ir_dim k = given.given ? given.items[0] : onnx_size(c, onnx_count(c, "k", 0));
    ir_node *n = ir_build_node(c->b, &ir_op_topk, IR_ARGS(c->x[0]),
                               IR_ATTRS(IR_DIM("k", k), IR_INT("axis", onnx_int(c, "axis", -1)),
                                        IR_INT("largest", onnx_int(c, "largest", 1) != 0)));
    c->y[1] = ir_result(n, 1);
    return ir_result(n, 0);
}

/* A one at the first of each line's greatest elements. Before opset 13, a line is all the axes from
 * `axis` on. */
static ir_value *hardmax(onnx_call *c)
{
    ir_value *x = c->x[0];
    int axis = onnx_axis(c, onnx_int(c, "axis", c->opset < 13 ? 1 : -1), onnx_rank(x));
    x = c->opset < 13 ? onnx_merge_from(c, x, axis) : x;
    ir_value *best = ir_build(c->b, &ir_op_argmax, IR_ARGS(x),
                              IR_ATTRS(IR_INT("axis", axis), IR_INT("keepdim", true)));
    ir_value *places = onnx_along(c, onnx_arange(c, onnx_dim(c, x, axis)), axis, onnx_rank(x));
    ir_value *y = ir_cast(c->b, IR_BUILD(c->b, eq, places, best), onnx_dtype_of(x));
    return ir_reshape(c->b, y, onnx_shape(c, c->x[0]));
}

const onnx_operator onnx_reduce_operators[] = {
    {"ArgMax", search, 1, 1, &ir_op_argmax},
    {"ArgMin", search, 1, 1, &ir_op_argmin},
    {"Hardmax", hardmax, 1, 1},
    {"ReduceL1", reduce_l1, 1, 2, .axes_input = 1},
    {"ReduceL2", reduce_l2, 1, 2, .axes_input = 1},
    {"ReduceLogSum", reduce_log_sum, 1, 2, .axes_input = 1},
    {"ReduceLogSumExp", reduce_log_sum_exp, 1, 2, .axes_input = 1},
    {"ReduceMax", reduce, 1, 2, &ir_op_amax, .axes_input = 1},
    {"ReduceMean", reduce, 1, 2, &ir_op_mean, .axes_input = 1},
    {"ReduceMin", reduce, 1, 2, &ir_op_amin, .axes_input = 1},
    {"ReduceProd", reduce, 1, 2, &ir_op_prod, .axes_input = 1},
    {"ReduceSum", reduce, 1, 2, &ir_op_sum, .axes_input = 1},
    {"ReduceSumSquare", reduce_sum_square, 1, 2, .axes_input = 1},
    {"TopK", top_k, 1, 2},
    {0},
};
