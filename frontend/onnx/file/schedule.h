/* Resolving a model's names, and putting its nodes in an order in which they can run. */
#ifndef QCC_FRONTEND_ONNX_FILE_SCHEDULE_H
#define QCC_FRONTEND_ONNX_FILE_SCHEDULE_H

#include "frontend/onnx/file/model.h"

/* Does so for every graph and function. Nodes that are in order already stay in it. */
qcc_status onnx_schedule(onnx_model *model);

#endif
