#include "frontend/onnx/operators/window.h"

#include "frontend/onnx/operators/pieces.h"

#include <inttypes.h>

onnx_span onnx_unit_span(onnx_call *c)
{
    ir_dim zero = onnx_size(c, 0), one = onnx_size(c, 1);
    return (onnx_span){
        .input = one, .kernel = one, .before = zero, .after = zero, .stride = 1, .dilation = 1};
}

int64_t onnx_window_item(onnx_call *c, const char *name, int count, int index, int64_t least)
{
    onnx_list list = onnx_exactly(c, -1, name, count);
    int64_t value = list.given ? list.items[index]->constant : least;
    if (value >= least && value <= INT32_MAX)
        return value;
    onnx_invalid(c, "expected %" PRId64 " to 2^31 in '%s', found %" PRId64, least, name, value);
    return least;
}

onnx_span onnx_read_span(onnx_call *c, ir_dim input, ir_dim kernel, int count, int i)
{
    onnx_span span = {input, kernel};
    span.before = onnx_size(c, onnx_window_item(c, "pads", 2 * count, i, 0));
    span.after = onnx_size(c, onnx_window_item(c, "pads", 2 * count, count + i, 0));
    span.stride = onnx_window_item(c, "strides", count, i, 1);
    span.dilation = onnx_window_item(c, "dilations", count, i, 1);
    return span;
}

static onnx_span read_span(onnx_call *c, const ir_value *weight, int count, int i)
{
    ir_dim declared = onnx_size(c, onnx_window_item(c, "kernel_shape", count, i, 1));
    ir_dim kernel = weight ? onnx_dim(c, weight, 2 + i) : declared;
    if (onnx_has(c, "kernel_shape") && kernel != declared)
        onnx_invalid(c, "expected 'kernel_shape' to be the weight's");
    return onnx_read_span(c, onnx_dim(c, c->x[0], 2 + i), kernel, count, i);
}

onnx_window onnx_read_window(onnx_call *c, const ir_value *weight)
{
    onnx_expect_rank(c, 0, 3, 2 + ONNX_MOST_SPATIAL);
    if (weight)
        onnx_expect_rank(c, 1, onnx_rank(c->x[0]), onnx_rank(c->x[0]));
    else
        onnx_required(c, "kernel_shape", ONNX_INTS);
    int count = onnx_ok(c) ? onnx_rank(c->x[0]) - 2 : 0;
    onnx_window w = {ONNX_MOST_SPATIAL - count};
    for (int i = 0; i < ONNX_MOST_SPATIAL; i++)
        w.spans[i] = i < w.first ? onnx_unit_span(c) : read_span(c, weight, count, i - w.first);
    if (!onnx_says(c, "auto_pad", ""))
        w.auto_pad = ONNX_CHOICE(c, "auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID");
    for (int i = 0; i < ONNX_MOST_SPATIAL && w.auto_pad == ONNX_VALID; i++)
        w.spans[i].before = w.spans[i].after = onnx_size(c, 0);
    return w;
}

ir_dim onnx_extent_of(onnx_call *c, const onnx_span *span)
{
    return ir_dim_affine(c->ctx, span->kernel, span->dilation, 1 - span->dilation);
}

ir_value *onnx_tap_positions(onnx_call *c, const onnx_span *s, ir_dim windows)
{
    ir_value *starts = IR_BUILD_WITH(c->b, mul, onnx_arange(c, windows), (double)s->stride);
    starts = IR_BUILD(c->b, sub, starts, ir_dim_value(c->b, QCC_I64, s->before));
    ir_value *taps = IR_BUILD_WITH(c->b, mul, onnx_arange(c, s->kernel), (double)s->dilation);
    return IR_BUILD(c->b, add, onnx_unsqueeze(c, starts, 1), taps);
}

/* For a named size the end gets more padding than any window reads, so that the result's size
 * is plainly the input's over the stride. */
void onnx_pad_window(onnx_call *c, onnx_window *w)
{
    if (w->auto_pad != ONNX_SAME_UPPER && w->auto_pad != ONNX_SAME_LOWER)
        return;
    for (onnx_span *s = w->spans; s < w->spans + ONNX_MOST_SPATIAL; s++) {
        ir_dim most = ir_dim_affine(c->ctx, onnx_extent_of(c, s), 1, -1);
        ir_dim last = ir_dim_affine(c->ctx, s->input, 1, -1);
        ir_dim total = ir_dim_sub(c->ctx, most, ir_dim_mod(c->ctx, last, onnx_size(c, s->stride)));
        total = ir_dim_max(c->ctx, total, onnx_size(c, 0));
        ir_dim rounded = ir_dim_affine(c->ctx, total, 1, w->auto_pad == ONNX_SAME_LOWER);
        s->before = ir_dim_div(c->ctx, rounded, onnx_size(c, 2));
        s->after = ir_dim_sub(c->ctx, ir_dim_is_const(s->input) ? total : most, s->before);
    }
}

static bool is_padded(const onnx_span *span)
{
    return !ir_dim_is(span->before, 0) || !ir_dim_is(span->after, 0);
}

ir_attrs onnx_window_attrs(onnx_call *c, const onnx_span *height, const onnx_span *width,
                           ir_attrs more)
{
    const int64_t steps[] = {height->stride, width->stride, height->dilation, width->dilation};
    const ir_dim pads[] = {height->before, width->before, height->after, width->after};
    const int64_t *lasting = ir_copy(c->arena, steps, RT_COUNT(steps), sizeof *steps);
    ir_attr *attrs = IR_ARRAY(c->arena, ir_attr, IR_MAX_ATTRS);
    int count = 0;
    if (steps[0] * steps[1] > 1)
        attrs[count++] = (ir_attr)IR_INTS("stride", 2, lasting);
    if (steps[2] * steps[3] > 1)
        attrs[count++] = (ir_attr)IR_INTS("dilation", 2, lasting + 2);
    if (is_padded(height) || is_padded(width))
        attrs[count++] =
            (ir_attr)IR_DIMS("pads", 4, ir_copy(c->arena, (const void *)pads, 4, sizeof(ir_dim)));
    for (int i = 0; i < more.count; i++)
        attrs[count++] = more.items[i];
    return (ir_attrs){count, attrs};
}

static ir_value *with_height(onnx_call *c, ir_value *x)
{
    return onnx_fold(c->importer, onnx_unsqueeze(c, x, 2));
}

ir_value *onnx_as_image(onnx_call *c, ir_value *x)
{
    if (onnx_rank(x) != 3)
        return x;
    const ir_node *n = ir_producer(x, &ir_op_dequantize);
    if (!n || onnx_rank(ir_arg(n, 1)) > 1 || ir_int_attr(n, "axis") > 1)
        return with_height(c, x);
    return ir_build(c->b, &ir_op_dequantize,
                    IR_ARGS(with_height(c, ir_arg(n, 0)), ir_arg(n, 1), ir_arg(n, 2)),
                    IR_ATTRS(*ir_attr_of(n, "axis")));
}
