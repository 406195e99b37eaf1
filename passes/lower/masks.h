/* Masks: matrices that are made from two vectors by a little arithmetic, as a causal mask is from
 * the positions of queries and keys. At 16,384 tokens one takes a gigabyte if it is stored. */
#ifndef QCC_PASSES_LOWER_MASKS_H
#define QCC_PASSES_LOWER_MASKS_H

#include "passes/rewrite.h"

/* A rule that computes a node on operands that have not been expanded yet, and expands the result.
 */
ir_value *pass_compute_before_expand(pass_rewriter *rw, ir_node *n);
/* Gives a node its own copy of each mask that it reads, in the shape of its kernel, so that fusion
 * computes the mask there. */
qcc_status pass_recompute_masks(ir_node *n);
/* Whether `x` is a mask worth recomputing: it may be large, and a few cheap ops make it from
 * vectors. */
bool pass_is_mask(const ir_value *x);

#endif
