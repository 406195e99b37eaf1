/* What the operators that compute on 8-bit codes share. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_CODES_H
#define QCC_FRONTEND_ONNX_OPERATORS_CODES_H

#include "frontend/onnx/call.h"

/* Expects an input to be i8 or u8. */
bool onnx_expect_codes(onnx_call *c, int index);
/* An input as i32, and as a scalar if it has one element. 0 if it is left out. */
ir_value *onnx_zero_point(onnx_call *c, int index);
/* The weight as i8, with its zero point moved to match. Constants are folded, so that a zero point
 * of 0 is seen to need no correction. */
ir_value *onnx_signed_weight(onnx_call *c, ir_value *weight, ir_value **zero_point);

#endif
