/* Kernels in which a thread has one run of one row: elementwise maps, and windows. */
#ifndef QCC_CODEGEN_CUDA_MAP_H
#define QCC_CODEGEN_CUDA_MAP_H

#include "codegen/cuda/patch.h"

/* Starts a kernel with a thread for each run. Threads past the end of the domain return. Sets
 * `*row` to the thread's row. */
gpu_patch gpu_begin_map(gpu_kernel *k, const gpu_segment *segment, int run, cg_value *row);

#endif
