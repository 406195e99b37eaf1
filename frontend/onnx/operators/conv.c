/* Convolutions. One of three axes is a sum of 2-D ones, one for each tap in depth. */
#include "ir/ops/conv.h"

#include "frontend/onnx/operators/codes.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/operators/window.h"

enum { DEEPEST_KERNEL = 1024 };

typedef struct conv {
    onnx_window window;
    int64_t output_padding[ONNX_MOST_SPATIAL];
    ir_value *x_zero_point, *weight_zero_point; /* NULL in float. */
} conv;

static bool is_transposed(const onnx_call *c)
{
    return c->op == &ir_op_conv_transpose2d;
}

static ir_value *convolve_2d(onnx_call *c, const conv *v, ir_value *x, ir_value *weight,
                             ir_value *bias)
{
    const onnx_span *spans = v->window.spans;
    const ir_attr more[] = {IR_INT("groups", onnx_count(c, "group", 1)),
                            IR_INTS("output_padding", 2, v->output_padding + ONNX_HEIGHT)};
    ir_attrs attrs = onnx_window_attrs(c, &spans[ONNX_HEIGHT], &spans[ONNX_WIDTH],
                                       (ir_attrs){1 + is_transposed(c), more});
    if (!v->x_zero_point)
        return ir_build(c->b, c->op, IR_ARGS(x, weight, bias), attrs);
    return ir_integer_conv2d(c->b, c->op, attrs, x, v->x_zero_point, weight, v->weight_zero_point);
}

/* ---- Depth ---- */

/* The size that a transposed convolution has before its padding comes off. */
static ir_dim spread_size(onnx_call *c, const conv *v, int axis)
{
    const onnx_span *s = &v->window.spans[axis];
    ir_dim size = ir_dim_affine(c->ctx, s->input, s->stride, v->output_padding[axis] - s->stride);
    return ir_dim_add(c->ctx, size, onnx_extent_of(c, s));
}

/* Spaces the depth slices out, so that a transposed convolution is a plain one with its taps
 * reversed. */
static ir_value *spread_depth(onnx_call *c, const conv *v, ir_value *x)
{
    const onnx_span *s = &v->window.spans[ONNX_DEPTH];
    ir_shape shape = onnx_shape(c, x);
    shape.dims[2] = ir_dim_affine(c->ctx, s->input, s->stride, 0);
    x = onnx_unsqueeze(c, x, 3);
    x = onnx_pad_axis(c, x, 3, onnx_size(c, 0), onnx_size(c, s->stride - 1), NULL);
    ir_dim before =
        ir_dim_sub(c->ctx, ir_dim_affine(c->ctx, onnx_extent_of(c, s), 1, -1), s->before);
    ir_dim after = ir_dim_sub(c->ctx, spread_size(c, v, ONNX_DEPTH), shape.dims[2]);
    after = ir_dim_sub(c->ctx, after, s->after);
    return onnx_pad_axis(c, ir_reshape(c->b, x, shape), 2, before, after, NULL);
}

static ir_value *padded_depth(onnx_call *c, const conv *v, ir_value *x)
{
    const onnx_span *s = &v->window.spans[ONNX_DEPTH];
    if (is_transposed(c))
        return spread_depth(c, v, x);
    ir_value *zero = ir_cast(c->b, v->x_zero_point, onnx_dtype_of(x));
    return onnx_pad_axis(c, x, 2, s->before, s->after, zero);
}

static ir_value *convolve_3d(onnx_call *c, const conv *v, ir_value *weight, ir_value *bias)
{
    const onnx_span *s = &v->window.spans[ONNX_DEPTH];
    int64_t taps = onnx_fixed(c, s->kernel, "the kernel"), step = is_transposed(c) ? 1 : s->stride;
    if (taps < 1 || taps > DEEPEST_KERNEL)
        return onnx_refuse(c, "expected a kernel 1 to %d deep", DEEPEST_KERNEL);
    ir_value *x = ir_move_axis(c->b, padded_depth(c, v, c->x[0]), 2, 1), *y = NULL;
    ir_shape in = onnx_shape(c, x);
    ir_dim depth = ir_dim_sub(c->ctx, in.dims[1], onnx_extent_of(c, s));
    depth = ir_dim_div(c->ctx, ir_dim_affine(c->ctx, depth, 1, step), onnx_size(c, step));
    ir_shape images =
        ONNX_SHAPE(ir_dim_mul(c->ctx, in.dims[0], depth), in.dims[2], in.dims[3], in.dims[4]);
    for (int64_t i = 0; i < taps; i++) {
        ir_dim tap = onnx_size(c, is_transposed(c) ? taps - 1 - i : i);
        ir_value *plane = onnx_squeeze(c, ir_narrow(c->b, weight, 2, tap, onnx_size(c, 1), 1), 2);
        ir_value *slices = ir_narrow(c->b, x, 1, onnx_size(c, i * s->dilation), depth, step);
        ir_value *term =
            convolve_2d(c, v, ir_reshape(c->b, slices, images), plane, i ? NULL : bias);
        y = i ? IR_BUILD(c->b, add, y, term) : term;
    }
    ir_shape out = onnx_shape(c, y);
    y = ir_reshape(c->b, y, ONNX_SHAPE(in.dims[0], depth, out.dims[1], out.dims[2], out.dims[3]));
    return ir_move_axis(c->b, y, 1, 2);
}

/* ---- Operators ---- */

static ir_value *convolve(onnx_call *c, const conv *v, ir_value *weight, ir_value *bias)
{
    if (!onnx_ok(c))
        return NULL;
    if (v->window.first == ONNX_DEPTH)
        return convolve_3d(c, v, weight, bias);
    ir_value *x = onnx_as_image(c, c->x[0]);
    ir_value *y = convolve_2d(c, v, x, onnx_as_image(c, weight), bias);
    return v->window.first == ONNX_WIDTH ? onnx_squeeze(c, y, 2) : y;
}

static ir_value *conv_float(onnx_call *c)
{
    conv v = {onnx_read_window(c, c->x[1])};
    onnx_pad_window(c, &v.window);
    return convolve(c, &v, c->x[1], c->x[2]);
}

static ir_value *conv_integer(onnx_call *c)
{
    conv v = {onnx_read_window(c, c->x[1])};
    onnx_pad_window(c, &v.window);
    if (!onnx_expect_codes(c, 0) || !onnx_expect_codes(c, 1) || !onnx_expect_rank(c, 3, 0, 1))
        return NULL;
    v.x_zero_point = onnx_as_scalar(c, onnx_zero_point(c, 2));
    v.weight_zero_point = onnx_zero_point(c, 3);
    return convolve(c, &v, onnx_signed_weight(c, c->x[1], &v.weight_zero_point), NULL);
}

/* Chooses the padding that gives an axis of the result the size `wanted`. */
static void trim_to(onnx_call *c, conv *v, int axis, ir_dim wanted)
{
    onnx_span *s = &v->window.spans[axis];
    ir_dim total = ir_dim_sub(c->ctx, spread_size(c, v, axis), wanted);
    if (ir_dim_is_const(total) && total->constant < 0 && total->constant >= -INT32_MAX) {
        v->output_padding[axis] -= total->constant;
        total = onnx_size(c, 0);
    }
    ir_dim rounded = ir_dim_affine(c->ctx, total, 1, v->window.auto_pad != ONNX_SAME_UPPER);
    s->before = ir_dim_div(c->ctx, rounded, onnx_size(c, 2));
    s->after = ir_dim_sub(c->ctx, total, s->before);
}

static ir_value *conv_transpose(onnx_call *c)
{
    conv v = {onnx_read_window(c, c->x[1])};
    int first = v.window.first, count = ONNX_MOST_SPATIAL - first;
    bool same = v.window.auto_pad == ONNX_SAME_UPPER || v.window.auto_pad == ONNX_SAME_LOWER;
    onnx_list sizes = onnx_sizes(c, -1, "output_shape"); /* The list may start with N and C. */
    if (sizes.count && sizes.count != count && sizes.count != count + 2)
        return onnx_invalid(c, "expected %d values for 'output_shape', found %d", count,
                            sizes.count);
    for (int i = first; i < ONNX_MOST_SPATIAL; i++) {
        const onnx_span *s = &v.window.spans[i];
        v.output_padding[i] = onnx_window_item(c, "output_padding", count, i - first, 0);
        if (sizes.count)
            trim_to(c, &v, i, sizes.items[sizes.count - ONNX_MOST_SPATIAL + i]);
        else if (same)
            trim_to(c, &v, i, ir_dim_affine(c->ctx, s->input, s->stride, 0));
    }
    return convolve(c, &v, c->x[1], c->x[2]);
}

const onnx_operator onnx_conv_operators[] = {
    {"Conv", conv_float, 2, 3, &ir_op_conv2d},
    {"ConvInteger", conv_integer, 2, 4, &ir_op_conv2d},
    {"ConvTranspose", conv_transpose, 2, 3, &ir_op_conv_transpose2d},
    {0},
};
