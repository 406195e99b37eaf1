#include "tests/support/ledger.h"

#include "tests/support/scratch.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(void *user, size_t size, size_t alignment)
{
    test_ledger *ledger = user;
    ledger->calls++;
    if (ledger->refuses && ledger->refuses())
        return NULL;
    ledger->bytes += (int64_t)size;
    return memset(memalign(alignment, size), 0xFF, size);
}

static void release(void *user, void *memory, size_t size)
{
    ((test_ledger *)user)->bytes -= (int64_t)size;
    free(memory);
}

void test_use_ledger(qcc_options *options, test_ledger *ledger)
{
    qcc_options_set_allocator(options, allocate, release, ledger);
}

#if TEST_UNDER_ASAN
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT(bugprone-reserved-identifier) */

int64_t test_heap_bytes(void)
{
    return (int64_t)__sanitizer_get_current_allocated_bytes();
}
#else
int64_t test_heap_bytes(void)
{
    /* glibc counts the freed blocks that a thread keeps as in use, so make it keep all it can. */
    for (size_t size = 24; size <= 1032; size += 16) {
        void *volatile blocks[24];
        for (int i = 0; i < RT_COUNT(blocks); i++)
            blocks[i] = malloc(size);
        for (int i = 0; i < RT_COUNT(blocks); i++)
            free(blocks[i]);
    }
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}
#endif
