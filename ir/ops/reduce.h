#ifndef QCC_IR_OPS_REDUCE_H
#define QCC_IR_OPS_REDUCE_H

#include "ir/builder.h"
#include "ir/formula/formula.h"

/* Builds a `reduce_rows`. */
ir_value *ir_reduce_rows(ir_builder *b, ir_reduction reduction, ir_value *x);
/* The mean of each row, keeping its axis. */
ir_value *ir_row_means(ir_builder *b, ir_value *x);
/* The sum of x * y along the last axis, which goes. Fusion keeps the products out of memory. */
ir_value *ir_dot_rows(ir_builder *b, ir_value *x, ir_value *y);
/* What `matmul` does, for the types that have no tiles. */
ir_value *ir_sum_products(ir_builder *b, ir_value *left, ir_value *right);
/* Builds a `sum`, `prod`, `amin`, `amax` or `mean` over the axes whose bits are set. */
ir_value *ir_reduce_axes(ir_builder *b, const ir_op *op, ir_value *x, unsigned axes, bool keepdim);

#endif
