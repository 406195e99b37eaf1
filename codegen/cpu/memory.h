/* Reading and writing the elements of a kernel: one, or a vector of them along a row. */
#ifndef QCC_CODEGEN_CPU_MEMORY_H
#define QCC_CODEGEN_CPU_MEMORY_H

#include "codegen/emit.h"

/* Where a vector's lanes lie in memory. A scalar needs only `first`. */
typedef struct cg_span {
    qcc_dtype dtype;
    int width;
    cg_value first;   /* The address of lane 0. */
    cg_value stride;  /* The elements from one lane to the next; NULL for 1. */
    cg_value offsets; /* In place of a stride: each lane's distance from `first`, in elements. */
    cg_value mask;    /* The lanes that exist, or NULL for all. No other lane is touched. */
} cg_span;

/* The address of element `index` of an array. */
cg_value cg_element_at(cg_builder *b, cg_value pointer, qcc_dtype dtype, cg_value index);
cg_value cg_read(cg_builder *b, cg_span span);
void cg_write(cg_builder *b, cg_span span, cg_value value);

/* If `mask` is known to be on for its first lanes and off for the rest, returns how many are on;
 * else 0. Such a prefix can move without a mask, which most targets lack for bytes. */
int cg_known_prefix(const cg_builder *b, cg_value mask);
/* Writes the first `count` lanes, side by side. */
void cg_store_prefix(cg_builder *b, cg_span span, cg_value value, int count);

#endif
