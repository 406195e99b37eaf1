/* Every allocation that qcc makes itself goes through here. */
#ifndef QCC_RUNTIME_MEMORY_H
#define QCC_RUNTIME_MEMORY_H

#include "runtime/qcc_base.h"

#include <stdbool.h>

enum { RT_ALIGNMENT = 64 };

/* A source of memory. All zeros stands for the system's allocator. */
typedef struct rt_allocator {
    qcc_allocate_fn allocate;
    qcc_release_fn release;
    void *user;
} rt_allocator;

/* Uninitialized memory aligned to RT_ALIGNMENT, or NULL. */
void *rt_alloc(rt_allocator allocator, size_t size);
void *rt_alloc_zeroed(rt_allocator allocator, size_t size);
/* Frees a block through the allocator that made it. NULL is allowed. */
void rt_free(void *memory);
/* Says that all but the first `kept` bytes of a block will never be read again. The system takes
 * their memory back, if the block is a large one of its own. */
void rt_discard_tail(void *memory, size_t kept);

/* A block that only grows, so that repeated use stops allocating. */
typedef struct rt_buffer {
    char *data;
    size_t capacity;
} rt_buffer;

/* Makes room for `size` bytes. The contents are lost if the buffer has to grow. */
bool rt_reserve(rt_allocator allocator, rt_buffer *buffer, size_t size);

/* The new size for a buffer that is too small: at least half as much again as it had, so that
 * growing little by little is cheap. */
static inline size_t rt_ample_size(const rt_buffer *buffer, size_t needed)
{
    size_t ample = buffer->capacity + buffer->capacity / 2;
    return ample > needed ? ample : needed;
}

static inline int64_t rt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t rt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t rt_ceil_div(int64_t n, int64_t unit)
{
    return (n + unit - 1) / unit;
}

static inline int64_t rt_round_up(int64_t n, int64_t unit)
{
    return rt_ceil_div(n, unit) * unit;
}

#endif
