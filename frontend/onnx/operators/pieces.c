#include "frontend/onnx/operators/pieces.h"

#include "frontend/onnx/control/branch.h"

#include <math.h>
#include <string.h>

ir_value *onnx_like(onnx_call *c, const ir_value *x, double value)
{
    qcc_dtype dtype = onnx_dtype_of(x);
    if (rt_dtype_is_float(dtype) || fabs(value) <= (double)RT_MAX_ELEMENTS)
        return ir_scalar(c->b, dtype, value);
    return onnx_invalid(c, "expected attributes that are numbers of type %s", rt_dtype_name(dtype));
}

ir_value *onnx_literal(onnx_call *c, qcc_dtype dtype, int rank, const int64_t *dims,
                       const void *data)
{
    rt_tensor *tensor = ir_tensor_new(c->arena, dtype, rank, dims);
    if (tensor->count)
        memcpy(tensor->data, data, rt_tensor_bytes(tensor));
    return ir_constant(c->b, tensor);
}

ir_value *onnx_list_attribute(onnx_call *c, const char *name, onnx_kind kind)
{
    const onnx_attribute *list = onnx_required(c, name, kind);
    int64_t count = !list ? 0 : kind == ONNX_INTS ? list->integers.count : list->reals.count;
    if (!count)
        return onnx_invalid(c, "expected numbers for '%s', found none", name);
    return kind == ONNX_INTS ? onnx_literal(c, QCC_I64, 1, &count, list->integers.items)
                             : onnx_literal(c, QCC_F32, 1, &count, list->reals.items);
}

ir_value *onnx_first_greatest(onnx_call *c, ir_value *x)
{
    return ir_build(c->b, &ir_op_argmax, IR_ARGS(x), IR_ATTRS(IR_INT("axis", -1)));
}

ir_value *onnx_as_real(onnx_call *c, ir_value *x)
{
    return rt_dtype_is_float(onnx_dtype_of(x)) ? x : ir_cast(c->b, x, QCC_F32);
}

ir_value *onnx_scale(onnx_call *c, ir_value *x, double factor)
{
    if (factor == 1)
        return x;
    ir_value *real = onnx_as_real(c, x);
    return ir_cast(c->b, IR_BUILD(c->b, mul, real, onnx_like(c, real, factor)), onnx_dtype_of(x));
}

ir_value *onnx_as_scalar(onnx_call *c, ir_value *x)
{
    return ir_reshape(c->b, x, (ir_shape){0});
}

ir_value *onnx_scalar_if_single(onnx_call *c, ir_value *x)
{
    return ir_dim_is(onnx_element_count(c, x), 1) ? onnx_as_scalar(c, x) : x;
}

ir_value *onnx_unsqueeze(onnx_call *c, ir_value *x, int axis)
{
    ir_shape old = onnx_shape(c, x), shape = {0};
    axis = onnx_axis(c, axis, old.rank + 1);
    for (int i = 0; i <= old.rank; i++)
        onnx_append(c, &shape, i == axis ? onnx_size(c, 1) : old.dims[i - (i > axis)]);
    return ir_reshape(c->b, x, shape);
}

ir_value *onnx_squeeze(onnx_call *c, ir_value *x, int axis)
{
    ir_shape old = onnx_shape(c, x), shape = {0};
    axis = onnx_axis(c, axis, old.rank);
    for (int i = 0; i < old.rank; i++)
        if (i != axis)
            onnx_append(c, &shape, old.dims[i]);
    return ir_reshape(c->b, x, shape);
}

ir_value *onnx_merge_from(onnx_call *c, ir_value *x, int axis)
{
    ir_shape old = onnx_shape(c, x), shape = onnx_shape_from(c, old.dims, axis);
    onnx_append(c, &shape, ir_dim_product(c->ctx, old.dims + axis, old.rank - axis));
    return ir_reshape(c->b, x, shape);
}

ir_value *onnx_along(onnx_call *c, ir_value *vector, int axis, int rank)
{
    ir_shape shape = onnx_shape(c, vector);
    if (shape.rank != 1)
        return vector;
    for (int i = axis + 1; i < rank; i++)
        onnx_append(c, &shape, onnx_size(c, 1));
    return ir_reshape(c->b, vector, shape);
}

ir_value *onnx_arange(onnx_call *c, ir_dim size)
{
    return ir_build(c->b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", size)));
}

ir_value *onnx_cat(onnx_call *c, ir_values parts, int64_t axis)
{
    if (parts.count == 1)
        return parts.items[0];
    return ir_build(c->b, &ir_op_cat, parts, IR_ATTRS(IR_INT("axis", axis)));
}

ir_value *onnx_select(onnx_call *c, ir_value *x, ir_value *indices, int64_t axis)
{
    return ir_build(c->b, &ir_op_index_select, IR_ARGS(x, indices), IR_ATTRS(IR_INT("axis", axis)));
}

ir_value *onnx_sequence_lengths(onnx_call *c, ir_value *lengths, ir_dim batch, ir_dim longest)
{
    ir_builder *b = c->b;
    lengths = ir_expect_shape(b, ir_cast(b, lengths, QCC_I64), ONNX_SHAPE(batch));
    ir_value *within =
        IR_BUILD(b, clamp, lengths, ir_scalar(b, QCC_I64, 0), ir_dim_value(b, QCC_I64, longest));
    onnx_require(c, IR_BUILD(b, eq, within, lengths),
                 "expected each of 'sequence_lens' to be from 0 to the number of steps");
    return lengths;
}

ir_value *onnx_reversed(onnx_call *c, ir_value *x)
{
    return ir_slice(c->b, x, 0, onnx_size(c, -1), onnx_size(c, -2 * RT_MAX_ELEMENTS), -1);
}

ir_value *onnx_vector(onnx_call *c, const ir_dim *dims, int count)
{
    return ir_build(c->b, &ir_op_sizes, IR_NO_ARGS, IR_ATTRS(IR_DIMS("values", count, dims)));
}

ir_value *onnx_diagonals(onnx_call *c, ir_dim rows, ir_dim columns)
{
    ir_value *row = onnx_unsqueeze(c, onnx_arange(c, rows), 1);
    return IR_BUILD(c->b, sub, onnx_arange(c, columns), row);
}

ir_value *onnx_repeat(onnx_call *c, ir_value *x, int axis, ir_dim times, bool each)
{
    if (ir_dim_is(times, 1))
        return x;
    ir_shape result = onnx_shape(c, x);
    bool single = ir_dim_is(result.dims[axis], 1);
    result.dims[axis] = ir_dim_mul(c->ctx, result.dims[axis], times);
    if (single)
        return ir_expand(c->b, x, result);
    x = onnx_unsqueeze(c, x, axis + each);
    if (!onnx_ok(c))
        return NULL;
    ir_shape copies = onnx_shape(c, x);
    copies.dims[axis + each] = times;
    return ir_reshape(c->b, ir_expand(c->b, x, copies), result);
}

ir_value *onnx_pad_axis(onnx_call *c, ir_value *x, int axis, ir_dim before, ir_dim after,
                        ir_value *value)
{
    if (ir_dim_is(before, 0) && ir_dim_is(after, 0))
        return x;
    int rank = onnx_rank(x);
    axis = onnx_axis(c, axis, rank);
    ir_dim starts[QCC_MAX_RANK], ends[QCC_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        starts[i] = i == axis ? before : onnx_size(c, 0);
        ends[i] = i == axis ? after : onnx_size(c, 0);
    }
    return ir_build(c->b, &ir_op_pad, IR_ARGS(x, value),
                    IR_ATTRS(IR_DIMS("before", rank, starts), IR_DIMS("after", rank, ends)));
}
