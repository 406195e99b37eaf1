/* Pools. One of three axes takes height and width first, and then depth. */
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/window.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/ops/reduce.h"

typedef struct pooling {
    bool ceil_mode, counts_padding;
} pooling;

static ir_value *pool_2d(onnx_call *c, ir_value *x, const onnx_span *height, const onnx_span *width,
                         pooling rules)
{
    const ir_dim kernel[] = {height->kernel, width->kernel};
    const ir_attr more[] = {IR_DIMS("kernel", 2, kernel), IR_INT("ceil_mode", rules.ceil_mode),
                            IR_INT("count_include_pad", rules.counts_padding)};
    int count = c->op == &ir_op_avg_pool2d ? 3 : 2;
    return ir_build(c->b, c->op, IR_ARGS(x),
                    onnx_window_attrs(c, height, width, (ir_attrs){count, more}));
}

static ir_value *pool_3d(onnx_call *c, const onnx_window *w, pooling rules)
{
    ir_shape x = onnx_shape(c, c->x[0]);
    ir_dim planes = ir_dim_mul(c->ctx, x.dims[1], x.dims[2]);
    ir_value *y = ir_reshape(c->b, c->x[0], ONNX_SHAPE(x.dims[0], planes, x.dims[3], x.dims[4]));
    y = pool_2d(c, y, &w->spans[ONNX_HEIGHT], &w->spans[ONNX_WIDTH], rules);
    x.dims[3] = onnx_dim(c, y, 2);
    x.dims[4] = onnx_dim(c, y, 3);
    ir_dim area = ir_dim_mul(c->ctx, x.dims[3], x.dims[4]);
    y = ir_reshape(c->b, y, ONNX_SHAPE(x.dims[0], x.dims[1], x.dims[2], area));
    onnx_span unit = onnx_unit_span(c);
    y = pool_2d(c, y, &w->spans[ONNX_DEPTH], &unit, rules);
    x.dims[2] = onnx_dim(c, y, 2);
    return ir_reshape(c->b, y, x);
}

static ir_value *pool_by(onnx_call *c, const onnx_window *w, pooling rules)
{
    if (!onnx_ok(c) || w->first == ONNX_DEPTH)
        return onnx_ok(c) ? pool_3d(c, w, rules) : NULL;
    ir_value *image = onnx_as_image(c, c->x[0]);
    ir_value *y = pool_2d(c, image, &w->spans[ONNX_HEIGHT], &w->spans[ONNX_WIDTH], rules);
    return w->first == ONNX_WIDTH ? onnx_squeeze(c, y, 2) : y;
}

/* ---- Where the maxima are ---- */

static ir_value *times(onnx_call *c, ir_value *x, ir_dim factor)
{
    return IR_BUILD(c->b, mul, x, ir_dim_value(c->b, QCC_I64, factor));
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
        ir_value *positions = onnx_tap_positions(c, s, onnx_dim(c, y, axis));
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

static bool rounds_up(onnx_call *c, const onnx_window *w)
{
    return onnx_int(c, "ceil_mode", 0) && w->auto_pad == ONNX_NOTSET;
}

static ir_value *pool(onnx_call *c)
{
    onnx_window w = onnx_read_window(c, NULL);
    onnx_pad_window(c, &w);
    if (!onnx_ok(c))
        return NULL;
    ir_value *y = pool_by(c, &w, (pooling){rounds_up(c, &w), onnx_int(c, "count_include_pad", 0)});
    if (c->op == &ir_op_max_pool2d && onnx_wants(c, 1))
        c->y[1] = indices_of_maxima(c, &w, y);
    return y;
}

static ir_value *global_pool(onnx_call *c)
{
    onnx_expect_rank(c, 0, 2, QCC_MAX_RANK);
    return ir_reduce_axes(c->b, c->op, c->x[0], ~0U << 2, true);
}

static ir_value *to_the_p(onnx_call *c, ir_value *x)
{
    int64_t p = onnx_count(c, "p", 2);
    x = IR_BUILD(c->b, abs, x);
    return p == 2 ? IR_BUILD(c->b, mul, x, x) : IR_BUILD_WITH(c->b, pow, x, (double)p);
}

static ir_value *pth_root(onnx_call *c, ir_value *x)
{
    int64_t p = onnx_count(c, "p", 2);
    return p == 2 ? IR_BUILD(c->b, sqrt, x) : IR_BUILD_WITH(c->b, pow, x, 1 / (double)p);
}

/* A window's sum is its mean times its size, so long as it lies wholly within the padding. More
 * padding therefore stands in for `ceil_mode`. */
static ir_value *lp_pool(onnx_call *c)
{
    onnx_window w = onnx_read_window(c, NULL);
    onnx_pad_window(c, &w);
    double size = 1;
    for (onnx_span *s = w.spans; s < w.spans + ONNX_MOST_SPATIAL; s++) {
        ir_dim more = ir_dim_affine(c->ctx, s->after, 1, s->stride - 1);
        ir_dim most = ir_dim_affine(c->ctx, onnx_extent_of(c, s), 1, -1);
        s->after = rounds_up(c, &w) ? ir_dim_min(c->ctx, more, most) : s->after;
        size *= (double)s->kernel->constant;
    }
    c->x[0] = to_the_p(c, c->x[0]);
    return pth_root(c, onnx_scale(c, pool_by(c, &w, (pooling){.counts_padding = true}), size));
}

static ir_value *global_lp_pool(onnx_call *c)
{
    c->x[0] = to_the_p(c, c->x[0]);
    return pth_root(c, global_pool(c));
}

static ir_shape unpooled_shape(onnx_call *c)
{
    ir_shape shape = onnx_shape(c, c->x[0]);
    if (c->x[2]) {
        onnx_list given = onnx_bound_sizes(c, 2, "output_shape", shape.rank);
        return onnx_shape_from(c, given.items, given.count);
    }
    onnx_required(c, "kernel_shape", ONNX_INTS);
    for (int i = 0, count = shape.rank - 2; i < count; i++) {
        onnx_span s = onnx_read_span(c, shape.dims[2 + i], NULL, count, i);
        int64_t last = onnx_window_item(c, "kernel_shape", count, i, 1) - s.before->constant -
                       s.after->constant;
        shape.dims[2 + i] = ir_dim_affine(c->ctx, s.input, s.stride, last - s.stride);
    }
    return shape;
}

static ir_value *max_unpool(onnx_call *c)
{
    ir_shape shape = unpooled_shape(c);
    ir_value *zeros = onnx_like(c, c->x[0], 0);
    zeros = ir_expand(c->b, zeros, ONNX_SHAPE(ir_shape_count(c->ctx, &shape)));
    ir_value *places = onnx_unsqueeze(c, onnx_merge_from(c, c->x[1], 0), 1);
    ir_value *y = IR_BUILD(c->b, scatter_nd, zeros, places, onnx_merge_from(c, c->x[0], 0));
    return ir_reshape(c->b, y, shape);
}

const onnx_operator onnx_pool_operators[] = {
    {"AveragePool", pool, 1, 1, &ir_op_avg_pool2d},
    {"GlobalAveragePool", global_pool, 1, 1, &ir_op_mean},
    {"GlobalLpPool", global_lp_pool, 1, 1, &ir_op_sum},
    {"GlobalMaxPool", global_pool, 1, 1, &ir_op_amax},
    {"LpPool", lp_pool, 1, 1, &ir_op_avg_pool2d},
    {"MaxPool", pool, 1, 1, &ir_op_max_pool2d},
    {"MaxUnpool", max_unpool, 2, 3},
    {0},
};
