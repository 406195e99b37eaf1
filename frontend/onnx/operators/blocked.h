/* Weights of a few bits, with a scale for each block. Those of 4 bits stay two to a byte. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_BLOCKED_H
#define QCC_FRONTEND_ONNX_OPERATORS_BLOCKED_H

#include "frontend/onnx/call.h"

/* A DequantizeLinear as a `dequantize_int4`; or NULL, unless its codes are a constant matrix of
 * type int4 or uint4, in blocks that suit a `linear_int4`. */
ir_value *onnx_dequantize_4_bit_matrix(onnx_call *c);

#endif
