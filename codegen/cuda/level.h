/* GPUs that get the same code. */
#ifndef QCC_CODEGEN_CUDA_LEVEL_H
#define QCC_CODEGEN_CUDA_LEVEL_H

#include "codegen/target.h"

typedef struct gpu_level {
    const char *name;
    int least_capability, most_capability; /* Of the GPUs that run it; 90 is an H100. */
    const char *ptx;                       /* LLVM's name for the version of PTX that it needs, */
    int least_driver;                      /* and the first CUDA whose driver takes that. */
    int multiprocessors;    /* Of a typical GPU. Tiles are chosen to keep that many busy. */
    bool overlaps;          /* Whether a kernel can start before the last has ended. */
    bool has_wide_multiply; /* `wgmma`. */
} gpu_level;

/* cg_open_target for a GPU. Without a "cpu", it takes this machine's GPU; code that is not `to_run`
 * takes the lowest level if there is none. */
qcc_status gpu_open_target(ir_arena *arena, const cg_options *options, bool to_run, cg_target *out,
                           qcc_error *error);

#endif
