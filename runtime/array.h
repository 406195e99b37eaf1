/* Shapes, and the arrays that the caller exchanges with a run. */
#ifndef QCC_RUNTIME_ARRAY_H
#define QCC_RUNTIME_ARRAY_H

#include "runtime/dtype.h"
#include "runtime/error.h"

/* The most elements in a tensor, so that sizes in bytes and their sums stay far from overflow. */
#define RT_MAX_ELEMENTS ((int64_t)1 << 40)

/* The product of `dims`, or -1 if one is negative or they multiply past RT_MAX_ELEMENTS. */
int64_t rt_element_count(int rank, const int64_t *dims);

/* The size of an array's data; SIZE_MAX if the shape is impossible. */
size_t rt_array_bytes(const qcc_array *array);
/* Drops each axis of size 1 whose bit is set in `mask`; bit 0 is for the first axis. */
void rt_hide_axes(qcc_array *array, int64_t mask);
/* What is wrong with an array from the caller, to follow "it has"; or NULL. */
const char *rt_array_flaw(const qcc_array *array);

/* A type as QIR spells it, such as "f32[7, 64]". */
rt_short_text rt_describe_shape(qcc_dtype dtype, int rank, const int64_t *dims);

#endif
