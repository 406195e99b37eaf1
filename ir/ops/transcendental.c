/* The inverse trigonometric and the hyperbolic functions, and others that are written with those of
 * ir/formula/math.h. Each is within 6 ulp in f32 and in f64, and has C's special cases. */
#include "ir/formula/math.h"
#include "ir/ops/elementwise.h"

#include <math.h>

static ir_term where_below(ir_formula *f, ir_term x, double bound, ir_term below, ir_term otherwise)
{
    return ir_select(f, ir_with(f, IR_LESS, x, bound), below, otherwise);
}

/* `number - x` */
static ir_term from(ir_formula *f, double number, ir_term x)
{
    return ir_binary(f, IR_SUB, ir_number(f, x, number), x);
}

/* True for -0 too, whose reciprocal is negative. */
static ir_term has_minus(ir_formula *f, ir_term x)
{
    ir_term reciprocal = ir_binary(f, IR_DIV, ir_number(f, x, 1), x);
    return ir_with(f, IR_LESS, ir_binary(f, IR_ADD, x, reciprocal), 0);
}

static ir_term with_sign_of(ir_formula *f, ir_term x, ir_term magnitude)
{
    ir_term negated = ir_with(f, IR_MUL, magnitude, -1);
    return ir_select(f, has_minus(f, x), negated, magnitude);
}

/* ---- Near 0 ---- */

/* What rounding 1 + x has lost is put back through the logarithm's slope. */
static ir_term log_of_one_plus(ir_formula *f, ir_term x)
{
    ir_term sum = ir_with(f, IR_ADD, x, 1), plain = ir_log(f, sum);
    ir_term lost = ir_binary(f, IR_SUB, x, ir_with(f, IR_SUB, sum, 1));
    ir_term mended = ir_binary(f, IR_ADD, plain, ir_binary(f, IR_DIV, lost, sum));
    mended = where_below(f, ir_unary(f, IR_ABS, plain), INFINITY, mended, plain);
    return ir_select(f, ir_with(f, IR_EQUAL, sum, 1), x, mended);
}

/* 1 - exp(-x), for x from 0 up. */
static ir_term decayed_share(ir_formula *f, ir_term x)
{
    return ir_unary(f, IR_ABS, ir_expm1_negative(f, ir_unary(f, IR_NEG, x)));
}

static ir_term exp_less_one(ir_formula *f, ir_term x)
{
    ir_term share = decayed_share(f, ir_unary(f, IR_ABS, x));
    ir_term growth = ir_exp(f, ir_clamp(f, x, 0, INFINITY));
    return with_sign_of(f, x, ir_binary(f, IR_MUL, share, growth));
}

/* ---- Hyperbolic functions ---- */

/* factor * exp(size) / 2, in an order that overflows no sooner than the result. */
static ir_term half_exp_times(ir_formula *f, ir_term size, ir_term factor)
{
    ir_term root = ir_exp(f, ir_with(f, IR_MUL, size, 0.5));
    ir_term part = ir_binary(f, IR_MUL, ir_with(f, IR_MUL, factor, 0.5), root);
    return ir_binary(f, IR_MUL, part, root);
}

static ir_term hyperbolic_sine(ir_formula *f, ir_term x)
{
    ir_term size = ir_unary(f, IR_ABS, x), share = decayed_share(f, ir_with(f, IR_MUL, size, 2));
    return with_sign_of(f, x, half_exp_times(f, size, share));
}

static ir_term hyperbolic_cosine(ir_formula *f, ir_term x)
{
    ir_term size = ir_unary(f, IR_ABS, x), share = decayed_share(f, ir_with(f, IR_MUL, size, 2));
    return half_exp_times(f, size, from(f, 2, share));
}

/* log(1 + excess); or log(2 x) for an x so large that its square, in `excess`, may overflow. */
static ir_term area(ir_formula *f, ir_term x, ir_term excess)
{
    ir_term is_moderate = ir_with(f, IR_LESS, x, 0x1p60);
    ir_term y = log_of_one_plus(f, ir_select(f, is_moderate, excess, x));
    return ir_select(f, is_moderate, y, ir_with(f, IR_ADD, y, M_LN2));
}

static ir_term area_sine(ir_formula *f, ir_term x)
{
    ir_term size = ir_unary(f, IR_ABS, x), square = ir_binary(f, IR_MUL, size, size);
    ir_term root = ir_unary(f, IR_SQRT, ir_with(f, IR_ADD, square, 1));
    ir_term root_less_one = ir_binary(f, IR_DIV, square, ir_with(f, IR_ADD, root, 1));
    return with_sign_of(f, x, area(f, size, ir_binary(f, IR_ADD, size, root_less_one)));
}

static ir_term area_cosine(ir_formula *f, ir_term x)
{
    ir_term below = ir_with(f, IR_SUB, x, 1);
    ir_term root = ir_unary(f, IR_SQRT, ir_binary(f, IR_MUL, below, ir_with(f, IR_ADD, x, 1)));
    ir_term y = area(f, x, ir_binary(f, IR_ADD, below, root));
    return where_below(f, x, 1, ir_number(f, x, NAN), y);
}

static ir_term area_tangent(ir_formula *f, ir_term x)
{
    ir_term size = ir_unary(f, IR_ABS, x), twice = ir_with(f, IR_MUL, size, 2);
    ir_term y = log_of_one_plus(f, ir_binary(f, IR_DIV, twice, from(f, 1, size)));
    return with_sign_of(f, x, ir_with(f, IR_MUL, y, 0.5));
}

/* ---- Angles ---- */

/* For a slope from 0 to 1. One above 1/2 is turned back by pi / 4, and then Taylor's series has
 * gained two bits with each term. */
static ir_term angle_of_slope(ir_formula *f, ir_term slope)
{
    ir_term is_low = ir_with(f, IR_LESS, slope, 0.5), below = ir_with(f, IR_SUB, slope, 1);
    ir_term turned = ir_binary(f, IR_DIV, below, ir_with(f, IR_ADD, slope, 1));
    ir_term t = ir_select(f, is_low, slope, turned), square = ir_binary(f, IR_MUL, t, t);
    ir_term series = ir_number(f, t, 0);
    for (int k = ir_term_dtype(f, t) == QCC_F64 ? 24 : 10; k >= 0; k--)
        series = ir_fma(f, series, square, ir_number(f, t, (k % 2 ? -1.0 : 1.0) / (2 * k + 1)));
    ir_term angle = ir_binary(f, IR_MUL, t, series);
    return ir_select(f, is_low, angle, ir_with(f, IR_ADD, angle, M_PI_4));
}

static ir_term angle_of_point(ir_formula *f, ir_term y, ir_term x)
{
    ir_term rise = ir_unary(f, IR_ABS, y), run = ir_unary(f, IR_ABS, x);
    ir_term is_steep = ir_binary(f, IR_LESS, run, rise), less = ir_select(f, is_steep, run, rise);
    ir_term slope = ir_binary(f, IR_DIV, less, ir_select(f, is_steep, rise, run));
    /* 0 / 0 counts as 0, and infinity / infinity as 1. */
    ir_term tie = ir_convert(f, ir_convert(f, rise, QCC_BOOL), ir_term_dtype(f, x));
    ir_term angle = angle_of_slope(f, ir_select(f, ir_binary(f, IR_EQUAL, rise, run), tie, slope));
    angle = ir_select(f, is_steep, from(f, M_PI_2, angle), angle);
    ir_term mirrored = from(f, M_PI, angle);
    return with_sign_of(f, y, ir_select(f, has_minus(f, x), mirrored, angle));
}

/* sqrt(1 - x * x) */
static ir_term other_side(ir_formula *f, ir_term x)
{
    ir_term below = from(f, 1, x);
    return ir_unary(f, IR_SQRT, ir_binary(f, IR_MUL, below, ir_with(f, IR_ADD, x, 1)));
}

IR_UNARY_OP(log1p, IR_FLOATS, "log(1 + x), accurate also near 0.", log_of_one_plus(f, x[0]));
IR_UNARY_OP(expm1, IR_FLOATS, "exp(x) - 1, accurate also near 0.", exp_less_one(f, x[0]));
IR_UNARY_OP(sinh, IR_FLOATS, "The hyperbolic sine.", hyperbolic_sine(f, x[0]));
IR_UNARY_OP(cosh, IR_FLOATS, "The hyperbolic cosine.", hyperbolic_cosine(f, x[0]));
IR_UNARY_OP(asinh, IR_FLOATS, "The inverse of `sinh`.", area_sine(f, x[0]));
IR_UNARY_OP(acosh, IR_FLOATS, "The inverse of `cosh`.", area_cosine(f, x[0]));
IR_UNARY_OP(atanh, IR_FLOATS, "The inverse of `tanh`.", area_tangent(f, x[0]));
IR_UNARY_OP(asin, IR_FLOATS, "The angle with this sine.",
            angle_of_point(f, x[0], other_side(f, x[0])));
IR_UNARY_OP(acos, IR_FLOATS, "The angle with this cosine.",
            angle_of_point(f, other_side(f, x[0]), x[0]));
IR_UNARY_OP(atan, IR_FLOATS, "The angle with this tangent.",
            angle_of_point(f, x[0], ir_number(f, x[0], 1)));
IR_BINARY_OP(atan2, IR_FLOATS, 0, "The angle of the point (b, a), from -pi to pi.",
             angle_of_point(f, x[0], x[1]));
