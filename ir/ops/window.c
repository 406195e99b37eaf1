#include "ir/ops/window.h"

#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/ops/int16.h"
#include "ir/ops/reduce.h"
#include "runtime/sums.h"

#include <inttypes.h>
#include <math.h>

/* ---- Attributes ---- */

static qcc_status check_steps(ir_node *n, const char *name, int axes)
{
    const ir_attr *steps = ir_attr_of(n, name);
    if (steps->count != 0 && steps->count != axes)
        return ir_invalid(n, "expected %d item%s in '%s', found %d", axes, axes == 1 ? "" : "s",
                          name, steps->count);
    for (int i = 0; i < steps->count; i++)
        if (steps->ints[i] < 1 || steps->ints[i] > IR_LONGEST_WINDOW)
            return ir_invalid(n, "expected a %s from 1 to 2^20, found %" PRId64, name,
                              steps->ints[i]);
    return QCC_OK;
}

qcc_status ir_check_window_axes(ir_node *n, int axes)
{
    const ir_attr *pads = ir_attr_of(n, "pads");
    RT_TRY(ir_expect_rank(n, 0, 2 + axes, 2 + axes));
    RT_TRY(check_steps(n, "stride", axes));
    RT_TRY(check_steps(n, "dilation", axes));
    if (pads->count != 0 && pads->count != 2 * axes)
        return ir_invalid(n, "expected %d items in 'pads', found %d", 2 * axes, pads->count);
    for (int i = 0; i < pads->count; i++) {
        RT_TRY(ir_expect(n, "the padding", pads->dims[i], RT_AT_LEAST, ir_dim_const(ir_ctx(n), 0)));
        RT_TRY(ir_expect(n, "the padding", pads->dims[i], RT_AT_MOST,
                         ir_dim_const(ir_ctx(n), RT_MAX_ELEMENTS)));
    }
    return QCC_OK;
}

qcc_status ir_check_window(ir_node *n)
{
    return ir_check_window_axes(n, 2);
}

ir_window ir_read_window(const ir_node *n, const ir_dim kernel[2])
{
    const ir_attr *stride = ir_attr_of(n, "stride"), *dilation = ir_attr_of(n, "dilation");
    const ir_attr *pads = ir_attr_of(n, "pads");
    ir_dim zero = ir_dim_const(ir_ctx(n), 0);
    ir_window w = {{kernel[0], kernel[1]}};
    for (int i = 0; i < 2; i++) {
        w.stride[i] = stride->count ? stride->ints[i] : 1;
        w.dilation[i] = dilation->count ? dilation->ints[i] : 1;
        w.before[i] = pads->count ? pads->dims[i] : zero;
        w.after[i] = pads->count ? pads->dims[2 + i] : zero;
    }
    return w;
}

ir_dim ir_window_extent(ir_context *ctx, const ir_window *w, int axis)
{
    return ir_dim_affine(ctx, w->kernel[axis], w->dilation[axis], 1 - w->dilation[axis]);
}

ir_dim ir_window_reach(ir_context *ctx, const ir_window *w, int axis)
{
    ir_dim last_start = ir_dim_affine(ctx, w->size[axis], w->stride[axis], -w->stride[axis]);
    return ir_dim_add(ctx, last_start, ir_window_extent(ctx, w, axis));
}

/* How many windows start within `room` of the first. */
static ir_dim count_starts(ir_context *ctx, ir_dim room, int64_t stride)
{
    return ir_dim_div(ctx, ir_dim_affine(ctx, room, 1, stride), ir_dim_const(ctx, stride));
}

qcc_status ir_fit_window(ir_node *n, const ir_dim input[2], bool ceil_mode, ir_window *w)
{
    ir_context *ctx = ir_ctx(n);
    for (int i = 0; i < 2; i++) {
        ir_dim front = ir_dim_add(ctx, input[i], w->before[i]),
               extent = ir_window_extent(ctx, w, i);
        ir_dim padded = ir_dim_affine(ctx, ir_dim_add(ctx, front, w->after[i]), 1,
                                      ceil_mode ? w->stride[i] - 1 : 0);
        RT_TRY(ir_expect(n, "the kernel's size", w->kernel[i], RT_AT_LEAST, ir_dim_const(ctx, 1)));
        RT_TRY(ir_expect(n, "the padded input's size", padded, RT_AT_LEAST, extent));
        ir_dim room = ir_dim_sub(ctx, padded, extent);
        if (ceil_mode)
            room = ir_dim_min(ctx, room, ir_dim_affine(ctx, front, 1, -1));
        w->size[i] = count_starts(ctx, room, w->stride[i]);
    }
    return QCC_OK;
}

ir_value *ir_build_window(ir_builder *b, const ir_op *op, ir_values args, const ir_window *w)
{
    ir_dim pads[] = {w->before[0], w->before[1], w->after[0], w->after[1]};
    return ir_build(b, op, args,
                    IR_ATTRS(IR_DIMS("kernel", 2, w->kernel), IR_DIMS("size", 2, w->size),
                             IR_INTS("stride", 2, w->stride), IR_INTS("dilation", 2, w->dilation),
                             IR_DIMS("pads", 4, pads)));
}

ir_window ir_window_of(const ir_node *n)
{
    ir_window w = ir_read_window(n, ir_attr_of(n, "kernel")->dims);
    for (int i = 0; i < 2; i++)
        w.size[i] = ir_attr_of(n, "size")->dims[i];
    return w;
}

bool ir_has_small_window(const ir_node *n)
{
    enum {
        MOST_OUTPUTS = 256,
        MOST_WEIGHT_BYTES = 256 << 10,
        MOST_STEP_BYTES = 2048,
        MOST_COVERED_BYTES = 32 << 10,
        LEAST_WIDTH = 6
    };
    const ir_shape *weight = ir_arg_shape(n, 1);
    if (!ir_shape_is_static(weight) || ir_dim_is(ir_shape_count(ir_ctx(n), weight), 0))
        return false;
    ir_window w = ir_window_of(n);
    int64_t size = (int64_t)rt_dtype_size(ir_arg_dtype(n, 0)),
            pixel = weight->dims[3]->constant * size;
    int64_t outputs = weight->dims[0]->constant,
            depth = ir_dim_product(ir_ctx(n), weight->dims + 1, 3)->constant;
    if (outputs > MOST_OUTPUTS || depth > RT_SPAN || outputs * depth * size > MOST_WEIGHT_BYTES)
        return false;
    double covered = (double)pixel;
    for (int i = 0; i < 2; i++) {
        int64_t extent = (weight->dims[1 + i]->constant - 1) * w.dilation[i] + 1;
        covered *= w.stride[i] <= extent ? (double)extent : INFINITY;
    }
    bool has_whole_quads = w.dilation[1] == 1 || pixel % (int64_t)sizeof(int32_t) == 0;
    return covered <= MOST_COVERED_BYTES && w.stride[1] * pixel <= MOST_STEP_BYTES &&
           w.size[1]->high >= LEAST_WIDTH && has_whole_quads;
}

/* ---- Inference ---- */

static qcc_status yield_image(ir_node *n, ir_dim channels)
{
    const ir_attr *size = ir_attr_of(n, "size"), *kernel = ir_attr_of(n, "kernel");
    if (size->count != 2 || kernel->count != 2)
        return ir_invalid(n, "expected 2 items each in 'kernel' and 'size'");
    for (int i = 0; i < 2; i++) {
        RT_TRY(ir_expect(n, "the kernel's size", kernel->dims[i], RT_AT_LEAST,
                         ir_dim_const(ir_ctx(n), 1)));
        RT_TRY(ir_expect(n, "the kernel's size", kernel->dims[i], RT_AT_MOST,
                         ir_dim_const(ir_ctx(n), IR_LONGEST_WINDOW)));
    }
    if (ir_arg(n, 2))
        RT_TRY(ir_expect_rank(n, 2, 0, 0));
    ir_shape shape = {4, {ir_arg_shape(n, 0)->dims[0], size->dims[0], size->dims[1], channels}};
    return ir_yield_tensor(n, ir_arg_dtype(n, 0) == QCC_U8 ? QCC_I32 : ir_arg_dtype(n, 0), shape);
}

static qcc_status infer_pool(ir_node *n)
{
    RT_TRY(ir_check_window(n));
    return yield_image(n, ir_arg_shape(n, 0)->dims[3]);
}

/* The weight is [O, KH, KW, C], or [C, KH, KW, 1] in a depthwise op. */
static qcc_status infer_weighted(ir_node *n, bool depthwise)
{
    RT_TRY(ir_check_window(n));
    RT_TRY(ir_expect_rank(n, 1, 4, 4));
    const ir_dim *weight = ir_arg_shape(n, 1)->dims;
    RT_TRY(yield_image(n, weight[0]));
    for (int i = 0; i < 2; i++)
        RT_TRY(ir_expect(n, "the weight's size", weight[1 + i], RT_EQUAL,
                         ir_attr_of(n, "kernel")->dims[i]));
    if (depthwise)
        RT_TRY(ir_expect(n, "the weight's last size", weight[3], RT_EQUAL,
                         ir_dim_const(ir_ctx(n), 1)));
    return ir_expect(n, "the input's channels", ir_arg_shape(n, 0)->dims[3], RT_EQUAL,
                     weight[depthwise ? 0 : 3]);
}

static qcc_status infer_convolve(ir_node *n)
{
    return infer_weighted(n, false);
}

static qcc_status infer_depthwise(ir_node *n)
{
    return infer_weighted(n, true);
}

/* ---- Evaluation ---- */

/* What one output element is made from. */
typedef struct patch {
    const rt_tensor *x, *weight;
    int64_t taps, depth;   /* Depth is the input channels that each tap reads. */
    const int64_t *pixels; /* The offset of each tap in x, or -1 for padding. */
    int64_t first_input, first_weight, zero_point;
    bool maximum;
} patch;

static float float_at(const patch *p, int64_t tap, int64_t k, float padding)
{
    return p->pixels[tap] < 0 ? padding
                              : ((const float *)p->x->data)[p->pixels[tap] + p->first_input + k];
}

static float float_maximum(const patch *p)
{
    float most = -INFINITY;
    for (int64_t tap = 0; tap < p->taps; tap++) {
        float value = float_at(p, tap, 0, -INFINITY);
        most = value > most || isnan(value) ? value : most;
    }
    return most;
}

static float float_sum(const patch *p)
{
    const float *weight = p->weight ? (const float *)p->weight->data + p->first_weight : NULL;
    rt_sum sum = {0};
    for (int64_t tap = 0; tap < p->taps; tap++)
        for (int64_t k = 0; k < p->depth; k++) {
            float value = float_at(p, tap, k, 0), *span = rt_next_term(&sum);
            *span = weight ? fmaf(value, weight[tap * p->depth + k], *span) : *span + value;
        }
    return rt_sum_total(&sum);
}

static int32_t integer_patch(const patch *p)
{
    const uint8_t *x = p->x->data;
    const int8_t *weight = p->weight ? p->weight->data : NULL;
    uint32_t total = 0;
    for (int64_t tap = 0; tap < p->taps; tap++)
        for (int64_t k = 0; k < p->depth; k++) {
            uint32_t value = p->pixels[tap] < 0 ? (uint8_t)p->zero_point
                                                : x[p->pixels[tap] + p->first_input + k];
            if (weight)
                total += (value - (uint32_t)p->zero_point) *
                         (uint32_t)weight[p->first_weight + tap * p->depth + k];
            else
                total = !p->maximum ? total + value : value > total ? value : total;
        }
    return (int32_t)total;
}

static int32_t pair_patch(const patch *p)
{
    typedef int16_t __attribute__((may_alias)) half;
    const half *x = p->x->data, *weight = (const half *)p->weight->data + 2 * p->first_weight;
    uint32_t total = 0;
    for (int64_t tap = 0; tap < p->taps; tap++, weight += 2 * p->depth)
        for (int64_t k = 0; p->pixels[tap] >= 0 && k < 2 * p->depth; k++)
            total += (uint32_t)(x[2 * p->pixels[tap] + k] * weight[k]);
    return (int32_t)total;
}

static void locate_taps(const ir_evaluation *e, const ir_window *w, int64_t pixel, int64_t *pixels)
{
    const int64_t *in = e->args[0]->dims, *out = e->results[0]->dims;
    int64_t columns = ir_evaluate_dim(e, w->kernel[1]),
            taps = ir_evaluate_dim(e, w->kernel[0]) * columns;
    int64_t top = pixel / out[2] % out[1] * w->stride[0] - ir_evaluate_dim(e, w->before[0]);
    int64_t left = pixel % out[2] * w->stride[1] - ir_evaluate_dim(e, w->before[1]);
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t y = top + tap / columns * w->dilation[0], x = left + tap % columns * w->dilation[1];
        bool inside = y >= 0 && y < in[1] && x >= 0 && x < in[2];
        pixels[tap] = inside ? ((pixel / out[2] / out[1] * in[1] + y) * in[2] + x) * in[3] : -1;
    }
}

static qcc_status eval_window(ir_evaluation *e)
{
    ir_window w = ir_window_of(e->node);
    rt_tensor *y = ir_new_result(e, 0);
    bool mixes = e->node->op->infer == infer_convolve;
    patch p = {e->args[0], e->args[1],
               ir_evaluate_dim(e, w.kernel[0]) * ir_evaluate_dim(e, w.kernel[1])};
    int64_t *pixels = IR_ARRAY(e->arena, int64_t, p.taps);
    p.pixels = pixels;
    p.depth = mixes ? p.x->dims[3] : 1;
    p.zero_point = e->args[2] ? rt_get_integer(e->args[2], 0) : 0;
    p.maximum = e->node->op == &ir_op_window_max;
    for (int64_t i = 0; i < y->count; i++) {
        int64_t channel = i % y->dims[3];
        if (channel == 0)
            locate_taps(e, &w, i / y->dims[3], pixels);
        p.first_input = mixes ? 0 : channel;
        p.first_weight = channel * p.taps * p.depth;
        if (y->dtype == QCC_F32)
            ((float *)y->data)[i] = p.maximum ? float_maximum(&p) : float_sum(&p);
        else
            ((int32_t *)y->data)[i] = p.x->dtype == QCC_I32 ? pair_patch(&p) : integer_patch(&p);
    }
    return QCC_OK;
}

/* ---- In f64, for which there are no tiles: im2col, and then a row reduction ---- */

static ir_value *multiples(ir_builder *b, ir_dim count, int64_t step)
{
    ir_value *numbers = ir_build(b, &ir_op_arange, IR_NO_ARGS, IR_ATTRS(IR_DIM("size", count)));
    return IR_BUILD(b, mul, numbers, ir_scalar(b, QCC_I64, (double)step));
}

/* From x[N, H, W, C], the taps of each window as [N, OH, OW, KH, KW, C]. */
static ir_value *gather_taps(ir_builder *b, ir_value *x, const ir_window *w, double padding)
{
    ir_context *ctx = b->graph->ctx;
    ir_dim zero = ir_dim_const(ctx, 0), before[4] = {zero, w->before[0], w->before[1], zero};
    ir_dim after[4] = {zero, zero, zero, zero};
    for (int i = 0; i < 2; i++) {
        ir_dim end = ir_dim_add(ctx, w->before[i], ir_shape_of(x)->dims[1 + i]);
        after[1 + i] = ir_dim_max(ctx, ir_dim_sub(ctx, ir_window_reach(ctx, w, i), end), zero);
    }
    x = ir_build(b, &ir_op_pad, IR_ARGS(x, ir_scalar_like(b, x, padding)),
                 IR_ATTRS(IR_DIMS("before", 4, before), IR_DIMS("after", 4, after)));
    for (int i = 1; i >= 0; i--) {
        ir_value *starts = ir_unsqueeze(b, multiples(b, w->size[i], w->stride[i]), 1);
        ir_value *taps = IR_BUILD(b, add, starts, multiples(b, w->kernel[i], w->dilation[i]));
        x = ir_build(b, &ir_op_index_select, IR_ARGS(x, taps), IR_ATTRS(IR_INT("axis", 1 + i)));
    }
    return ir_move_axis(b, x, 3, 2);
}

static ir_value *merge_from(ir_builder *b, ir_value *x, int axis)
{
    return ir_build(b, &ir_op_flatten, IR_ARGS(x), IR_ATTRS(IR_INT("first", axis)));
}

static void expand_window(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_window w = ir_window_of(n);
    bool is_maximum = n->op == &ir_op_window_max, mixes = n->op == &ir_op_convolve;
    ir_value *taps = gather_taps(b, x[0], &w, is_maximum ? -INFINITY : 0);
    ir_value *rows = mixes ? ir_unsqueeze(b, merge_from(b, taps, 3), 3)
                           : merge_from(b, ir_move_axis(b, taps, 5, 3), 4);
    y[0] = x[1] ? ir_dot_rows(b, rows, merge_from(b, x[1], 1))
                : ir_reduce_axes(b, is_maximum ? &ir_op_amax : &ir_op_sum, rows, 1U << 4, false);
}

#define PRIMITIVE_ATTRS                          \
    {{"kernel", IR_ATTR_DIMS, .required = true}, \
     {"size", IR_ATTR_DIMS, .required = true},   \
     IR_WINDOW_ATTRS}

/* A CPU's tiles take four pairs at a time. */
static bool has_ragged_pairs(const ir_node *n)
{
    ir_context *ctx = ir_ctx(n);
    return !ir_dim_is(
        ir_dim_mod(ctx, ir_arg_shape(n, 0)->dims[3], ir_dim_const(ctx, IR_CHANNEL_UNIT16 / 2)), 0);
}

const ir_op ir_op_convolve_int16 = {
    .name = "convolve_int16",
    .doc = "`convolve` where each element is a pair of signed 16-bit codes, and meets the same "
           "half of the weight's. The sum wraps. The result is [N, size, channels].",
    .operands = {{"x", IR_I32, IR_MATRIX}, {"weight", IR_I32, IR_DENSE}},
    .attrs = PRIMITIVE_ATTRS,
    .traits = IR_CONTRACTION | IR_INTERNAL,
    .infer = infer_convolve,
    .expand = ir_convolve_by_bytes,
    .expands = has_ragged_pairs,
    .eval = eval_window,
};

#define WINDOW_OP(op, text, inference, more_traits, ...)                              \
    const ir_op ir_op_##op = {.name = #op,                                            \
                              .doc = text " The result is [N, size, channels].",      \
                              .operands = {__VA_ARGS__},                              \
                              .attrs = PRIMITIVE_ATTRS,                               \
                              .traits = IR_CONTRACTION | IR_INTERNAL | (more_traits), \
                              .infer = (inference),                                   \
                              .expand = expand_window,                                \
                              .expands = ir_is_f64,                                   \
                              .eval = eval_window}

WINDOW_OP(convolve, "Convolves x[N, H, W, C] with weight[O, KH, KW, C], summing in that order.",
          infer_convolve, 0, {"x", IR_FLOATS, IR_MATRIX},
          {"weight", IR_FLOATS, IR_SAME | IR_DENSE});
WINDOW_OP(convolve_int8, "`convolve` on x - zero_point, exactly, in i32. The zero point is a code.",
          infer_convolve, IR_QUANTIZED, {"x", IR_U8, IR_MATRIX}, {"weight", IR_I8, IR_DENSE},
          {"zero_point", IR_I32});
WINDOW_OP(depthwise, "Convolves each channel of x[N, H, W, C] with its own weight[C, KH, KW, 1].",
          infer_depthwise, 0, {"x", IR_FLOATS, IR_MATRIX},
          {"weight", IR_FLOATS, IR_SAME | IR_DENSE});
WINDOW_OP(depthwise_int8,
          "`depthwise` on x - zero_point, exactly, in i32. The zero point is a code.",
          infer_depthwise, IR_QUANTIZED, {"x", IR_U8, IR_MATRIX}, {"weight", IR_I8, IR_DENSE},
          {"zero_point", IR_I32});
WINDOW_OP(window_sum, "The sum of each window of x[N, H, W, C]; i32 for u8.", infer_pool, 0,
          {"x", IR_FLOATS | IR_U8, IR_MATRIX});
WINDOW_OP(window_max, "The greatest in each window of x[N, H, W, C], or NaN; i32 for u8.",
          infer_pool, 0, {"x", IR_FLOATS | IR_U8, IR_MATRIX});
