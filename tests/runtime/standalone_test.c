#include "runtime/standalone.h"

#include "tests/support/suite.h"

#include <string.h>

START_TEST(an_object_with_other_structures_is_refused)
{
    rt_object object = {rt_layout() + 1};
    rt_model *model;
    qcc_error error;
    ck_assert_int_eq(RT_ENTRY(open)(&object, NULL, &model, &error), QCC_UNSUPPORTED);
    ck_assert_ptr_null(model);
    ck_assert_ptr_nonnull(strstr(error.message, "the runtime of the qcc that wrote it"));

    object.layout = rt_layout();
    ck_assert_int_eq(RT_ENTRY(open)(&object, NULL, &model, &error), QCC_OK);
    RT_ENTRY(close)(model);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("standalone");
    TCase *tests = tcase_create("open");
    tcase_add_test(tests, an_object_with_other_structures_is_refused);
    suite_add_tcase(suite, tests);
    return suite;
}
