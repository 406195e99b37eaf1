/* A hash table from byte strings to pointers, in an arena. */
#ifndef QCC_IR_SUPPORT_TABLE_H
#define QCC_IR_SUPPORT_TABLE_H

#include "ir/support/arena.h"

/* Start one as `(ir_table){arena}`. */
typedef struct ir_table {
    ir_arena *arena;
    struct ir_table_entry **buckets;
    size_t count, capacity;
} ir_table;

/* The place of the key's value, which is NULL for a new key. The key is copied; the place stays. */
void **ir_table_place(ir_table *table, const void *key, size_t size);
/* The key's value, or NULL. */
void *ir_table_find(const ir_table *table, const void *key, size_t size);

/* ir_table_place and ir_table_find, keyed by text or by address. */
void **ir_name_place(ir_table *table, const char *name);
void *ir_name_find(const ir_table *table, const char *name);
void **ir_pointer_place(ir_table *table, const void *pointer);
void *ir_pointer_find(const ir_table *table, const void *pointer);

#endif
