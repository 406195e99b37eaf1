/* Reductions, searches and running sums. */
#include "ir/ops/reduce.h"

#include "frontend/onnx/late.h"
#include "frontend/onnx/operators/table.h"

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

static ir_value *cumsum(onnx_call *c)
{
    onnx_list axis = onnx_exactly(c, 1, "axis", 1);
    if (!axis.given)
        return NULL;
    return ir_build(c->b, &ir_op_cumsum, IR_ARGS(c->x[0]),
                    IR_ATTRS(IR_INT("axis", onnx_fixed(c, axis.items[0], "axis")),
                             IR_INT("exclusive", onnx_int(c, "exclusive", 0) != 0),
                             IR_INT("reverse", onnx_int(c, "reverse", 0) != 0)));
}

const onnx_operator onnx_reduce_operators[] = {
    {"ArgMax", search, 1, 1, &ir_op_argmax},
    {"ArgMin", search, 1, 1, &ir_op_argmin},
    {"CumSum", cumsum, 2, 2},
    {"ReduceL1", reduce_l1, 1, 2},
    {"ReduceL2", reduce_l2, 1, 2},
    {"ReduceLogSum", reduce_log_sum, 1, 2},
    {"ReduceLogSumExp", reduce_log_sum_exp, 1, 2},
    {"ReduceMax", reduce, 1, 2, &ir_op_amax},
    {"ReduceMean", reduce, 1, 2, &ir_op_mean},
    {"ReduceMin", reduce, 1, 2, &ir_op_amin},
    {"ReduceProd", reduce, 1, 2, &ir_op_prod},
    {"ReduceSum", reduce, 1, 2, &ir_op_sum},
    {"ReduceSumSquare", reduce_sum_square, 1, 2},
    {"TopK", top_k, 1, 2},
    {0},
};
