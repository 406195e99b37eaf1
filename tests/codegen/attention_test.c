/* Integer attention: the CPU's driver and tiles, and the GPU's kernels, against its expansion. */
#include "tests/support/trial.h"

#include <math.h>

static test_trial *on_every_level(const char *members, test_build **optimized)
{
    test_trial *trial = test_trial_at_both_levels(members, optimized);
    test_add_build(trial, "x86-64", 2);
    test_add_build(trial, "haswell", 2);
    test_add_build(trial, TEST_ARM_BASELINE, 2);
    return trial;
}

/* Two heads share each key. $0 and $1 are the widths of keys and of values. */
static const char grouped[] =
    "method @forward(%self, %q: f32[b, 2, m, $0], %k: f32[b, 1, n, $0], %v: f32[b, 1, n, $1],\n"
    "                %mask: f32[b, 1, m, n]) {\n"
    "  %heads = attention %q, %k, %v, %mask {scale = 0.3, cap = $2}\n"
    "  %y = mul %heads, 3.0\n"
    "  return %y\n"
    "}";

typedef enum pattern { OPEN, CAUSAL, WINDOW, HOLES, BLIND, SLOPED, PATTERN_COUNT } pattern;

static float mask_at(pattern p, int64_t query, int64_t key)
{
    switch (p) {
    case CAUSAL: return key <= query ? 0 : -INFINITY;
    case WINDOW: return key <= query && key > query - 40 ? 0 : -10000;
    case HOLES: return test_random(4) ? 0 : -3e38F;
    case BLIND: return query % 3 ? 0 : query % 2 ? -INFINITY : -3e38F;
    case SLOPED: return (float)(key - query) * 0.3F;
    default: return 0;
    }
}

static rt_tensor *new_mask(pattern p, int64_t batch, int64_t queries, int64_t keys)
{
    rt_tensor *mask = TEST_FLOATS(batch, 1, queries, keys);
    for (int64_t i = 0; i < mask->count; i++)
        rt_set_real(mask, i, mask_at(p, i / keys % queries + keys - queries, i % keys));
    return mask;
}

static const struct head {
    int keys, values;
    const char *cap;
} heads[] = {{32, 64, "0.0"}, {20, 7, "5.0"}};

/* Queries and keys, around a block and a page. */
static const int64_t sizes[][2] = {{1, 1},   {1, 300}, {17, 17}, {33, 65},
                                   {5, 520}, {50, 50}, {3, 0}};

START_TEST(masks_and_edges)
{
    const struct head *h = &heads[_i];
    test_build *optimized;
    test_trial *trial =
        on_every_level(TEST_TEXT(grouped, ir_format(test_ctx->arena, "%d", h->keys),
                                 ir_format(test_ctx->arena, "%d", h->values), h->cap),
                       &optimized);
    for (int i = 0; i < 2 * RT_COUNT(sizes); i++) {
        int64_t m = sizes[i / 2][0], n = sizes[i / 2][1], batch = 1 + i % 2;
        ASSERT_AGREES(trial, TEST_FLOATS(batch, 2, m, h->keys), TEST_FLOATS(batch, 1, n, h->keys),
                      TEST_FLOATS(batch, 1, n, h->values),
                      new_mask((pattern)((i + 3 * _i) % PATTERN_COUNT), batch, m, n));
    }
    /* NaN and infinity spoil the queries that see them, and no others. */
    ASSERT_AGREES(trial, TEST_FLOATS(1, 2, 30, h->keys),
                  TEST_SAMPLE(QCC_F32, TEST_SPECIAL, 1, 1, 30, h->keys),
                  TEST_SAMPLE(QCC_F32, TEST_SPECIAL, 1, 1, 30, h->values),
                  new_mask(CAUSAL, 1, 30, 30));
    ck_assert(strstr(optimized->kinds, "attention"));
    ck_assert(strstr(optimized->algorithms, "attention16"));
}
END_TEST

START_TEST(a_mask_and_a_bias_are_added_in_the_kernel)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %x: f32[b, 3, n, 16], %keep: bool[b, 1, "
                                  "1, n], %bias: f32[3, n, n]) {\n"
                                  "  %mask = where %keep, 0.0, -inf\n"
                                  "  %y = attention %x, %x, %x, %mask, %bias\n"
                                  "  return %y\n"
                                  "}",
                                  &optimized);
    ASSERT_AGREES(trial, TEST_FLOATS(2, 3, 70, 16),
                  TEST_SAMPLE(QCC_BOOL, TEST_UNIFORM, 2, 1, 1, 70), TEST_FLOATS(3, 70, 70));
    ck_assert(optimized->split);
    ck_assert_str_eq(strstr(optimized->kinds, "rows"), "rows attention");
}
END_TEST

START_TEST(sums_of_weights_have_spans)
{
    test_trial *trial = test_trial_new("method @forward(%self, %q: f32[1, 1], %k: f32[n, 1]) {\n"
                                       "  %y = attention %q, %k, %k\n"
                                       "  return %y\n"
                                       "}");
    test_add_build(trial, NULL, 2);
    ASSERT_AGREES(trial, TEST_FLOATS(1, 1), TEST_FLOATS(140000, 1));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("attention");
    TCase *tests = test_scratch_case(suite, "attention");
    tcase_add_loop_test(tests, masks_and_edges, 0, RT_COUNT(heads));
    tcase_add_test(tests, a_mask_and_a_bias_are_added_in_the_kernel);
    tcase_add_test(tests, sums_of_weights_have_spans);
    return suite;
}
