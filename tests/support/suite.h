/* What every Check suite defines. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <check.h>
#include <stdbool.h>
#include <stdlib.h>

#if defined(__SANITIZE_ADDRESS__)
#define TEST_UNDER_ASAN 1
#elif defined(__has_feature)
#define TEST_UNDER_ASAN __has_feature(address_sanitizer)
#else
#define TEST_UNDER_ASAN 0
#endif

/* Whether to run whole sweeps, as `tools/dev test-long` does, and not a fixed part of each. */
static inline bool test_is_long(void)
{
    return getenv("QCC_TEST_LONG") != NULL;
}

Suite *test_suite(void);

#endif
