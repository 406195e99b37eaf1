/* Compiling a builder's module, and loading the code into this process. */
#ifndef QCC_CODEGEN_JIT_H
#define QCC_CODEGEN_JIT_H

#include "codegen/emit.h"

/* Checks the module and turns its variables into registers. No other LLVM pass helps: the kernels
 * are written as they should run, and LLVM's own pipelines only slow them down. */
qcc_status cg_finish_module(cg_builder *b, qcc_error *error);

qcc_status cg_write_assembly(cg_builder *b, ir_text *out, qcc_error *error);
/* The bytes of an object file, which the builder's arena frees. */
qcc_status cg_write_object_file(cg_builder *b, const void **data, size_t *size, qcc_error *error);
void cg_write_llvm_ir(cg_builder *b, ir_text *out);

/* Finishes and compiles the module, unless the cache has its code. Then loads that, to be freed
 * with `keep`, and gives the table of its exports. */
qcc_status cg_load_module(cg_builder *b, const cg_options *options, ir_arena *keep,
                          const rt_code **functions, qcc_error *error);

#endif
