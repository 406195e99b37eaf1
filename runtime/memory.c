#ifndef _GNU_SOURCE /* Users compile this file too, with flags of their own. */
#define _GNU_SOURCE
#endif

#include "runtime/memory.h"

#include "runtime/pages.h"

#include <stdlib.h>
#include <string.h>

/* Blocks from this size come straight from the system, so that freeing one shrinks the process. */
enum { LARGE_BLOCK = 256 << 10 };

typedef union header {
    struct {
        rt_allocator allocator;
        size_t size;
    };
    char padding[RT_ALIGNMENT];
} header;

static bool uses_pages(size_t size)
{
#if defined(__SANITIZE_ADDRESS__)
    return false; /* The sanitizer watches only the heap. */
#else
    return size >= LARGE_BLOCK;
#endif
}

static header *allocate(rt_allocator allocator, size_t size)
{
    if (allocator.allocate)
        return allocator.allocate(allocator.user, size, RT_ALIGNMENT);
    if (uses_pages(size))
        return rt_pages_alloc(size);
    void *memory = NULL;
    return posix_memalign(&memory, RT_ALIGNMENT, size) == 0 ? memory : NULL;
}

void *rt_alloc(rt_allocator allocator, size_t size)
{
    if (size > SIZE_MAX / 4)
        return NULL;
    header *block = allocate(allocator, sizeof(header) + size);
    if (!block)
        return NULL;
    block->allocator = allocator;
    block->size = sizeof(header) + size;
    return block + 1;
}

void *rt_alloc_zeroed(rt_allocator allocator, size_t size)
{
    void *memory = rt_alloc(allocator, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void rt_free(void *memory)
{
    if (!memory)
        return;
    header *block = (header *)memory - 1;
    if (block->allocator.allocate)
        block->allocator.release(block->allocator.user, block, block->size);
    else if (uses_pages(block->size))
        rt_pages_free(block, block->size);
    else
        free(block);
}

void rt_discard_tail(void *memory, size_t kept)
{
    const header *block = (header *)memory - 1;
    if (!block->allocator.allocate && uses_pages(block->size))
        rt_pages_evict((char *)memory + kept, block->size - sizeof(header) - kept);
}

bool rt_reserve(rt_allocator allocator, rt_buffer *buffer, size_t size)
{
    if (buffer->data && size <= buffer->capacity)
        return true;
    rt_free(buffer->data);
    buffer->data = rt_alloc(allocator, size);
    buffer->capacity = buffer->data ? size : 0;
    return buffer->data != NULL;
}
