/* Virtual memory and mapped files: the one place that knows how the system does them. */
#ifndef QCC_RUNTIME_PAGES_H
#define QCC_RUNTIME_PAGES_H

#include "runtime/error.h"
#include "runtime/memory.h"

#include <stdatomic.h>

void *rt_pages_alloc(size_t size);
void rt_pages_free(void *memory, size_t size);
/* Takes the whole pages of a range out of resident memory. A mapped file's pages keep their
 * contents, and any others become zeros. */
void rt_pages_evict(const void *memory, size_t size);

/* A whole file, read-only, shared by reference count. */
typedef struct rt_mapping {
    atomic_int references;
    const uint8_t *data; /* Never NULL. */
    size_t size;
} rt_mapping;

/* Maps an open file of that size, which may then be closed. `path` names it in errors. */
qcc_status rt_mapping_new(rt_allocator allocator, const char *path, int descriptor, size_t size,
                          rt_mapping **out, qcc_error *error);
rt_mapping *rt_mapping_retain(rt_mapping *mapping);
void rt_mapping_release(rt_mapping *mapping);

#endif
