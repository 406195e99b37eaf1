#ifndef QCC_IR_OPS_CONV_H
#define QCC_IR_OPS_CONV_H

#include "ir/builder.h"

/* The exact i32 result of `op`, which is conv2d or conv_transpose2d with `attrs`, on u8 or i8 codes
 * less their zero points. Those may be NULL; x's is one value, and the weight's is one or has one
 * for each output channel. */
ir_value *ir_integer_conv2d(ir_builder *b, const ir_op *op, ir_attrs attrs, ir_value *x,
                            ir_value *x_zero_point, ir_value *weight, ir_value *weight_zero_point);

/* Checks the groups and the channels of a convolution, and gives those of its result. */
qcc_status ir_check_conv_channels(ir_node *n, ir_dim *outputs);

/* A vector [C] shaped to broadcast along axis 1 of a tensor of `rank`. NULL and scalars stay. */
ir_value *ir_along_channels(ir_builder *b, ir_value *vector, int rank);

#endif
