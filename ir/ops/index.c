/* Ops that compute with positions. */
#include "ir/ops/index.h"

#include "ir/infer.h"

#include <inttypes.h>

void ir_coordinates(ir_formula *f, const ir_value *y, ir_term *position)
{
    for (int i = 0; i < ir_shape_of(y)->rank; i++)
        position[i] = ir_coordinate(f, y, i);
}

qcc_status ir_expect_item_per_axis(ir_node *n, const char *name)
{
    if (ir_attr_of(n, name)->count == ir_arg_shape(n, 0)->rank)
        return QCC_OK;
    return ir_invalid(n, "expected one item in '%s' for each axis, but it has %d and %s", name,
                      ir_attr_of(n, name)->count, ir_describe_arg(n, 0));
}

qcc_status ir_expect_elements(ir_node *n, const char *subject, ir_dim size, const ir_shape *result)
{
    ir_dim needed = ir_dim_const(ir_ctx(n), 1);
    for (int i = 0; i < result->rank; i++)
        needed = ir_dim_min(ir_ctx(n), needed, result->dims[i]);
    return ir_expect(n, subject, size, RT_AT_LEAST, needed);
}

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

static ir_term checked_index(ir_formula *f, const ir_value *y, ir_term index, ir_dim size)
{
    if (!ir_int_attr(y->node, "wrap")) {
        index = ir_convert(f, index, QCC_I64);
        ir_term ok = ir_binary(f, IR_LESS_EQUAL, ir_integer(f, QCC_I64, 0), index);
        index = ir_check(f, y, ok, index, ir_size(f, size), RT_BAD_INDEX_MESSAGE);
    }
    return ir_checked_index(f, y, index, size);
}

static ir_term index_select(ir_formula *f, const ir_value *y, const ir_term *unused)
{
    const ir_value *x = ir_arg(y->node, 0), *indices = ir_arg(y->node, 1);
    int axis = (int)ir_int_attr(y->node, "axis"), index_rank = ir_shape_of(indices)->rank;
    ir_term position[QCC_MAX_RANK] = {0}, source[QCC_MAX_RANK];
    ir_coordinates(f, y, position);
    ir_term index = ir_load(f, indices, position + axis);
    index = checked_index(f, y, index, ir_shape_of(x)->dims[axis]);
    for (int i = 0; i < ir_shape_of(x)->rank; i++)
        source[i] = i == axis ? index : position[i < axis ? i : i + index_rank - 1];
    return ir_load(f, x, source);
}

const ir_op ir_op_index_select = {
    .name = "index_select",
    .doc = "Replaces an axis by the slices that `indices` pick, as an embedding lookup does. "
           "With `wrap`, negative indices count from the end. One out of range is an error.",
    .operands = {{"x", IR_ANY_TENSOR, IR_INDEXED}, {"indices", IR_INDICES, IR_INDEXED}},
    .attrs = {{"axis", IR_ATTR_INT}, {"wrap", IR_ATTR_BOOL, .integer = true}},
    .traits = IR_MOVES_DATA,
    .infer = infer_index_select,
    .formula = index_select,
};

static qcc_status infer_gather(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0), *indices = ir_arg_shape(n, 1);
    RT_TRY(ir_normalize_axes(n, "axis", x->rank));
    RT_TRY(ir_expect_rank(n, 1, x->rank, x->rank));
    for (int i = 0; i < x->rank; i++)
        if (i != ir_int_attr(n, "axis"))
            RT_TRY(ir_expect(n, "the size of each other axis of 'indices'", indices->dims[i],
                             RT_AT_MOST, x->dims[i]));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), *indices);
}

static ir_term gather(ir_formula *f, const ir_value *y, const ir_term *x)
{
    const ir_value *source = ir_arg(y->node, 0);
    int64_t axis = ir_int_attr(y->node, "axis");
    ir_term position[QCC_MAX_RANK];
    ir_coordinates(f, y, position);
    position[axis] = checked_index(f, y, x[1], ir_shape_of(source)->dims[axis]);
    return ir_load(f, source, position);
}

const ir_op ir_op_gather = {
    .name = "gather",
    .doc = "For each of `indices`, the element of x at its position, but at that index along the "
           "axis. Indices are read as in `index_select`.",
    .operands = {{"x", IR_ANY_TENSOR, IR_INDEXED}, {"indices", IR_INDICES}},
    .attrs = {{"axis", IR_ATTR_INT}, {"wrap", IR_ATTR_BOOL, .integer = true}},
    .traits = IR_MOVES_DATA,
    .infer = infer_gather,
    .formula = gather,
};

qcc_status ir_indexed_slices(ir_node *n, int64_t batch_axes, ir_shape *shape)
{
    const ir_shape *x = ir_arg_shape(n, 0), *indices = ir_arg_shape(n, 1);
    RT_TRY(ir_expect_rank(n, 1, 1, QCC_MAX_RANK));
    int64_t most = rt_min(x->rank, indices->rank - 1);
    if (batch_axes < 0 || batch_axes > most)
        return ir_invalid(n, "expected 0 to %" PRId64 " batch axes, found %" PRId64, most,
                          batch_axes);
    ir_dim depth = indices->dims[indices->rank - 1];
    if (!ir_dim_is_const(depth) || depth->constant > x->rank - batch_axes)
        return ir_invalid(
            n, "expected rows of a fixed length, at most %" PRId64 ", in 'indices', but %s",
            x->rank - batch_axes, ir_describe_arg(n, 1));
    int first_kept = (int)(batch_axes + depth->constant);
    RT_TRY(ir_expect_rank(n, 1, 1, QCC_MAX_RANK + 1 - (x->rank - first_kept)));
    for (int i = 0; i < batch_axes; i++)
        RT_TRY(ir_expect(n, "the size of a batch axis of 'indices'", indices->dims[i], RT_EQUAL,
                         x->dims[i]));
    *shape = *indices;
    shape->rank--;
    for (int i = first_kept; i < x->rank; i++)
        shape->dims[shape->rank++] = x->dims[i];
    return QCC_OK;
}

static qcc_status infer_gather_nd(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_indexed_slices(n, ir_int_attr(n, "batch_axes"), &shape));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), shape);
}

static ir_term gather_nd(ir_formula *f, const ir_value *y, const ir_term *unused)
{
    const ir_value *x = ir_arg(y->node, 0), *indices = ir_arg(y->node, 1);
    int batch_axes = (int)ir_int_attr(y->node, "batch_axes"), last = ir_shape_of(indices)->rank - 1;
    int first_kept = batch_axes + (int)ir_shape_of(indices)->dims[last]->constant;
    ir_term row[QCC_MAX_RANK], source[QCC_MAX_RANK];
    ir_coordinates(f, y, row);
    ir_coordinates(f, y, source);
    for (int i = batch_axes; i < first_kept; i++) {
        row[last] = ir_integer(f, QCC_I64, i - batch_axes);
        source[i] = ir_checked_index(f, y, ir_load(f, indices, row), ir_shape_of(x)->dims[i]);
    }
    for (int i = first_kept; i < ir_shape_of(x)->rank; i++)
        source[i] = ir_coordinate(f, y, last + i - first_kept);
    return ir_load(f, x, source);
}

const ir_op ir_op_gather_nd = {
    .name = "gather_nd",
    .doc = "Replaces each row of `indices` by the slice of x that it addresses, after the leading "
           "`batch_axes` that the two share. Negative indices count from the end.",
    .operands = {{"x", IR_ANY_TENSOR, IR_INDEXED}, {"indices", IR_INDICES, IR_INDEXED}},
    .attrs = {{"batch_axes", IR_ATTR_INT}},
    .traits = IR_MOVES_DATA,
    .infer = infer_gather_nd,
    .formula = gather_nd,
};
