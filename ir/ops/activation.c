/* Activations and transcendental functions. All keep NaN. */
#include "ir/formula/math.h"
#include "ir/ops/elementwise.h"

/* An op on one float operand, with attributes. */
#define ACTIVATION_OP(part, op, text, ...)                    \
    const ir_op ir_op_##op = {.name = #op,                    \
                              .doc = (text),                  \
                              .operands = {{"x", IR_FLOATS}}, \
                              .attrs = {__VA_ARGS__},         \
                              .traits = IR_ELEMENTWISE,       \
                              .role = (part),                 \
                              .infer = ir_infer_elementwise,  \
                              .formula = (op)}

static ir_term attribute(ir_formula *f, const ir_value *y, const char *name)
{
    return ir_real(f, y->type->dtype, ir_attr_of(y->node, name)->real);
}

/* ---- Piecewise polynomials ---- */

static ir_term below_zero(ir_formula *f, ir_term x, ir_term replacement)
{
    return ir_select(f, ir_with(f, IR_LESS, x, 0), replacement, x);
}

static ir_term leaky_relu(ir_formula *f, const ir_value *y, const ir_term *x)
{
    return below_zero(f, x[0], ir_binary(f, IR_MUL, x[0], attribute(f, y, "slope")));
}

static ir_term hardtanh(ir_formula *f, const ir_value *y, const ir_term *x)
{
    return ir_clamp(f, x[0], ir_attr_of(y->node, "min")->real, ir_attr_of(y->node, "max")->real);
}

static ir_term hardsigmoid(ir_formula *f, const ir_value *y, const ir_term *x)
{
    ir_term alpha = attribute(f, y, "alpha");
    return ir_clamp(f, ir_fma(f, x[0], alpha, attribute(f, y, "beta")), 0, 1);
}

static ir_term hardswish(ir_formula *f, ir_term x)
{
    x = ir_binary(f, IR_MAX, ir_number(f, x, -3), x);
    ir_term sixths = ir_with(f, IR_MIN, ir_with(f, IR_ADD, x, 3), 6);
    return ir_binary(f, IR_MUL, x, ir_with(f, IR_MUL, sixths, 1.0 / 6));
}

static ir_term clamp(ir_formula *f, const ir_term *x)
{
    return ir_binary(f, IR_MIN, x[2], ir_binary(f, IR_MAX, x[1], x[0]));
}

IR_UNARY_OP_AS(IR_KEEPS_QPARAMS, relu, IR_NUMBERS, "max(x, 0).",
               ir_binary(f, IR_MAX, ir_number(f, x[0], 0), x[0]));
ACTIVATION_OP(IR_ACTIVATION, leaky_relu, "x, times `slope` if it is negative.",
              {"slope", IR_ATTR_FLOAT, .real = 0.01F});
IR_ELEMENTWISE_OP_AS(IR_ACTIVATION, prelu, "x, times `slope` if it is negative.",
                     ir_infer_elementwise, 0, below_zero(f, x[0], ir_binary(f, IR_MUL, x[0], x[1])),
                     {"x", IR_NUMBERS}, {"slope", IR_NUMBERS, IR_SAME});
IR_ELEMENTWISE_OP_AS(IR_ACTIVATION, clamp, "min(max(x, low), high).", ir_infer_elementwise, 0,
                     clamp(f, x), {"x", IR_NUMBERS}, {"low", IR_NUMBERS, IR_SAME},
                     {"high", IR_NUMBERS, IR_SAME});
ACTIVATION_OP(IR_ACTIVATION, hardtanh, "x clamped to [min, max].",
              {"min", IR_ATTR_FLOAT, .real = -1}, {"max", IR_ATTR_FLOAT, .real = 1});
ACTIVATION_OP(IR_FIXED_QPARAMS, hardsigmoid, "alpha * x + beta, clamped to [0, 1].",
              {"alpha", IR_ATTR_FLOAT, .real = 1.0F / 6}, {"beta", IR_ATTR_FLOAT, .real = 0.5F});
IR_UNARY_OP_AS(IR_ACTIVATION, hardswish, IR_FLOATS, "x * hardsigmoid(x).", hardswish(f, x[0]));

/* ---- Smooth functions; ir/formula/math.h gives their accuracy ---- */

static const char *const approximations[] = {"none", "tanh", NULL};

static ir_term gelu(ir_formula *f, const ir_value *y, const ir_term *x)
{
    return ir_int_attr(y->node, "approximate") ? ir_gelu_tanh(f, x[0]) : ir_gelu(f, x[0]);
}

static ir_term elu(ir_formula *f, const ir_value *y, const ir_term *x)
{
    ir_term alpha = attribute(f, y, "alpha");
    return below_zero(f, x[0], ir_binary(f, IR_MUL, alpha, ir_expm1_negative(f, x[0])));
}

IR_UNARY_OP(exp, IR_FLOATS, "e to the power x.", ir_exp(f, x[0]));
IR_UNARY_OP(log, IR_FLOATS, "The natural logarithm.", ir_log(f, x[0]));
IR_UNARY_OP(sin, IR_FLOATS, "The sine.", ir_sin(f, x[0]));
IR_UNARY_OP(cos, IR_FLOATS, "The cosine.", ir_cos(f, x[0]));
IR_UNARY_OP_AS(IR_ACTIVATION, erf, IR_FLOATS, "The error function.", ir_erf(f, x[0]));
IR_UNARY_OP(erfc, IR_FLOATS, "1 - erf(x), accurate also where that is tiny.", ir_erfc(f, x[0]));
IR_UNARY_OP_AS(IR_FIXED_QPARAMS, tanh, IR_FLOATS, "The hyperbolic tangent.", ir_tanh(f, x[0]));
IR_UNARY_OP_AS(IR_FIXED_QPARAMS, sigmoid, IR_FLOATS, "1 / (1 + exp(-x)).", ir_sigmoid(f, x[0]));
IR_UNARY_OP_AS(IR_ACTIVATION, silu, IR_FLOATS, "x * sigmoid(x).", ir_silu(f, x[0]));
ACTIVATION_OP(IR_ACTIVATION, gelu,
              "x * (1 + erf(x / sqrt(2))) / 2, or the usual approximation of that by tanh.",
              {"approximate", IR_ATTR_CHOICE, .choices = approximations});
IR_UNARY_OP_AS(IR_ACTIVATION, softplus, IR_FLOATS, "log(1 + exp(x)).", ir_softplus(f, x[0]));
ACTIVATION_OP(IR_ACTIVATION, elu, "x, or alpha * (exp(x) - 1) if it is negative.",
              {"alpha", IR_ATTR_FLOAT, .real = 1});
