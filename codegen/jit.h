/* Compiling a builder's module, and loading the code into this process. */
#ifndef QCC_CODEGEN_JIT_H
#define QCC_CODEGEN_JIT_H

#include "codegen/module.h"

/* Finishes and compiles the module, unless the cache has its code. Then loads the code, to be freed
 * with `keep`, and gives the table of its exports. */
qcc_status cg_load_module(cg_builder *b, const cg_options *options, ir_arena *keep,
                          const rt_code **functions, qcc_error *error);

#endif
