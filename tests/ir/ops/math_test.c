/* The accuracy that ir/formula/math.h states, through the interpreter and against libm in f64. */
#include "ir/builder.h"
#include "ir/interpreter/interpret.h"
#include "tests/support/suite.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SWEEP = 1 << 18 };

static ir_arena *arena;

static void set_up(void)
{
    arena = ir_arena_root((rt_allocator){0});
}

static void tear_down(void)
{
    ir_arena_free(arena);
}

/* `b` is NULL for a unary op. */
static const float *evaluate(const ir_op *op, ir_attrs attrs, rt_tensor *a, rt_tensor *b)
{
    qcc_error error = {""};
    ir_builder builder = {ir_graph_new(ir_context_new(arena, &error), arena)};
    ir_value *first = ir_constant(&builder, a), *second = b ? ir_constant(&builder, b) : NULL;
    const ir_node *n = ir_build_node(&builder, op, IR_ARGS(first, second), attrs);
    rt_tensor *result = NULL;
    ck_assert_msg(n && ir_evaluate(n, (rt_tensor *[]){a, b}, arena, &result) == QCC_OK, "%s",
                  error.message);
    return result->data;
}

static rt_tensor *floats(int64_t count)
{
    return ir_tensor_new(arena, QCC_F32, 1, &count);
}

static float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Evenly spread, in an order of no pattern. */
static uint32_t scrambled(int64_t i)
{
    return (uint32_t)i * 2654435761U;
}

static double ulp(double exact)
{
    return ldexp(1, ilogb(fmax(fabs(exact), FLT_MIN)) - 23);
}

/* A result must be NaN, infinite or zero where the exact one is, and have its sign. */
static bool is_close(float found, double exact, double tolerance)
{
    if (isnan(exact) || isnan(found))
        return isnan(exact) && isnan(found);
    if (!signbit(found) != !signbit(exact))
        return false;
    if (exact == 0 || isinf((float)exact))
        return found == (float)exact;
    return fabs(found - exact) <= tolerance;
}

/* ---- Functions of one operand ---- */

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double gated(double x, double gate)
{
    return gate == 0 ? -0.0 : x * gate;
}

static double silu(double x)
{
    return gated(x, sigmoid(x));
}

static double gelu(double x)
{
    return gated(x, erfc(-x * M_SQRT1_2) / 2);
}

static double gelu_tanh(double x)
{
    return gated(x, sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
}

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double elu(double x)
{
    return x < 0 ? expm1(x) : x;
}

static const struct function {
    const ir_op *op;
    double (*exact)(double x);
    double reach; /* The sweep is densest from -reach to reach. */
    double ulps;
    double flushed;  /* Smaller results may be 0. */
    double absolute; /* An error that is allowed besides. */
    double scaled;   /* Another, in units of max(|x|, 1). */
} functions[] = {
    {&ir_op_exp, exp, 90, 1, .flushed = 0x1p-124},
    {&ir_op_sigmoid, sigmoid, 90, 7, .flushed = 0x1p-124},
    {&ir_op_silu, silu, 90, 7, .flushed = 88 * 0x1p-124},
    {&ir_op_softplus, softplus, 20, 4, .flushed = 0x1p-124},
    {&ir_op_elu, elu, 20, 1},
    {&ir_op_tanh, tanh, 10, 6},
    {&ir_op_erf, erf, 5, 6},
    {&ir_op_gelu, gelu, 6, .scaled = 2.5e-7},
    {&ir_op_gelu, gelu_tanh, 6, .scaled = 2.5e-7},
    {&ir_op_erfc, erfc, 11, 0.55},
    {&ir_op_log, log, 3, 0.501},
    {&ir_op_sin, sin, 1e6, 0.6, .absolute = 0x1p-50},
    {&ir_op_cos, cos, 1e6, 0.6, .absolute = 0x1p-50},
};

static const float *apply(const struct function *function, rt_tensor *x)
{
    ir_attr approximate = IR_INT("approximate", true);
    return evaluate(function->op, (ir_attrs){function->exact == gelu_tanh, &approximate}, x, NULL);
}

static void expect_accuracy(const struct function *function, rt_tensor *inputs)
{
    const float *x = inputs->data, *y = apply(function, inputs);
    for (int64_t i = 0; i < inputs->count; i++) {
        double exact = function->exact(x[i]);
        double tolerance = fmax(function->ulps * ulp(exact), function->absolute);
        tolerance = fmax(tolerance, function->scaled * fmax(fabsf(x[i]), 1));
        if (y[i] == 0 && fabs(exact) < function->flushed)
            exact *= 0;
        if (!is_close(y[i], exact, tolerance))
            ck_abort_msg("%s(%a) is %a, not %a: %.3f ulp off", function->op->name, x[i], y[i],
                         exact, fabs(y[i] - exact) / ulp(exact));
    }
}

/* Where a function changes its nature, and one of the floats nearest to a multiple of pi / 2. */
static const float landmarks[] = {0,       0x1p-149F,
                                  FLT_MIN, 1e-20F,
                                  0.5F,    1 - 0x1p-24F,
                                  1,       1 + 0x1p-23F,
                                  M_PI_2,  2,
                                  2.5F,    3,
                                  M_PI,    87.3F,
                                  88.7F,   88.73F,
                                  89,      0x1p23F + 1,
                                  0x1p24F, 16367173 * 0x1p72F,
                                  FLT_MAX, INFINITY,
                                  NAN};
enum { LANDMARKS = 2 * RT_COUNT(landmarks) };

static float landmark(int64_t i)
{
    return i % 2 ? -landmarks[i / 2] : landmarks[i / 2];
}

START_TEST(is_accurate_at_landmarks)
{
    rt_tensor *x = floats(LANDMARKS);
    for (int64_t i = 0; i < x->count; i++)
        ((float *)x->data)[i] = landmark(i);
    expect_accuracy(&functions[_i], x);
}

START_TEST(is_accurate_where_it_is_used)
{
    rt_tensor *x = floats(SWEEP);
    for (int64_t i = 0; i < x->count; i++)
        ((float *)x->data)[i] = (float)(functions[_i].reach * (scrambled(i) * 0x1p-31 - 1));
    expect_accuracy(&functions[_i], x);
}

START_TEST(is_accurate_at_every_magnitude)
{
    rt_tensor *x = floats(SWEEP);
    for (int64_t i = 0; i < x->count; i++)
        ((float *)x->data)[i] = from_bits(scrambled(i));
    expect_accuracy(&functions[_i], x);
}

/* Each curve flattens within the 2^21 floats before `flat`, and must not overshoot on its way. */
static const struct {
    struct function function;
    float flat, asymptote;
} curves[] = {
    {{&ir_op_tanh}, 8.1F, 1},
    {{&ir_op_erf}, 3.7F, 1},
    {{&ir_op_gelu}, -5.2F, 0},
    {{&ir_op_gelu, gelu_tanh}, -5.2F, 0},
};

START_TEST(meets_its_asymptote_from_below)
{
    rt_tensor *x = floats(1 << 21);
    float at = curves[_i].flat;
    for (int64_t i = 0; i < x->count; i++, at = nextafterf(at, 0))
        ((float *)x->data)[i] = at;
    const float *y = apply(&curves[_i].function, x);
    float highest = y[0];
    for (int64_t i = 0; i < x->count; i++)
        highest = fmaxf(highest, y[i]);
    ck_assert_float_eq(y[0], curves[_i].asymptote);
    ck_assert_float_eq(highest, curves[_i].asymptote);
}

START_TEST(gives_no_subnormal)
{
    rt_tensor *x = floats(1 << 12);
    for (int64_t i = 0; i < x->count; i++)
        ((float *)x->data)[i] = -80 - (float)i / 128;
    const float *y = apply(&functions[_i], x);
    for (int64_t i = 0; i < x->count; i++)
        ck_assert_int_ne(fpclassify(y[i]), FP_SUBNORMAL);
}

/* ---- pow ---- */

static void expect_powers(int64_t count, void (*operands)(int64_t i, float *a, float *b))
{
    rt_tensor *bases = floats(count), *exponents = floats(count);
    float *a = bases->data, *b = exponents->data;
    for (int64_t i = 0; i < count; i++)
        operands(i, &a[i], &b[i]);
    const float *y = evaluate(&ir_op_pow, IR_NO_ATTRS, bases, exponents);
    for (int64_t i = 0; i < count; i++) {
        double exact = pow((double)a[i], (double)b[i]);
        if (!is_close(y[i], exact, 0.501 * ulp(exact)))
            ck_abort_msg("pow(%a, %a) is %a, not %a", a[i], b[i], y[i], exact);
    }
}

static void landmark_pair(int64_t i, float *a, float *b)
{
    *a = landmark(i / LANDMARKS);
    *b = landmark(i % LANDMARKS);
}

static void small_integers(int64_t i, float *a, float *b)
{
    *a = (float)((i >> 8) - 128);
    *b = (float)(i % 256 - 128);
}

/* Any base, half of them near 1, with an exponent that spreads the results over all of f32. */
static void in_range(int64_t i, float *a, float *b)
{
    *a = i % 2 ? from_bits(scrambled(i) >> 1) : (float)(0.5 + scrambled(i) * 0x1p-32);
    *b = (float)((280.0 * (double)i / SWEEP - 151) / log2f(*a));
}

START_TEST(raises_to_powers)
{
    expect_powers((int64_t)LANDMARKS * LANDMARKS, landmark_pair);
    expect_powers(1 << 16, small_integers);
    expect_powers(SWEEP, in_range);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("math");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, is_accurate_at_landmarks, 0, RT_COUNT(functions));
    tcase_add_loop_test(tests, is_accurate_where_it_is_used, 0, RT_COUNT(functions));
    tcase_add_loop_test(tests, is_accurate_at_every_magnitude, 0, RT_COUNT(functions));
    tcase_add_loop_test(tests, gives_no_subnormal, 0, RT_COUNT(functions));
    tcase_add_loop_test(tests, meets_its_asymptote_from_below, 0, RT_COUNT(curves));
    tcase_add_test(tests, raises_to_powers);
    Suite *suite = suite_create("ir/ops/math");
    suite_add_tcase(suite, tests);
    return suite;
}
