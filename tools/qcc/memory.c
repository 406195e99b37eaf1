#include "memory.h"

#include "errors.h"

#include <stdlib.h>

typedef struct block {
    struct block *next;
    void *memory;
} block;

static block *blocks;

void *require(void *memory)
{
    if (!memory) {
        print_error("qcc", "out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *keep(void *memory)
{
    block *added = require(malloc(sizeof *added));
    *added = (block){blocks, memory};
    blocks = added;
    return require(memory);
}

void *allocate(size_t count, size_t size)
{
    return keep(calloc(count ? count : 1, size));
}

void release_memory(void)
{
    while (blocks) {
        block *first = blocks;
        blocks = first->next;
        free(first->memory);
        free(first);
    }
}
