#include "runtime/cpu.h"
#include "tests/support/suite.h"

#include <stdbool.h>

#if defined(__x86_64__)
#define EXPECT(feature, name) \
    ck_assert_int_eq((rt_cpu_features() & (feature)) != 0, __builtin_cpu_supports(name) != 0)

START_TEST(features_are_those_that_the_c_compiler_finds)
{
    EXPECT(RT_SSE3, "sse3");
    EXPECT(RT_SSSE3, "ssse3");
    EXPECT(RT_SSE4_1, "sse4.1");
    EXPECT(RT_SSE4_2, "sse4.2");
    EXPECT(RT_POPCNT, "popcnt");
    EXPECT(RT_AVX, "avx");
    EXPECT(RT_AVX2, "avx2");
    EXPECT(RT_FMA, "fma");
    EXPECT(RT_BMI, "bmi");
    EXPECT(RT_BMI2, "bmi2");
    EXPECT(RT_AVX512F, "avx512f");
    EXPECT(RT_AVX512VL, "avx512vl");
    EXPECT(RT_AVX512BW, "avx512bw");
    EXPECT(RT_AVX512DQ, "avx512dq");
    EXPECT(RT_AVX512_VNNI, "avx512vnni");
}
END_TEST
#endif

START_TEST(what_is_there_is_enough)
{
    ck_assert_int_eq(rt_require_features(0, NULL), QCC_OK);
    ck_assert_int_eq(rt_require_features(rt_cpu_features(), NULL), QCC_OK);
}
END_TEST

START_TEST(what_is_missing_is_named)
{
    bool x86 = rt_cpu_features() & RT_SSE3;
    rt_features foreign = x86 ? RT_DOTPROD | RT_I8MM : RT_SSE3 | RT_AVX512_VNNI;
    qcc_error error;
    ck_assert_int_eq(rt_require_features(rt_cpu_features() | foreign, &error), QCC_UNSUPPORTED);
    ck_assert_str_eq(strrchr(error.message, ':'), x86 ? ": dotprod i8mm" : ": sse3 avx512vnni");
    ck_assert_int_eq(rt_require_features((rt_features)1 << 63, &error), QCC_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(error.message, "does not know"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu");
    TCase *tests = tcase_create("features");
#if defined(__x86_64__)
    tcase_add_test(tests, features_are_those_that_the_c_compiler_finds);
#endif
    tcase_add_test(tests, what_is_there_is_enough);
    tcase_add_test(tests, what_is_missing_is_named);
    suite_add_tcase(suite, tests);
    return suite;
}
