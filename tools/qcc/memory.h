/* The command's memory, which is all freed at once when it ends. */
#ifndef QCC_TOOLS_QCC_MEMORY_H
#define QCC_TOOLS_QCC_MEMORY_H

#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns `memory`, or ends the process if it is NULL. */
void *require(void *memory);
/* `require` for memory from malloc, which release_memory will then free. */
void *keep(void *memory);
/* Zeroed memory, which lasts until release_memory. */
void *allocate(size_t count, size_t size);
void release_memory(void);

#endif
