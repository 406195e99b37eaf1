/* Loading a model of any format. */
#ifndef QCC_FRONTEND_MODEL_H
#define QCC_FRONTEND_MODEL_H

#include "frontend/files/files.h"
#include "ir/module.h"

/* Chooses the format by the extension, in any case. The module has been verified. */
qcc_status fe_load_model(ir_context *ctx, const char *path, ir_module **out);
/* fe_load_model for a file's contents, which are copied. The format is .qmod unless `name` says
 * otherwise. */
qcc_status fe_read_model(ir_context *ctx, const char *name, fe_chunk contents, ir_module **out);

#endif
