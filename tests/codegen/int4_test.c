/* Rows times 4-bit weights: every CPU's tiles and the GPU's kernel give the interpreter's bits. */
#include "tests/support/trial.h"

#include <inttypes.h>

static const char *const cpus[] = {NULL, "haswell", "x86-64", "alderlake", TEST_ARM_BASELINE};

/* Channels, blocks, and the codes in each. */
static const int64_t weights[][3] = {{1, 1, 16},   {17, 3, 32},   {64, 1, 576},
                                     {130, 5, 48}, {33, 2, 4096}, {40, 300, 16}};

static rt_tensor *bytes(test_fill fill, const int64_t *size)
{
    return TEST_SAMPLE(QCC_U8, fill, size[0], size[1], size[2] / 2);
}

/* One method has a layer of each shape, so that they share their tiles. */
static test_trial *trial_for(bool has_zero_points)
{
    ir_text text = {test_ctx->arena};
    for (int i = 0; i < RT_COUNT(weights); i++) {
        const int64_t *w = weights[i];
        const char *qparams = ir_format(text.arena, "[%" PRId64 ", %" PRId64 "]", w[1], w[0]);
        ir_printf(&text,
                  "%s%%x%d: f32[m%d, %" PRId64 "], %%w%d: u8[%" PRId64 ", %" PRId64 ", %" PRId64
                  "], %%s%d: f32%s, %%z%d: u8%s",
                  i ? ", " : "method @forward(%self, ", i, i, w[1] * w[2], i, w[0], w[1], w[2] / 2,
                  i, qparams, i, qparams);
    }
    ir_puts(&text, ") {\n");
    for (int i = 0; i < RT_COUNT(weights); i++)
        ir_printf(&text, "%%y%d = linear_int4 %%x%d, %%w%d, %%s%d%s\n", i, i, i, i,
                  has_zero_points ? ir_format(text.arena, ", %%z%d", i) : "");
    ir_puts(&text, "return %y0, %y1, %y2, %y3, %y4, %y5\n}");
    return test_trial_new(ir_string(&text));
}

/* The two deep layers take at most `deep_rows`. */
static void compare(test_trial *trial, int64_t rows, int64_t deep_rows, test_fill x, test_fill w)
{
    rt_tensor *inputs[RT_COUNT(weights)][4];
    for (int i = 0; i < RT_COUNT(weights); i++) {
        const int64_t *size = weights[i];
        int64_t depth = size[1] * size[2], count = depth > 1000 ? rt_min(rows, deep_rows) : rows;
        inputs[i][0] = TEST_SAMPLE(QCC_F32, x, count, depth);
        inputs[i][1] = bytes(w, size);
        inputs[i][2] = TEST_FLOATS(size[1], size[0]);
        inputs[i][3] = TEST_SAMPLE(QCC_U8, TEST_UNIFORM, size[1], size[0]);
    }
    rt_tensor *flat[RT_COUNT(weights) * 4];
    memcpy((void *)flat, (const void *)inputs, sizeof flat);
    ASSERT_OK(test_compare(trial, flat));
}

static void compare_extremes(test_trial *trial, int64_t rows)
{
    compare(trial, rows, rows, TEST_HIGHEST, TEST_HIGHEST);
    compare(trial, rows, 1, TEST_LOWEST, TEST_LOWEST);
    compare(trial, rows, 1, TEST_SPECIAL, TEST_UNIFORM);
}

START_TEST(every_cpu_agrees_at_every_height)
{
    static const int64_t rows[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 49, 101};
    test_trial *trial = trial_for(_i);
    for (int i = 0; i < RT_COUNT(cpus); i++)
        test_add_build(trial, cpus[i], 2);
    for (int i = 0; i < RT_COUNT(rows); i++)
        compare(trial, rows[i], i % 3, TEST_UNIFORM, TEST_UNIFORM);
    compare_extremes(trial, 1);
    compare_extremes(trial, 9);
}
END_TEST

START_TEST(a_gpu_agrees)
{
    test_trial *trial = trial_for(_i);
    test_add_gpu_build(trial, _i ? "sm_80" : "sm_90a", 2, 0);
    compare(trial, 0, 0, TEST_UNIFORM, TEST_UNIFORM);
    compare(trial, 3, 1, TEST_UNIFORM, TEST_UNIFORM);
    compare(trial, 2, 0, TEST_SPECIAL, TEST_UNIFORM);
    ck_assert(test_launched(trial, "int4"));
}
END_TEST

START_TEST(rows_may_be_a_view_and_the_epilogue_is_fused)
{
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels(
        "method @forward(%self, %x: f32[2, m, 67], %w: u8[70, 2, 16], %s: f32[2, 70],\n"
        "                %bias: f32[70]) {\n"
        "  %part = slice %x {axis = 2, start = 1, end = 65}\n"
        "  %product = linear_int4 %part, %w, %s\n"
        "  %sum = add %product, %bias\n"
        "  %y = relu %sum\n"
        "  return %y\n"
        "}",
        &optimized);
    for (int64_t rows = 1; rows < 20; rows += 9)
        ASSERT_AGREES(trial, TEST_FLOATS(2, rows, 67), bytes(TEST_UNIFORM, (int64_t[]){70, 2, 32}),
                      TEST_FLOATS(2, 70), TEST_FLOATS(70));
    ck_assert_str_eq(optimized->algorithms, "int4-cached");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("int4");
    TCase *tests = test_scratch_case(suite, "int4");
    tcase_add_loop_test(tests, every_cpu_agrees_at_every_height, 0, 2);
    tcase_add_loop_test(tests, a_gpu_agrees, 0, 2);
    tcase_add_test(tests, rows_may_be_a_view_and_the_epilogue_is_fused);
    return suite;
}
