/* Nodes that the host runs: operators that only the host knows, and nodes on its block list. */
#ifndef QCC_FRONTEND_ONNX_HOST_H
#define QCC_FRONTEND_ONNX_HOST_H

#include "frontend/onnx/call.h"

/* Whether the host has code for the node's operator. */
bool onnx_host_provides(const onnx_model *model, const onnx_node *node);

/* Converts a node of `graph` whose operator qcc does not know to a `custom` node. */
void onnx_convert_custom(onnx_call *c, const onnx_graph *graph);
/* If the host blocks the node that `op` has just converted, takes its outputs from a `host` node
 * instead. Constants and arithmetic on shapes are gone before any run, and cannot be blocked. */
void onnx_block_if_asked(onnx_call *c, const onnx_operator *op);

#endif
