/* Reading ONNX models. */
#ifndef QCC_FRONTEND_ONNX_ONNX_H
#define QCC_FRONTEND_ONNX_ONNX_H

#include "frontend/files.h"
#include "ir/module.h"

/* Makes a module with one method, @forward, whose inputs and results have the file's names. */
qcc_status fe_import_onnx(ir_context *ctx, const char *path, ir_module **out);
/* The same for contents in memory, which are copied. External data is relative to `name`. */
qcc_status fe_read_onnx(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out);

#endif
