/* A saved module: one safetensors file, with the QIR text, a version and checksums in its metadata.
 * See docs/on-device.md. */
#ifndef QCC_FRONTEND_QMOD_H
#define QCC_FRONTEND_QMOD_H

#include "frontend/files/files.h"
#include "ir/module.h"

enum { FE_QMOD_VERSION = 1 };

/* Checks every byte, and gives a verified module. Weights that stay mapped are not resident. */
qcc_status fe_load_qmod(ir_context *ctx, const char *path, ir_module **out);
/* fe_load_qmod for a module that is a part of a file, such as an archive. */
qcc_status fe_load_qmod_part(ir_context *ctx, const char *path, size_t start, size_t size,
                             ir_module **out);
/* fe_load_qmod for a file that is open. The reader's arena is the scratch memory. */
qcc_status fe_load_qmod_from(ir_context *ctx, fe_reader *reader, ir_module **out);
/* fe_load_qmod for contents in memory, which are copied. Errors use `name`. */
qcc_status fe_read_qmod(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out);

/* The file's contents, which `arena` and the module hold. */
qcc_status fe_qmod_file(ir_arena *arena, const ir_module *module, const char *path, fe_file *out);
qcc_status fe_save_qmod(const ir_module *module, const char *path);

#endif
