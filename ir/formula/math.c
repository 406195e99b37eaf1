#include "ir/formula/math.h"

#include "ir/formula/math_f64.h"

#include <math.h>

#define POLYNOMIAL(f, x, coefficients) ir_polynomial(f, x, coefficients, RT_COUNT(coefficients))

static bool is_f64(const ir_formula *f, ir_term x)
{
    return ir_term_dtype(f, x) == QCC_F64;
}

/* x * factor + offset, rounded once. */
static ir_term affine(ir_formula *f, ir_term x, double factor, double offset)
{
    ir_term scale = ir_number(f, x, factor);
    return ir_fma(f, x, scale, ir_number(f, x, offset));
}

/* For a polynomial's argument. The addend is too small to matter, but rules out a subnormal. */
static ir_term square(ir_formula *f, ir_term x)
{
    return ir_fma(f, x, x, ir_number(f, x, 0x1p-60));
}

/* at_least and at_most keep NaN. */
static ir_term at_least(ir_formula *f, ir_term x, double low)
{
    return ir_binary(f, IR_MAX, ir_number(f, x, low), x);
}

static ir_term at_most(ir_formula *f, ir_term x, double high)
{
    return ir_binary(f, IR_MIN, ir_number(f, x, high), x);
}

/* `special` where x equals `at`, else `usual`. */
static ir_term except_at(ir_formula *f, ir_term x, double at, double special, ir_term usual)
{
    ir_term there = ir_with(f, IR_EQUAL, x, at);
    return ir_select(f, there, ir_number(f, usual, special), usual);
}

/* ---- Exponentials ---- */

typedef struct binade {
    ir_term n;     /* round(x * factor) */
    ir_term power; /* 2^(n + boost); 0 or infinite if that is just out of the normal range. */
} binade;

static binade binade_of(ir_formula *f, ir_term x, double factor, int boost)
{
    /* Adding this rounds to an integer, and leaves the biased exponent in the low bits. */
    bool wide = is_f64(f, x);
    const double shifter = (wide ? 0x1.8p52 + 1023 : 0x1.8p23 + 127) + boost;
    ir_term shifted = affine(f, x, factor, shifter), n = ir_with(f, IR_SUB, shifted, shifter);
    ir_term bits = ir_with(f, IR_SHIFT_LEFT, ir_bitcast(f, shifted), wide ? 52 : 23);
    return (binade){n, ir_bitcast(f, bits)};
}

/* x - n ln 2, where the first product is exact. */
static ir_term less_ln2s(ir_formula *f, ir_term x, ir_term n)
{
    const double high = 0x1.62e4p-1, low = M_LN2 - high;
    x = ir_fma(f, n, ir_number(f, x, -high), x);
    return ir_fma(f, n, ir_number(f, x, -low), x);
}

ir_term ir_exp(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_exp_f64(f, x);
    /* exp(x) = 2^(n - 1) * 2 exp(r), with n = round(x / ln 2). Halving the power lets n reach 128,
     * and makes it zero at the low end of the clamp. */
    static const double twice_exp[] = {
        0x1.6a2352p-9, 0x1.123a6cp-6, 0x1.5558f4p-4, 0x1.55549p-2, 0x1.fffffcp-1, 2, 2};
    x = ir_clamp(f, x, -87.3, 88.8);
    binade b = binade_of(f, x, M_LOG2E, -1);
    return ir_binary(f, IR_MUL, POLYNOMIAL(f, less_ln2s(f, x, b.n), twice_exp), b.power);
}

ir_term ir_expm1_negative(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_expm1_f64(f, x);
    /* (exp(r) - 1 - r) / r^2 */
    static const double tail[] = {0x1.6bebf2p-10, 0x1.1227f6p-7, 0x1.555674p-5, 0x1.5554bp-3,
                                  0x1.fffffep-2};
    x = ir_clamp(f, x, -20, 0);
    binade b = binade_of(f, x, M_LOG2E, 0);
    ir_term r = less_ln2s(f, x, b.n), relative = POLYNOMIAL(f, r, tail);
    relative = ir_binary(f, IR_MUL, relative, r);
    ir_term excess = ir_fma(f, relative, r, r);
    return ir_fma(f, excess, b.power, ir_with(f, IR_SUB, b.power, 1));
}

static const double sigmoid_floor = -87.3;

/* 1 + exp(-x), for x from sigmoid_floor up. Quadrupling the power makes it infinite before its
 * reciprocal would be subnormal. */
static ir_term sigmoid_denominator(ir_formula *f, ir_term x)
{
    /* exp(-r) / 4 */
    static const double quarter_exp[] = {-0x1.0fa77cp-9, 0x1.573b4ap-7,  -0x1.555a7p-5,
                                         0x1.fffdc2p-4,  -0x1.fffff6p-3, 0.25};
    x = at_most(f, x, 20);
    binade b = binade_of(f, x, -M_LOG2E, 2);
    ir_term r = ir_fma(f, b.n, ir_number(f, x, M_LN2), x), one = ir_number(f, x, 1);
    return ir_fma(f, POLYNOMIAL(f, r, quarter_exp), b.power, one);
}

ir_term ir_sigmoid(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_sigmoid_f64(f, x);
    ir_term denominator = sigmoid_denominator(f, at_least(f, x, sigmoid_floor));
    return ir_binary(f, IR_DIV, ir_number(f, x, 1), denominator);
}

ir_term ir_silu(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_silu_f64(f, x);
    x = at_least(f, x, sigmoid_floor);
    return ir_binary(f, IR_DIV, x, sigmoid_denominator(f, x));
}

ir_term ir_softplus(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_softplus_f64(f, x);
    /* max(x, 0) + log(1 + e), where e = exp(-|x|), and log(1 + e) is odd in z = e / (1 + e / 2). */
    static const double log_over_z[] = {0x1.1ed7bep-11, 0x1.1ebd0ep-9, 0x1.99d208p-7, 0x1.555502p-4,
                                        1};
    ir_term e = ir_exp(f, ir_unary(f, IR_NEG, ir_unary(f, IR_ABS, x)));
    ir_term z = ir_binary(f, IR_DIV, e, affine(f, e, 0.5, 1)), base = at_least(f, x, 0);
    return ir_fma(f, z, POLYNOMIAL(f, square(f, z), log_over_z), base);
}

/* ---- S-shaped curves ---- */

/* x P(x^2) / Q(x^2). `limit` is the first float at which that, as rounded, reaches the asymptote.
 */
typedef struct odd_rational {
    double limit;
    int count;
    double p[6], q[6];
} odd_rational;

/* `x` must be at least -limit. */
static ir_term saturate(ir_formula *f, ir_term x, const odd_rational *curve)
{
    x = at_most(f, x, curve->limit);
    ir_term x2 = square(f, x);
    ir_term numerator = ir_binary(f, IR_MUL, x, ir_polynomial(f, x2, curve->p, curve->count));
    return ir_binary(f, IR_DIV, numerator, ir_polynomial(f, x2, curve->q, curve->count));
}

ir_term ir_tanh(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_tanh_f64(f, x);
    static const odd_rational curve = {
        0x1.004952p+3,
        5,
        {0x1.e3df36p-27, 0x1.62601cp-16, 0x1.ce367ep-9, 0x1.1292a6p-3, 1},
        {0x1.b14a5p-21, 0x1.5dd56ep-12, 0x1.a9e25cp-6, 0x1.de9ea2p-2, 1}};
    return saturate(f, at_least(f, x, -curve.limit), &curve);
}

ir_term ir_erf(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_erf_f64(f, x);
    static const odd_rational curve = {
        0x1.cfe798p+1,
        6,
        {0x1.155b66p-19, 0x1.2ae902p-12, 0x1.e9ff0ap-9, 0x1.af7526p-5, 0x1.84706p-3, 0x1.20dd74p+0},
        {0x1.41084ap-15, 0x1.2f66aap-10, 0x1.e8b68p-7, 0x1.d2341cp-4, 0x1.00ba46p-1, 1}};
    return saturate(f, at_least(f, x, -curve.limit), &curve);
}

/* x * (1/2 + curve(x)), for a curve from -1/2 to 1/2. */
static ir_term gate(ir_formula *f, ir_term x, const odd_rational *curve)
{
    x = at_least(f, x, -curve->limit);
    return ir_binary(f, IR_MUL, x, ir_with(f, IR_ADD, saturate(f, x, curve), 0.5));
}

ir_term ir_gelu(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_gelu_f64(f, x);
    /* erf(x / sqrt(2)) / 2 */
    static const odd_rational curve = {
        0x1.488f68p+2,
        6,
        {0x1.8ad7d6p-26, 0x1.ac5e26p-18, 0x1.61cbecp-13, 0x1.327dfp-8, 0x1.14f5p-5, 0x1.98844ep-2},
        {0x1.43e746p-20, 0x1.35747cp-14, 0x1.edbce2p-10, 0x1.d5030cp-6, 0x1.0171bp-2, 1}};
    return gate(f, x, &curve);
}

ir_term ir_gelu_tanh(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_gelu_tanh_f64(f, x);
    /* tanh(sqrt(2 / pi) * (x + 0.044715 x^3)) / 2 */
    static const odd_rational curve = {
        0x1.34af16p+2,
        6,
        {0x1.9d67a8p-26, 0x1.d7be1ep-18, 0x1.14662ap-13, 0x1.dacb9ep-9, 0x1.eee398p-6,
         0x1.98845ap-2},
        {0x1.60fed4p-20, 0x1.3b52cp-14, 0x1.51f31ap-10, 0x1.8d2c46p-6, 0x1.f2168ap-3, 1}};
    return gate(f, x, &curve);
}

/* ---- The tail of the error function ---- */

/* exp(x) in f64 for x from -106 to 0, as exp(x / 256) squared 8 times. It takes no float apart
 * into bits, which an ONNX file could not do. */
static ir_term wide_exp_negative(ir_formula *f, ir_term x)
{
    static const double taylor[] = {
        1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120,
        1.0 / 24,      1.0 / 6,      1.0 / 2,     1,          1};
    enum { SQUARINGS = 8 };
    ir_term y = POLYNOMIAL(f, ir_with(f, IR_MUL, x, 1.0 / (1 << SQUARINGS)), taylor);
    for (int i = 0; i < SQUARINGS; i++)
        y = ir_binary(f, IR_MUL, y, y);
    return y;
}

ir_term ir_erfc(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_erfc_f64(f, x);
    /* exp(a^2) erfc(a), in terms of t = 3 / (3 + a). */
    static const double scaled_erfc[] = {
        0x1.dbe1d8bd01d65p-5, -0x1.3962fe3bfeec2p-2, 0x1.249a524877b4bp-1, -0x1.fa49950d24efdp-2,
        0x1.d1203b6c6b0ddp-2, -0x1.17f335ec10616p-5, 0x1.a5e352d21d7e6p-3, 0x1.56f426189f061p-3,
        0x1.83e95dc30b368p-3, 0x1.80f114fbf128ep-3,  0x1.d273eaa24p-19};
    const double vanishes = 10.25; /* From here on the result rounds to 0. */
    ir_term a = ir_convert(f, at_most(f, ir_unary(f, IR_ABS, x), vanishes), QCC_F64);
    ir_term three = ir_number(f, a, 3);
    ir_term t = ir_binary(f, IR_DIV, three, ir_binary(f, IR_ADD, a, three));
    ir_term bell = wide_exp_negative(f, ir_unary(f, IR_NEG, ir_binary(f, IR_MUL, a, a)));
    ir_term tail = ir_binary(f, IR_MUL, bell, POLYNOMIAL(f, t, scaled_erfc));
    ir_term mirrored = affine(f, tail, -1, 2);
    return ir_convert(f, ir_select(f, ir_with(f, IR_LESS, x, 0), mirrored, tail), QCC_F32);
}

/* ---- Logarithms and powers ---- */

/* log2 |x| in f64, where no f32 is subnormal. */
static ir_term wide_log2(ir_formula *f, ir_term x)
{
    /* |x| = 2^n m with m near 1, and log2(m) is odd in s = (m - 1) / (m + 1). */
    static const double log2_over_s[] = {0x1.21ae59f2f73abp-2, 0x1.4795875eefc14p-2,
                                         0x1.a61a2d7f50837p-2, 0x1.2776c29509698p-1,
                                         0x1.ec709dc53aa92p-1, 0x1.71547652b8252p+1};
    x = ir_convert(f, ir_unary(f, IR_ABS, x), QCC_F64);
    ir_term bits = ir_bitcast(f, x), least_m = ir_bitcast(f, ir_number(f, x, M_SQRT1_2));
    ir_term offset = ir_binary(f, IR_SUB, bits, least_m);
    ir_term exponent = ir_with(f, IR_AND, offset, -0x1p52);
    ir_term m = ir_bitcast(f, ir_binary(f, IR_SUB, bits, exponent));
    ir_term n = ir_convert(f, ir_with(f, IR_SHIFT_RIGHT, offset, 52), QCC_I32);
    n = ir_convert(f, n, QCC_F64);
    ir_term above_one = ir_with(f, IR_SUB, m, 1);
    ir_term s = ir_binary(f, IR_DIV, above_one, ir_with(f, IR_ADD, m, 1));
    ir_term result = ir_fma(f, s, POLYNOMIAL(f, square(f, s), log2_over_s), n);
    result = ir_select(f, ir_with(f, IR_LESS, x, INFINITY), result, x);
    return except_at(f, x, 0, -INFINITY, result);
}

/* 2^x as f32, from f64. */
static ir_term narrow_exp2(ir_formula *f, ir_term x)
{
    static const double exp2_near_0[] = {
        0x1.61c4f5c31bb48p-20, 0x1.00d8539eefde1p-16, 0x1.430aa87e6d981p-13,
        0x1.5d874d065df96p-10, 0x1.3b2ab5ed714a8p-7,  0x1.c6b08dced3f17p-5,
        0x1.ebfbdff8ede95p-3,  0x1.62e42fef89d1ap-1,  1};
    x = ir_clamp(f, x, -200, 200);
    binade b = binade_of(f, x, 1, 0);
    ir_term fraction = POLYNOMIAL(f, ir_binary(f, IR_SUB, x, b.n), exp2_near_0);
    return ir_convert(f, ir_binary(f, IR_MUL, fraction, b.power), QCC_F32);
}

static ir_term nan_where(ir_formula *f, ir_term invalid, ir_term x)
{
    return ir_select(f, invalid, ir_number(f, x, NAN), x);
}

ir_term ir_log(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_log_f64(f, x);
    ir_term result = ir_convert(f, ir_with(f, IR_MUL, wide_log2(f, x), M_LN2), QCC_F32);
    return nan_where(f, ir_with(f, IR_LESS, x, 0), result);
}

static ir_term has_fraction(ir_formula *f, ir_term x)
{
    return ir_not(f, ir_binary(f, IR_EQUAL, ir_unary(f, IR_FLOOR, x), x));
}

/* |a| to the power b. */
static ir_term magnitude_power(ir_formula *f, ir_term a, ir_term b)
{
    ir_term log2_a = wide_log2(f, a), wide_b = ir_convert(f, b, QCC_F64);
    ir_term product = ir_binary(f, IR_MUL, log2_a, wide_b);
    /* A factor of 0 wins even over infinity and NaN. */
    product = except_at(f, log2_a, 0, 0, except_at(f, wide_b, 0, 0, product));
    return narrow_exp2(f, product);
}

ir_term ir_pow(ir_formula *f, ir_term a, ir_term b)
{
    ir_term size = is_f64(f, a) ? ir_magnitude_power_f64(f, a, b) : magnitude_power(f, a, b);
    ir_term fractional = has_fraction(f, b), whole = ir_not(f, fractional);
    ir_term odd = ir_binary(f, IR_AND, whole, has_fraction(f, ir_with(f, IR_MUL, b, 0.5)));
    ir_term flips = ir_binary(f, IR_AND, odd, ir_with(f, IR_LESS, ir_bitcast(f, a), 0));
    ir_term result = ir_select(f, flips, ir_unary(f, IR_NEG, size), size);
    ir_term negative = ir_with(f, IR_LESS, except_at(f, a, -INFINITY, 0, a), 0);
    return nan_where(f, ir_binary(f, IR_AND, negative, fractional), result);
}

/* ---- Sines ---- */

/* x / 2 pi, less the nearest integer, in f64. */
static ir_term turns_of(ir_formula *f, ir_term x)
{
    /* 1 / 2 pi in pieces of 28 bits, so that each sum is exact while it has whole turns to drop. */
    static const double pieces[] = {0x1.45f306cp-3, 0x1.c9c882ap-31,  0x1.4fe13a8p-61,
                                    0x1.f47d4dp-88, 0x1.bb81b6cp-115, 0x1.4acc9e21c821p-145};
    x = ir_convert(f, x, QCC_F64);
    ir_term turns = ir_number(f, x, 0);
    for (int i = 0; i < RT_COUNT(pieces); i++) {
        turns = ir_fma(f, x, ir_number(f, x, pieces[i]), turns);
        turns = ir_binary(f, IR_SUB, turns, ir_unary(f, IR_ROUND, turns));
    }
    return turns;
}

/* sin(2 pi t) as f32, for |t| <= 1/4. */
static ir_term sine_of_turns(ir_formula *f, ir_term t)
{
    static const double sine_over_t[] = {0x1.3db00b366fb5fp+5, -0x1.324ccc49f522ap+6,
                                         0x1.4668af619e6a7p+6, -0x1.4abbc1678cbd6p+5,
                                         0x1.921fb520700e8p+2};
    ir_term sine = ir_binary(f, IR_MUL, t, POLYNOMIAL(f, square(f, t), sine_over_t));
    return ir_convert(f, sine, QCC_F32);
}

ir_term ir_sin(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_sin_f64(f, x, 0);
    ir_term t = turns_of(f, x);
    t = ir_binary(f, IR_MIN, t, affine(f, t, -1, 0.5));
    t = ir_binary(f, IR_MAX, t, affine(f, t, -1, -0.5));
    ir_term sine = sine_of_turns(f, t);
    return ir_select(f, ir_with(f, IR_EQUAL, x, 0), x, sine);
}

ir_term ir_cos(ir_formula *f, ir_term x)
{
    if (is_f64(f, x))
        return ir_sin_f64(f, x, 1);
    return sine_of_turns(f, affine(f, ir_unary(f, IR_ABS, turns_of(f, x)), -1, 0.25));
}
