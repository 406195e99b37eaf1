/* Nodes that go to the host: operators that only it knows, and those that it has blocked. */
#ifndef QCC_FRONTEND_ONNX_HOST_H
#define QCC_FRONTEND_ONNX_HOST_H

#include "frontend/onnx/call.h"

/* Whether the host has code for the node's operator. */
bool onnx_host_provides(const onnx_model *model, const onnx_node *node);

/* Sets the outputs of a node of `graph` that qcc does not know to those of a `custom`. */
void onnx_convert_custom(onnx_call *c, const onnx_graph *graph);
/* If the host blocks the node, which `op` has just converted, sets its outputs to those of a `host`
 * instead. Constants and arithmetic on shapes are gone before any run, and cannot be blocked. */
void onnx_block_if_asked(onnx_call *c, const onnx_operator *op);

#endif
