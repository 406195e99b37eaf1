/* What a test may use up: an IR context, and an empty folder as its working directory. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include "ir/module.h"
#include "tests/support/suite.h"

#include <string.h>

extern ir_context *test_ctx;
extern qcc_error test_error; /* Where the context reports. */

/* Adds a case to `suite` whose tests each start with a fresh context and folder. */
TCase *test_scratch_case(Suite *suite, const char *name);

#define ASSERT_OK(call) ck_assert_msg((call) == QCC_OK, "%s", test_error.message)
#define ASSERT_FAILS(call, status, text)                                                  \
    do {                                                                                  \
        ck_assert_int_eq(call, status);                                                   \
        ck_assert_msg(strstr(test_error.message, text), "found: %s", test_error.message); \
    } while (0)

void test_write(const char *path, const void *data, size_t size);
/* The whole file, NUL-terminated. */
const char *test_read(const char *path);
int test_count_files(void);

/* The text must be valid. */
ir_module *test_parse(const char *text);
const char *test_print(const ir_module *module);

#endif
