/* What the ops that compute with positions share. */
#ifndef QCC_IR_OPS_INDEX_H
#define QCC_IR_OPS_INDEX_H

#include "ir/formula/formula.h"

/* The element's position along each axis of `y`. */
void ir_coordinates(ir_formula *f, const ir_value *y, ir_term *position);
/* The shape of the slices of a node's first operand that the rows of its second address. */
qcc_status ir_indexed_slices(ir_node *n, int64_t batch_axes, ir_shape *shape);
/* Expects a list attribute to have one item for each axis of the first operand. */
qcc_status ir_expect_item_per_axis(ir_node *n, const char *name);
/* Expects an axis of `size` to have elements to read, unless `result` has none to fill. */
qcc_status ir_expect_elements(ir_node *n, const char *subject, ir_dim size, const ir_shape *result);

#endif
