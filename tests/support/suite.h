/* What every Check suite defines. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <check.h>

#if defined(__SANITIZE_ADDRESS__)
#define TEST_UNDER_ASAN 1
#elif defined(__has_feature)
#define TEST_UNDER_ASAN __has_feature(address_sanitizer)
#else
#define TEST_UNDER_ASAN 0
#endif

Suite *test_suite(void);

#endif
