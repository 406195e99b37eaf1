/* Layers and products whose operands all have constant qparams. */
#include "ir/infer.h"
#include "ir/ops/conv.h"
#include "passes/quantize/fold/fold.h"

#include <math.h>
#include <stdlib.h>

typedef struct layer {
    const ir_node *node;
    ir_value *input, *weight; /* Codes. */
    pass_affine q;            /* Of the input. */
    /* The weight's qparams for each output channel, as if its codes were i8. */
    rt_tensor *scales, *zero_points;
    bool has_zero_points;
} layer;

/* ---- Recognizing a layer ---- */

static rt_tensor *new_vector(pass_rewriter *rw, qcc_dtype dtype, int64_t count)
{
    return ir_tensor_new(rw->pc->arena, dtype, 1, &count);
}

/* Element `index` of qparams that repeat: the groups of a transposed convolution share theirs. */
static double cyclic(const rt_tensor *tensor, int64_t index)
{
    return rt_get_real(tensor, index % tensor->count);
}

static bool has_output_qparams(const ir_node *dequantize, int axis)
{
    const rt_tensor *scale = ir_constant_of(ir_arg(dequantize, 1));
    const rt_tensor *zero_point = ir_constant_of(ir_arg(dequantize, 2));
    if (!scale || !zero_point || zero_point->count != scale->count)
        return false;
    return scale->count == 1 || (scale->rank == 1 && ir_int_attr(dequantize, "axis") == axis);
}

static bool read_weight_qparams(pass_rewriter *rw, const ir_node *dequantize, layer *l)
{
    const ir_shape *result = ir_shape_of(ir_result(l->node, 0));
    int64_t channels = result->dims[l->node->op == &ir_op_linear ? result->rank - 1 : 1]->constant;
    l->scales = new_vector(rw, QCC_F32, channels);
    l->zero_points = new_vector(rw, QCC_I32, channels);
    double shift = l->weight->type->dtype == QCC_U8 ? -128 : 0;
    for (int64_t i = 0; i < channels; i++) {
        double scale = cyclic(ir_constant_of(ir_arg(dequantize, 1)), i);
        double zero_point = cyclic(ir_constant_of(ir_arg(dequantize, 2)), i) + shift;
        bool usable = scale == 0 || pass_is_ordinary_scale(fabs(scale) * l->q.scale);
        if (!usable || zero_point < INT8_MIN || zero_point > INT8_MAX)
            return false;
        ((float *)l->scales->data)[i] = (float)scale;
        rt_set_integer(l->zero_points, i, (int64_t)zero_point);
        l->has_zero_points |= zero_point != 0;
    }
    return true;
}

static bool read_layer(pass_rewriter *rw, const ir_node *n, layer *l)
{
    if (!n || pass_role_of(n) != IR_WEIGHTED)
        return false;
    const ir_node *weight = ir_producer(ir_arg(n, 1), &ir_op_dequantize);
    *l = (layer){n, .weight = weight ? ir_arg(weight, 0) : NULL};
    l->input = pass_codes_of(ir_arg(n, 0), &l->q);
    return l->input && weight && l->weight->type->dtype != QCC_I32 &&
           pass_folder_knows(rw, l->weight) &&
           ir_shape_count(rw->pc->ctx, ir_shape_of(l->weight))->low > 0 &&
           has_output_qparams(weight, pass_channel_axis(n)) && read_weight_qparams(rw, weight, l) &&
           pass_has_exact_sum(n, l->has_zero_points);
}

/* ---- Building its parts ---- */

static ir_value *along_channels(ir_builder *b, const layer *l, ir_value *vector)
{
    return l->node->op == &ir_op_linear ? vector : ir_along_channels(b, vector, 4);
}

static ir_value *channel_constant(pass_rewriter *rw, const layer *l, rt_tensor *vector)
{
    return pass_evaluated(rw, along_channels(rw->b, l, ir_constant(rw->b, vector)));
}

static ir_value *integer_sum(pass_rewriter *rw, const layer *l)
{
    ir_builder *b = rw->b;
    const ir_node *n = l->node;
    b->loc = n->loc;
    b->name = ir_strdup(rw->pc->ctx->arena, ir_node_label(n));
    ir_value *weight = pass_evaluated(rw, l->weight);
    if (l->weight->type->dtype == QCC_U8)
        weight = pass_evaluated(rw, IR_BUILD(b, flip_codes, weight));
    ir_value *zero_point = ir_scalar(b, QCC_I32, l->q.zero_point);
    ir_value *zero_points = l->has_zero_points ? ir_constant(b, l->zero_points) : NULL;
    if (n->op == &ir_op_linear)
        return ir_integer_linear(b, l->input, zero_point, weight, zero_points);
    return ir_integer_conv2d(b, n->op, (ir_attrs){ir_attr_count(n->op), n->attrs}, l->input,
                             zero_point, weight, zero_points);
}

/* ---- Float results ---- */

static ir_value *dequantize_layer(pass_rewriter *rw, ir_node *n)
{
    layer l;
    if (!read_layer(rw, n, &l))
        return NULL;
    ir_value *bias = ir_arg(n, 2) ? pass_evaluated(rw, along_channels(rw->b, &l, ir_arg(n, 2)))
                                  : ir_scalar(rw->b, QCC_F32, 0);
    ir_value *input_scale = ir_scalar(rw->b, QCC_F32, l.q.scale);
    ir_value *scales = channel_constant(rw, &l, l.scales);
    return IR_BUILD(rw->b, dequantize_product, integer_sum(rw, &l), input_scale, scales, bias);
}

const pass_rule pass_static_layer_rules[] = {{NULL, dequantize_layer}, {0}};

/* ---- Quantized results ---- */

/* What one unit of a channel's sum stands for. */
static float unit_of(const layer *l, int64_t channel)
{
    return l->q.scale * ((const float *)l->scales->data)[channel];
}

/* The codes of a bias that is in units of the sum already, and cannot make it wrap; or NULL. */
static rt_tensor *integer_bias(const layer *l)
{
    const ir_node *n = ir_producer(ir_arg(l->node, 2), &ir_op_dequantize);
    rt_tensor *codes = n ? ir_constant_of(ir_arg(n, 0)) : NULL;
    const rt_tensor *scale = n ? ir_constant_of(ir_arg(n, 1)) : NULL;
    if (!codes || !scale || codes->dtype != QCC_I32 || !ir_is_all(ir_arg(n, 2), 0))
        return NULL;
    int64_t room = INT32_MAX - pass_greatest_sum(l->node, l->has_zero_points);
    for (int64_t i = 0; i < codes->count; i++)
        if (cyclic(scale, i) != unit_of(l, i) || llabs(rt_get_integer(codes, i)) > room)
            return NULL;
    return codes;
}

/* The layer's bias in units of the sum; NULL if the bias is unknown, or too large for those
 * units. */
static rt_tensor *float_bias(pass_rewriter *rw, const layer *l)
{
    rt_tensor *bias, *units = new_vector(rw, QCC_F32, l->scales->count);
    if (!pass_folder_knows(rw, ir_arg(l->node, 2)))
        return NULL;
    rw->b->status = pass_known_value(ir_arg(l->node, 2), rw->pc->arena, &bias);
    if (rw->b->status != QCC_OK)
        return NULL;
    for (int64_t i = 0; i < units->count; i++) {
        ((float *)units->data)[i] = ((const float *)bias->data)[i] / unit_of(l, i);
        if (!isfinite(rt_get_real(units, i)))
            return NULL;
    }
    return units;
}

static rt_tensor *multipliers_of(pass_rewriter *rw, const layer *l, const pass_target *target)
{
    rt_tensor *multipliers = new_vector(rw, QCC_F32, l->scales->count);
    for (int64_t i = 0; i < multipliers->count; i++) {
        float multiplier = unit_of(l, i) / target->q.scale;
        if (!isnormal(multiplier))
            return NULL;
        ((float *)multipliers->data)[i] = multiplier;
    }
    return multipliers;
}

static ir_value *requantize(ir_builder *b, ir_values args, const pass_target *target)
{
    return ir_build(b, &ir_op_requantize, args,
                    IR_ATTRS(IR_INT("dtype", target->q.dtype),
                             IR_INT("zero_point", target->q.zero_point), IR_INT("low", target->low),
                             IR_INT("high", target->high), IR_FLOAT("scale", target->q.scale)));
}

static ir_value *requantize_layer(pass_rewriter *rw, ir_node *n)
{
    pass_target target;
    layer l;
    /* Past half of i32's range, a `linear` may split its sums and add them in i64. */
    if (!pass_read_target(n, &target) || !target.is_only_use ||
        !read_layer(rw, target.source->node, &l) ||
        pass_greatest_sum(l.node, l.has_zero_points) > INT32_MAX / 2)
        return NULL;
    rt_tensor *multipliers = multipliers_of(rw, &l, &target), *bias = integer_bias(&l);
    if (!bias && ir_arg(l.node, 2))
        bias = float_bias(rw, &l);
    if (!multipliers || (!bias && ir_arg(l.node, 2)))
        return NULL;
    ir_value *factor = channel_constant(rw, &l, multipliers);
    ir_value *addend = bias ? channel_constant(rw, &l, bias) : NULL;
    return requantize(rw->b, IR_ARGS(integer_sum(rw, &l), factor, addend), &target);
}

static ir_value *steps_of(ir_builder *b, ir_value *codes, const pass_affine *q)
{
    ir_value *wide = ir_cast(b, codes, QCC_I32);
    return q->zero_point ? IR_BUILD(b, sub, wide, ir_scalar(b, QCC_I32, q->zero_point)) : wide;
}

static ir_value *requantize_product(pass_rewriter *rw, ir_node *n)
{
    pass_target target;
    pass_affine q[2];
    if (!pass_read_target(n, &target) || !ir_producer(target.source, &ir_op_mul))
        return NULL;
    ir_value *left = pass_codes_of(ir_arg(target.source->node, 0), &q[0]);
    ir_value *right = pass_codes_of(ir_arg(target.source->node, 1), &q[1]);
    if (!left || !right)
        return NULL;
    float multiplier = q[0].scale * q[1].scale * (1 / target.q.scale);
    if (!isnormal(multiplier))
        return NULL;
    left = steps_of(rw->b, left, &q[0]);
    ir_value *product = IR_BUILD(rw->b, mul, left, steps_of(rw->b, right, &q[1]));
    return requantize(rw->b, IR_ARGS(product, ir_scalar(rw->b, QCC_F32, multiplier)), &target);
}

const pass_rule pass_requantizing_rules[] = {
    {&ir_op_quantize_per_tensor, requantize_layer},
    {&ir_op_quantize_per_tensor, requantize_product},
    {0},
};
