/* The routines of ir/ops/selection.c, which says what their arrays are. */
#ifndef QCC_RUNTIME_SELECTION_H
#define QCC_RUNTIME_SELECTION_H

#include "runtime/tensor.h"

void rt_nonzero(const qcc_array *mask, const qcc_array results[2]);
void rt_nms(const qcc_array *arrays, int operand_count, int64_t most, bool centered);
void rt_unique(const qcc_array *x, const qcc_array results[5], bool sorted);

#endif
