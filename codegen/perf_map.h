/* Linux's perf finds the names of generated functions in /tmp/perf-PID.map. */
#ifndef QCC_CODEGEN_PERF_MAP_H
#define QCC_CODEGEN_PERF_MAP_H

#include "codegen/emit.h"

/* Files the size of each function in an object file under its name, as a uint64_t. */
void cg_measure_functions(cg_builder *b, LLVMMemoryBufferRef object, ir_table *sizes);
/* Adds the builder's exports, which have been loaded, to the file; or does nothing if it cannot. */
void cg_write_perf_map(cg_builder *b, const rt_code *functions, const ir_table *sizes);

#endif
