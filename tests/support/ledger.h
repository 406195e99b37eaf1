/* A host's allocator that keeps count, and can refuse. */
#ifndef TESTS_SUPPORT_LEDGER_H
#define TESTS_SUPPORT_LEDGER_H

#include "tools/libqcc/qcc.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct test_ledger {
    bool (*refuses)(void); /* Asked before each allocation; may be NULL. */
    _Atomic int64_t calls;
    _Atomic int64_t bytes; /* Given out and not yet returned. */
} test_ledger;

void test_use_ledger(qcc_options *options, test_ledger *ledger);

/* It rises and falls with what malloc has given out, which includes LLVM's memory. */
int64_t test_heap_bytes(void);

#endif
