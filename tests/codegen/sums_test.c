/* Float sums of more than one span have the interpreter's bits in every kind of kernel.
 * tests/ir/ops/test_long_sums.py checks their accuracy. */
#include "ir/formula/formula.h"
#include "tests/support/trial.h"

/* Just short of a span's end, at it, just past it, and the same for the second. */
static int64_t around(int64_t span, int index)
{
    return span * (1 + index / 3) + index % 3 - 1;
}

enum { LENGTHS = 6 };

static test_trial *trial_of(const char *params, const char *body)
{
    test_build *optimized;
    return test_trial_at_both_levels(
        TEST_TEXT("method @forward(%self, $0) {\n$1\nreturn %y\n}", params, body), &optimized);
}

START_TEST(rows)
{
    test_trial *trial = trial_of("%x: f32[2, n]", "%y = layer_norm %x");
    for (int i = 0; i < LENGTHS; i++)
        ASSERT_AGREES(trial, TEST_FLOATS(2, around(IR_ROW_SPAN, i)));
}
END_TEST

START_TEST(linear)
{
    test_trial *trial = trial_of("%x: f32[m, k], %w: f32[19, k]", "%y = linear %x, %w");
    for (int i = 0; i < LENGTHS; i++)
        ASSERT_AGREES(trial, TEST_FLOATS(1 + 3 * i, around(RT_SPAN, i)),
                      TEST_FLOATS(19, around(RT_SPAN, i)));
}
END_TEST

START_TEST(attention)
{
    test_trial *trial = trial_of("%q: f32[3, k], %k: f32[k, n], %v: f32[n, 2]",
                                 "%s = matmul %q, %k\n%p = softmax %s\n%y = matmul %p, %v");
    for (int i = 0; i < LENGTHS; i++) {
        int64_t size = around(RT_SPAN, i);
        ASSERT_AGREES(trial, TEST_FLOATS(3, 2), TEST_FLOATS(2, size), TEST_FLOATS(size, 2));
        ASSERT_AGREES(trial, TEST_FLOATS(3, size), TEST_FLOATS(size, 5), TEST_FLOATS(5, 2));
    }
    ASSERT_AGREES(trial, TEST_FLOATS(3, 1), TEST_FLOATS(1, IR_ROW_SPAN + 17),
                  TEST_FLOATS(IR_ROW_SPAN + 17, 2));
}
END_TEST

START_TEST(pool)
{
    test_trial *trial =
        trial_of("%x: f32[1, 3, 1, w]", "%y = adaptive_avg_pool2d %x {size = [1, 1]}");
    for (int i = 0; i < LENGTHS; i++)
        ASSERT_AGREES(trial, TEST_FLOATS(1, 3, 1, around(RT_SPAN, i)));
}
END_TEST

START_TEST(convolutions)
{
    test_trial *trial =
        trial_of("%x: f32[1, 2, 70, 72], %w: f32[2, 1, 70, 70], %v: f32[2, 2, 70, 70]",
                 "%a = conv2d %x, %w {groups = 2}\n%b = conv2d %x, %v\n%y = add %a, %b");
    ASSERT_AGREES(trial, TEST_FLOATS(1, 2, 70, 72), TEST_FLOATS(2, 1, 70, 70),
                  TEST_FLOATS(2, 2, 70, 70));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sums");
    TCase *tests = test_scratch_case(suite, "sums");
    tcase_add_test(tests, rows);
    tcase_add_test(tests, linear);
    tcase_add_test(tests, attention);
    tcase_add_test(tests, pool);
    tcase_add_test(tests, convolutions);
    return suite;
}
