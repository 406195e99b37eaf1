/* The positions of extremes, as two row reductions that fuse into one kernel. */
#include "ir/infer.h"
#include "ir/ops/index.h"
#include "ir/ops/reduce.h"

static qcc_status infer_search(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0);
    RT_TRY(ir_normalize_axes(n, "axis", x->rank));
    int64_t axis = ir_int_attr(n, "axis");
    ir_shape shape = {0};
    for (int i = 0; i < x->rank; i++)
        if (i != axis || ir_int_attr(n, "keepdim"))
            shape.dims[shape.rank++] = i == axis ? ir_dim_const(ir_ctx(n), 1) : x->dims[i];
    RT_TRY(ir_expect_elements(n, "the size of the axis", x->dims[axis], &shape));
    return ir_yield_tensor(n, QCC_I64, shape);
}

static void expand_search(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    int64_t axis = ir_int_attr(n, "axis");
    bool last = ir_int_attr(n, "last");
    ir_dim size = ir_shape_of(x[0])->dims[axis];
    ir_value *positions = ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", size)));
    ir_value *nowhere = ir_scalar(b, QCC_I64, last ? -1 : RT_MAX_ELEMENTS);
    ir_value *rows = ir_move_axis(b, x[0], axis, -1);
    ir_value *best = ir_reduce_rows(b, n->op == &ir_op_argmax ? IR_MAXIMUM : IR_MINIMUM, rows);
    ir_value *found = IR_BUILD(b, eq, rows, best);
    if (rt_dtype_is_float(x[0]->type->dtype))
        found = IR_BUILD(b, logical_or, found, IR_BUILD(b, isnan, rows));
    positions = IR_BUILD(b, where, found, positions, nowhere);
    positions = ir_reduce_rows(b, last ? IR_MAXIMUM : IR_MINIMUM, positions);
    y[0] = ir_reshape(b, positions, *ir_shape_of(ir_result(n, 0)));
}

#define SEARCH_OP(op, extreme)                                                         \
    const ir_op ir_op_##op = {.name = #op,                                             \
                              .doc = "The i64 index of the " extreme                   \
                                     " element along an axis, or of a NaN: the first " \
                                     "such, or the `last`.",                           \
                              .operands = {{"x", IR_NUMBERS}},                         \
                              .attrs = {{"axis", IR_ATTR_INT, .integer = -1},          \
                                        {"keepdim", IR_ATTR_BOOL},                     \
                                        {"last", IR_ATTR_BOOL}},                       \
                              .infer = infer_search,                                   \
                              .expand = expand_search}

SEARCH_OP(argmax, "greatest");
SEARCH_OP(argmin, "least");
