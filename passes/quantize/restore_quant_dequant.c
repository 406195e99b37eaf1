/* The reverse of `fold-prepack` for static layers. Nodes are restored in order, so the codes that
 * one reads come straight from a quantize, which knows their scale. */
#include "ir/infer.h"
#include "ir/ops/attention.h"
#include "ir/ops/hadamard.h"
#include "ir/ops/reduce.h"
#include "passes/quantize/affine.h"
#include "passes/quantize/choose/roles.h"
#include "passes/rewrite.h"
#include "runtime/int4.h"

#include <float.h>
#include <math.h>

/* Codes that an input brings have no scale of their own, and any will do. */
static pass_affine affine_of(const ir_value *codes, int zero_point)
{
    pass_affine q;
    if (!pass_read_affine(codes->node, &q))
        q = (pass_affine){codes->type->dtype, 1};
    q.zero_point = zero_point;
    return q;
}

static bool read_zero_point(const ir_value *value, int *zero_point)
{
    const rt_tensor *tensor = ir_constant_of(value);
    *zero_point = tensor && tensor->count == 1 ? (int)rt_get_integer(tensor, 0) : -1;
    return *zero_point >= 0 && *zero_point <= UINT8_MAX;
}

/* ---- Layers ---- */

typedef struct layer {
    const ir_node *node;
    const ir_op *op; /* The node's op in float. */
    pass_affine q;   /* Of the input. */
    int64_t channels;
    rt_tensor *scales; /* Of the weight, for each output channel. */
} layer;

static bool read_layer(pass_rewriter *rw, const ir_value *sum, layer *l)
{
    static const ir_op *const forms[][2] = {
        {&ir_op_linear_int8, &ir_op_linear},
        {&ir_op_conv2d_int8, &ir_op_conv2d},
        {&ir_op_conv_transpose2d_int8, &ir_op_conv_transpose2d}};
    *l = (layer){sum->node};
    for (int i = 0; i < RT_COUNT(forms); i++)
        if (ir_producer(sum, forms[i][0]))
            l->op = forms[i][1];
    int zero_point;
    if (!l->op || !ir_constant_of(ir_arg(l->node, 1)) ||
        !read_zero_point(ir_arg(l->node, 2), &zero_point))
        return false;
    const ir_shape *shape = ir_shape_of(sum);
    l->q = affine_of(ir_arg(l->node, 0), zero_point);
    l->channels = shape->dims[l->op == &ir_op_linear ? shape->rank - 1 : 1]->constant;
    l->scales = ir_tensor_new(rw->pc->arena, QCC_F32, 1, &l->channels);
    return l->channels > 0;
}

/* A constant that has one element, or one for each channel of the layer's result; else NULL. */
static const rt_tensor *by_channel(const layer *l, const ir_value *value)
{
    const rt_tensor *tensor = ir_constant_of(value);
    if (!tensor || tensor->rank > ir_shape_of(ir_result(l->node, 0))->rank)
        return NULL;
    int axis = tensor->rank - (l->op == &ir_op_linear ? 1 : 3);
    bool fits = tensor->count == l->channels && axis >= 0 && tensor->dims[axis] == l->channels;
    return fits || tensor->count == 1 ? tensor : NULL;
}

static double item(const rt_tensor *tensor, int64_t channel)
{
    return rt_get_real(tensor, channel % tensor->count);
}

static float unit_of(const layer *l, int64_t channel)
{
    return l->q.scale * (float)item(l->scales, channel);
}

/* The shortest of 1 and `period` after which the scales repeat, or 0. The groups of a transposed
 * convolution can have no scales of their own. */
static int64_t period_of(const rt_tensor *scales, int64_t period)
{
    bool is_uniform = true;
    for (int64_t i = 0; i < scales->count; i++) {
        if (item(scales, i) != item(scales, i % period))
            return 0;
        is_uniform &= item(scales, i) == item(scales, 0);
    }
    return is_uniform ? 1 : period;
}

static ir_value *dequantize_along(pass_rewriter *rw, ir_value *codes, const rt_tensor *scales,
                                  int axis)
{
    int64_t count = period_of(scales, ir_shape_of(codes)->dims[axis]->constant);
    if (!count)
        return NULL;
    rt_tensor *scale = ir_tensor_new(rw->pc->arena, QCC_F32, count > 1, &count);
    rt_tensor *zeros = ir_tensor_new(rw->pc->arena, QCC_I32, count > 1, &count);
    for (int64_t i = 0; i < count; i++) {
        ((float *)scale->data)[i] = (float)item(scales, i);
        rt_set_integer(zeros, i, 0);
    }
    ir_value *factors = ir_constant(rw->b, scale);
    return ir_build(rw->b, &ir_op_dequantize, IR_ARGS(codes, factors, ir_constant(rw->b, zeros)),
                    IR_ATTRS(IR_INT("axis", axis)));
}

static ir_value *float_layer(pass_rewriter *rw, const layer *l, ir_value *codes, ir_value *bias)
{
    const ir_node *n = l->node;
    rw->b->name = ir_strdup(rw->pc->ctx->arena, ir_node_label(n));
    ir_value *weight =
        dequantize_along(rw, ir_arg(n, 1), l->scales, l->op == &ir_op_conv_transpose2d);
    if (!weight)
        return NULL;
    return ir_build(rw->b, l->op, IR_ARGS(pass_dequantize(rw->b, codes, &l->q), weight, bias),
                    (ir_attrs){ir_attr_count(n->op), n->attrs});
}

static ir_value *restore_float_result(pass_rewriter *rw, ir_node *n)
{
    layer l;
    if (!read_layer(rw, ir_arg(n, 0), &l))
        return NULL;
    const rt_tensor *scale = by_channel(&l, ir_arg(n, 1)), *scales = by_channel(&l, ir_arg(n, 2));
    const rt_tensor *given = by_channel(&l, ir_arg(n, 3));
    if (!scale || scale->count != 1 || !scales)
        return NULL;
    l.q.scale = (float)item(scale, 0);
    rt_tensor *bias = ir_tensor_new(rw->pc->arena, QCC_F32, 1, &l.channels);
    for (int64_t i = 0; i < l.channels; i++) {
        ((float *)l.scales->data)[i] = (float)item(scales, i);
        ((float *)bias->data)[i] = given ? (float)item(given, i) : 0;
    }
    bool has_bias = given && !ir_is_all(ir_arg(n, 3), 0);
    ir_value *y =
        float_layer(rw, &l, ir_arg(l.node, 0), has_bias ? ir_constant(rw->b, bias) : NULL);
    return y && !given ? IR_BUILD(rw->b, add, y, ir_arg(n, 3)) : y;
}

/* Of the scales that rounding could have turned into `multiplier`, the nearest. */
static float weight_scale(float multiplier, float input_scale, float output_scale)
{
    float guess = (float)((double)multiplier * output_scale / input_scale), up = guess,
          down = guess;
    for (int i = 0; i < 4; i++) {
        if (input_scale * up / output_scale == multiplier)
            return up;
        if (input_scale * down / output_scale == multiplier)
            return down;
        up = nextafterf(up, INFINITY);
        down = nextafterf(down, -INFINITY);
    }
    return guess;
}

/* Runtimes fuse a layer whose bias is whole units of its sum. The bias stays float where those
 * would not fit, or where half a unit is much of a step of the result. */
static ir_value *bias_of(pass_rewriter *rw, const layer *l, const rt_tensor *bias, float step)
{
    rt_tensor *codes = ir_tensor_new(rw->pc->arena, QCC_I32, 1, &l->channels);
    rt_tensor *units = ir_tensor_new(rw->pc->arena, QCC_F32, 1, &l->channels);
    rt_tensor *real = ir_tensor_new(rw->pc->arena, QCC_F32, 1, &l->channels);
    bool is_whole = true;
    for (int64_t i = 0; i < l->channels; i++) {
        double nearest = nearbyint(item(bias, i));
        is_whole &=
            fabs(nearest) <= 0x1p30 && fabs((nearest - item(bias, i)) * unit_of(l, i)) <= step / 8;
        rt_set_integer(codes, i, is_whole ? (int64_t)nearest : 0);
        ((float *)units->data)[i] = unit_of(l, i);
        ((float *)real->data)[i] = (float)(item(bias, i) * unit_of(l, i));
    }
    return is_whole ? dequantize_along(rw, ir_constant(rw->b, codes), units, 0)
                    : ir_constant(rw->b, real);
}

static pass_affine target_of(const ir_node *requantize)
{
    float scale = ir_attr_of(requantize, "scale")->real;
    return (pass_affine){ir_result(requantize, 0)->type->dtype,
                         pass_is_ordinary_scale(scale) ? scale : 1,
                         (int)ir_int_attr(requantize, "zero_point")};
}

static ir_value *value_of_code(ir_builder *b, int64_t code, const pass_affine *q)
{
    return ir_scalar(b, QCC_F32, (float)(code - q->zero_point) * q->scale);
}

static ir_value *quantize_within(ir_builder *b, ir_value *y, const ir_node *requantize)
{
    pass_affine q = target_of(requantize);
    int64_t low = ir_int_attr(requantize, "low"), high = ir_int_attr(requantize, "high");
    if (high == rt_dtype_max(q.dtype) && low == q.zero_point && low > rt_dtype_min(q.dtype)) {
        y = IR_BUILD(b, relu, y);
    } else if (high < rt_dtype_max(q.dtype) || low > rt_dtype_min(q.dtype)) {
        ir_value *least = value_of_code(b, low, &q);
        y = IR_BUILD(b, clamp, y, least, value_of_code(b, high, &q));
    }
    return pass_quantize(b, y, &q);
}

/* ONNX has a bias only for a product of matrices. */
static ir_value *as_matrix(ir_builder *b, ir_value *x)
{
    const ir_shape *shape = ir_shape_of(x);
    ir_dim rows = ir_dim_product(b->graph->ctx, shape->dims, shape->rank - 1);
    return ir_reshape(b, x, (ir_shape){2, {rows, shape->dims[shape->rank - 1]}});
}

static ir_value *restore_layer(pass_rewriter *rw, ir_node *n)
{
    layer l;
    if (!read_layer(rw, ir_arg(n, 0), &l))
        return NULL;
    const rt_tensor *multipliers = by_channel(&l, ir_arg(n, 1)),
                    *bias = by_channel(&l, ir_arg(n, 2));
    if (!multipliers || (ir_arg(n, 2) && !bias))
        return NULL;
    float step = target_of(n).scale;
    for (int64_t i = 0; i < l.channels; i++)
        ((float *)l.scales->data)[i] = weight_scale((float)item(multipliers, i), l.q.scale, step);
    ir_value *codes = ir_arg(l.node, 0);
    codes = bias && l.op == &ir_op_linear ? as_matrix(rw->b, codes) : codes;
    ir_value *y = float_layer(rw, &l, codes, bias ? bias_of(rw, &l, bias, step) : NULL);
    return y ? ir_reshape(rw->b, quantize_within(rw->b, y, n), *ir_shape_of(ir_result(n, 0)))
             : NULL;
}

/* ---- The ops between layers ---- */

/* The value of the codes that `steps` widens and takes a zero point from, or NULL. */
static ir_value *value_of_steps(ir_builder *b, const ir_value *steps, float *scale)
{
    const ir_node *shifted = ir_producer(steps, &ir_op_sub);
    const ir_node *widened = ir_producer(shifted ? ir_arg(shifted, 0) : steps, &ir_op_cast);
    int zero_point = 0;
    if (!widened || ir_arg_dtype(widened, 0) != QCC_U8 ||
        (shifted &&
         (ir_arg_shape(shifted, 1)->rank || !read_zero_point(ir_arg(shifted, 1), &zero_point))))
        return NULL;
    pass_affine q = affine_of(ir_arg(widened, 0), zero_point);
    *scale = q.scale;
    return pass_dequantize(b, ir_arg(widened, 0), &q);
}

static ir_value *restore_product(pass_rewriter *rw, ir_node *n)
{
    const ir_node *product = ir_producer(ir_arg(n, 0), &ir_op_mul);
    if (!product || ir_arg(n, 2) || ir_arg_shape(n, 1)->rank)
        return NULL;
    float scales[2];
    ir_value *left = value_of_steps(rw->b, ir_arg(product, 0), &scales[0]);
    ir_value *right = value_of_steps(rw->b, ir_arg(product, 1), &scales[1]);
    if (!left || !right ||
        !ir_is_all(ir_arg(n, 1), scales[0] * scales[1] * (1 / target_of(n).scale)))
        return NULL;
    return quantize_within(rw->b, IR_BUILD(rw->b, mul, left, right), n);
}

/* Averages the values of the codes, which `q` describes. */
static ir_value *float_average(ir_builder *b, const ir_value *steps, pass_affine *q)
{
    const ir_node *n = ir_producer(steps, &ir_op_avg_pool2d_int8);
    int zero_point;
    if (!n || !read_zero_point(ir_arg(n, 1), &zero_point))
        return NULL;
    *q = affine_of(ir_arg(n, 0), zero_point);
    b->name = n->name;
    return ir_build(b, &ir_op_avg_pool2d, IR_ARGS(pass_dequantize(b, ir_arg(n, 0), q)),
                    (ir_attrs){ir_attr_count(n->op), n->attrs});
}

static ir_value *restore_scaled_average(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    ir_value *y = ir_arg_shape(n, 1)->rank ? NULL : float_average(rw->b, ir_arg(n, 0), &q);
    return y && ir_is_all(ir_arg(n, 1), q.scale) ? y : NULL;
}

static ir_value *restore_rounded_average(pass_rewriter *rw, ir_node *n)
{
    pass_affine input, q;
    ir_value *y = pass_read_affine(n, &q) ? float_average(rw->b, ir_arg(n, 0), &input) : NULL;
    if (!y)
        return NULL;
    q.scale *= input.scale;
    return pass_quantize(rw->b, y, &q);
}

static ir_value *restore_selection(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    const ir_node *source = ir_producer(ir_arg(n, 0), &ir_op_quantize_per_tensor);
    bool takes_scalars = n->op == &ir_op_clamp || n->op == &ir_op_pad;
    if ((!pass_selects(n) && !takes_scalars) || !pass_read_affine(source, &q) ||
        (n->op == &ir_op_pad && !ir_arg(n, 1)))
        return NULL;
    ir_value **args = IR_ARRAY(rw->pc->arena, ir_value *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++) {
        const rt_tensor *code = ir_constant_of(ir_arg(n, i));
        if (takes_scalars && code && !code->rank)
            args[i] = value_of_code(rw->b, rt_get_integer(code, 0), &q);
        else if (takes_scalars || i < pass_source_count(n))
            args[i] = pass_dequantize(rw->b, ir_arg(n, i), &q);
        else
            args[i] = ir_arg(n, i);
    }
    const ir_node *real = ir_build_like(rw->b, n, (ir_values){n->arg_count, args}, NULL);
    return pass_quantize(rw->b, ir_result(real, 0), &q);
}

/* ONNX has no product of 16-bit codes, and float is within its rounding. */
static ir_value *restore_float_convolution(pass_rewriter *rw, ir_node *n)
{
    const ir_op *op = n->op == &ir_op_conv2d_dynamic16 ? &ir_op_conv2d : &ir_op_conv_transpose2d;
    return ir_build(rw->b, op, ir_args(rw->pc->arena, n), (ir_attrs){ir_attr_count(op), n->attrs});
}

static ir_value *restore_attention(pass_rewriter *rw, ir_node *n)
{
    ir_builder *b = rw->b;
    if (ir_has_cache(n))
        return NULL;
    ir_value *keys = ir_move_axis(b, ir_arg(n, IR_KEYS), -1, -2);
    ir_value *scores = IR_BUILD(b, matmul, ir_arg(n, IR_QUERIES), keys);
    scores = IR_BUILD(b, mul, scores, ir_scalar(b, QCC_F32, ir_attr_of(n, "scale")->real));
    if (ir_attr_of(n, "cap")->real != 0) {
        scores = IR_BUILD(b, tanh, scores);
        scores = IR_BUILD(b, mul, scores, ir_scalar(b, QCC_F32, ir_attr_of(n, "cap")->real));
    }
    for (int i = n->arg_count - 1; i >= IR_MASK; i--)
        scores = IR_BUILD(b, add, scores, ir_arg(n, i));
    ir_value *y = IR_BUILD(b, matmul, IR_BUILD(b, softmax, scores), ir_arg(n, IR_VALUES));
    ir_value *mask = ir_arg(n, IR_MASK);
    if (!mask || ir_shape_of(mask)->rank == 0)
        return y;
    ir_value *best =
        ir_reduce_axes(b, &ir_op_amax, mask, 1U << (ir_shape_of(mask)->rank - 1), true);
    ir_value *is_blind = IR_BUILD(b, eq, best, ir_scalar(b, QCC_F32, -INFINITY));
    return IR_BUILD(b, where, is_blind, ir_scalar(b, QCC_F32, 0), y);
}

/* ---- 4-bit layers ---- */

/* Rounds each block of a row as `linear_int4` does. */
static ir_value *round_blocks(ir_builder *b, ir_value *x, ir_dim blocks)
{
    ir_context *ctx = b->graph->ctx;
    const ir_shape *shape = ir_shape_of(x);
    ir_dim count = ir_dim_mul(ctx, ir_dim_product(ctx, shape->dims, shape->rank - 1), blocks);
    x = ir_reshape(b, x, (ir_shape){2, {count, ir_dim_div(ctx, ir_last_dim(ctx, shape), blocks)}});
    ir_value *scales = ir_reduce_axes(b, &ir_op_amax, IR_BUILD(b, abs, x), 1U << 1, true);
    scales = IR_BUILD_WITH(b, div, scales, RT_INT4_GREATEST_INPUT);
    ir_value *is_tiny = IR_BUILD_WITH(b, lt, scales, FLT_MIN);
    scales = IR_BUILD(b, where, is_tiny, ir_scalar(b, QCC_F32, 1), scales);
    x = IR_BUILD(b, mul, x, IR_BUILD(b, div, ir_scalar(b, QCC_F32, 1), scales));
    return ir_reshape(b, IR_BUILD(b, mul, IR_BUILD(b, round, x), scales), *shape);
}

static ir_value *restore_int4_layer(pass_rewriter *rw, ir_node *n)
{
    ir_builder *b = rw->b;
    ir_value *x = round_blocks(b, ir_arg(n, 0), ir_arg_shape(n, 1)->dims[1]);
    ir_value *scales = ir_move_axis(b, ir_arg(n, 2), 0, 1);
    ir_value *zero_points = ir_arg(n, 3) ? ir_move_axis(b, ir_arg(n, 3), 0, 1) : NULL;
    return IR_BUILD(b, linear, x, IR_BUILD(b, dequantize_int4, ir_arg(n, 1), scales, zero_points));
}

static ir_value *restore_rotation(pass_rewriter *rw, ir_node *n)
{
    return ir_hadamard_as_matmul(rw->b, ir_arg(n, 0));
}

static const pass_rule rules[] = {
    {&ir_op_hadamard, restore_rotation},
    {&ir_op_linear_int4, restore_int4_layer},
    {&ir_op_attention, restore_attention},
    {&ir_op_conv2d_dynamic16, restore_float_convolution},
    {&ir_op_conv_transpose2d_dynamic16, restore_float_convolution},
    {&ir_op_requantize, restore_layer},
    {&ir_op_requantize, restore_product},
    {&ir_op_dequantize_product, restore_float_result},
    {&ir_op_mul, restore_scaled_average},
    {&ir_op_quantize_per_tensor, restore_rounded_average},
    {NULL, restore_selection},
    {0},
};

const pass pass_restore_quant_dequant = {
    .name = "restore-quant-dequant",
    .doc =
        "Turns static integer layers, and the ops on their codes, back into float ones between "
        "a dequantize and a quantize, which is how ONNX says them; and `attention`, `hadamard` and "
        "`linear_int4` back into float. It changes rounding.",
    .fidelity = PASS_ROUNDS,
    .rules = rules,
};
