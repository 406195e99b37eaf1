/* One GPU kernel while it is being emitted: its parameters, its shared memory and its grid.
 *
 * Grids and blocks have one axis. A block computes one tile of the result. */
#ifndef QCC_CODEGEN_CUDA_KERNEL_H
#define QCC_CODEGEN_CUDA_KERNEL_H

#include "codegen/cuda/integers.h"
#include "codegen/cuda/level.h"
#include "codegen/cuda/ptx.h"
#include "ir/dims/dim.h"

/* A kernel's parameter is one of its step's arguments, or a size. */
typedef struct gpu_parameter {
    int argument; /* The argument's number, or -1 for a size. */
    ir_dim size;  /* The size, if `argument` is -1. */
    int sibling;  /* Which of the sibling steps the argument belongs to. */
} gpu_parameter;

/* With two blocks on a multiprocessor, one can compute while the other waits at a barrier. */
enum { GPU_RESIDENT_BLOCKS = 2 };

typedef struct gpu_kernel {
    cg_builder *b;
    ir_context *ctx;
    const gpu_level *level;
    /* The steps that share the launch. Blocks take them in turn; an emitter sees one. */
    int siblings;
    int threads;
    /* Registers are rationed so that this many blocks fit one multiprocessor. */
    int resident_blocks;
    int shared_bytes;
    ir_dim blocks;
    cg_value thread, block, sibling;
    IR_LIST(gpu_parameter) parameters;
    /* Values that stand for the parameters until their number is known. */
    IR_LIST(cg_value) stand_ins;
} gpu_kernel;

/* Starts the kernel's function. The fields up to `siblings` must be set, and the rest must be
 * zeros. */
void gpu_begin_kernel(gpu_kernel *k, int threads, int resident_blocks);
/* Ends the kernel's function, and returns its name, which is made from `stem`. */
const char *gpu_end_kernel(gpu_kernel *k, const char *stem);

/* An argument or a size, valid anywhere in the kernel. gpu_size gives an i32, and the other two an
 * i64. */
cg_value gpu_argument(gpu_kernel *k, int argument);
cg_value gpu_wide_size(gpu_kernel *k, ir_dim size);
cg_value gpu_size(gpu_kernel *k, ir_dim size);

/* Whether every run's value of the size is a multiple of `unit`. */
bool gpu_is_multiple(ir_context *ctx, ir_dim size, int unit);
/* How many tiles cover the size. */
ir_dim gpu_tiles(ir_context *ctx, ir_dim size, int tile);
/* Whether `index` is below the size; NULL if tiles of this length always fit it exactly. */
cg_value gpu_is_inside(gpu_kernel *k, cg_value index, ir_dim size, int tile);

/* Sets aside more of the block's shared memory, and returns its address. */
cg_value gpu_reserve_shared(gpu_kernel *k, int bytes);
/* Waits for the previous kernel. It must come before this kernel writes global memory, or reads any
 * but constants. */
void gpu_await_inputs(gpu_kernel *k);

#endif
