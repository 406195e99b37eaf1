#ifndef QCC_PASSES_LOWER_GROUP_H
#define QCC_PASSES_LOWER_GROUP_H

#include "ir/builder.h"

/* Whether a kernel has to compute the node. */
bool pass_needs_kernel(const ir_node *n);

/* Replaces nodes, given in order, by one `fused` at the place of the last. No other node before
 * that place may use their results. */
qcc_status pass_group(ir_node *const *nodes, int count);

#endif
