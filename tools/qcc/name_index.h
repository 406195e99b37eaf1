/* Finding items by name, where names may repeat. Add all items, sort, and then look up. */
#ifndef QCC_TOOLS_QCC_NAME_INDEX_H
#define QCC_TOOLS_QCC_NAME_INDEX_H

#include <stddef.h>

typedef struct named_item {
    const char *name;
    void *item;
    size_t position;
} named_item;

typedef struct name_index {
    named_item *items; /* Room for all that will be added. */
    size_t count;
} name_index;

void index_add(name_index *index, const char *name, void *item);
void index_sort(name_index *index);
/* The item that was added `nth` under `name`, counting from 0; or NULL. */
void *index_find(const name_index *index, const char *name, size_t nth);

#endif
