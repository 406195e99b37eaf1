/* Side files: those that qcc writes beside an output, under names that the user did not give, such
 * as the weights of a .qir file. Each bears a mark, so that it can be told from the user's own. */
#ifndef QCC_FRONTEND_FILES_SIDE_FILE_H
#define QCC_FRONTEND_FILES_SIDE_FILE_H

#include "frontend/files/files.h"
#include "ir/context.h"

/* The mark of the weights that belong to `output`: ASCII text that needs no escapes in JSON. */
const char *fe_side_mark(ir_arena *arena, const char *output);

typedef struct fe_side_file {
    const char *path;
    const char *role; /* For errors, such as "the weights file". */
    const char *mark;
    size_t mark_offset;
} fe_side_file;

/* Fails unless the path is free, or holds a file with the mark that is no source of the model. */
qcc_status fe_check_side_file(ir_context *ctx, ir_arena *arena, fe_side_file side);

/* Gives a model's main file, which refers to its weights as `weights_name`. */
typedef fe_file fe_compose_fn(void *data, const char *weights_name);

/* Writes a model and its weights, whose first chunk holds their mark. Wherever the process is
 * killed, the model's path holds the old model or the new one, with its own weights. */
qcc_status fe_write_with_weights(ir_context *ctx, ir_arena *arena, fe_file weights,
                                 fe_compose_fn *compose, void *data);

#endif
