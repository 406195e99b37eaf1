#ifndef _GNU_SOURCE /* Users compile this file too, with flags of their own. */
#define _GNU_SOURCE
#endif

#include "runtime/pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *map_anonymous(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *rt_pages_alloc(size_t size)
{
    if (size < HUGE_PAGE)
        return map_anonymous(size);
    /* Huge pages need an aligned start: take more than enough and return both ends. */
    size += -size % page_size();
    char *region = map_anonymous(size + HUGE_PAGE);
    if (!region)
        return NULL;
    size_t before = -(uintptr_t)region % HUGE_PAGE;
    if (before)
        munmap(region, before);
    munmap(region + before + size, HUGE_PAGE - before);
    madvise(region + before, size, MADV_HUGEPAGE);
    return region + before;
}

void rt_pages_free(void *memory, size_t size)
{
    munmap(memory, size);
}

void rt_pages_evict(const void *memory, size_t size)
{
    size_t before = -(uintptr_t)memory % page_size();
    if (size >= before + page_size())
        madvise((char *)memory + before, (size - before) / page_size() * page_size(),
                MADV_DONTNEED);
}

qcc_status rt_mapping_new(rt_allocator allocator, const char *path, int descriptor, size_t size,
                          rt_mapping **out, qcc_error *error)
{
    rt_mapping *mapping = rt_alloc(allocator, sizeof *mapping);
    if (!mapping)
        return rt_no_memory(error);
    const void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    if (data == MAP_FAILED) {
        rt_report(error, path, "cannot map the file: %s", strerror(errno));
        rt_free(mapping);
        return QCC_IO_ERROR;
    }
    *mapping = (rt_mapping){.references = 1, .data = data, .size = size};
    *out = mapping;
    return QCC_OK;
}

rt_mapping *rt_mapping_retain(rt_mapping *mapping)
{
    atomic_fetch_add(&mapping->references, 1);
    return mapping;
}

void rt_mapping_release(rt_mapping *mapping)
{
    if (!mapping || atomic_fetch_sub(&mapping->references, 1) > 1)
        return;
    if (mapping->size)
        munmap((void *)mapping->data, mapping->size);
    rt_free(mapping);
}
