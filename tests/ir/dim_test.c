#include "ir/dims/dim.h"

#include "frontend/qir/qir.h"
#include "tests/support/scratch.h"

#include <inttypes.h>
#include <stdlib.h>

static ir_dim parse_in(ir_context *ctx, const char *expression)
{
    const char *text = ir_format(ctx->arena,
                                 "module @m { method @f(%%self, %%x: f32[a, b, c]) {\n"
                                 "%%y = sizes {values = [%s]}\n return }}",
                                 expression);
    ir_module *module;
    ASSERT_OK(fe_parse_qir(ctx, "test.qir", text, strlen(text), &module));
    return ir_attr_of(ir_find_method(module, "f")->graph->first, "values")->dims[0];
}

static ir_dim parse(const char *expression)
{
    return parse_in(test_ctx, expression);
}

/* ---- Chosen cases ---- */

static const char *const simplifications[][2] = {
    {"b + a - b", "a"},
    {"c * b + 1 + a", "b * c + a + 1"},
    {"(a + 1) * (a - 1)", "a * a - 1"},
    {"a * 0", "0"},
    {"2 + 3 * 4 - 7 / 2 % 2", "13"},
    {"-7 / 2", "-4"},
    {"-(7 / 2)", "-3"},
    {"a * b * 6 / (b * 2)", "3 * a"},
    {"(4 * a + 3) / 2", "2 * a + 1"},
    {"(4 * a + 3) % 2", "1"},
    {"a / 2 / 3", "a / 6"},
    {"((a + 1) / 2 + 1) / 2", "(a + 3) / 4"},
    {"a % 4 / 4", "0"},
    {"1 - 2 * (a / 2)", "-2 * (a / 2) + 1"},
    {"min(a, a + 1)", "a"},
    {"min(a, 9223372036854775807)", "a"},
    {"max(0, a)", "a"},
    {"max(min(b, a), a)", "a"},
    {"min(512, a)", "min(a, 512)"},
    {"broadcast(1, a)", "a"},
    {"broadcast(broadcast(b, a), b)", "broadcast(a, b)"},
};

START_TEST(simplifies)
{
    ck_assert_str_eq(ir_dim_text(test_ctx, parse(simplifications[_i][0])), simplifications[_i][1]);
}

static const struct {
    const char *a;
    rt_relation relation;
    const char *b;
    ir_truth truth;
} comparisons[] = {
    {"a", RT_AT_MOST, "2 * ((a + 1) / 2)", IR_ALWAYS},
    {"(a + 1) / 2", RT_AT_MOST, "2 * ((a + 3) / 4)", IR_ALWAYS},
    {"a", RT_AT_MOST, "2 * (a / 2)", IR_MAYBE},
    {"a + b", RT_EQUAL, "b + a", IR_ALWAYS},
    {"a", RT_EQUAL, "a + 1", IR_NEVER},
    {"a", RT_EQUAL, "2 * (a / 2)", IR_MAYBE},
    {"a / 2", RT_AT_MOST, "a", IR_ALWAYS},
    {"min(a, b)", RT_AT_MOST, "max(b, c)", IR_ALWAYS},
    {"a % 8", RT_AT_LEAST, "8", IR_NEVER},
    {"a - 1", RT_AT_LEAST, "0", IR_MAYBE},
    {"9223372036854775807 - a", RT_AT_LEAST, "9223372036854775807", IR_MAYBE},
    {"1", RT_BROADCASTS_TO, "a", IR_ALWAYS},
    {"a", RT_BROADCASTS_TO, "a + 1", IR_MAYBE},
    {"a + 2", RT_BROADCASTS_TO, "a", IR_NEVER},
};

START_TEST(compares)
{
    ir_dim a = parse(comparisons[_i].a), b = parse(comparisons[_i].b);
    ck_assert_int_eq(ir_dim_compare(test_ctx, a, comparisons[_i].relation, b),
                     comparisons[_i].truth);
}

START_TEST(overflow_spreads)
{
    ir_dim huge = ir_dim_mul(test_ctx, parse("4611686018427387904 * a"), parse("2"));
    ck_assert(huge->overflows && !ir_dim_is_const(huge));
    for (rt_size_op op = RT_SIZE_ADD; op <= RT_SIZE_BROADCAST; op++)
        ck_assert(ir_dim_apply(test_ctx, op, parse("0"), huge)->overflows);
}

/* ---- Random expressions, against direct evaluation ---- */

enum { SYMBOLS = 3, POINTS = 24, ROUNDS = 2500 };
static int64_t points[POINTS][SYMBOLS];

/* A dimension, and what its expression gives at each point without any simplification. */
typedef struct sample {
    ir_dim dim;
    int64_t values[POINTS];
    bool defined[POINTS]; /* No overflow, division by 0 or impossible broadcast on the way. */
} sample;

static int pick(int count)
{
    return (int)(random() % count);
}

static sample random_leaf(void)
{
    static const int64_t extremes[] = {INT64_MAX, INT64_MAX - 1, INT64_MIN, -INT64_MAX, INT32_MAX};
    int symbol = pick(2 * SYMBOLS);
    int64_t constant = pick(12) ? pick(12) - 3 : extremes[pick(RT_COUNT(extremes))];
    sample s = {symbol < SYMBOLS ? ir_dim_symbol(test_ctx, (char[]){(char)('a' + symbol), 0})
                                 : ir_dim_const(test_ctx, constant)};
    for (int i = 0; i < POINTS; i++) {
        s.values[i] = symbol < SYMBOLS ? points[i][symbol] : constant;
        s.defined[i] = true;
    }
    return s;
}

static bool is_defined(rt_size_op op, int64_t a, int64_t b)
{
    if (op == RT_SIZE_BROADCAST)
        return a == b || a == 1 || b == 1;
    return b != 0 || (op != RT_SIZE_DIV && op != RT_SIZE_MOD);
}

static sample random_sample(int depth)
{
    if (depth == 0 || pick(5) == 0)
        return random_leaf();
    rt_size_op op = (rt_size_op)(RT_SIZE_ADD + pick(pick(4) ? 6 : 7));
    sample a = random_sample(depth - 1), b = random_sample(pick(depth));
    sample s = {ir_dim_apply(test_ctx, op, a.dim, b.dim)};
    for (int i = 0; i < POINTS; i++)
        s.defined[i] = a.defined[i] && b.defined[i] && is_defined(op, a.values[i], b.values[i]) &&
                       rt_size_apply(op, a.values[i], b.values[i], &s.values[i]);
    return s.dim->overflows ? a : s;
}

static void seed(int number)
{
    srandom((unsigned)number + 1);
    for (int i = 0; i < POINTS; i++)
        for (int symbol = 0; symbol < SYMBOLS; symbol++)
            points[i][symbol] = pick(16) ? pick(2 + i) : RT_MAX_ELEMENTS;
}

static void check_value(ir_dim dim, const int64_t *point, int64_t expected)
{
    ir_table bindings = {test_ctx->arena};
    for (int i = 0; i < SYMBOLS; i++)
        *ir_pointer_place(&bindings, ir_dim_symbol(test_ctx, (char[]){(char)('a' + i), 0})) =
            (void *)ir_dim_const(test_ctx, point[i]);
    ir_dim found = ir_dim_substitute(test_ctx, dim, &bindings);
    /* Reordering a sum may make it overflow on the way, which is reported and so is safe. */
    if ((!found->overflows && !ir_dim_is(found, expected)) || expected < dim->low ||
        expected > dim->high)
        ck_abort_msg("%s at %" PRId64 ", %" PRId64 ", %" PRId64 ": expected %" PRId64
                     ", found %s within %" PRId64 " to %" PRId64,
                     ir_dim_text(test_ctx, dim), point[0], point[1], point[2], expected,
                     ir_dim_text(test_ctx, found), dim->low, dim->high);
}

START_TEST(simplifying_keeps_values_within_bounds)
{
    seed(_i);
    for (int round = 0; round < ROUNDS; round++) {
        sample s = random_sample(4);
        for (int i = 0; i < POINTS; i++)
            if (s.defined[i])
                check_value(s.dim, points[i], s.values[i]);
    }
}

static void check_verdict(const sample *a, rt_relation relation, const sample *b)
{
    ir_truth truth = ir_dim_compare(test_ctx, a->dim, relation, b->dim);
    for (int i = 0; truth != IR_MAYBE && i < POINTS; i++)
        if (a->defined[i] && b->defined[i] &&
            rt_relation_holds(relation, a->values[i], b->values[i]) != (truth == IR_ALWAYS))
            ck_abort_msg("%s should %s %s %s, but they are %" PRId64 " and %" PRId64,
                         ir_dim_text(test_ctx, a->dim), truth == IR_ALWAYS ? "always" : "never",
                         rt_relation_text(relation), ir_dim_text(test_ctx, b->dim), a->values[i],
                         b->values[i]);
}

START_TEST(verdicts_hold)
{
    seed(_i);
    for (int round = 0; round < ROUNDS; round++) {
        sample a = random_sample(3), b = random_sample(2);
        for (rt_relation relation = RT_EQUAL; relation <= RT_BROADCASTS_TO; relation++)
            check_verdict(&a, relation, &b);
    }
}

START_TEST(text_reads_back_the_same_in_a_new_context)
{
    seed(_i);
    for (int round = 0; round < ROUNDS; round++) {
        const char *text = ir_dim_text(test_ctx, random_sample(4).dim);
        ir_context *ctx = ir_context_new(ir_arena_new(test_ctx->arena), &test_error);
        ir_dim_symbol(ctx, "c");
        ck_assert_str_eq(ir_dim_text(ctx, parse_in(ctx, text)), text);
        ir_arena_free(ctx->arena);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("ir/dim");
    TCase *tests = test_scratch_case(suite, "dim");
    tcase_add_loop_test(tests, simplifies, 0, RT_COUNT(simplifications));
    tcase_add_loop_test(tests, compares, 0, RT_COUNT(comparisons));
    tcase_add_test(tests, overflow_spreads);
    tcase_add_loop_test(tests, simplifying_keeps_values_within_bounds, 0, 4);
    tcase_add_loop_test(tests, verdicts_hold, 0, 4);
    tcase_add_loop_test(tests, text_reads_back_the_same_in_a_new_context, 0, 4);
    return suite;
}
