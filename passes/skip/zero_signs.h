/* The zeros that attention leaves out of its sums are not quite idle: a sum that has underflowed to
 * -0 becomes +0 once +0 is added. So a sliced product may differ in the sign of a zero, and this
 * file shows that no such difference gets out. */
#ifndef QCC_PASSES_SKIP_ZERO_SIGNS_H
#define QCC_PASSES_SKIP_ZERO_SIGNS_H

#include "passes/skip/slicer.h"

/* Marks, by id, the sliced values in which a zero may have the other sign. NULL if that sign may
 * lead to a greater difference, as it does in a divisor. */
const bool *pass_find_unsure_zeros(const pass_slicer *s, const ir_graph *graph);

#endif
