/* What to call a node, given the notes that an exporter left in its metadata. */
#ifndef QCC_FRONTEND_ONNX_FILE_NODE_NAME_H
#define QCC_FRONTEND_ONNX_FILE_NODE_NAME_H

#include "frontend/onnx/file/model.h"

/* Such as "layer1.0.conv1//node_Conv_294" if PyTorch noted the node's module; else its own name. */
const char *onnx_node_name(ir_arena *arena, const onnx_node *node);

#endif
