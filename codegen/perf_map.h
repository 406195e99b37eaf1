/* Linux's perf finds the names of generated functions in /tmp/perf-PID.map. */
#ifndef QCC_CODEGEN_PERF_MAP_H
#define QCC_CODEGEN_PERF_MAP_H

#include "codegen/emit.h"

/* Adds the size of each function in an object file to `sizes`, as a uint64_t under the function's
 * name. */
void cg_measure_functions(cg_builder *b, LLVMMemoryBufferRef object, ir_table *sizes);
/* Appends the builder's loaded functions to perf's map; or does nothing if the file cannot be
 * written. */
void cg_write_perf_map(cg_builder *b, const rt_code *functions, const ir_table *sizes);

#endif
