/* Reading and writing ONNX models. */
#ifndef QCC_FRONTEND_ONNX_ONNX_H
#define QCC_FRONTEND_ONNX_ONNX_H

#include "frontend/files/files.h"
#include "ir/module.h"

/* Makes a module with one method, @forward, whose inputs and results have the file's names. */
qcc_status fe_import_onnx(ir_context *ctx, const char *path, ir_module **out);
/* fe_import_onnx for contents in memory, which are copied. External data is relative to `name`. */
qcc_status fe_read_onnx(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out);

/* qcc_onnx_describe, for the file at `path` unless it is given its `contents`. */
typedef struct fe_listener {
    void (*hear)(void *user, const char *kind, const char *name, const char *value);
    void *user;
} fe_listener;
qcc_status fe_describe_onnx(ir_context *ctx, const char *path, const fe_chunk *contents,
                            fe_listener listener);

/* No protocol buffer is larger. */
enum { FE_ONNX_MOST_BYTES = INT32_MAX };

/* Writes a method that calls no other, and may change it while doing so. If the file would pass
 * `most_bytes`, the weights go to PATH.data. A failure leaves any old files as they were. */
qcc_status fe_export_onnx(ir_method *method, const char *path, size_t most_bytes);

#endif
