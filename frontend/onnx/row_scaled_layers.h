/* Layers with a dynamic scale for each row. ONNX has no operator for them, so an export writes out
 * their arithmetic, and an import gathers it again. */
#ifndef QCC_FRONTEND_ONNX_ROW_SCALED_LAYERS_H
#define QCC_FRONTEND_ONNX_ROW_SCALED_LAYERS_H

#include "ir/graph.h"

/* Leaves dead nodes behind. */
qcc_status onnx_gather_row_scaled_layers(ir_graph *graph);
/* The sum of one row of a matrix of i8. */
int64_t onnx_row_sum(const rt_tensor *codes, int64_t row);

#endif
