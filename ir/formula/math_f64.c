#include "ir/formula/math_f64.h"

#include <math.h>

/* ---- Double-double arithmetic: a number as the sum of two f64, which gives about 106 bits ---- */

typedef struct pair {
    ir_term high, low;
} pair;

static ir_term real(ir_formula *f, double value)
{
    return ir_real(f, QCC_F64, value);
}

static pair widen(ir_formula *f, ir_term x)
{
    return (pair){x, real(f, 0)};
}

static pair constant(ir_formula *f, double high, double low)
{
    ir_term first = real(f, high);
    return (pair){first, real(f, low)};
}

/* Knuth's TwoSum. */
static pair exact_sum(ir_formula *f, ir_term a, ir_term b)
{
    ir_term sum = ir_binary(f, IR_ADD, a, b), from_b = ir_binary(f, IR_SUB, sum, a);
    ir_term lost_a = ir_binary(f, IR_SUB, a, ir_binary(f, IR_SUB, sum, from_b));
    return (pair){sum, ir_binary(f, IR_ADD, lost_a, ir_binary(f, IR_SUB, b, from_b))};
}

static pair exact_product(ir_formula *f, ir_term a, ir_term b)
{
    ir_term product = ir_binary(f, IR_MUL, a, b);
    return (pair){product, ir_fma(f, a, b, ir_unary(f, IR_NEG, product))};
}

static pair add(ir_formula *f, pair a, pair b)
{
    pair sum = exact_sum(f, a.high, b.high);
    return exact_sum(f, sum.high,
                     ir_binary(f, IR_ADD, sum.low, ir_binary(f, IR_ADD, a.low, b.low)));
}

static pair multiply(ir_formula *f, pair a, pair b)
{
    pair product = exact_product(f, a.high, b.high);
    product.low = ir_fma(f, a.high, b.low, ir_fma(f, a.low, b.high, product.low));
    return product;
}

static pair divide(ir_formula *f, ir_term a, pair b)
{
    ir_term quotient = ir_binary(f, IR_DIV, a, b.high), negated = ir_unary(f, IR_NEG, quotient);
    ir_term rest = ir_fma(f, negated, b.low, ir_fma(f, negated, b.high, a));
    return (pair){quotient, ir_binary(f, IR_DIV, rest, b.high)};
}

static ir_term rounded(ir_formula *f, pair x)
{
    return ir_binary(f, IR_ADD, x.high, x.low);
}

/* The sum of x^k / divisor(k) for k below `count`. Only the first terms are large enough for their
 * rounding to matter, so the others are taken in plain f64. */
static pair series(ir_formula *f, pair x, double (*divisor)(int k), int count)
{
    enum { LARGE_TERMS = 4 };
    ir_term tail = real(f, 1 / divisor(count - 1));
    for (int k = count - 2; k >= LARGE_TERMS; k--)
        tail = ir_fma(f, tail, x.high, real(f, 1 / divisor(k)));
    pair sum = widen(f, tail);
    for (int k = LARGE_TERMS - 1; k >= 0; k--) {
        double high = 1 / divisor(k);
        pair coefficient = constant(f, high, fma(-high, divisor(k), 1) / divisor(k));
        sum = add(f, multiply(f, sum, x), coefficient);
    }
    return sum;
}

static double factorial(int n)
{
    return n > 1 ? n * factorial(n - 1) : 1;
}

/* ---- Special cases ---- */

static ir_term where_below(ir_formula *f, ir_term x, double bound, ir_term below, ir_term otherwise)
{
    return ir_select(f, ir_with(f, IR_LESS, x, bound), below, otherwise);
}

static ir_term is_zero(ir_formula *f, ir_term x)
{
    return ir_with(f, IR_EQUAL, x, 0);
}

/* An odd function of x, given its value at |x|. */
static ir_term odd(ir_formula *f, ir_term x, ir_term at_magnitude)
{
    ir_term y = where_below(f, x, 0, ir_unary(f, IR_NEG, at_magnitude), at_magnitude);
    return ir_select(f, is_zero(f, x), x, y);
}

/* ---- Exponentials ---- */

/* Beyond this, either way, an exponential is infinite or 0. */
static const double EXP_REACH = 750;

static pair ln2(ir_formula *f)
{
    return constant(f, 0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56);
}

/* 2^n, for a whole n of the normal range. */
static ir_term two_to(ir_formula *f, ir_term n)
{
    ir_term biased = ir_bitcast(f, ir_with(f, IR_ADD, n, 0x1.8p52 + 1023));
    return ir_bitcast(f, ir_with(f, IR_SHIFT_LEFT, biased, 52));
}

/* x * 2^n, for an n of up to twice that range. */
static ir_term scale(ir_formula *f, ir_term x, ir_term n)
{
    ir_term half = ir_unary(f, IR_FLOOR, ir_with(f, IR_MUL, n, 0.5));
    x = ir_binary(f, IR_MUL, x, two_to(f, half));
    return ir_binary(f, IR_MUL, x, two_to(f, ir_binary(f, IR_SUB, n, half)));
}

static double exp_divisor(int k)
{
    return factorial(k + 1);
}

/* exp(x) is 2^n * (1 + the result). |x| must be within EXP_REACH. */
static pair exp_excess(ir_formula *f, pair x, ir_term *n)
{
    *n = ir_unary(f, IR_ROUND, ir_with(f, IR_MUL, x.high, M_LOG2E));
    pair negated = widen(f, ir_unary(f, IR_NEG, *n));
    pair rest = add(f, x, multiply(f, negated, ln2(f)));
    return multiply(f, rest, series(f, rest, exp_divisor, 16));
}

static ir_term exp_of_pair(ir_formula *f, pair x)
{
    ir_term n, zero = real(f, 0);
    x.low = where_below(f, ir_unary(f, IR_ABS, x.high), EXP_REACH, x.low, zero);
    x.high = ir_clamp(f, x.high, -EXP_REACH, EXP_REACH);
    pair excess = exp_excess(f, x, &n);
    return scale(f, add(f, excess, constant(f, 1, 0)).high, n);
}

ir_term ir_exp_f64(ir_formula *f, ir_term x)
{
    return exp_of_pair(f, widen(f, x));
}

/* 2^n * (excess + 1 - 2^-n) */
ir_term ir_expm1_f64(ir_formula *f, ir_term x)
{
    ir_term n, one = real(f, 1);
    pair excess = exp_excess(f, widen(f, ir_clamp(f, x, -40, EXP_REACH)), &n);
    ir_term unit = two_to(f, ir_unary(f, IR_NEG, ir_clamp(f, n, -200, 200)));
    ir_term y = scale(f, add(f, excess, exact_sum(f, one, ir_unary(f, IR_NEG, unit))).high, n);
    return ir_select(f, is_zero(f, x), x, y);
}

/* ---- Logarithms and powers ---- */

static double log_divisor(int k)
{
    return k + 0.5;
}

/* For a finite x above 0. With x = 2^n * m, log(m) is odd in s = (m - 1) / (m + 1). */
static pair log_as_pair(ir_formula *f, ir_term x)
{
    ir_term zero = real(f, 0), boost = where_below(f, x, 0x1p-1000, real(f, 64), zero);
    ir_term bits = ir_bitcast(f, ir_binary(f, IR_MUL, x, two_to(f, boost)));
    ir_term offset = ir_binary(f, IR_SUB, bits, ir_bitcast(f, real(f, M_SQRT1_2)));
    ir_term m = ir_bitcast(f, ir_binary(f, IR_SUB, bits, ir_with(f, IR_AND, offset, -0x1p52)));
    ir_term n = ir_convert(f, ir_with(f, IR_SHIFT_RIGHT, offset, 52), QCC_I32);
    n = ir_binary(f, IR_SUB, ir_convert(f, n, QCC_F64), boost);
    pair above = exact_sum(f, m, real(f, 1)), s = divide(f, ir_with(f, IR_SUB, m, 1), above);
    pair near_one = multiply(f, s, series(f, multiply(f, s, s), log_divisor, 14));
    pair binades = widen(f, n);
    return add(f, near_one, multiply(f, binades, ln2(f)));
}

/* The logarithm of x: `ordinary`, unless x is 0, infinite, negative or NaN. */
static ir_term settle_log(ir_formula *f, ir_term x, ir_term ordinary)
{
    ir_term y = where_below(f, x, INFINITY, ordinary, x);
    y = where_below(f, x, 0, real(f, NAN), y);
    ir_term vanishes = is_zero(f, x);
    return ir_select(f, vanishes, real(f, -INFINITY), y);
}

ir_term ir_log_f64(ir_formula *f, ir_term x)
{
    return settle_log(f, x, log_as_pair(f, x).high);
}

ir_term ir_magnitude_power_f64(ir_formula *f, ir_term a, ir_term b)
{
    a = ir_unary(f, IR_ABS, a);
    pair log_a = log_as_pair(f, a);
    log_a.high = settle_log(f, a, log_a.high);
    ir_term power = exp_of_pair(f, multiply(f, log_a, widen(f, b)));
    /* A factor of 0 wins even over infinity and NaN. */
    ir_term has_no_base = is_zero(f, log_a.high);
    ir_term is_one = ir_binary(f, IR_OR, has_no_base, is_zero(f, b));
    return ir_select(f, is_one, real(f, 1), power);
}

/* ---- Sines ---- */

static ir_term fraction_of(ir_formula *f, ir_term x)
{
    return ir_binary(f, IR_SUB, x, ir_unary(f, IR_ROUND, x));
}

/* x / 2 pi, less some whole turns. */
static pair turns_of(ir_formula *f, ir_term x)
{
    /* Pieces that add up to 1 / 2 pi, enough for the largest x. The last would be subnormal, so
     * they are stored times 2^200. */
    enum { FIRST_SCALED = 16 };
    static const double pieces[] = {
        0x1.45f306dc9c883p-3,    -0x1.6b01ec5417056p-57,  -0x1.6447e493ad4cep-111,
        0x1.e21c820ff28b2p-165,  -0x1.508510ea79237p-220, 0x1.b8e909374b802p-276,
        -0x1.b6d115f62e6dep-330, -0x1.80f10a71a76b3p-385, 0x1.cfba208d7d4bbp-440,
        -0x1.2edec598e3f65p-496, -0x1.741037d8cdc54p-551, 0x1.cc1a99cfa4e42p-605,
        0x1.7e2ef7e4a0ec8p-660,  -0x1.da00087e99fcp-720,  -0x1.0d0ee74a5f593p-774,
        0x1.f6d367ecf27cbp-830,  0x1.36e9e8c7ecd3dp-687,  -0x1.00ae9456c229cp-741,
        -0x1.41a0e84c2f8c6p-798, -0x1.0eb5ada2b2809p-855, -0x1.0277039517bd5p-909,
        0x1.98237e3db5d6p-969};
    ir_term scaled = ir_with(f, IR_MUL, x, 0x1p-200);
    pair turns = constant(f, 0, 0);
    for (int i = 0; i < RT_COUNT(pieces); i++) {
        pair part = exact_product(f, i < FIRST_SCALED ? x : scaled, real(f, pieces[i]));
        ir_term high = fraction_of(f, part.high);
        turns = add(f, turns, exact_sum(f, high, fraction_of(f, part.low)));
    }
    return turns;
}

static double sine_divisor(int k)
{
    return (k % 2 ? -1 : 1) * factorial(2 * k + 1);
}

/* The sine repeats, with alternating signs, every half turn; and is odd within one. */
ir_term ir_sin_f64(ir_formula *f, ir_term x, int quarters)
{
    pair turns = turns_of(f, x);
    ir_term halves = ir_with(f, IR_ADD, ir_with(f, IR_MUL, turns.high, 2), quarters / 2.0);
    halves = ir_unary(f, IR_ROUND, halves);
    ir_term shift = ir_with(f, IR_ADD, ir_with(f, IR_MUL, halves, -0.5), quarters / 4.0);
    turns = add(f, turns, widen(f, shift));
    pair angle = multiply(f, turns, constant(f, 0x1.921fb54442d18p+2, 0x1.1a62633145c07p-52));
    ir_term y =
        rounded(f, multiply(f, angle, series(f, multiply(f, angle, angle), sine_divisor, 13)));
    ir_term is_even = is_zero(f, fraction_of(f, ir_with(f, IR_MUL, halves, 0.5)));
    y = ir_select(f, is_even, y, ir_unary(f, IR_NEG, y));
    return quarters ? y : where_below(f, ir_unary(f, IR_ABS, x), 0x1p-27, x, y);
}

/* ---- S-shaped curves ---- */

static ir_term decay_of(ir_formula *f, ir_term x)
{
    return ir_exp_f64(f, ir_unary(f, IR_NEG, ir_unary(f, IR_ABS, x)));
}

ir_term ir_sigmoid_f64(ir_formula *f, ir_term x)
{
    ir_term decay = decay_of(f, x), top = where_below(f, x, 0, decay, real(f, 1));
    return ir_binary(f, IR_DIV, top, ir_with(f, IR_ADD, decay, 1));
}

/* x * share, where the share is 0 long before x is infinite. */
static ir_term gate(ir_formula *f, ir_term x, ir_term share)
{
    return ir_binary(f, IR_MUL, ir_clamp(f, x, -2 * EXP_REACH, INFINITY), share);
}

ir_term ir_silu_f64(ir_formula *f, ir_term x)
{
    return gate(f, x, ir_sigmoid_f64(f, x));
}

ir_term ir_softplus_f64(ir_formula *f, ir_term x)
{
    ir_term decay = decay_of(f, x);
    pair sum = exact_sum(f, decay, real(f, 1)), excess = log_as_pair(f, sum.high);
    excess.low = ir_binary(f, IR_ADD, excess.low, ir_binary(f, IR_DIV, sum.low, sum.high));
    ir_term base = ir_clamp(f, x, 0, INFINITY);
    return ir_binary(f, IR_ADD, base, rounded(f, excess));
}

ir_term ir_tanh_f64(ir_formula *f, ir_term x)
{
    ir_term growth =
        ir_expm1_f64(f, ir_with(f, IR_MUL, ir_clamp(f, ir_unary(f, IR_ABS, x), 0, 20), 2));
    return odd(f, x, ir_binary(f, IR_DIV, growth, ir_with(f, IR_ADD, growth, 2)));
}

static ir_term erfc_of_magnitude(ir_formula *f, ir_term x)
{
    /* A Chebyshev fit of (1 + 2 x) exp(x^2) erfc(x), in t = (x - 4) / (x + 4). */
    static const double scaled[] = {
        0x1.5b62d008c2d94p-30,  0x1.00cd8e2f991c3p-29,  -0x1.e432644b5660ap-27,
        -0x1.353a87be1712dp-26, 0x1.d8b4353ca5555p-24,  0x1.40eafd5947706p-24,
        -0x1.bb2bbabb02ec5p-21, 0x1.3b713b970cad2p-22,  0x1.7f2d5af276bp-18,
        -0x1.788ca4d342b82p-17, -0x1.9959f4cc5a01cp-16, 0x1.3be068698b9ccp-13,
        -0x1.a1df1e2a70512p-13, -0x1.8d4a9c3d62797p-11, 0x1.49c6727af5d87p-8,
        -0x1.096238828c1cbp-6,  0x1.3079edf6aa5a8p-5,   -0x1.0fb06dfe56142p-4,
        0x1.7fee004e112c3p-4,   -0x1.9ddb23c3e8874p-4,  0x1.16ecefcfa540ep-4,
        0x1.f7f5df66fd6a7p-7,   -0x1.1df1ad154a28fp-3,  0x1.3ba5916e9fd7fp+0};
    x = ir_clamp(f, ir_unary(f, IR_ABS, x), 0, 28);
    ir_term below = ir_with(f, IR_SUB, x, 4),
            t = ir_binary(f, IR_DIV, below, ir_with(f, IR_ADD, x, 4));
    ir_term y = ir_polynomial(f, t, scaled, RT_COUNT(scaled));
    y = ir_binary(f, IR_DIV, y, ir_with(f, IR_ADD, ir_with(f, IR_MUL, x, 2), 1));
    return ir_binary(f, IR_MUL, y, exp_of_pair(f, exact_product(f, ir_unary(f, IR_NEG, x), x)));
}

ir_term ir_erfc_f64(ir_formula *f, ir_term x)
{
    ir_term tail = erfc_of_magnitude(f, x);
    return where_below(f, x, 0, ir_binary(f, IR_SUB, real(f, 2), tail), tail);
}

static double erf_divisor(int k)
{
    return (k % 2 ? -1 : 1) * factorial(k) * (2 * k + 1);
}

ir_term ir_erf_f64(ir_formula *f, ir_term x)
{
    ir_term size = ir_unary(f, IR_ABS, x), one = real(f, 1);
    ir_term far = ir_binary(f, IR_SUB, one, erfc_of_magnitude(f, x));
    ir_term near = series(f, exact_product(f, size, size), erf_divisor, 19).high;
    near = ir_binary(f, IR_MUL, ir_with(f, IR_MUL, near, M_2_SQRTPI), size);
    return odd(f, x, where_below(f, size, 1, near, far));
}

ir_term ir_gelu_f64(ir_formula *f, ir_term x)
{
    return gate(f, x, ir_with(f, IR_MUL, ir_erfc_f64(f, ir_with(f, IR_MUL, x, -M_SQRT1_2)), 0.5));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
ir_term ir_gelu_tanh_f64(ir_formula *f, ir_term x)
{
    ir_term cubic = ir_fma(f, ir_with(f, IR_MUL, ir_binary(f, IR_MUL, x, x), 0.044715), x, x);
    return gate(f, x, ir_sigmoid_f64(f, ir_with(f, IR_MUL, cubic, M_SQRT2 * M_2_SQRTPI)));
}
