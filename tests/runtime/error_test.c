#include "runtime/error.h"

#include "tests/support/suite.h"

#include <string.h>

START_TEST(names_place_and_cause)
{
    qcc_error error;
    ck_assert_int_eq(rt_fail(&error, QCC_BAD_DATA, "a.npz", "found %d", 3), QCC_BAD_DATA);
    rt_append(&error, ", not %d", 4);
    ck_assert_str_eq(error.message, "a.npz: error: found 3, not 4");
    ck_assert_int_eq(rt_no_memory(&error), QCC_NO_MEMORY);
    ck_assert_str_eq(error.message, "error: out of memory");
    ck_assert_int_eq(rt_no_memory(NULL), QCC_NO_MEMORY);
}

START_TEST(marks_where_a_long_message_is_cut)
{
    qcc_error error;
    rt_report(&error, NULL, "%*d", (int)sizeof error.message, 1);
    rt_append(&error, "more");
    ck_assert_uint_eq(strlen(error.message), sizeof error.message - 1);
    ck_assert_str_eq(error.message + sizeof error.message - sizeof " ...", " ...");
}

START_TEST(fills_in_two_values_of_a_fault)
{
    rt_short_text text = rt_fault_text(&(rt_fault){"{} is past {}, 100%s {}", {INT64_MIN, 7}});
    ck_assert_str_eq(text.text, "-9223372036854775808 is past 7, 100%s {}");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("error");
    tcase_add_test(tests, names_place_and_cause);
    tcase_add_test(tests, marks_where_a_long_message_is_cut);
    tcase_add_test(tests, fills_in_two_values_of_a_fault);
    Suite *suite = suite_create("runtime/error");
    suite_add_tcase(suite, tests);
    return suite;
}
