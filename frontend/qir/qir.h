/* QIR, the text form of a module; see docs/qir.md. */
#ifndef QCC_FRONTEND_QIR_QIR_H
#define QCC_FRONTEND_QIR_QIR_H

#include "frontend/safetensors/safetensors.h"
#include "ir/module.h"

/* Where a weights file's metadata has the id that the text's `weights` line may ask for. */
#define FE_WEIGHTS_ID_KEY "id"

/* Gives a verified module. `path` names the text in errors, and the weights file is relative to it.
 * The text needs no terminator, and is copied. */
qcc_status fe_parse_qir(ir_context *ctx, const char *path, const char *text, size_t size,
                        ir_module **out);
/* fe_parse_qir for text whose keys refer to an open weights file, whose path also names the
 * text. */
qcc_status fe_parse_qir_in(ir_context *ctx, fe_safetensors *weights, fe_chunk text,
                           ir_module **out);
qcc_status fe_load_qir(ir_context *ctx, const char *path, ir_module **out);

/* Prints a module, putting its larger tensors in `store`. `weights_file` may be NULL. */
fe_chunk fe_print_qir(const ir_module *module, fe_tensor_store *store, const char *weights_file);
/* Writes NAME.qir and, if there is a tensor too large for a literal, NAME.safetensors, which is a
 * side file; see frontend/files/side_file.h. */
qcc_status fe_save_qir(const ir_module *module, const char *path);

#endif
