/* The files that a model was read from, which saving it must not replace. */
#ifndef QCC_FRONTEND_FILES_SOURCES_H
#define QCC_FRONTEND_FILES_SOURCES_H

#include "ir/context.h"

void fe_note_source(ir_context *ctx, const char *path);
/* Notes each of the context's weights files, whose names are relative to the model's file. */
void fe_note_weights_sources(ir_context *ctx, const char *model_path);
ir_sources fe_copy_sources(ir_arena *arena, ir_sources sources);

/* Fails if `path` leads to one of the sources, by whatever links. */
qcc_status fe_check_not_a_source(ir_sources sources, const char *path, qcc_error *error);
/* Fails if a file that is in both lists was modified between the two readings. */
qcc_status fe_check_unchanged(ir_sources first, ir_sources second, qcc_error *error);

#endif
