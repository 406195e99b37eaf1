/* Slices, whose bounds are clamped by dimension expressions into those of a `narrow`. */
#include "ir/builder.h"
#include "ir/infer.h"

typedef struct range {
    ir_dim start, size;
    int64_t step;
} range;

/* Counts a negative bound from the end. One that is beyond any size becomes -1 or `size`. */
static ir_dim from_start(ir_context *ctx, ir_dim bound, ir_dim size)
{
    if (bound->low >= RT_MAX_ELEMENTS)
        return size;
    if (bound->high < -RT_MAX_ELEMENTS)
        return ir_dim_const(ctx, -1);
    if (bound->low >= 0)
        return bound;
    ir_dim deficit = ir_dim_max(ctx, ir_dim_affine(ctx, bound, -1, 0), ir_dim_const(ctx, 0));
    ir_dim negative = ir_dim_min(ctx, deficit, ir_dim_const(ctx, 1));
    return ir_dim_add(ctx, bound, ir_dim_mul(ctx, negative, size));
}

/* min(end, size) - max(start, 0), in terms that cancel: `-1:` comes to min(size, 1). */
static ir_dim forward_length(ir_context *ctx, ir_dim start, ir_dim end, ir_dim size)
{
    ir_dim to_end = ir_dim_sub(ctx, end, start);
    ir_dim length = ir_dim_min(ctx, to_end, ir_dim_sub(ctx, size, start));
    return start->low >= 0 ? length : ir_dim_min(ctx, length, ir_dim_min(ctx, end, size));
}

static range clamp_range(ir_context *ctx, ir_dim size, ir_dim start, ir_dim end, int64_t step)
{
    ir_dim zero = ir_dim_const(ctx, 0);
    step = rt_max(-RT_MAX_ELEMENTS, rt_min(step, RT_MAX_ELEMENTS));
    start = from_start(ctx, start, size);
    end = from_start(ctx, end, size);
    ir_dim highest = ir_dim_affine(ctx, size, 1, step > 0 ? 0 : -1);
    ir_dim first = ir_dim_min(ctx, ir_dim_max(ctx, start, zero), highest);
    ir_dim length = step > 0 ? forward_length(ctx, start, end, size)
                             : ir_dim_sub(ctx, first, ir_dim_max(ctx, end, ir_dim_const(ctx, -1)));
    int64_t stride = step > 0 ? step : -step;
    ir_dim rounded_up = ir_dim_affine(ctx, length, 1, stride - 1);
    ir_dim count = ir_dim_max(ctx, ir_dim_div(ctx, rounded_up, ir_dim_const(ctx, stride)), zero);
    /* A step that is never taken could still overflow a stride. */
    return (range){first, count, count->high <= 1 ? step / stride : step};
}

static range range_of(const ir_node *n)
{
    return clamp_range(ir_ctx(n), ir_arg_shape(n, 0)->dims[ir_int_attr(n, "axis")],
                       ir_attr_of(n, "start")->dims[0], ir_attr_of(n, "end")->dims[0],
                       ir_int_attr(n, "step"));
}

static qcc_status infer_slice(ir_node *n)
{
    ir_shape shape = *ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "axis", shape.rank));
    if (ir_int_attr(n, "step") == 0)
        return ir_invalid(n, "expected a step other than 0");
    shape.dims[ir_int_attr(n, "axis")] = range_of(n).size;
    return ir_yield_rearranged(n, shape);
}

static void expand_slice(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    range r = range_of(n);
    y[0] = ir_narrow(b, x[0], ir_int_attr(n, "axis"), r.start, r.size, r.step);
}

const ir_op ir_op_slice = {
    .name = "slice",
    .doc = "x[start:end:step] along an axis. Negative bounds count from the end, and both are "
           "clamped to the axis.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"axis", IR_ATTR_INT, .required = true},
              {"start", IR_ATTR_DIM, .required = true},
              {"end", IR_ATTR_DIM, .required = true},
              {"step", IR_ATTR_INT, .integer = 1}},
    .traits = IR_MOVES_DATA,
    .infer = infer_slice,
    .expand = expand_slice,
};

ir_value *ir_slice(ir_builder *b, ir_value *x, int64_t axis, ir_dim start, ir_dim end, int64_t step)
{
    int rank = x ? ir_shape_of(x)->rank : 0;
    if (axis < -rank || axis >= rank || step == 0) /* The op itself says what is wrong. */
        return ir_build(b, &ir_op_slice, IR_ARGS(x),
                        IR_ATTRS(IR_INT("axis", axis), IR_DIM("start", start), IR_DIM("end", end),
                                 IR_INT("step", step)));
    ir_dim size = ir_shape_of(x)->dims[axis < 0 ? axis + rank : axis];
    range r = clamp_range(b->graph->ctx, size, start, end, step);
    return ir_narrow(b, x, axis, r.start, r.size, r.step);
}
