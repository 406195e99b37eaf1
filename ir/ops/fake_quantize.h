/* What the fake-quantize ops share with the passes that make them real. */
#ifndef QCC_IR_OPS_FAKE_QUANTIZE_H
#define QCC_IR_OPS_FAKE_QUANTIZE_H

#include "ir/builder.h"

/* Whether the node is one of PyTorch's three forms, whose operands start with x, a scale and a zero
 * point. The `fake_quantize` that they expand to is not. */
bool ir_is_fake_quantize(const ir_node *n);

/* Where round(x / scale) + zero_point lies in the range of `n`. The qparams have one element. */
ir_value *ir_fake_quantize_mask(ir_builder *b, const ir_node *n, ir_value *x, ir_value *scale,
                                ir_value *zero_point);

#endif
