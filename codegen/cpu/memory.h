/* Reading and writing the elements of a kernel: one, or a vector of them along a row. */
#ifndef QCC_CODEGEN_CPU_MEMORY_H
#define QCC_CODEGEN_CPU_MEMORY_H

#include "codegen/emit.h"

/* Where the lanes lie. A scalar needs only `first`. */
typedef struct cg_span {
    qcc_dtype dtype;
    int width;
    cg_value first;   /* The address of lane 0. */
    cg_value stride;  /* In elements; NULL for 1. */
    cg_value offsets; /* In place of a stride: each lane's distance from `first`, in elements. */
    cg_value mask;    /* The lanes that exist; NULL for all. No other is touched. */
} cg_span;

/* The address `index` elements on. */
cg_value cg_element_at(cg_builder *b, cg_value pointer, qcc_dtype dtype, cg_value index);
cg_value cg_read(cg_builder *b, cg_span span);
void cg_write(cg_builder *b, cg_span span, cg_value value);

/* Most targets have no masks for bytes, so LLVM would move one lane at a time. If `mask` is known
 * to be on for some first lanes and off for the rest, returns how many; else 0. */
int cg_known_prefix(const cg_builder *b, cg_value mask);
/* Writes the first `count` lanes, side by side. */
void cg_store_prefix(cg_builder *b, cg_span span, cg_value value, int count);

#endif
