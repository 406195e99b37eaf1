/* Somewhere to keep what is slow to make, such as machine code and packed weights. Any thread may
 * use it. It never fails: what it cannot keep or find is made again. */
#ifndef QCC_RUNTIME_CACHE_H
#define QCC_RUNTIME_CACHE_H

#include "runtime/memory.h"

/* A key holds all that decides an entry's contents. */
typedef struct rt_cache_key {
    const char *kind; /* Such as "code". */
    const char *description;
    const void *source;
    size_t source_size;
} rt_cache_key;

typedef struct rt_cache rt_cache;
struct rt_cache {
    /* Fills an empty buffer, whose capacity is then the entry's size; or returns false. */
    bool (*fetch)(rt_cache *cache, const rt_cache_key *key, rt_buffer *out);
    void (*keep)(rt_cache *cache, const rt_cache_key *key, const void *data, size_t size);
};

#endif
