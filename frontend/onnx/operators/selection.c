/* Operators whose results have a size that depends on data. */
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

static ir_attr new_count(onnx_call *c)
{
    ir_dim count = onnx_new_symbol(c, "count");
    return (ir_attr)IR_DIMS("binds", 1,
                            (ir_dim *)ir_copy(c->arena, (const void *)&count, 1, sizeof(ir_dim)));
}

/* As [count, rank]. */
static ir_value *coordinates_of(onnx_call *c, ir_value *x)
{
    return ir_build(c->b, &ir_op_nonzero, IR_ARGS(ir_cast(c->b, x, QCC_BOOL)),
                    IR_ATTRS(new_count(c)));
}

static ir_value *non_zero(onnx_call *c)
{
    return ir_move_axis(c->b, coordinates_of(c, c->x[0]), 0, 1);
}

/* Without an axis, the operator works on all the elements in a row. */
static ir_value *input_along_axis(onnx_call *c, int *axis)
{
    *axis = onnx_has(c, "axis") ? onnx_axis(c, onnx_int(c, "axis", 0), onnx_rank(c->x[0])) : 0;
    return onnx_has(c, "axis") ? c->x[0] : onnx_merge_from(c, c->x[0], 0);
}

static ir_value *compress(onnx_call *c)
{
    int axis;
    ir_value *x = input_along_axis(c, &axis);
    onnx_expect_rank(c, 1, 1, 1);
    return onnx_select(c, x, onnx_merge_from(c, coordinates_of(c, c->x[1]), 0), axis);
}

static ir_value *unique(onnx_call *c)
{
    int axis;
    ir_value *x = input_along_axis(c, &axis), *slices = ir_move_axis(c->b, x, axis, 0);
    const ir_node *n =
        ir_build_node(c->b, &ir_op_unique, IR_ARGS(slices),
                      IR_ATTRS(IR_INT("sorted", onnx_int(c, "sorted", 1) != 0), new_count(c)));
    for (int i = 0; i < 3; i++)
        c->y[i + 1] = ir_result(n, i);
    return onnx_select(c, x, c->y[1], axis);
}

static ir_dim most_boxes(onnx_call *c)
{
    onnx_list given =
        c->x[2] ? onnx_open_sizes(c, 2, "max_output_boxes_per_class", 1) : (onnx_list){0};
    if (onnx_is_open(given))
        return onnx_bind_limit(c, onnx_as_scalar(c, c->x[2]));
    ir_dim most =
        given.given ? ir_dim_max(c->ctx, given.items[0], onnx_size(c, 0)) : onnx_size(c, 0);
    return ir_dim_min(c->ctx, most, onnx_size(c, RT_MAX_ELEMENTS));
}

static ir_value *non_max_suppression(onnx_call *c)
{
    ir_dim most = most_boxes(c);
    ir_value *overlap = c->x[3] ? onnx_as_scalar(c, c->x[3]) : ir_scalar(c->b, QCC_F32, 0);
    return ir_build(
        c->b, &ir_op_nms, IR_ARGS(c->x[0], c->x[1], overlap, onnx_as_scalar(c, c->x[4])),
        IR_ATTRS(IR_DIM("most", most), IR_INT("centered", onnx_int(c, "center_point_box", 0) != 0),
                 new_count(c)));
}

const onnx_operator onnx_selection_operators[] = {
    {"Compress", compress, 2, 2},
    {"NonMaxSuppression", non_max_suppression, 2, 5},
    {"NonZero", non_zero, 1, 1},
    {"Unique", unique, 1, 1},
    {0},
};
