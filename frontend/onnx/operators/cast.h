#ifndef QCC_FRONTEND_ONNX_OPERATORS_CAST_H
#define QCC_FRONTEND_ONNX_OPERATORS_CAST_H

#include "frontend/onnx/call.h"
#include "frontend/onnx/file/formats.h"

/* ONNX's number for the element type of an input. */
int onnx_input_element(const onnx_call *c, int index);
/* Converts to one of ONNX's element types, which the call's outputs then have. */
ir_value *onnx_cast_to(onnx_call *c, ir_value *x, int64_t element);

#endif
