/* Linux's perf finds the names of generated functions in /tmp/perf-PID.map. */
#ifndef QCC_CODEGEN_PERF_MAP_H
#define QCC_CODEGEN_PERF_MAP_H

#include "codegen/emit.h"

/* From the name of each function in an object file to its size, as a uint64_t. */
ir_table cg_measure_functions(cg_builder *b, LLVMMemoryBufferRef object);
/* Adds the builder's exports, which have been loaded, to the file; or does nothing if it cannot. */
void cg_write_perf_map(cg_builder *b, const rt_code *functions, const ir_table *sizes);

#endif
