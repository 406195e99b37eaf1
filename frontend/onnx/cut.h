/* Cutting a model at inner values, which the option "outputs" names. */
#ifndef QCC_FRONTEND_ONNX_CUT_H
#define QCC_FRONTEND_ONNX_CUT_H

#include "frontend/onnx/file/model.h"

/* Makes the values that the option "outputs" names, if any, the main graph's outputs. Call it
 * before onnx_schedule, which then drops the nodes after the cut. */
qcc_status onnx_cut(onnx_model *model);
/* Whether an input of the main graph is one of the method's: it has no initializer, and a cut has
 * not left it unread. */
bool onnx_is_param(const onnx_model *model, const onnx_port *input);

#endif
