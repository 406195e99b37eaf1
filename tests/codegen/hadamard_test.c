/* The Hadamard transform gives the interpreter's bits on every CPU and on a GPU. */
#include "tests/support/trial.h"

START_TEST(rows_are_transformed_and_quantized_in_one_step)
{
    static const char *const cpus[] = {"haswell", "x86-64", "icelake-server", TEST_ARM_BASELINE};
    static const int64_t rows[] = {0, 1, 9, 150};
    test_build *optimized;
    test_trial *trial =
        test_trial_at_both_levels("method @forward(%self, %x: f32[m, 195]) {\n"
                                  "  %part = slice %x {axis = 1, start = 2, end = 194}\n"
                                  "  %y = hadamard %part\n"
                                  "  %codes, %scales, %zero_points = quantize_dynamic %y\n"
                                  "  return %y, %codes, %scales, %zero_points\n"
                                  "}",
                                  &optimized);
    for (int i = 0; i < RT_COUNT(cpus); i++)
        test_add_build(trial, cpus[i], 2);
    for (int i = 0; i < RT_COUNT(rows); i++)
        ASSERT_AGREES(trial, TEST_FLOATS(rows[i], 195));
    ASSERT_AGREES(trial, TEST_SAMPLE(QCC_F32, TEST_SPECIAL, 3, 195));
    ck_assert_str_eq(optimized->algorithms, "hadamard");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("hadamard");
    tcase_add_test(test_scratch_case(suite, "hadamard"),
                   rows_are_transformed_and_quantized_in_one_step);
    return suite;
}
