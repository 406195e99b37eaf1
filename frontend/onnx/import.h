/* The parts of an import that regions/regions.c and describe.c put together in other ways. */
#ifndef QCC_FRONTEND_ONNX_IMPORT_H
#define QCC_FRONTEND_ONNX_IMPORT_H

#include "frontend/files/files.h"
#include "frontend/onnx/problems.h"
#include "frontend/onnx/regions/verdicts.h"
#include "ir/module.h"

/* Decodes the file at `path`, or its `contents` if those are given. The caller frees the model's
 * arena, even after a failure. */
qcc_status onnx_open(ir_context *ctx, const char *path, const fe_chunk *contents, onnx_model *out);
/* Makes a module of a model that has only been decoded. */
qcc_status onnx_import(onnx_model *model, ir_module **out);
/* Walks a scheduled model, and goes on after each refusal. The module is only good for its place.
 * `verdicts` may be NULL. */
qcc_status onnx_walk_leniently(onnx_model *model, onnx_problems *problems, onnx_verdicts *verdicts,
                               ir_module **out);

#endif
