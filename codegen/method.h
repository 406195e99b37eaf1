/* From a lowered method to a plan and LLVM IR: what the JIT, listings and objects all start with.
 */
#ifndef QCC_CODEGEN_METHOD_H
#define QCC_CODEGEN_METHOD_H

#include "codegen/emit.h"

qcc_status cg_open_builder(ir_arena *arena, const cg_options *options, bool to_run,
                           cg_builder **out, qcc_error *error);
/* Makes the method's plan in `keep`, and adds its functions to the builder. */
qcc_status cg_plan_method(cg_builder *b, const ir_method *method, const cg_options *options,
                          ir_arena *keep, cg_program *program);
/* Compiles the kernels of a plan for a GPU, and adds their PTX to the plan. */
qcc_status cg_add_device_code(cg_builder *b, ir_arena *keep, rt_plan *plan, qcc_error *error);

#endif
