/* Batched products, and attention. */
#include "tests/support/trial.h"

static const int64_t lengths[] = {0, 1, 2, 5, 6, 7, 12, 13, 15, 16, 17, 33, 65};

static test_trial *on_every_width(const char *members, test_build **optimized)
{
    test_trial *trial = test_trial_at_both_levels(members, optimized);
    test_add_build(trial, "x86-64", 2);
    test_add_build(trial, "icelake-server", 2);
    return trial;
}

static int64_t length_at(int index)
{
    return lengths[index % RT_COUNT(lengths)];
}

START_TEST(tile_edges_and_threads)
{
    test_build *optimized;
    test_trial *trial =
        on_every_width("method @forward(%self, %a: f32[b, m, k], %b: f32[b, k, n]) {\n"
                       "  %y = matmul %a, %b\n"
                       "  return %y\n"
                       "}",
                       &optimized);
    for (int i = 0; i < RT_COUNT(lengths); i++)
        for (int j = 0; j < RT_COUNT(lengths); j++) {
            int64_t batch = (i + j) % 7 ? 1 + j % 2 : 0, depth = length_at(i + 2 * j);
            ASSERT_AGREES(trial, TEST_FLOATS(batch, lengths[i], depth),
                          TEST_FLOATS(batch, depth, lengths[j]));
        }
    /* These are cut by matrix, by row, by column, and because the columns overflow the cache. */
    static const int64_t large[][4] = {
        {16, 20, 30, 40}, {1, 500, 64, 9}, {3, 7, 100, 300}, {1, 13, 1100, 200}};
    for (const int64_t(*s)[4] = large; s < large + RT_COUNT(large); s++) {
        ASSERT_AGREES(trial, TEST_FLOATS((*s)[0], (*s)[1], (*s)[2]),
                      TEST_FLOATS((*s)[0], (*s)[2], (*s)[3]));
        ck_assert(optimized->split);
        ck_assert_str_eq(optimized->algorithms, "float");
    }
}
END_TEST

START_TEST(batches_broadcast)
{
    test_build *optimized;
    test_trial *trial = test_trial_at_both_levels("method @forward(%self, %a: f32[p, 1, r, 7, 5], "
                                                  "%b: f32[q, s, 5, 18], %c: f32[q, 1, 1, 18]) {\n"
                                                  "  %product = matmul %a, %b\n"
                                                  "  %y = add %product, %c\n"
                                                  "  return %y\n"
                                                  "}",
                                                  &optimized);
    for (int i = 0; i < 4; i++) /* Either of r and s may turn out to be 1. */
        ASSERT_AGREES(trial, TEST_FLOATS(2, 1, i & 1 ? 4 : 1, 7, 5),
                      TEST_FLOATS(3, i & 2 ? 4 : 1, 5, 18), TEST_FLOATS(3, 1, 1, 18));
    ck_assert_str_eq(optimized->kinds, "contraction");
    ASSERT_FAILS(TEST_COMPARE(trial, TEST_FLOATS(2, 1, 2, 7, 5), TEST_FLOATS(3, 4, 5, 18),
                              TEST_FLOATS(3, 1, 1, 18)),
                 QCC_BAD_DATA, "matmul");
}
END_TEST

START_TEST(operands_may_be_transposed)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %a: f32[2, k, m], %b: f32[2, n, k]) {\n"
                                  "  %left = transpose %a\n"
                                  "  %right = transpose %b\n"
                                  "  %y = matmul %left, %right\n"
                                  "  return %y\n"
                                  "}",
                                  &optimized);
    for (int i = 0; i < 3 * RT_COUNT(lengths); i++) {
        int64_t depth = length_at(i + i / RT_COUNT(lengths));
        ASSERT_AGREES(trial, TEST_FLOATS(2, depth, length_at(2 * i)),
                      TEST_FLOATS(2, length_at(i + 5), depth));
    }
    /* Only the left one is copied: the right one is packed in any case. */
    ck_assert_str_eq(optimized->kinds, "elementwise contraction");
}
END_TEST

/* ---- Attention ---- */

static const char attention[] =
    "method @forward(%self, %q: f32[b, m, 3, d], %k: f32[b, n, 3, d], %v: f32[b, n, 3, e],\n"
    "                %keep: bool[b, 1, 1, n], %bias: f32[m, n]) {\n"
    "  %queries = permute %q {axes = [0, 2, 1, 3]}\n"
    "  %keys = permute %k {axes = [0, 2, 3, 1]}\n"
    "  %values = permute %v {axes = [0, 2, 1, 3]}\n"
    "  %scores = matmul %queries, %keys\n"
    "  %scaled = mul %scores, 0.25\n"
    "  %masked = $0\n"
    "  %weights = softmax %masked\n"
    "  %heads = matmul %weights, %values\n"
    "  %y = permute %heads {axes = [0, 2, 1, 3]}\n"
    "  return $1\n"
    "}";

static const char *const variants[][2] = {
    {"add %scaled, %bias", "%y"},
    {"where %keep, %scaled, -inf", "%y"},
    {"where %keep, %scaled, %bias", "%y, %weights, %scores"},
};

static void check_attention(test_trial *trial, int64_t b, int64_t m, int64_t n, int64_t d,
                            int64_t e)
{
    ASSERT_AGREES(trial, TEST_FLOATS(b, m, 3, d), TEST_FLOATS(b, n, 3, d), TEST_FLOATS(b, n, 3, e),
                  TEST_SAMPLE(QCC_BOOL, TEST_UNIFORM, b, 1, 1, n), TEST_FLOATS(m, n));
}

START_TEST(attention_is_one_kernel)
{
    test_build *optimized;
    const char *text = test_fill_in(attention, variants[_i]);
    test_trial *trial =
        _i ? test_trial_at_both_levels(text, &optimized) : on_every_width(text, &optimized);
    for (int i = 0; i < 4 * RT_COUNT(lengths); i++) {
        int round = i / RT_COUNT(lengths);
        check_attention(trial, 1 + i % 2, length_at(i), length_at(i + 3 * round),
                        length_at(2 * i + round + 1), length_at(3 * i + round + 2));
    }
    check_attention(trial, 0, 4, 4, 4, 4);
    check_attention(trial, 1, 67, 131, 16, 24);
    ck_assert(optimized->split);
    ck_assert_str_eq(optimized->kinds, "attention");
}
END_TEST

/* By the second product the kernel no longer holds the scores. */
START_TEST(scores_that_are_added_to_the_result_are_stored)
{
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %x: f32[2, n, n], %v: f32[2, n, n]) {\n"
                                  "  %scores = matmul %x, %v\n"
                                  "  %weights = softmax %scores\n"
                                  "  %heads = matmul %weights, %v\n"
                                  "  %y = add %heads, %scores\n"
                                  "  return %y\n"
                                  "}",
                                  &optimized);
    ASSERT_AGREES(trial, TEST_FLOATS(2, 19, 19), TEST_FLOATS(2, 19, 19));
    ck_assert_str_eq(optimized->kinds, "attention elementwise");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("matmul");
    TCase *tests = test_scratch_case(suite, "matmul");
    tcase_add_test(tests, tile_edges_and_threads);
    tcase_add_test(tests, batches_broadcast);
    tcase_add_test(tests, operands_may_be_transposed);
    tcase_add_loop_test(tests, attention_is_one_kernel, 0, RT_COUNT(variants));
    tcase_add_test(tests, scores_that_are_added_to_the_result_are_stored);
    return suite;
}
