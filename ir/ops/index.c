/* Ops that compute with positions. */
#include "ir/formula.h"
#include "ir/infer.h"

static qcc_status infer_arange(ir_node *n)
{
    return ir_yield_tensor(n, QCC_I64, (ir_shape){1, {ir_attr_of(n, "size")->dims[0]}});
}

static ir_term arange(ir_formula *f, const ir_value *y, const ir_term *x)
{
    return ir_coordinate(f, y, 0);
}

const ir_op ir_op_arange = {
    .name = "arange",
    .doc = "The i64 vector 0, 1, ..., size - 1.",
    .attrs = {{"size", IR_ATTR_DIM, .required = true}},
    .infer = infer_arange,
    .formula = arange,
};

static qcc_status infer_index_select(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0), *indices = ir_arg_shape(n, 1);
    RT_TRY(ir_normalize_axes(n, "axis", x->rank));
    RT_TRY(ir_expect_rank(n, 1, 0, QCC_MAX_RANK + 1 - x->rank));
    ir_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        if (i != ir_int_attr(n, "axis"))
            shape.dims[shape.rank++] = x->dims[i];
        else
            for (int j = 0; j < indices->rank; j++)
                shape.dims[shape.rank++] = indices->dims[j];
    }
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

static ir_term index_select(ir_formula *f, const ir_value *y, const ir_term *unused)
{
    const ir_value *x = ir_arg(y->node, 0), *indices = ir_arg(y->node, 1);
    int axis = (int)ir_int_attr(y->node, "axis"), index_rank = ir_shape_of(indices)->rank;
    ir_term position[QCC_MAX_RANK] = {0}, source[QCC_MAX_RANK];
    for (int i = 0; i < ir_shape_of(y)->rank; i++)
        position[i] = ir_coordinate(f, y, i);
    ir_term index = ir_load(f, indices, position + axis);
    index = ir_checked_index(f, y, index, ir_shape_of(x)->dims[axis]);
    for (int i = 0; i < ir_shape_of(x)->rank; i++)
        source[i] = i == axis ? index : position[i < axis ? i : i + index_rank - 1];
    return ir_load(f, x, source);
}

const ir_op ir_op_index_select = {
    .name = "index_select",
    .doc = "Replaces an axis by the slices that `indices` pick, as an embedding lookup does. "
           "Negative indices count from the end; one out of range is an error.",
    .operands = {{"x", IR_ANY_TENSOR, IR_INDEXED}, {"indices", IR_INDICES, IR_INDEXED}},
    .attrs = {{"axis", IR_ATTR_INT}},
    .traits = IR_MOVES_DATA,
    .infer = infer_index_select,
    .formula = index_select,
};
