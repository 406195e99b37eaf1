#ifndef _GNU_SOURCE /* Users compile this file too, with flags of their own. */
#define _GNU_SOURCE
#endif

#include "runtime/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

/* Returns why the file cannot be mapped, or NULL. */
static const char *map_file(int file, rt_mapping *mapping)
{
    struct stat info;
    if (file < 0 || fstat(file, &info) != 0)
        return strerror(errno);
    if (!S_ISREG(info.st_mode))
        return S_ISDIR(info.st_mode) ? "it is a folder" : "it is not a regular file";
    mapping->size = (size_t)info.st_size;
    mapping->data = mapping->size ? mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    return mapping->data == MAP_FAILED ? strerror(errno) : NULL;
}

qcc_status rt_mapping_open(rt_allocator allocator, const char *path, rt_mapping **out,
                           qcc_error *error)
{
    rt_mapping *mapping = rt_alloc_zeroed(allocator, sizeof *mapping);
    if (!mapping)
        return rt_no_memory(error);
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *problem = map_file(file, mapping);
    if (file >= 0)
        close(file);
    if (problem) {
        rt_free(mapping);
        return rt_fail(error, QCC_IO_ERROR, path, "cannot read the file: %s", problem);
    }
    atomic_init(&mapping->references, 1);
    *out = mapping;
    return QCC_OK;
}

rt_mapping *rt_mapping_copy(rt_allocator allocator, const void *data, size_t size)
{
    rt_mapping *mapping = size < SIZE_MAX / 2 ? rt_alloc(allocator, sizeof *mapping + size) : NULL;
    if (mapping)
        *mapping = (rt_mapping){1, memcpy(mapping + 1, data, size), size, true};
    return mapping;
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
    if (mapping->size && !mapping->is_copy)
        munmap((void *)mapping->data, mapping->size);
    rt_free(mapping);
}

void rt_mapping_evict(const rt_mapping *mapping, const void *data, size_t size)
{
    size_t begin = (size_t)((const uint8_t *)data - mapping->data), end = begin + size;
    begin += -begin % page_size();
    end -= end % page_size();
    if (begin < end && !mapping->is_copy)
        madvise((void *)(mapping->data + begin), end - begin, MADV_DONTNEED);
}
