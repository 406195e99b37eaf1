/* Bounds on magnitudes that hold for any input, found from the weights. They are loose, and serve
 * to show that a value is finite, and far smaller than a mask's -3e38. */
#ifndef QCC_PASSES_SKIP_BOUNDS_H
#define QCC_PASSES_SKIP_BOUNDS_H

#include "ir/op.h"

/* A bound for each value, by its id; infinity for one that may be vast, infinite or NaN. Among the
 * keys of `vouched`, a softmax is taken to give no NaN, and a matmul to weigh its right operand by
 * such probabilities. It reads every float constant. */
const double *pass_bound_magnitudes(const ir_graph *graph, const ir_table *vouched,
                                    ir_arena *arena);

#endif
