/* Convolutions and pools. */
#include "frontend/onnx/export/rules.h"
#include "ir/ops/window.h"

#include <math.h>

static const int64_t TO_CHANNELS_LAST[] = {0, 2, 3, 1}, TO_CHANNELS_FIRST[] = {0, 3, 1, 2};

/* ---- Attributes ---- */

static bool is_fixed_padding(const ir_window *w, const int64_t most[2])
{
    for (int i = 0; i < 4; i++) {
        ir_dim amount = i < 2 ? w->before[i] : w->after[i - 2];
        if (!ir_dim_is_const(amount) || amount->constant < 0 || amount->constant > most[i % 2])
            return false;
    }
    return true;
}

static bool has_fixed_kernel(const ir_window *w)
{
    return ir_dim_is_const(w->kernel[0]) && ir_dim_is_const(w->kernel[1]);
}

/* An operator with the attributes of a fixed window, and up to two more. */
static export_edge *slide(export_draft *d, const char *op, export_edges inputs, const ir_window *w,
                          export_attrs more)
{
    int64_t kernel[] = {w->kernel[0]->constant, w->kernel[1]->constant};
    int64_t pads[] = {w->before[0]->constant, w->before[1]->constant, w->after[0]->constant,
                      w->after[1]->constant};
    export_attr attrs[6] = {EXPORT_INTS("kernel_shape", 2, kernel), EXPORT_INTS("pads", 4, pads),
                            EXPORT_INTS("strides", 2, w->stride),
                            EXPORT_INTS("dilations", 2, w->dilation)};
    for (int i = 0; i < more.count; i++)
        attrs[4 + i] = more.items[i];
    return export_one(d, op, inputs, (export_attrs){4 + more.count, attrs});
}

/* Moves the window's padding into a Pad, which takes any amounts. */
static export_edge *padded(export_draft *d, export_edge *x, ir_window *w, export_edge *value)
{
    ir_dim zero = ir_dim_const(d->ctx, 0);
    ir_dim amounts[] = {zero, zero, w->before[0], w->before[1],
                        zero, zero, w->after[0],  w->after[1]};
    if (is_fixed_padding(w, (int64_t[]){0, 0}))
        return x;
    w->before[0] = w->before[1] = w->after[0] = w->after[1] = zero;
    return EXPORT(d, "Pad", x, export_sizes(d, RT_COUNT(amounts), amounts), value);
}

/* ---- The ops that models use, on [N, C, H, W] ---- */

static export_edge *convolved(export_call *c, export_edge *x, export_edge *weight, ir_window *w,
                              int64_t groups)
{
    export_draft *d = c->d;
    bool is_float = ir_arg_dtype(c->n, 0) == QCC_F32;
    export_edge *zero_point = is_float ? NULL : export_cast(d, c->x[2], QCC_I32, QCC_U8);
    if (!is_fixed_padding(w, (int64_t[]){INT32_MAX, INT32_MAX}))
        x = padded(d, x, w, zero_point);
    export_attrs attrs = EXPORT_ATTRS(EXPORT_INT("group", groups));
    if (is_float)
        return slide(d, "Conv", EXPORT_IN(x, weight, c->x[2]), w, attrs);
    weight = export_unsigned(d, weight);
    return slide(d, "ConvInteger", EXPORT_IN(x, weight, zero_point, export_integer(d, QCC_U8, 128)),
                 w, attrs);
}

static export_edge *conv(export_call *c)
{
    ir_window w = ir_read_window(c->n, ir_arg_shape(c->n, 1)->dims + 2);
    return convolved(c, c->x[0], c->x[1], &w, ir_int_attr(c->n, "groups"));
}

static export_edge *conv_transpose(export_call *c)
{
    ir_window w = ir_read_window(c->n, ir_arg_shape(c->n, 1)->dims + 2);
    const ir_attr *extra = ir_attr_of(c->n, "output_padding");
    const int64_t *padding = extra->count ? extra->ints : (const int64_t[]){0, 0};
    if (!is_fixed_padding(&w, (int64_t[]){INT32_MAX, INT32_MAX}) || padding[0] >= w.stride[0] ||
        padding[1] >= w.stride[1])
        return NULL;
    return slide(c->d, "ConvTranspose", EXPORT_IN(c->x[0], c->x[1], c->x[2]), &w,
                 EXPORT_ATTRS(EXPORT_INT("group", ir_int_attr(c->n, "groups")),
                              EXPORT_INTS("output_padding", 2, padding)));
}

/* Runtimes disagree on a last window that would start in the padding. Only one that reaches less
 * far than its stride and that padding can. */
static bool is_usual_pool(const export_call *c, const ir_window *w)
{
    if (!has_fixed_kernel(w) ||
        !is_fixed_padding(w, (int64_t[]){w->kernel[0]->constant - 1, w->kernel[1]->constant - 1}))
        return false;
    for (int i = 0; i < 2 && ir_int_attr(c->n, "ceil_mode"); i++)
        if (ir_window_extent(c->d->ctx, w, i)->constant < w->stride[i] + w->after[i]->constant)
            return false;
    return true;
}

static bool is_global_pool(const export_call *c, const ir_window *w)
{
    const ir_dim *image = ir_arg_shape(c->n, 0)->dims + 2;
    return w->kernel[0] == image[0] && w->kernel[1] == image[1] &&
           is_fixed_padding(w, (int64_t[]){0, 0});
}

static export_edge *max_pool(export_call *c)
{
    ir_window w = ir_read_window(c->n, ir_attr_of(c->n, "kernel")->dims);
    if (!is_usual_pool(c, &w))
        return NULL;
    return slide(c->d, "MaxPool", EXPORT_IN(c->x[0]), &w,
                 EXPORT_ATTRS(EXPORT_INT("ceil_mode", ir_int_attr(c->n, "ceil_mode"))));
}

static export_edge *avg_pool(export_call *c)
{
    export_draft *d = c->d;
    ir_window w = ir_read_window(c->n, ir_attr_of(c->n, "kernel")->dims);
    export_edge *x = export_cast(d, c->x[0], ir_arg_dtype(c->n, 0), QCC_F32);
    if (c->x[1])
        x = EXPORT(d, "Sub", x, export_cast(d, c->x[1], QCC_I32, QCC_F32));
    if (is_global_pool(c, &w))
        return EXPORT(d, "GlobalAveragePool", x);
    int64_t ceil_mode = ir_int_attr(c->n, "ceil_mode");
    int64_t counts_padding = ir_int_attr(c->n, "count_include_pad");
    if (!is_usual_pool(c, &w) || (ceil_mode && counts_padding))
        return NULL;
    return slide(d, "AveragePool", EXPORT_IN(x), &w,
                 EXPORT_ATTRS(EXPORT_INT("ceil_mode", ceil_mode),
                              EXPORT_INT("count_include_pad", counts_padding)));
}

/* ---- What the others expand to, on [N, H, W, C] ---- */

/* With the padding at the end that gives just the result's size. */
static ir_window fitted_window(const export_call *c)
{
    ir_context *ctx = c->d->ctx;
    ir_window w = ir_window_of(c->n);
    for (int i = 0; i < 2; i++) {
        ir_dim last = ir_dim_affine(ctx, w.size[i], w.stride[i], -w.stride[i]);
        ir_dim end = ir_dim_add(ctx, w.before[i], ir_arg_shape(c->n, 0)->dims[1 + i]);
        w.after[i] = ir_dim_sub(ctx, ir_dim_add(ctx, last, ir_window_extent(ctx, &w, i)), end);
    }
    return w;
}

static export_edge *convolve(export_call *c)
{
    export_draft *d = c->d;
    ir_window w = fitted_window(c);
    ir_dim channels = ir_arg_shape(c->n, 1)->dims[0];
    bool is_depthwise = c->n->op == &ir_op_depthwise || c->n->op == &ir_op_depthwise_int8;
    if (!has_fixed_kernel(&w) || (is_depthwise && !ir_dim_is_const(channels)))
        return NULL;
    export_edge *x = export_permuted(d, c->x[0], 4, TO_CHANNELS_FIRST);
    export_edge *weight = export_permuted(d, c->x[1], 4, TO_CHANNELS_FIRST);
    x = convolved(c, x, weight, &w, is_depthwise ? channels->constant : 1);
    return export_permuted(d, x, 4, TO_CHANNELS_LAST);
}

/* A window whose size is not fixed has to cover its whole axis. */
static export_edge *pool(export_call *c)
{
    export_draft *d = c->d;
    ir_window w = fitted_window(c);
    bool sums = c->n->op == &ir_op_window_sum;
    qcc_dtype dtype = ir_arg_dtype(c->n, 0);
    export_edge *x = export_cast(d, c->x[0], dtype, QCC_F32);
    x = export_permuted(d, x, 4, TO_CHANNELS_FIRST);
    x = padded(d, x, &w, export_scalar(d, QCC_F32, sums || dtype == QCC_U8 ? 0 : -INFINITY));
    for (int i = 0; i < 2; i++) {
        if (ir_dim_is_const(w.kernel[i]))
            continue;
        if (!ir_dim_is(w.size[i], 1) || w.dilation[i] != 1)
            return NULL;
        x = export_reduced(c, sums ? "ReduceSum" : "ReduceMax", EXPORT_IN(x, export_int(d, 2 + i)),
                           EXPORT_NO_ATTRS);
        w.kernel[i] = ir_dim_const(d->ctx, 1);
    }
    x = slide(d, sums ? "AveragePool" : "MaxPool", EXPORT_IN(x), &w, EXPORT_NO_ATTRS);
    double taps = (double)w.kernel[0]->constant * (double)w.kernel[1]->constant;
    x = sums ? EXPORT(d, "Mul", x, export_scalar(d, QCC_F32, taps)) : x;
    x = export_permuted(d, x, 4, TO_CHANNELS_LAST);
    return dtype == QCC_F32 ? x : export_cast(d, EXPORT(d, "Round", x), QCC_F32, QCC_I32);
}

/* Runtimes have few of these in f64, which is therefore written as its expansion. */
const export_rule export_window_rules[] = {
    {&ir_op_conv2d, conv, .dtypes = IR_F32},
    {&ir_op_conv2d_int8, conv},
    {&ir_op_conv_transpose2d, conv_transpose, .dtypes = IR_F32},
    {&ir_op_max_pool2d, max_pool},
    {&ir_op_avg_pool2d, avg_pool, .dtypes = IR_F32},
    {&ir_op_avg_pool2d_int8, avg_pool},
    {&ir_op_convolve, convolve, .dtypes = IR_F32},
    {&ir_op_convolve_int8, convolve},
    {&ir_op_depthwise, convolve, .dtypes = IR_F32},
    {&ir_op_depthwise_int8, convolve},
    {&ir_op_window_sum, pool, .dtypes = IR_F32 | IR_U8},
    {&ir_op_window_max, pool, .dtypes = IR_F32 | IR_U8},
    {0},
};
