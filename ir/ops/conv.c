/* Convolutions on [N, C, H, W], in float and on codes. */
#include "ir/ops/conv.h"

#include "ir/infer.h"
#include "ir/ops/int16.h"
#include "ir/ops/quantize.h"
#include "ir/ops/window.h"

#include <inttypes.h>

/* Beyond this many products of 255 by 128, a sum could wrap. */
enum { LONGEST_EXACT_SUM = 65793, MOST_GROUPS = 1 << 20 };

static const int64_t TO_CHANNELS_LAST[] = {0, 2, 3, 1}, TO_CHANNELS_FIRST[] = {0, 3, 1, 2};

ir_value *ir_along_channels(ir_builder *b, ir_value *vector, int rank)
{
    if (!vector || ir_shape_of(vector)->rank == 0)
        return vector;
    ir_shape shape = {rank - 1, {ir_shape_of(vector)->dims[0]}};
    for (int i = 1; i < shape.rank; i++)
        shape.dims[i] = ir_dim_const(b->graph->ctx, 1);
    return ir_reshape(b, vector, shape);
}

/* ---- Inference ---- */

static bool is_transposed(const ir_node *n)
{
    return ir_attr_index(n->op, "output_padding") >= 0;
}

static int64_t output_padding(const ir_node *n, int axis)
{
    const ir_attr *padding = ir_attr_of(n, "output_padding");
    return padding->count ? padding->ints[axis] : 0;
}

static qcc_status fit_transposed(ir_node *n, ir_window *w)
{
    ir_context *ctx = ir_ctx(n);
    int count = ir_attr_of(n, "output_padding")->count;
    if (count != 0 && count != 2)
        return ir_invalid(n, "expected 2 items in 'output_padding', found %d", count);
    for (int i = 0; i < 2; i++) {
        if (output_padding(n, i) < 0 || output_padding(n, i) > RT_MAX_ELEMENTS)
            return ir_invalid(n, "expected an output padding from 0 to 2^40");
        RT_TRY(ir_expect(n, "the kernel's size", w->kernel[i], RT_AT_LEAST, ir_dim_const(ctx, 1)));
        ir_dim size = ir_dim_affine(ctx, ir_arg_shape(n, 0)->dims[2 + i], w->stride[i],
                                    output_padding(n, i) - w->stride[i]);
        size = ir_dim_add(ctx, size, ir_window_extent(ctx, w, i));
        w->size[i] = ir_dim_sub(ctx, size, ir_dim_add(ctx, w->before[i], w->after[i]));
    }
    return QCC_OK;
}

qcc_status ir_check_conv_channels(ir_node *n, ir_dim *outputs)
{
    ir_context *ctx = ir_ctx(n);
    const ir_dim *weight = ir_arg_shape(n, 1)->dims;
    int64_t groups = ir_int_attr(n, "groups");
    if (!ir_shape_is_static(ir_arg_shape(n, 1)))
        return ir_invalid(n, "expected a weight of fixed size, but %s", ir_describe_arg(n, 1));
    if (groups < 1 || groups > MOST_GROUPS || weight[0]->constant % groups)
        return ir_invalid(
            n, "expected groups that divide the weight's first size, found %" PRId64 ", and %s",
            groups, ir_describe_arg(n, 1));
    ir_dim grouped = ir_dim_affine(ctx, weight[1], groups, 0);
    ir_dim inputs = is_transposed(n) ? weight[0] : grouped;
    *outputs = is_transposed(n) ? grouped : weight[0];
    if (ir_expect(n, "the input's channels", ir_arg_shape(n, 0)->dims[1], RT_EQUAL, inputs) !=
        QCC_OK)
        return ir_invalid(n, "expected %s input channels, but %s", ir_dim_text(ctx, inputs),
                          ir_describe_arg(n, 0));
    if (!ir_has(n, IR_QUANTIZED))
        return QCC_OK;
    ir_dim products =
        ir_dim_affine(ctx, ir_dim_product(ctx, weight + 2, 2), inputs->constant / groups, 0);
    return ir_expect(n, "the number of products in a sum", products, RT_AT_MOST,
                     ir_dim_const(ctx, LONGEST_EXACT_SUM));
}

static qcc_status infer_conv(ir_node *n)
{
    ir_dim channels;
    RT_TRY(ir_check_window(n));
    RT_TRY(ir_expect_rank(n, 1, 4, 4));
    RT_TRY(ir_check_conv_channels(n, &channels));
    const ir_dim *x = ir_arg_shape(n, 0)->dims;
    ir_window w = ir_read_window(n, ir_arg_shape(n, 1)->dims + 2);
    RT_TRY(is_transposed(n) ? fit_transposed(n, &w) : ir_fit_window(n, x + 2, false, &w));
    bool real = rt_dtype_is_float(ir_arg_dtype(n, 0));
    if (ir_arg(n, 2))
        RT_TRY(real ? ir_expect_channels(n, 2, channels) : ir_expect_rank(n, 2, 0, 0));
    return ir_yield_tensor(n, real ? ir_arg_dtype(n, 0) : QCC_I32,
                           (ir_shape){4, {x[0], channels, w.size[0], w.size[1]}});
}

/* ---- Expansion. Here images are [N, H, W, C], and weights [O, KH, KW, C / groups]. ---- */

typedef struct conv {
    ir_builder *b;
    ir_context *ctx;
    ir_window window;
    int64_t groups;
    ir_value *zero_point; /* NULL in float. */
    bool in_16_bits;
} conv;

static ir_shape static_shape(const conv *c, int rank, const int64_t *dims)
{
    return ir_static_shape(c->ctx, rank, dims);
}

static int64_t size_at(const ir_value *weight, int axis)
{
    return ir_shape_of(weight)->dims[axis]->constant;
}

static bool is_pointwise(const conv *c, const ir_value *x)
{
    const ir_window *w = &c->window;
    for (int i = 0; i < 2; i++)
        if (!ir_dim_is(w->kernel[i], 1) || w->stride[i] != 1 || !ir_dim_is(w->before[i], 0) ||
            w->size[i] != ir_shape_of(x)->dims[1 + i])
            return false;
    return true;
}

/* Appends zeros to an axis until it has `size`. */
static ir_value *pad_to(const conv *c, ir_value *x, int axis, int64_t size)
{
    if (!x || size == size_at(x, axis))
        return x;
    ir_dim before[QCC_MAX_RANK], after[QCC_MAX_RANK];
    int rank = ir_shape_of(x)->rank;
    for (int i = 0; i < rank; i++) {
        before[i] = ir_dim_const(c->ctx, 0);
        after[i] = ir_dim_const(c->ctx, i == axis ? size - size_at(x, axis) : 0);
    }
    return ir_build(c->b, &ir_op_pad, IR_ARGS(x),
                    IR_ATTRS(IR_DIMS("before", rank, before), IR_DIMS("after", rank, after)));
}

static ir_value *one_group(const conv *c, ir_value *x, ir_value *weight)
{
    if (c->b->status != QCC_OK)
        return NULL;
    if (c->in_16_bits) {
        int64_t channels = rt_round_up(size_at(weight, 3), IR_CHANNEL_UNIT16);
        ir_shape shape = *ir_shape_of(x);
        shape.dims[3] = ir_shape_of(weight)->dims[3];
        x = pad_to(c, ir_expect_shape(c->b, x, shape), 3, channels);
        return ir_convolve_in_16_bits(c->b, x, pad_to(c, weight, 3, channels), &c->window);
    }
    if (!is_pointwise(c, x))
        return ir_build_window(c->b, c->zero_point ? &ir_op_convolve_int8 : &ir_op_convolve,
                               IR_ARGS(x, weight, c->zero_point), &c->window);
    weight = ir_reshape(c->b, weight,
                        static_shape(c, 2, (int64_t[]){size_at(weight, 0), size_at(weight, 3)}));
    return ir_build(c->b, c->zero_point ? &ir_op_linear_int8 : &ir_op_linear,
                    IR_ARGS(x, weight, c->zero_point), IR_NO_ATTRS);
}

/* Where a channel feeds several outputs, it is repeated first. */
static ir_value *depthwise(const conv *c, ir_value *x, ir_value *weight)
{
    ir_shape shape = *ir_shape_of(x);
    if (size_at(weight, 0) != c->groups) {
        shape.dims[shape.rank++] = ir_dim_const(c->ctx, 1);
        x = ir_reshape(c->b, x, shape);
        shape.dims[4] = ir_dim_const(c->ctx, size_at(weight, 0) / c->groups);
        x = ir_expand(c->b, x, shape);
        x = ir_reshape(
            c->b, x,
            (ir_shape){
                4, {shape.dims[0], shape.dims[1], shape.dims[2], ir_shape_of(weight)->dims[0]}});
    }
    return ir_build_window(c->b, c->zero_point ? &ir_op_depthwise_int8 : &ir_op_depthwise,
                           IR_ARGS(x, weight, c->zero_point), &c->window);
}

static ir_value *part_of(const conv *c, ir_value *x, int axis, int64_t start, int64_t size)
{
    return ir_narrow(c->b, x, axis, ir_dim_const(c->ctx, start), ir_dim_const(c->ctx, size), 1);
}

/* Makes one group of `count`, with weights of zero between them. */
static ir_value *merge_groups(const conv *c, ir_value *weight, int64_t count)
{
    if (!weight || count == 1)
        return weight;
    int64_t outputs = size_at(weight, 0) / count, inputs = size_at(weight, 3);
    int64_t taps = size_at(weight, 1) * size_at(weight, 2);
    ir_shape merged = *ir_shape_of(weight);
    merged.dims[3] = ir_dim_const(c->ctx, count * inputs);
    rt_tensor *diagonal =
        ir_tensor_new(c->b->graph->arena, QCC_I8, 5, (int64_t[]){count, 1, 1, count, 1});
    for (int64_t i = 0; i < diagonal->count; i++)
        rt_set_integer(diagonal, i, i / count == i % count);
    weight =
        ir_reshape(c->b, weight, static_shape(c, 5, (int64_t[]){count, outputs, taps, 1, inputs}));
    return ir_reshape(c->b, IR_BUILD(c->b, mul, weight, ir_constant(c->b, diagonal)), merged);
}

static ir_value *grouped(const conv *c, ir_value *x, ir_value *weight)
{
    if (c->b->status != QCC_OK || c->groups == 1)
        return one_group(c, x, weight);
    int64_t inputs = size_at(weight, 3), outputs = size_at(weight, 0) / c->groups;
    if (inputs == 1)
        return depthwise(c, x, weight);
    /* A narrow group would leave most of a panel empty. Floats cannot be merged: 0 * inf is NaN. */
    const int64_t wide_enough = 32;
    int64_t most = c->zero_point && outputs ? rt_max(wide_enough / outputs, 1) : 1;
    IR_LIST(ir_value *) parts = {0};
    for (int64_t first = 0; first < c->groups && c->b->status == QCC_OK; first += most) {
        int64_t count = rt_min(most, c->groups - first);
        ir_value *input = part_of(c, x, 3, first * inputs, count * inputs);
        ir_value *filters = part_of(c, weight, 0, first * outputs, count * outputs);
        IR_PUSH(c->b->graph->arena, parts, one_group(c, input, merge_groups(c, filters, count)));
    }
    return ir_build(c->b, &ir_op_cat, IR_VALUES(parts), IR_ATTRS(IR_INT("axis", 3)));
}

/* From weight[C, O / groups, KH, KW], the weight of a plain convolution with `taps` whose channels
 * are [groups, stride, stride, O / groups]: one set for each position between the strides. */
static ir_value *phase_weights(const conv *c, ir_value *weight, const int64_t taps[2])
{
    const int64_t *stride = c->window.stride, *dilation = c->window.dilation;
    int64_t inputs = size_at(weight, 0), outputs = size_at(weight, 1), groups = c->groups;
    int64_t height = size_at(weight, 2), width = size_at(weight, 3);
    weight = ir_reshape(c->b, weight,
                        static_shape(c, 6, (int64_t[]){inputs, outputs, height, 1, width, 1}));
    weight = pad_to(c, pad_to(c, weight, 3, dilation[0]), 5, dilation[1]);
    weight = ir_reshape(
        c->b, weight,
        static_shape(c, 4,
                     (int64_t[]){inputs, outputs, height * dilation[0], width * dilation[1]}));
    weight = pad_to(c, pad_to(c, weight, 2, taps[0] * stride[0]), 3, taps[1] * stride[1]);
    weight = ir_reshape(c->b, weight,
                        static_shape(c, 7,
                                     (int64_t[]){groups, inputs / groups, outputs, taps[0],
                                                 stride[0], taps[1], stride[1]}));
    for (int i = 0; i < 2; i++)
        weight = ir_narrow(c->b, weight, 3 + 2 * i, ir_dim_const(c->ctx, taps[i] - 1),
                           ir_dim_const(c->ctx, taps[i]), -1);
    weight = ir_permute(c->b, weight, (int64_t[]){0, 4, 6, 2, 3, 5, 1});
    if (!weight) /* The weight would be too large, and so may be the product below. */
        return NULL;
    return ir_reshape(c->b, weight,
                      static_shape(c, 4,
                                   (int64_t[]){groups * stride[0] * stride[1] * outputs, taps[0],
                                               taps[1], inputs / groups}));
}

/* One plain convolution makes every phase of the output, so no product is with an inserted zero. */
static ir_value *transposed(const conv *c, const ir_node *n, ir_value *x, ir_value *weight)
{
    const ir_window *w = &c->window;
    conv plain = *c;
    int64_t taps[2];
    ir_shape phases = static_shape(
        c, 7, (int64_t[]){0, 0, 0, c->groups, w->stride[0], w->stride[1], size_at(weight, 1)});
    ir_shape image = {4,
                      {ir_shape_of(x)->dims[0], NULL, NULL, ir_shape_of(ir_result(n, 0))->dims[1]}};
    phases.dims[0] = image.dims[0];
    for (int i = 0; i < 2; i++) {
        taps[i] = rt_ceil_div(ir_window_extent(c->ctx, w, i)->constant, w->stride[i]);
        int64_t growth = taps[i] - 1 + rt_ceil_div(output_padding(n, i), w->stride[i]);
        plain.window.kernel[i] = ir_dim_const(c->ctx, taps[i]);
        plain.window.before[i] = plain.window.after[i] = ir_dim_const(c->ctx, taps[i] - 1);
        plain.window.stride[i] = plain.window.dilation[i] = 1;
        phases.dims[1 + i] = plain.window.size[i] =
            ir_dim_affine(c->ctx, ir_shape_of(x)->dims[1 + i], 1, growth);
        image.dims[1 + i] = ir_dim_affine(c->ctx, phases.dims[1 + i], w->stride[i], 0);
    }
    ir_value *y = ir_reshape(c->b, grouped(&plain, x, phase_weights(c, weight, taps)), phases);
    y = ir_reshape(c->b, ir_permute(c->b, y, (int64_t[]){0, 1, 4, 2, 5, 3, 6}), image);
    for (int i = 0; i < 2; i++)
        y = ir_narrow(c->b, y, 1 + i, w->before[i], w->size[i], 1);
    return y;
}

static void expand_conv(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    bool real = rt_dtype_is_float(x[0]->type->dtype);
    conv c = {b,
              ir_ctx(n),
              ir_read_window(n, ir_shape_of(x[1])->dims + 2),
              ir_int_attr(n, "groups"),
              real ? NULL : x[2],
              real && ir_has(n, IR_QUANTIZED)};
    for (int i = 0; i < 2; i++)
        c.window.size[i] = ir_shape_of(ir_result(n, 0))->dims[2 + i];
    ir_value *image = ir_permute(b, x[0], TO_CHANNELS_LAST);
    if (image)
        image = is_transposed(n) ? transposed(&c, n, image, x[1])
                                 : grouped(&c, image, ir_permute(b, x[1], TO_CHANNELS_LAST));
    if (real && x[2])
        image = IR_BUILD(b, add, image, x[2]);
    y[0] = ir_permute(b, image, TO_CHANNELS_FIRST);
}

#define FLOAT_OPERANDS                           \
    .operands = {{"x", IR_FLOATS},               \
                 {"weight", IR_FLOATS, IR_SAME}, \
                 {"bias", IR_FLOATS, IR_SAME | IR_OPTIONAL}}
#define INTEGER_OPERANDS \
    .operands = {{"x", IR_U8}, {"weight", IR_I8}, {"zero_point", IR_I32}}, .traits = IR_QUANTIZED
#define DYNAMIC_OPERANDS                                                            \
    .operands = {{"x", IR_F32}, {"weight", IR_F32}, {"bias", IR_F32, IR_OPTIONAL}}, \
    .traits = IR_QUANTIZED
#define CONV_OP(op, text, operands, ...)                                                     \
    const ir_op ir_op_##op = {.name = #op,                                                   \
                              .doc = (text),                                                 \
                              operands,                                                      \
                              .attrs = {{"groups", IR_ATTR_INT, .integer = 1}, __VA_ARGS__}, \
                              .role = IR_WEIGHTED,                                           \
                              .infer = infer_conv,                                           \
                              .expand = expand_conv}

CONV_OP(conv2d,
        "Convolves x[N, C, H, W] with weight[O, C / groups, KH, KW], plus bias[O]." IR_WINDOW_DOC,
        FLOAT_OPERANDS, IR_WINDOW_ATTRS);
CONV_OP(conv2d_int8, "`conv2d` on x - zero_point, exactly, in i32.", INTEGER_OPERANDS,
        IR_WINDOW_ATTRS);
CONV_OP(
    conv_transpose2d,
    "The transpose of `conv2d`, with weight[C, O / groups, KH, KW]. `pads` crop the result, and "
    "`output_padding` extends it at the bottom and right.",
    FLOAT_OPERANDS, IR_WINDOW_ATTRS, {"output_padding", IR_ATTR_INTS});
CONV_OP(conv_transpose2d_int8, "`conv_transpose2d` on x - zero_point, exactly, in i32.",
        INTEGER_OPERANDS, IR_WINDOW_ATTRS, {"output_padding", IR_ATTR_INTS});
CONV_OP(conv2d_dynamic16,
        "`conv2d` on 16-bit codes, unless it is depthwise. Each group of each image has a scale, "
        "as has each filter.",
        DYNAMIC_OPERANDS, IR_WINDOW_ATTRS);
CONV_OP(conv_transpose2d_dynamic16, "`conv_transpose2d` on 16-bit codes, likewise.",
        DYNAMIC_OPERANDS, IR_WINDOW_ATTRS, {"output_padding", IR_ATTR_INTS});

ir_value *ir_integer_conv2d(ir_builder *b, const ir_op *op, ir_attrs attrs, ir_value *x,
                            ir_value *x_zero_point, ir_value *weight, ir_value *weight_zero_point)
{
    op = op == &ir_op_conv2d ? &ir_op_conv2d_int8 : &ir_op_conv_transpose2d_int8;
    ir_shift_codes(b, QCC_U8, &x, &x_zero_point);
    ir_shift_codes(b, QCC_I8, &weight, &weight_zero_point);
    x_zero_point = ir_reshape(b, x_zero_point, (ir_shape){0});
    ir_value *sum = ir_build(b, op, IR_ARGS(x, weight, x_zero_point), attrs);
    if (!sum || ir_is_all(weight_zero_point, 0))
        return sum;
    /* The weight's zero point comes off as a multiple of each window's sum. */
    ir_shape shape = *ir_shape_of(weight);
    if (ir_int_attr(sum->node, "groups") == 1)
        shape.dims[is_transposed(sum->node)] = ir_dim_const(b->graph->ctx, 1);
    ir_value *ones = ir_expand(b, ir_scalar(b, QCC_I8, 1), shape);
    ir_value *excess = ir_build(b, op, IR_ARGS(x, ones, x_zero_point), attrs);
    excess = IR_BUILD(b, mul, excess, ir_along_channels(b, weight_zero_point, 4));
    return IR_BUILD(b, sub, sum, excess);
}
