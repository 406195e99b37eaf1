/* A *level* is a set of GPUs that get the same code. */
#ifndef QCC_CODEGEN_CUDA_LEVEL_H
#define QCC_CODEGEN_CUDA_LEVEL_H

#include "codegen/target.h"

typedef struct gpu_level {
    const char *name;
    int least_capability, most_capability; /* The GPUs that run the code; 90 is an H100. */
    const char *ptx;                       /* LLVM's name for the version of PTX. */
    int least_driver;                      /* The first CUDA version whose driver takes that PTX. */
    int multiprocessors;    /* How many a typical GPU has. Tiles are chosen to keep them busy. */
    bool overlaps;          /* Whether a kernel can start before the previous one has ended. */
    bool has_wide_multiply; /* Whether the level has `wgmma`. */
} gpu_level;

/* cg_open_target for a GPU. Without a "cpu", it takes this machine's GPU; code that is not `to_run`
 * takes the lowest level if there is none. */
qcc_status gpu_open_target(ir_arena *arena, const cg_options *options, bool to_run, cg_target *out,
                           qcc_error *error);

#endif
