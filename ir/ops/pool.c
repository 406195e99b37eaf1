/* Pools on [N, C, H, W]. */
#include "ir/infer.h"
#include "ir/ops/quantize.h"
#include "ir/ops/reduce.h"
#include "ir/ops/window.h"

static qcc_status yield_pooled(ir_node *n, const ir_dim size[2])
{
    const ir_type *x = ir_arg(n, 0)->type;
    ir_shape shape = {4, {x->shape.dims[0], x->shape.dims[1], size[0], size[1]}};
    ir_granularity granularity = x->granularity == IR_PER_TENSOR ? IR_PER_TENSOR : IR_PLAIN;
    return ir_yield(n, ir_quantized_type(ir_ctx(n), x->dtype, shape, granularity, 0));
}

static qcc_status fit_pool(ir_node *n, ir_window *w)
{
    const ir_attr *kernel = ir_attr_of(n, "kernel");
    RT_TRY(ir_check_window(n));
    if (kernel->count != 2)
        return ir_invalid(n, "expected 2 items in 'kernel', found %d", kernel->count);
    *w = ir_read_window(n, kernel->dims);
    return ir_fit_window(n, ir_arg_shape(n, 0)->dims + 2, ir_int_attr(n, "ceil_mode"), w);
}

static qcc_status infer_pool(ir_node *n)
{
    ir_window w;
    RT_TRY(fit_pool(n, &w));
    return yield_pooled(n, w.size);
}

static ir_window pool_window(const ir_node *n)
{
    ir_window w = ir_read_window(n, ir_attr_of(n, "kernel")->dims);
    for (int i = 0; i < 2; i++)
        w.size[i] = ir_shape_of(ir_result(n, 0))->dims[2 + i];
    return w;
}

static ir_value *slide(ir_builder *b, const ir_op *op, ir_value *x, const ir_window *w)
{
    return ir_move_axis(b, ir_build_window(b, op, IR_ARGS(ir_move_axis(b, x, 1, -1)), w), -1, 1);
}

/* Large windows that overlap share the maxima of their lines: 13 x 13 takes 26 steps, not 169. */
static bool goes_by_lines(const ir_window *w)
{
    const int64_t least_side = 5;
    for (int i = 0; i < 2; i++)
        if (w->kernel[i]->low < least_side || w->stride[i] != 1)
            return false;
    return true;
}

/* The window along one axis only, where the other has `size` pixels. */
static ir_window along(ir_context *ctx, ir_window w, int axis, ir_dim size)
{
    w.kernel[!axis] = ir_dim_const(ctx, 1);
    w.before[!axis] = w.after[!axis] = ir_dim_const(ctx, 0);
    w.size[!axis] = size;
    return w;
}

static ir_value *slide_maximum(ir_builder *b, ir_value *image, ir_window w)
{
    if (image && goes_by_lines(&w)) {
        ir_window across = along(b->graph->ctx, w, 1, ir_shape_of(image)->dims[2]);
        image = ir_cast(b, slide(b, &ir_op_window_max, image, &across), image->type->dtype);
        w = along(b->graph->ctx, w, 0, w.size[1]);
    }
    return slide(b, &ir_op_window_max, image, &w);
}

static void expand_max_pool(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    qcc_dtype dtype = x[0]->type->dtype;
    ir_value *image = x[0], *shift = NULL;
    if (dtype == QCC_I8)
        ir_shift_codes(b, QCC_U8, &image, &shift);
    image = slide_maximum(b, image, pool_window(n));
    y[0] = ir_cast(b, shift ? IR_BUILD(b, sub, image, shift) : image, dtype);
}

const ir_op ir_op_max_pool2d = {
    .name = "max_pool2d",
    .doc =
        "The greatest in each `kernel` window of x[N, C, H, W]; padding never wins." IR_WINDOW_DOC,
    .operands = {{"x", IR_FLOATS | IR_BYTES}},
    .attrs = {{"kernel", IR_ATTR_DIMS, .required = true},
              IR_WINDOW_ATTRS,
              {"ceil_mode", IR_ATTR_BOOL}},
    .role = IR_KEEPS_QPARAMS,
    .infer = infer_pool,
    .expand = expand_max_pool,
};

/* 0, step, 2 * step, ... as a row, or as a column. */
static ir_value *steps(ir_builder *b, ir_dim count, ir_dim step, bool column)
{
    ir_value *index = ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", count)));
    index = IR_BUILD(b, mul, index, ir_dim_value(b, QCC_I64, step));
    return column ? ir_reshape(b, index, (ir_shape){2, {count, ir_dim_const(b->graph->ctx, 1)}})
                  : index;
}

static ir_value *within(ir_builder *b, ir_value *x, ir_value *begin, ir_value *end)
{
    ir_value *from = IR_BUILD(b, le, begin, x);
    return IR_BUILD(b, logical_and, from, IR_BUILD(b, lt, x, end));
}

static qcc_dtype average_type(const ir_node *n)
{
    return ir_result(n, 0)->type->dtype;
}

/* How many taps of each window along an axis count, as a column. */
static ir_value *count_taps(ir_builder *b, const ir_node *n, const ir_window *w, int axis,
                            bool padding_counts)
{
    ir_context *ctx = ir_ctx(n);
    ir_dim end = ir_dim_add(ctx, w->before[axis], ir_arg_shape(n, 0)->dims[2 + axis]);
    ir_value *first =
        ir_dim_value(b, QCC_I64, padding_counts ? ir_dim_const(ctx, 0) : w->before[axis]);
    ir_value *last =
        ir_dim_value(b, QCC_I64, padding_counts ? ir_dim_add(ctx, end, w->after[axis]) : end);
    ir_value *starts = steps(b, w->size[axis], ir_dim_const(ctx, w->stride[axis]), true);
    ir_value *taps = IR_BUILD(
        b, add, starts, steps(b, w->kernel[axis], ir_dim_const(ctx, w->dilation[axis]), false));
    return ir_reduce_rows(b, IR_SUM, ir_cast(b, within(b, taps, first, last), average_type(n)));
}

/* How many taps of each window lie in the image, or with `padding_counts` in its padding too. */
static ir_value *count_window(ir_builder *b, const ir_node *n, const ir_window *w,
                              bool padding_counts)
{
    bool unpadded = true;
    for (int i = 0; i < 2; i++)
        unpadded &= ir_dim_is(w->before[i], 0) && ir_dim_is(w->after[i], 0);
    if (!ir_int_attr(n, "ceil_mode") && (unpadded || padding_counts))
        return ir_dim_value(b, average_type(n), ir_dim_product(ir_ctx(n), w->kernel, 2));
    ir_value *rows = count_taps(b, n, w, 0, padding_counts);
    return IR_BUILD(b, mul, rows, ir_move_axis(b, count_taps(b, n, w, 1, padding_counts), 0, 1));
}

static void expand_avg_pool(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_window w = pool_window(n);
    ir_value *count = count_window(b, n, &w, ir_int_attr(n, "count_include_pad"));
    ir_value *zeros = x[1] ? ir_cast(b, count_window(b, n, &w, false), QCC_I32) : NULL;
    zeros = zeros ? IR_BUILD(b, mul, zeros, x[1]) : NULL;
    ir_value *sum = slide(b, &ir_op_window_sum, x[0], &w);
    if (zeros)
        sum = ir_cast(b, IR_BUILD(b, sub, sum, zeros), QCC_F32);
    y[0] = IR_BUILD(b, div, sum, count);
}

#define AVERAGE_ATTRS                                     \
    .attrs = {{"kernel", IR_ATTR_DIMS, .required = true}, \
              IR_WINDOW_ATTRS,                            \
              {"ceil_mode", IR_ATTR_BOOL},                \
              {"count_include_pad", IR_ATTR_BOOL}}

const ir_op ir_op_avg_pool2d = {
    .name = "avg_pool2d",
    .doc = "The mean of each `kernel` window of x[N, C, H, W]. What sticks out beyond the padding "
           "in `ceil_mode` never counts." IR_WINDOW_DOC,
    .operands = {{"x", IR_FLOATS}},
    AVERAGE_ATTRS,
    .role = IR_AVERAGES,
    .infer = infer_pool,
    .expand = expand_avg_pool,
};

static qcc_status infer_avg_pool_int8(ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    ir_window w;
    RT_TRY(fit_pool(n, &w));
    RT_TRY(ir_expect_rank(n, 1, 0, 0));
    RT_TRY(ir_expect(n, "the number of codes in a sum", ir_dim_product(ctx, w.kernel, 2),
                     RT_AT_MOST, ir_dim_const(ctx, IR_MOST_CODES_SUMMED)));
    const ir_dim *x = ir_arg_shape(n, 0)->dims;
    return ir_yield_tensor(n, QCC_F32, (ir_shape){4, {x[0], x[1], w.size[0], w.size[1]}});
}

const ir_op ir_op_avg_pool2d_int8 = {
    .name = "avg_pool2d_int8",
    .doc = "`avg_pool2d` of x - zero_point: an exact sum, divided in f32.",
    .operands = {{"x", IR_U8}, {"zero_point", IR_I32}},
    AVERAGE_ATTRS,
    .infer = infer_avg_pool_int8,
    .expand = expand_avg_pool,
};

static qcc_status infer_adaptive(ir_node *n)
{
    const ir_attr *size = ir_attr_of(n, "size");
    RT_TRY(ir_expect_rank(n, 0, 4, 4));
    if (size->count != 2)
        return ir_invalid(n, "expected 2 items in 'size', found %d", size->count);
    for (int i = 0; i < 2; i++) {
        RT_TRY(ir_expect(n, "the result's size", size->dims[i], RT_AT_LEAST,
                         ir_dim_const(ir_ctx(n), 1)));
        RT_TRY(ir_expect(n, "the input's size", ir_arg_shape(n, 0)->dims[2 + i], RT_AT_LEAST,
                         ir_dim_const(ir_ctx(n), 1)));
    }
    return yield_pooled(n, size->dims);
}

/* Output o covers the inputs i with o * in < (i + 1) * out and i * out < (o + 1) * in. */
static ir_value *average_last_axis(ir_builder *b, ir_value *x, ir_dim out)
{
    if (!x)
        return NULL;
    ir_context *ctx = b->graph->ctx;
    ir_shape shape = *ir_shape_of(x), result = shape;
    qcc_dtype dtype = x->type->dtype;
    ir_dim in = shape.dims[3];
    ir_value *starts = steps(b, out, in, true);
    ir_value *gap = IR_BUILD(b, sub, starts, steps(b, in, out, false));
    ir_value *least = ir_dim_value(b, QCC_I64, ir_dim_affine(ctx, in, -1, 1));
    ir_value *covered = within(b, gap, least, ir_dim_value(b, QCC_I64, out));
    shape.dims[3] = ir_dim_const(ctx, 1);
    shape.dims[shape.rank++] = in;
    result.dims[3] = out;
    x = ir_reshape(b, x, shape);
    x = ir_reduce_rows(b, IR_SUM, IR_BUILD(b, where, covered, x, ir_scalar_like(b, x, 0)));
    x = IR_BUILD(b, div, x, ir_reduce_rows(b, IR_SUM, ir_cast(b, covered, dtype)));
    return ir_reshape(b, x, result);
}

static void expand_adaptive(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_context *ctx = ir_ctx(n);
    const ir_dim *size = ir_attr_of(n, "size")->dims, *input = ir_arg_shape(n, 0)->dims + 2;
    ir_dim kernel[2];
    int64_t stride[2];
    bool even = true;
    for (int i = 0; i < 2; i++) {
        kernel[i] = ir_dim_div(ctx, input[i], size[i]);
        stride[i] = ir_dim_is(size[i], 1) ? 1 : kernel[i]->constant;
        even &= ir_dim_mul(ctx, kernel[i], size[i]) == input[i] && stride[i] > 0;
    }
    if (even) {
        y[0] = ir_build(b, &ir_op_avg_pool2d, IR_ARGS(x[0]),
                        IR_ATTRS(IR_DIMS("kernel", 2, kernel), IR_INTS("stride", 2, stride)));
        return;
    }
    ir_value *columns = ir_move_axis(b, average_last_axis(b, x[0], size[1]), 2, 3);
    y[0] = ir_move_axis(b, average_last_axis(b, columns, size[0]), 2, 3);
}

const ir_op ir_op_adaptive_avg_pool2d = {
    .name = "adaptive_avg_pool2d",
    .doc =
        "Averages x[N, C, H, W] down to `size`, over windows that cover it as evenly as they can.",
    .operands = {{"x", IR_FLOATS}},
    .attrs = {{"size", IR_ATTR_DIMS, .required = true}},
    .role = IR_AVERAGES,
    .infer = infer_adaptive,
    .expand = expand_adaptive,
};
