#include "runtime/sizes.h"

#include "runtime/error.h"
#include "tests/support/suite.h"

static const struct {
    rt_size_op op;
    int64_t a, b, expected;
} results[] = {
    {RT_SIZE_ADD, INT64_MAX - 1, 1, INT64_MAX},
    {RT_SIZE_MUL, 1 << 20, -(1 << 20), -1099511627776},
    {RT_SIZE_DIV, 7, 2, 3},
    {RT_SIZE_DIV, -7, 2, -4},
    {RT_SIZE_DIV, 7, -2, -4},
    {RT_SIZE_DIV, -6, 2, -3},
    {RT_SIZE_DIV, 7, 0, 0},
    {RT_SIZE_MOD, -7, 2, 1},
    {RT_SIZE_MOD, 7, -2, -1},
    {RT_SIZE_MOD, 7, 0, 7},
    {RT_SIZE_MIN, 3, -4, -4},
    {RT_SIZE_MAX, 3, -4, 3},
    {RT_SIZE_BROADCAST, 1, 0, 0},
    {RT_SIZE_BROADCAST, 5, 1, 5},
};

START_TEST(computes)
{
    int64_t found;
    ck_assert(rt_size_apply(results[_i].op, results[_i].a, results[_i].b, &found));
    ck_assert_int_eq(found, results[_i].expected);
}

START_TEST(reports_overflow)
{
    int64_t found;
    ck_assert(!rt_size_apply(RT_SIZE_ADD, INT64_MAX, 1, &found));
    ck_assert(!rt_size_apply(RT_SIZE_MUL, INT64_C(1) << 32, INT64_C(1) << 31, &found));
    ck_assert(!rt_size_apply(RT_SIZE_DIV, INT64_MIN, -1, &found));
    ck_assert(!rt_size_apply(RT_SIZE_MOD, INT64_MIN, -1, &found));
}

START_TEST(decides_relations)
{
    ck_assert(rt_relation_holds(RT_EQUAL, 3, 3) && !rt_relation_holds(RT_EQUAL, 1, 3));
    ck_assert(rt_relation_holds(RT_AT_MOST, 3, 3) && !rt_relation_holds(RT_AT_MOST, 4, 3));
    ck_assert(rt_relation_holds(RT_AT_LEAST, 3, 3) && !rt_relation_holds(RT_AT_LEAST, 2, 3));
    ck_assert(rt_relation_holds(RT_BROADCASTS_TO, 1, 3));
    ck_assert(!rt_relation_holds(RT_BROADCASTS_TO, 3, 1));
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("sizes");
    tcase_add_loop_test(tests, computes, 0, RT_COUNT(results));
    tcase_add_test(tests, reports_overflow);
    tcase_add_test(tests, decides_relations);
    Suite *suite = suite_create("runtime/sizes");
    suite_add_tcase(suite, tests);
    return suite;
}
