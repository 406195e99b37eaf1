/* Putting elements in order, with no memory but the result's. */
#ifndef QCC_RUNTIME_RANKING_H
#define QCC_RUNTIME_RANKING_H

#include "runtime/tensor.h"

/* `length` keys in an array, `stride` apart from element `first` on. A key is `width` neighbouring
 * elements, and keys are ordered like words. NaN is above all numbers. */
typedef struct rt_line {
    const qcc_array *x;
    int64_t first, stride, length, width;
    bool largest_first;
} rt_line;

/* Below, at or above 0, as the key at position `a` is below, equal to or above the key at `b`. */
int rt_compare_keys(const rt_line *line, int64_t a, int64_t b);
/* Writes the positions of the first `k` keys in order, `pitch` apart. Of equal keys the earlier
 * comes first. */
void rt_rank(const rt_line *line, int64_t k, int64_t *positions, int64_t pitch);

#endif
