/* How far a tensor is from what it was. All NaNs count as equal, and so do 0 and -0. */
#ifndef QCC_PASSES_COMPARE_H
#define QCC_PASSES_COMPARE_H

#include "runtime/tensor.h"

/* The index of the first element that differs; 0 if the types do, and -1 if nothing does. */
int64_t pass_first_difference(const rt_tensor *before, const rt_tensor *after);
/* In dB, over the elements that were finite. */
double pass_sqnr(const rt_tensor *before, const rt_tensor *after);
/* Whether floats keep `least_sqnr`, bytes move by at most 1, and all else stays. */
bool pass_is_near(const rt_tensor *before, const rt_tensor *after, double least_sqnr);
/* Appends to a message how two tensors that differ do. */
void pass_explain_difference(qcc_error *error, const rt_tensor *before, const rt_tensor *after);

#endif
