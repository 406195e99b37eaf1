/* What each node can do with codes. */
#ifndef QCC_PASSES_QUANTIZE_CHOOSE_ROLES_H
#define QCC_PASSES_QUANTIZE_CHOOSE_ROLES_H

#include "ir/op.h"

/* How far a search goes back along a chain of nodes, so that many searches stay linear. */
enum { PASS_LONGEST_LOOK_BACK = 64 };

/* The op's role; but IR_STAYS_FLOAT where this node cannot play it, as with a `resize` that
 * interpolates, or does not compute in float. */
ir_role pass_role_of(const ir_node *n);

/* Whether each element of the result is one of the operands' elements or a padding value, chosen
 * alike after any increasing function. Such a node works on codes as it does on floats. */
bool pass_selects(const ir_node *n);
/* How many of its first operands a node that pass_selects accepts selects from. */
int pass_source_count(const ir_node *n);

/* The value whose qparams `x` has, through a limited number of ops that keep qparams. */
const ir_value *pass_qparams_source(const ir_value *x);

/* Whether a weight is made from codes of the model's own, as it is or rearranged. */
bool pass_is_dequantized(const ir_value *weight);

/* The axis of a layer's weight along which its output channels lie. */
int pass_channel_axis(const ir_node *layer);
/* A bound on a sum of products of codes. The size of the weight must be fixed. */
int64_t pass_greatest_sum(const ir_node *layer, bool weight_zero_point);
/* Whether the layer has an integer form. A `linear` can split its sums; a convolution cannot. */
bool pass_has_exact_sum(const ir_node *layer, bool weight_zero_point);

#endif
