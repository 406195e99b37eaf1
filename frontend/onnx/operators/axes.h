/* Axes that come from data. Their number is fixed, and so the result's rank is too. The node is
 * built once for each set of axes that it might be given, and a run branches to its own. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_AXES_H
#define QCC_FRONTEND_ONNX_OPERATORS_AXES_H

#include "frontend/onnx/call.h"

bool onnx_has_open_axes(onnx_call *c, const onnx_operator *op);
/* For an operator with one output. */
ir_value *onnx_convert_for_any_axes(onnx_call *c, const onnx_operator *op);

#endif
