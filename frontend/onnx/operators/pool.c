/* Pools. One of three axes takes height and width first, and then depth. */
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/window.h"
#include "ir/ops/reduce.h"

static ir_value *pool_2d(onnx_call *c, ir_value *x, const onnx_span *height, const onnx_span *width,
                         bool ceil_mode)
{
    const ir_dim kernel[] = {height->kernel, width->kernel};
    const ir_attr more[] = {IR_DIMS("kernel", 2, kernel), IR_INT("ceil_mode", ceil_mode),
                            IR_INT("count_include_pad", onnx_int(c, "count_include_pad", 0) != 0)};
    int count = c->op == &ir_op_avg_pool2d ? 3 : 2;
    return ir_build(c->b, c->op, IR_ARGS(x),
                    onnx_window_attrs(c, height, width, (ir_attrs){count, more}));
}

static ir_value *pool_3d(onnx_call *c, const onnx_window *w, bool ceil_mode)
{
    ir_shape x = onnx_shape(c, c->x[0]);
    ir_dim planes = ir_dim_mul(c->ctx, x.dims[1], x.dims[2]);
    ir_value *y = ir_reshape(c->b, c->x[0], ONNX_SHAPE(x.dims[0], planes, x.dims[3], x.dims[4]));
    y = pool_2d(c, y, &w->spans[ONNX_HEIGHT], &w->spans[ONNX_WIDTH], ceil_mode);
    x.dims[3] = onnx_dim(c, y, 2);
    x.dims[4] = onnx_dim(c, y, 3);
    ir_dim area = ir_dim_mul(c->ctx, x.dims[3], x.dims[4]);
    y = ir_reshape(c->b, y, ONNX_SHAPE(x.dims[0], x.dims[1], x.dims[2], area));
    onnx_span unit = onnx_unit_span(c);
    y = pool_2d(c, y, &w->spans[ONNX_DEPTH], &unit, ceil_mode);
    x.dims[2] = onnx_dim(c, y, 2);
    return ir_reshape(c->b, y, x);
}

/* ---- Where the maxima are ---- */

static ir_value *times(onnx_call *c, ir_value *x, ir_dim factor)
{
    return IR_BUILD(c->b, mul, x, ir_dim_value(c->b, QCC_I64, factor));
}

/* The input position of each window and tap along an axis, as [windows, taps]. */
static ir_value *tap_positions(onnx_call *c, const onnx_span *s, ir_dim windows)
{
    ir_value *starts = times(c, onnx_arange(c, windows), onnx_size(c, s->stride));
    starts = IR_BUILD(c->b, sub, starts, ir_dim_value(c->b, QCC_I64, s->before));
    starts = onnx_unsqueeze(c, starts, 1);
    return IR_BUILD(c->b, add, starts,
                    times(c, onnx_arange(c, s->kernel), onnx_size(c, s->dilation)));
}

/* The first position within its channel at which each window has its maximum `y`. Each spatial
 * axis is split in two, for the windows and their taps. */
static ir_value *first_maxima(onnx_call *c, const onnx_window *w, ir_value *y)
{
    ir_value *taps = c->x[0], *offsets = ir_scalar(c->b, QCC_I64, 0);
    ir_value *inside = ir_scalar(c->b, QCC_BOOL, 1), *zero = offsets;
    unsigned tap_axes = 0;
    for (int i = w->first, axis = 2; i < ONNX_MOST_SPATIAL; i++, axis += 2) {
        const onnx_span *s = &w->spans[i];
        ir_value *positions = tap_positions(c, s, onnx_dim(c, y, axis));
        ir_value *last = ir_dim_value(c->b, QCC_I64, ir_dim_affine(c->ctx, s->input, 1, -1));
        ir_value *clamped = IR_BUILD(c->b, clamp, positions, zero, last);
        taps = onnx_select(c, taps, clamped, axis);
        y = onnx_unsqueeze(c, y, axis + 1);
        offsets = onnx_unsqueeze(c, onnx_unsqueeze(c, times(c, offsets, s->input), -1), -1);
        offsets = IR_BUILD(c->b, add, offsets, clamped);
        inside = onnx_unsqueeze(c, onnx_unsqueeze(c, inside, -1), -1);
        inside = IR_BUILD(c->b, logical_and, inside, IR_BUILD(c->b, eq, clamped, positions));
        tap_axes |= 1U << (axis + 1);
    }
    ir_value *found = IR_BUILD(c->b, logical_not, IR_BUILD(c->b, lt, taps, y));
    found = IR_BUILD(c->b, logical_and, found, inside);
    offsets = IR_BUILD(c->b, where, found, offsets, ir_scalar(c->b, QCC_I64, RT_MAX_ELEMENTS));
    return ir_reduce_axes(c->b, &ir_op_amin, offsets, tap_axes, false);
}

static ir_value *column_major(onnx_call *c, const onnx_window *w, ir_value *offsets)
{
    ir_value *reversed = ir_scalar(c->b, QCC_I64, 0);
    for (int i = ONNX_MOST_SPATIAL - 1; i >= w->first; i--) {
        ir_value *size = ir_dim_value(c->b, QCC_I64, w->spans[i].input);
        reversed = IR_BUILD(c->b, mul, reversed, size);
        reversed = IR_BUILD(c->b, add, reversed, IR_BUILD(c->b, fmod, offsets, size));
        offsets = IR_BUILD(c->b, div, offsets, size);
    }
    return reversed;
}

static ir_value *indices_of_maxima(onnx_call *c, const onnx_window *w, ir_value *y)
{
    ir_value *offsets = first_maxima(c, w, y);
    offsets = onnx_int(c, "storage_order", 0) ? column_major(c, w, offsets) : offsets;
    ir_shape x = onnx_shape(c, c->x[0]), channels = onnx_shape_from(c, x.dims, 2);
    channels.rank = x.rank;
    ir_value *starts =
        ir_reshape(c->b, onnx_arange(c, ir_dim_product(c->ctx, x.dims, 2)), channels);
    starts = times(c, starts, ir_dim_product(c->ctx, x.dims + 2, x.rank - 2));
    return IR_BUILD(c->b, add, starts, offsets);
}

/* ---- Operators ---- */

static ir_value *pool(onnx_call *c)
{
    onnx_window w = onnx_read_window(c, NULL);
    onnx_pad_window(c, &w);
    if (!onnx_ok(c))
        return NULL;
    bool ceil_mode = onnx_int(c, "ceil_mode", 0) && w.auto_pad == ONNX_NOTSET;
    ir_value *y = w.first == ONNX_DEPTH
                      ? pool_3d(c, &w, ceil_mode)
                      : pool_2d(c, onnx_as_image(c, c->x[0]), &w.spans[ONNX_HEIGHT],
                                &w.spans[ONNX_WIDTH], ceil_mode);
    y = w.first == ONNX_WIDTH ? onnx_squeeze(c, y, 2) : y;
    if (c->op == &ir_op_max_pool2d && onnx_wants(c, 1))
        c->y[1] = indices_of_maxima(c, &w, y);
    return y;
}

static ir_value *global_pool(onnx_call *c)
{
    onnx_expect_rank(c, 0, 2, QCC_MAX_RANK);
    return ir_reduce_axes(c->b, c->op, c->x[0], ~0U << 2, true);
}

const onnx_operator onnx_pool_operators[] = {
    {"AveragePool", pool, 1, 1, &ir_op_avg_pool2d},
    {"GlobalAveragePool", global_pool, 1, 1, &ir_op_mean},
    {"GlobalMaxPool", global_pool, 1, 1, &ir_op_amax},
    {"MaxPool", pool, 1, 1, &ir_op_max_pool2d},
    {0},
};
