#include "ir/support/table.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct ir_table_entry {
    struct ir_table_entry *next;
    void *value;
    uint64_t hash;
    size_t size;
    char key[];
} entry;

/* The capacity is a power of two. */
static entry **bucket_of(const ir_table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->capacity - 1)];
}

static entry *find(const ir_table *table, const void *key, size_t size, uint64_t hash)
{
    entry *e = table->capacity ? *bucket_of(table, hash) : NULL;
    while (e && (e->hash != hash || e->size != size || memcmp(e->key, key, size) != 0))
        e = e->next;
    return e;
}

static void insert(ir_table *table, entry *e)
{
    entry **bucket = bucket_of(table, e->hash);
    e->next = *bucket;
    *bucket = e;
}

static void grow(ir_table *table)
{
    ir_table old = *table;
    size_t capacity = old.capacity ? old.capacity * 4 : 16;
    table->buckets = IR_ARRAY(table->arena, entry *, capacity);
    table->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        for (entry *e = old.buckets[i], *next; e; e = next) {
            next = e->next;
            insert(table, e);
        }
}

void **ir_table_place(ir_table *table, const void *key, size_t size)
{
    uint64_t hash = XXH64(key, size, 0);
    entry *e = find(table, key, size, hash);
    if (e)
        return &e->value;
    if (table->count == table->capacity)
        grow(table);
    e = ir_alloc(table->arena, 1, sizeof *e + size);
    e->hash = hash;
    e->size = size;
    memcpy(e->key, key, size);
    insert(table, e);
    table->count++;
    return &e->value;
}

void *ir_table_find(const ir_table *table, const void *key, size_t size)
{
    entry *e = find(table, key, size, XXH64(key, size, 0));
    return e ? e->value : NULL;
}

void **ir_name_place(ir_table *table, const char *name)
{
    return ir_table_place(table, name, strlen(name));
}

void *ir_name_find(const ir_table *table, const char *name)
{
    return ir_table_find(table, name, strlen(name));
}

void **ir_pointer_place(ir_table *table, const void *pointer)
{
    return ir_table_place(table, (const void *)&pointer, sizeof pointer);
}

void *ir_pointer_find(const ir_table *table, const void *pointer)
{
    return ir_table_find(table, (const void *)&pointer, sizeof pointer);
}
