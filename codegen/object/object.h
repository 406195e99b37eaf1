/* Standalone objects: the JIT's kernels, with plans and weights as data; see runtime/standalone.h.
 */
#ifndef QCC_CODEGEN_OBJECT_OBJECT_H
#define QCC_CODEGEN_OBJECT_OBJECT_H

#include "codegen/codegen.h"
#include "runtime/context.h"

typedef struct cg_object cg_object;

typedef struct cg_object_method {
    const char *name;
    const rt_program *program;
    const rt_context *rehearsed; /* A rehearsal, whose records say which forms to store; or NULL. */
} cg_object_method;

typedef struct cg_object_file {
    const void *data;
    size_t size;
    const char *triple, *cpu;
    bool is_native; /* Whether the file is for this machine's architecture. */
} cg_object_file;

/* The object, and all that is added to it, lives in `arena`. */
qcc_status cg_begin_object(ir_arena *arena, const cg_options *options, cg_object **out,
                           qcc_error *error);
/* Compiles a lowered method. Its program can be rehearsed but not run. */
qcc_status cg_add_to_object(cg_object *object, const ir_method *method, cg_program *program);
/* The functions of the object are `name`_open and so on. */
qcc_status cg_finish_object(cg_object *object, const char *name, const cg_object_method *methods,
                            int count, cg_object_file *out, qcc_error *error);

#endif
