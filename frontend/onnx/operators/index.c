/* Operators that pick elements by position. */
#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/operators/cast.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"
#include "runtime/routines.h"

/* One index that is known makes a view, which costs nothing. */
static ir_value *gather_slices(onnx_call *c, ir_value *x, int axis)
{
    ir_value *indices = c->x[1];
    bool single = onnx_rank(indices) == 0 && onnx_dtype_of(indices) == QCC_I64;
    const onnx_fraction *index = single ? onnx_numbers_of(c->importer, indices) : NULL;
    if (!index || (index->top->low < 0 && index->top->high >= 0))
        return onnx_select(c, x, indices, axis);
    ir_dim start = index->top;
    start = start->low < 0 ? ir_dim_add(c->ctx, start, onnx_dim(c, x, axis)) : start;
    return onnx_squeeze(c, ir_narrow(c->b, x, axis, start, onnx_size(c, 1), 1), axis);
}

/* A quantized table is looked up first and dequantized second. */
static ir_value *gather(onnx_call *c)
{
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), onnx_rank(c->x[0]));
    const ir_node *table = ir_producer(c->x[0], &ir_op_dequantize);
    if (!table || onnx_rank(ir_arg(table, 1)) > 0)
        return gather_slices(c, c->x[0], axis);
    ir_value *codes = gather_slices(c, ir_arg(table, 0), axis);
    return IR_BUILD(c->b, dequantize, codes, ir_arg(table, 1), ir_arg(table, 2));
}

static ir_value *gather_elements(onnx_call *c)
{
    int64_t axis = onnx_int(c, "axis", 0);
    if (onnx_rank(c->x[0]) == 1 && onnx_rank(c->x[1]) == 1)
        return onnx_select(c, c->x[0], c->x[1], axis);
    return ir_build(c->b, &ir_op_gather, IR_ARGS(c->x[0], c->x[1]), IR_ATTRS(IR_INT("axis", axis)));
}

static ir_value *gather_nd(onnx_call *c)
{
    return ir_build(c->b, &ir_op_gather_nd, IR_ARGS(c->x[0], c->x[1]),
                    IR_ATTRS(IR_INT("batch_axes", onnx_int(c, "batch_dims", 0))));
}

static ir_value *scatter_by(onnx_call *c, int reduction, ir_value *x, ir_value *indices,
                            ir_value *updates)
{
    return ir_build(c->b, &ir_op_scatter_nd, IR_ARGS(x, indices, updates),
                    IR_ATTRS(IR_INT("reduction", reduction)));
}

/* The old element counts as one of those averaged, and integers round down. */
static ir_value *scatter_means(onnx_call *c, ir_value *indices)
{
    qcc_dtype dtype = onnx_dtype_of(c->x[0]), wide = rt_dtype_is_float(dtype) ? QCC_F64 : QCC_I64;
    ir_value *x = ir_cast(c->b, c->x[0], wide), *one = ir_scalar(c->b, wide, 1);
    ir_value *sums = scatter_by(c, RT_UPDATE_ADD, x, indices, ir_cast(c->b, c->x[2], wide));
    ir_value *counts = ir_expand(c->b, one, onnx_shape(c, x));
    counts =
        scatter_by(c, RT_UPDATE_ADD, counts, indices, ir_expand(c->b, one, onnx_shape(c, c->x[2])));
    if (wide == QCC_I64)
        sums = IR_BUILD(c->b, sub, sums, IR_BUILD(c->b, remainder, sums, counts));
    return ir_cast(c->b, IR_BUILD(c->b, div, sums, counts), dtype);
}

/* Among booleans a sum is a maximum, and a product a minimum. */
static ir_value *scatter_booleans(onnx_call *c, ir_value *indices, int reduction)
{
    ir_value *x = ir_cast(c->b, c->x[0], QCC_U8), *updates = ir_cast(c->b, c->x[2], QCC_U8);
    return ir_cast(c->b, scatter_by(c, reduction, x, indices, updates), QCC_BOOL);
}

static ir_value *scatter_into(onnx_call *c, ir_value *indices)
{
    bool any = onnx_says(c, "reduction", "add") || onnx_says(c, "reduction", "max");
    bool all = onnx_says(c, "reduction", "mul") || onnx_says(c, "reduction", "min");
    if (onnx_dtype_of(c->x[0]) == QCC_BOOL && (any || all))
        return scatter_booleans(c, indices, any ? RT_UPDATE_MAX : RT_UPDATE_MIN);
    if (onnx_says(c, "reduction", "mean"))
        return scatter_means(c, indices);
    return ir_build(c->b, &ir_op_scatter_nd, IR_ARGS(c->x[0], indices, c->x[2]),
                    IR_ATTRS(onnx_same_choice(c, &ir_op_scatter_nd, "reduction", "reduction")));
}

static ir_value *scatter_nd(onnx_call *c)
{
    return scatter_into(c, c->x[1]);
}

/* Spells out each update's whole position. */
static ir_value *scatter_elements(onnx_call *c)
{
    ir_shape shape = onnx_shape(c, c->x[1]);
    onnx_expect_rank(c, 0, shape.rank, shape.rank);
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), shape.rank);
    ir_value *coordinates[QCC_MAX_RANK];
    for (int i = 0; i < shape.rank; i++) {
        ir_value *along = i == axis ? ir_cast(c->b, c->x[1], QCC_I64)
                                    : onnx_along(c, onnx_arange(c, shape.dims[i]), i, shape.rank);
        coordinates[i] = onnx_unsqueeze(c, ir_expand(c->b, along, shape), -1);
    }
    return scatter_into(c, onnx_cat(c, (ir_values){shape.rank, coordinates}, -1));
}

/* Each place in the cache picks its own old slice, or the update's slice that lands on it. */
static ir_value *tensor_scatter(onnx_call *c)
{
    ir_builder *b = c->b;
    ir_shape shape = onnx_shape(c, c->x[0]), given = shape;
    int axis = onnx_axis(c, onnx_int(c, "axis", -2), shape.rank);
    if (axis == 0)
        return onnx_invalid(c, "expected an axis other than the batch's");
    given.dims[axis] = onnx_dim(c, c->x[1], axis);
    ir_value *room = ir_dim_value(b, QCC_I64, shape.dims[axis]), *zero = onnx_i64(c, 0);
    ir_value *count = ir_dim_value(b, QCC_I64, given.dims[axis]);
    ir_value *starts = c->x[2] ? ir_expect_shape(b, c->x[2], ONNX_SHAPE(shape.dims[0])) : zero;
    bool wraps = ONNX_CHOICE(c, "mode", "linear", "circular");
    ir_value *checked = wraps ? zero : starts;
    ir_value *fits = IR_BUILD(b, le, checked, IR_BUILD(b, sub, room, count));
    onnx_require(c, IR_BUILD(b, logical_and, fits, IR_BUILD(b, ge, checked, zero)),
                 "expected the update to lie within the cache");
    ir_value *places = onnx_along(c, onnx_arange(c, shape.dims[axis]), axis, shape.rank);
    places = IR_BUILD(b, sub, places, onnx_along(c, starts, 0, shape.rank));
    places = IR_BUILD(b, minimum, IR_BUILD(b, remainder, places, room), count);
    ir_value *update = ir_expect_shape(b, c->x[1], given); /* Gains a slice that no place keeps. */
    update = onnx_pad_axis(c, update, axis, onnx_size(c, 0), onnx_size(c, 1), NULL);
    update = ir_build(b, &ir_op_gather, IR_ARGS(update, ir_expand(b, places, shape)),
                      IR_ATTRS(IR_INT("axis", axis)));
    return IR_BUILD(b, where, IR_BUILD(b, lt, places, count), update, c->x[0]);
}

static ir_value *eye_like(onnx_call *c)
{
    onnx_expect_rank(c, 0, 2, 2);
    ir_value *offsets = onnx_diagonals(c, onnx_dim(c, c->x[0], 0), onnx_dim(c, c->x[0], 1));
    ir_value *y = IR_BUILD(c->b, eq, offsets, onnx_i64(c, onnx_int(c, "k", 0)));
    return onnx_cast_to(c, y, onnx_int(c, "dtype", onnx_input_element(c, 0)));
}

static ir_value *center_crop_pad(onnx_call *c)
{
    ir_value *y = c->x[0];
    onnx_list axes = onnx_sizes(c, -1, "axes");
    onnx_list sizes = onnx_bound_sizes(c, 1, "shape", axes.given ? axes.count : onnx_rank(y));
    ir_dim zero = onnx_size(c, 0), two = onnx_size(c, 2);
    for (int i = 0; i < sizes.count && onnx_ok(c); i++) {
        int axis = onnx_axis(c, axes.given ? axes.items[i]->constant : i, onnx_rank(y));
        ir_dim old = onnx_dim(c, y, axis), kept = ir_dim_min(c->ctx, old, sizes.items[i]);
        ir_dim added = ir_dim_sub(c->ctx, sizes.items[i], kept);
        ir_dim before = ir_dim_div(c->ctx, ir_dim_max(c->ctx, added, zero), two);
        y = ir_narrow(c->b, y, axis, ir_dim_div(c->ctx, ir_dim_sub(c->ctx, old, kept), two), kept,
                      1);
        y = onnx_pad_axis(c, y, axis, before, ir_dim_sub(c->ctx, added, before), NULL);
    }
    return y;
}

static ir_value *trilu(onnx_call *c)
{
    ir_value *x = c->x[0];
    onnx_expect_rank(c, 0, 2, QCC_MAX_RANK);
    ir_value *offsets = onnx_diagonals(c, onnx_dim(c, x, -2), onnx_dim(c, x, -1));
    ir_value *k = c->x[1] ? onnx_as_scalar(c, c->x[1]) : onnx_like(c, offsets, 0);
    const ir_op *side = onnx_int(c, "upper", 1) ? &ir_op_ge : &ir_op_le;
    ir_value *kept = ir_build(c->b, side, IR_ARGS(offsets, k), IR_NO_ATTRS);
    return IR_BUILD(c->b, where, kept, x, onnx_like(c, x, 0));
}

static ir_value *one_hot(onnx_call *c)
{
    int rank = onnx_rank(c->x[0]) + 1, axis = onnx_axis(c, onnx_int(c, "axis", -1), rank);
    ir_value *scalar = onnx_as_scalar(c, c->x[1]), *folded = onnx_fold(c->importer, c->x[1]);
    const onnx_fraction *given = scalar && folded ? onnx_numbers_of(c->importer, folded) : NULL;
    ir_dim depth = given ? onnx_fraction_trunc(c->ctx, *given).top : onnx_bind(c, scalar);
    if (!depth)
        return onnx_invalid(c, "expected a depth of moderate size");
    ir_dim one = onnx_size(c, 1);
    ir_value *classes = onnx_along(c, onnx_arange(c, depth), axis, rank);
    ir_value *indices = onnx_unsqueeze(c, ir_cast(c->b, c->x[0], QCC_I64), axis);
    ir_value *hot = IR_BUILD(c->b, eq, indices, classes);
    if (c->opset >= 11) {
        ir_value *from_end = IR_BUILD(c->b, sub, classes, ir_dim_value(c->b, QCC_I64, depth));
        hot = IR_BUILD(c->b, logical_or, hot, IR_BUILD(c->b, eq, indices, from_end));
    }
    ir_value *off = ir_narrow(c->b, c->x[2], 0, onnx_size(c, 0), one, 1);
    return IR_BUILD(c->b, where, hot, ir_narrow(c->b, c->x[2], 0, one, one, 1), off);
}

static ir_value *reverse_sequence(onnx_call *c)
{
    ir_shape shape = onnx_shape(c, c->x[0]);
    int time = onnx_axis(c, onnx_int(c, "time_axis", 0), shape.rank);
    int batch = onnx_axis(c, onnx_int(c, "batch_axis", 1), shape.rank);
    if (time == batch)
        return onnx_invalid(c, "expected the axes of time and of the batch to differ");
    ir_value *lengths = onnx_sequence_lengths(c, c->x[1], shape.dims[batch], shape.dims[time]);
    ir_value *ends = onnx_along(c, lengths, batch, shape.rank);
    ir_value *steps = onnx_along(c, onnx_arange(c, shape.dims[time]), time, shape.rank);
    ir_value *mirrored = IR_BUILD(c->b, sub, IR_BUILD(c->b, sub, ends, onnx_i64(c, 1)), steps);
    ir_value *sources = IR_BUILD(c->b, where, IR_BUILD(c->b, lt, steps, ends), mirrored, steps);
    return ir_build(c->b, &ir_op_gather, IR_ARGS(c->x[0], ir_expand(c->b, sources, shape)),
                    IR_ATTRS(IR_INT("axis", time)));
}

const onnx_operator onnx_index_operators[] = {
    {"CenterCropPad", center_crop_pad, 2, 2},
    {"EyeLike", eye_like, 1, 1},
    {"Gather", gather, 2, 2},
    {"GatherElements", gather_elements, 2, 2},
    {"GatherND", gather_nd, 2, 2},
    {"OneHot", one_hot, 3, 3},
    {"ReverseSequence", reverse_sequence, 2, 2},
    {"Scatter", scatter_elements, 3, 3},
    {"ScatterElements", scatter_elements, 3, 3},
    {"ScatterND", scatter_nd, 3, 3},
    {"TensorScatter", tensor_scatter, 2, 3},
    {"Trilu", trilu, 1, 2},
    {0},
};
