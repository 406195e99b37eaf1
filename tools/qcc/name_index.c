#include "name_index.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void index_add(name_index *index, const char *name, void *item)
{
    index->items[index->count] = (named_item){name, item, index->count};
    index->count++;
}

static int by_name(const void *left, const void *right)
{
    const named_item *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

void index_sort(name_index *index)
{
    qsort(index->items, index->count, sizeof *index->items, by_name);
}

void *index_find(const name_index *index, const char *name, size_t nth)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low + nth < index->count && strcmp(index->items[low + nth].name, name) == 0;
    return found ? index->items[low + nth].item : NULL;
}
