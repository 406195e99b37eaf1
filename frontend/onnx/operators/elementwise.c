/* Arithmetic, comparisons and activations. */
#include "frontend/onnx/operators/table.h"

#include <float.h>
#include <math.h>

static ir_value *with_float(onnx_call *c, const ir_op *op, ir_value *x, const char *name,
                            float value)
{
    return ir_build(c->b, op, IR_ARGS(x), IR_ATTRS(IR_FLOAT(name, value)));
}

/* ---- Arithmetic ---- */

static ir_value *same_op(onnx_call *c)
{
    return ir_build(c->b, c->op, (ir_values){c->input_count, c->x}, IR_NO_ATTRS);
}

static ir_value *in_float(onnx_call *c)
{
    ir_value *y = ir_build(c->b, c->op, IR_ARGS(onnx_as_real(c, c->x[0])), IR_NO_ATTRS);
    return ir_cast(c->b, y, onnx_dtype_of(c->x[0]));
}

static ir_value *over_all_inputs(onnx_call *c)
{
    ir_value *y = c->x[0];
    for (int i = 1; i < c->input_count; i++)
        y = ir_build(c->b, c->op, IR_ARGS(y, c->x[i]), IR_NO_ATTRS);
    return y;
}

static ir_value *mean(onnx_call *c)
{
    ir_value *total = over_all_inputs(c);
    return IR_BUILD(c->b, div, total, onnx_like(c, total, c->input_count));
}

static ir_value *mod(onnx_call *c)
{
    c->op = onnx_int(c, "fmod", 0) ? &ir_op_fmod : &ir_op_remainder;
    return same_op(c);
}

static ir_value *power(onnx_call *c)
{
    qcc_dtype dtype = onnx_dtype_of(c->x[0]);
    qcc_dtype exponent = onnx_dtype_of(c->x[1]);
    qcc_dtype common = dtype != QCC_F64 && rt_dtype_is_float(exponent) ? exponent : dtype;
    ir_value *base = ir_cast(c->b, c->x[0], common);
    return ir_cast(c->b, IR_BUILD(c->b, pow, base, ir_cast(c->b, c->x[1], common)), dtype);
}

static ir_value *tangent(onnx_call *c)
{
    ir_value *sine = IR_BUILD(c->b, sin, c->x[0]);
    return IR_BUILD(c->b, div, sine, IR_BUILD(c->b, cos, c->x[0]));
}

static ir_value *bit_shift(onnx_call *c)
{
    onnx_required(c, "direction", ONNX_A_STRING);
    c->op = ONNX_CHOICE(c, "direction", "LEFT", "RIGHT") ? &ir_op_shift_right : &ir_op_shift_left;
    return same_op(c);
}

static ir_value *is_inf(onnx_call *c)
{
    bool negative = onnx_int(c, "detect_negative", 1), positive = onnx_int(c, "detect_positive", 1);
    if (negative && positive)
        return same_op(c);
    double sought = negative ? -INFINITY : positive ? INFINITY : NAN;
    return IR_BUILD(c->b, eq, c->x[0], onnx_like(c, c->x[0], sought));
}

/* ---- Copies ---- */

static ir_value *identity(onnx_call *c)
{
    return c->x[0];
}

/* No value is optional, but OptionalHasElement also takes a tensor, or nothing. */
static ir_value *has_element(onnx_call *c)
{
    return ir_scalar(c->b, QCC_BOOL, c->x[0] != NULL);
}

/* ---- Activations ---- */

static ir_value *clip_bound(onnx_call *c, int index, const char *name, float widest)
{
    if (c->opset >= 11)
        return onnx_as_scalar(c, c->x[index]);
    return onnx_like(c, onnx_as_real(c, c->x[0]), onnx_float(c, name, widest));
}

static ir_value *clip(onnx_call *c)
{
    ir_value *x = c->x[0], *low = clip_bound(c, 1, "min", -FLT_MAX);
    ir_value *high = clip_bound(c, 2, "max", FLT_MAX);
    const rt_tensor *min = ir_constant_of(low), *max = ir_constant_of(high);
    if (min && max && onnx_dtype_of(x) == QCC_F32 && rt_get_real(min, 0) <= rt_get_real(max, 0))
        return ir_build(c->b, &ir_op_hardtanh, IR_ARGS(x),
                        IR_ATTRS(IR_FLOAT("min", (float)rt_get_real(min, 0)),
                                 IR_FLOAT("max", (float)rt_get_real(max, 0))));
    if (low && high)
        return IR_BUILD(c->b, clamp, x, low, high);
    x = low ? IR_BUILD(c->b, maximum, x, low) : x;
    return high ? IR_BUILD(c->b, minimum, x, high) : x;
}

static ir_value *leaky_relu(onnx_call *c)
{
    return with_float(c, &ir_op_leaky_relu, c->x[0], "slope", onnx_float(c, "alpha", 0.01F));
}

static ir_value *thresholded_relu(onnx_call *c)
{
    ir_value *threshold = onnx_like(c, c->x[0], onnx_float(c, "alpha", 1));
    ir_value *above = IR_BUILD(c->b, gt, c->x[0], threshold);
    return IR_BUILD(c->b, where, above, c->x[0], onnx_like(c, c->x[0], 0));
}

static ir_value *hard_sigmoid(onnx_call *c)
{
    float alpha = onnx_float(c, "alpha", 0.2F), beta = onnx_float(c, "beta", 0.5F);
    return ir_build(c->b, &ir_op_hardsigmoid, IR_ARGS(c->x[0]),
                    IR_ATTRS(IR_FLOAT("alpha", alpha), IR_FLOAT("beta", beta)));
}

static ir_value *elu(onnx_call *c)
{
    return with_float(c, &ir_op_elu, c->x[0], "alpha", onnx_float(c, "alpha", 1));
}

static ir_value *selu(onnx_call *c)
{
    ir_value *y = with_float(c, &ir_op_elu, c->x[0], "alpha", onnx_float(c, "alpha", 1.6732632F));
    return onnx_scale(c, y, onnx_float(c, "gamma", 1.050701F));
}

static ir_value *celu(onnx_call *c)
{
    ir_value *x = c->x[0];
    float alpha = onnx_float(c, "alpha", 1);
    ir_value *scaled = onnx_scale(c, x, 1.0 / alpha);
    if (alpha > 0)
        return onnx_scale(c, IR_BUILD(c->b, elu, scaled), alpha);
    ir_value *growth = IR_BUILD(c->b, exp, scaled);
    growth = onnx_scale(c, IR_BUILD(c->b, sub, growth, onnx_like(c, x, 1)), alpha);
    ir_value *negative = IR_BUILD(c->b, lt, x, onnx_like(c, x, 0));
    return IR_BUILD(c->b, where, negative, growth, x);
}

static ir_value *mish(onnx_call *c)
{
    return IR_BUILD(c->b, mul, c->x[0], IR_BUILD(c->b, tanh, IR_BUILD(c->b, softplus, c->x[0])));
}

static ir_value *softsign(onnx_call *c)
{
    ir_value *magnitude = IR_BUILD(c->b, abs, c->x[0]);
    return IR_BUILD(c->b, div, c->x[0], IR_BUILD(c->b, add, magnitude, onnx_like(c, c->x[0], 1)));
}

static ir_value *shrink(onnx_call *c)
{
    ir_builder *b = c->b;
    ir_value *x = onnx_as_real(c, c->x[0]);
    float reach = onnx_float(c, "lambd", 0.5F), bias = onnx_float(c, "bias", 0);
    ir_value *zero = onnx_like(c, x, 0), *above = IR_BUILD_WITH(b, gt, x, reach);
    ir_value *below = IR_BUILD_WITH(b, lt, x, -reach);
    ir_value *y = IR_BUILD(b, where, above, IR_BUILD_WITH(b, sub, x, bias), zero);
    y = IR_BUILD(b, where, below, IR_BUILD_WITH(b, add, x, bias), y);
    return ir_cast(b, y, onnx_dtype_of(c->x[0]));
}

static ir_value *gated(onnx_call *c, float alpha)
{
    if (alpha == 1)
        return IR_BUILD(c->b, silu, c->x[0]);
    return IR_BUILD(c->b, mul, c->x[0], IR_BUILD(c->b, sigmoid, onnx_scale(c, c->x[0], alpha)));
}

static ir_value *swish(onnx_call *c)
{
    return gated(c, onnx_float(c, "alpha", 1));
}

static ir_value *quick_gelu(onnx_call *c)
{
    return gated(c, onnx_float(c, "alpha", 1.702F));
}

static ir_value *biased_gelu(onnx_call *c, bool approximate)
{
    ir_value *x = c->x[1] ? IR_BUILD(c->b, add, c->x[0], c->x[1]) : c->x[0];
    return ir_build(c->b, &ir_op_gelu, IR_ARGS(x), IR_ATTRS(IR_INT("approximate", approximate)));
}

static ir_value *gelu(onnx_call *c)
{
    return biased_gelu(c, ONNX_CHOICE(c, "approximate", "none", "tanh"));
}

static ir_value *fast_gelu(onnx_call *c)
{
    return biased_gelu(c, true);
}

/* The second input, times an activation of the first. */
static ir_value *gated_unit(onnx_call *c, const char *activation)
{
    ir_value *gate = onnx_convert_as(c, activation, IR_ARGS(c->x[0]));
    return IR_BUILD(c->b, mul, gate, ir_expect_shape(c->b, c->x[1], onnx_shape(c, gate)));
}

static ir_value *geglu(onnx_call *c)
{
    return gated_unit(c, "Gelu");
}

static ir_value *swiglu(onnx_call *c)
{
    return gated_unit(c, "Swish");
}

const onnx_operator onnx_elementwise_operators[] = {
    {"Abs", same_op, 1, 1, &ir_op_abs},
    {"Acos", same_op, 1, 1, &ir_op_acos},
    {"Acosh", same_op, 1, 1, &ir_op_acosh},
    {"Add", same_op, 2, 2, &ir_op_add},
    {"And", same_op, 2, 2, &ir_op_logical_and},
    {"Asin", same_op, 1, 1, &ir_op_asin},
    {"Asinh", same_op, 1, 1, &ir_op_asinh},
    {"Atan", same_op, 1, 1, &ir_op_atan},
    {"Atanh", same_op, 1, 1, &ir_op_atanh},
    {"BitShift", bit_shift, 2, 2},
    {"BitwiseAnd", same_op, 2, 2, &ir_op_bitwise_and},
    {"BitwiseNot", same_op, 1, 1, &ir_op_bitwise_not},
    {"BitwiseOr", same_op, 2, 2, &ir_op_bitwise_or},
    {"BitwiseXor", same_op, 2, 2, &ir_op_bitwise_xor},
    {"Ceil", same_op, 1, 1, &ir_op_ceil},
    {"Celu", celu, 1, 1},
    {"Clip", clip, 1, 3},
    {"Cos", same_op, 1, 1, &ir_op_cos},
    {"Cosh", same_op, 1, 1, &ir_op_cosh},
    {"Div", same_op, 2, 2, &ir_op_div},
    {"Elu", elu, 1, 1},
    {"Equal", same_op, 2, 2, &ir_op_eq},
    {"Erf", in_float, 1, 1, &ir_op_erf},
    {"Exp", same_op, 1, 1, &ir_op_exp},
    {"Expm1", same_op, 1, 1, &ir_op_expm1},
    {"Floor", same_op, 1, 1, &ir_op_floor},
    {"GeGLU", geglu, 2, 2},
    {"Gelu", gelu, 1, 1},
    {"Greater", same_op, 2, 2, &ir_op_gt},
    {"GreaterOrEqual", same_op, 2, 2, &ir_op_ge},
    {"HardSigmoid", hard_sigmoid, 1, 1},
    {"HardSwish", same_op, 1, 1, &ir_op_hardswish},
    {"Identity", identity, 1, 1, .sequence_inputs = 1},
    {"IsInf", is_inf, 1, 1, &ir_op_isinf},
    {"IsNaN", same_op, 1, 1, &ir_op_isnan},
    {"LeakyRelu", leaky_relu, 1, 1},
    {"Less", same_op, 2, 2, &ir_op_lt},
    {"LessOrEqual", same_op, 2, 2, &ir_op_le},
    {"Log", same_op, 1, 1, &ir_op_log},
    {"Log1p", same_op, 1, 1, &ir_op_log1p},
    {"Max", over_all_inputs, 1, ONNX_ANY_NUMBER, &ir_op_maximum},
    {"Mean", mean, 1, ONNX_ANY_NUMBER, &ir_op_add},
    {"Min", over_all_inputs, 1, ONNX_ANY_NUMBER, &ir_op_minimum},
    {"Mish", mish, 1, 1},
    {"Mod", mod, 2, 2},
    {"Mul", same_op, 2, 2, &ir_op_mul},
    {"Neg", same_op, 1, 1, &ir_op_neg},
    {"Not", same_op, 1, 1, &ir_op_logical_not},
    {"OptionalGetElement", identity, 1, 1, .sequence_inputs = 1},
    {"OptionalHasElement", has_element, 0, 1, .sequence_inputs = 1},
    {"Or", same_op, 2, 2, &ir_op_logical_or},
    {"Pow", power, 2, 2},
    {"PRelu", same_op, 2, 2, &ir_op_prelu},
    {"Reciprocal", same_op, 1, 1, &ir_op_reciprocal},
    {"Relu", same_op, 1, 1, &ir_op_relu},
    {"Round", same_op, 1, 1, &ir_op_round},
    {"Selu", selu, 1, 1},
    {"Shrink", shrink, 1, 1},
    {"Sigmoid", same_op, 1, 1, &ir_op_sigmoid},
    {"Sign", same_op, 1, 1, &ir_op_sign},
    {"Sin", same_op, 1, 1, &ir_op_sin},
    {"Sinh", same_op, 1, 1, &ir_op_sinh},
    {"Softplus", same_op, 1, 1, &ir_op_softplus},
    {"Softsign", softsign, 1, 1},
    {"Sqrt", same_op, 1, 1, &ir_op_sqrt},
    {"Sub", same_op, 2, 2, &ir_op_sub},
    {"Sum", over_all_inputs, 1, ONNX_ANY_NUMBER, &ir_op_add},
    {"SwiGLU", swiglu, 2, 2},
    {"Swish", swish, 1, 1},
    {"Tan", tangent, 1, 1},
    {"Tanh", same_op, 1, 1, &ir_op_tanh},
    {"ThresholdedRelu", thresholded_relu, 1, 1},
    {"Where", same_op, 3, 3, &ir_op_where},
    {"Xor", same_op, 2, 2, &ir_op_logical_xor},
    {ONNX_MICROSOFT "BiasGelu", gelu, 2, 2},
    {ONNX_MICROSOFT "FastGelu", fast_gelu, 1, 2},
    {ONNX_MICROSOFT "Gelu", gelu, 1, 1},
    {ONNX_MICROSOFT "QuickGelu", quick_gelu, 1, 1},
    {0},
};
