/* Writing a model as an object or a shared library, with its header. */
#ifndef QCC_TOOLS_LIBQCC_STANDALONE_STANDALONE_H
#define QCC_TOOLS_LIBQCC_STANDALONE_STANDALONE_H

#include "codegen/object/object.h"
#include "frontend/files/files.h"
#include "tools/libqcc/embedded.h"

/* The identifier with which the functions in the file at `path` start. */
qcc_status api_object_name(ir_arena *arena, const char *path, const char **out, qcc_error *error);
/* Fails if a file that qcc did not write is in the way. */
qcc_status api_check_header_path(ir_context *ctx, ir_arena *arena, const char *path);
fe_chunk api_write_header(ir_arena *arena, const char *name, const cg_object_file *object,
                          const cg_object_method *methods, int count);

/* Has the C compiler make the bytes of a shared library, to be saved at `path`. */
qcc_status api_link_shared(ir_arena *arena, const cg_object_file *object, const char *path,
                           fe_chunk *out, qcc_error *error);

#endif
