/* A classifier's labels that are strings. qcc has no such type, so each label becomes its position
 * among the classes, wherever the graph does nothing with it but pass it to an output. */
#ifndef QCC_FRONTEND_ONNX_LABELS_H
#define QCC_FRONTEND_ONNX_LABELS_H

#include "frontend/onnx/file/model.h"

/* Changes the main graph, which must have been scheduled. Returns a table from each value that now
 * holds positions to its labels, as onnx_names. */
ir_table onnx_number_labels(onnx_model *model);

#endif
