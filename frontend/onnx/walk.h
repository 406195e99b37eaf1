/* Converting a model's nodes in order. Functions are inlined. */
#ifndef QCC_FRONTEND_ONNX_WALK_H
#define QCC_FRONTEND_ONNX_WALK_H

#include "frontend/onnx/call.h"

/* Takes a value for each of the main graph's inputs, NULL for one that has an initializer, and
 * gives one for each of its outputs. */
qcc_status onnx_walk(onnx_importer *im, ir_value *const *inputs, ir_value **outputs);

/* For a converter: builds one of its node's graphs, which sees the names around the node. */
void onnx_run_subgraph(onnx_call *c, const onnx_graph *graph, ir_value *const *inputs,
                       ir_value **outputs);
/* Whether only the model's caller reads the node's first output. */
bool onnx_is_final(const onnx_call *c);

#endif
