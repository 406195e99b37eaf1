/* Kernels in which a thread has one run of one row: elementwise maps, and windows. */
#ifndef QCC_CODEGEN_CUDA_MAP_H
#define QCC_CODEGEN_CUDA_MAP_H

#include "codegen/cuda/patch.h"

/* Starts such a kernel. Threads past the end of the domain leave. `*row` is the row's index. */
gpu_patch gpu_begin_map(gpu_kernel *k, const gpu_stage *stage, int run, cg_value *row);

#endif
