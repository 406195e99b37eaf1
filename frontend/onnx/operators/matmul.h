/* Matrix products, for the operators that come down to them. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_MATMUL_H
#define QCC_FRONTEND_ONNX_OPERATORS_MATMUL_H

#include "frontend/onnx/call.h"

/* The product as NumPy's matmul defines it. A fixed matrix on the right makes a `linear`. */
ir_value *onnx_matmul(onnx_call *c, ir_value *a, ir_value *b);
/* onnx_matmul in i32, of codes less their i32 zero points. A vector of zero points lies along the
 * rows of `a` or the columns of `b`. */
ir_value *onnx_integer_matmul(onnx_call *c, ir_value *a, ir_value *a_zero_point, ir_value *b,
                              ir_value *b_zero_point);

#endif
