/* Loading a model of any format. */
#ifndef QCC_FRONTEND_MODEL_H
#define QCC_FRONTEND_MODEL_H

#include "ir/module.h"

/* Chooses the format by the extension, in any case. The module has been verified. */
qcc_status fe_load_model(ir_context *ctx, const char *path, ir_module **out);

#endif
