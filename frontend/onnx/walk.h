/* Converting a model's nodes in order. Functions are inlined, and each If is decided. */
#ifndef QCC_FRONTEND_ONNX_WALK_H
#define QCC_FRONTEND_ONNX_WALK_H

#include "frontend/onnx/values.h"

/* Takes a value for each of the main graph's inputs, NULL for one that has an initializer, and
 * gives one for each of its outputs. */
qcc_status onnx_walk(onnx_importer *im, ir_value *const *inputs, ir_value **outputs);

#endif
