/* One GPU kernel while it is being emitted: its parameters, its shared memory and its grid.
 *
 * Grids and blocks have one axis. A block computes one tile of the result. */
#ifndef QCC_CODEGEN_CUDA_KERNEL_H
#define QCC_CODEGEN_CUDA_KERNEL_H

#include "codegen/cuda/integers.h"
#include "codegen/cuda/level.h"
#include "codegen/cuda/ptx.h"
#include "ir/dim.h"

/* A step's kernels take the same kinds of argument, by number. */
typedef struct gpu_parameter {
    int argument; /* Or -1 for a size, */
    ir_dim size;  /* which is this. */
    int sibling;  /* Whose argument it is. */
} gpu_parameter;

typedef struct gpu_kernel {
    cg_builder *b;
    ir_context *ctx;
    const gpu_level *level;
    int siblings; /* Steps that share the launch. Blocks take them in turn; emitters see one. */
    int threads;
    int resident_blocks; /* Registers are rationed so that this many fit one multiprocessor. */
    int shared_bytes;
    ir_dim blocks;
    cg_value thread, block, sibling;
    IR_LIST(gpu_parameter) parameters;
    IR_LIST(cg_value) stand_ins; /* For the parameters, until their number is known. */
} gpu_kernel;

/* Starts the function. The fields up to `siblings` are set, and the rest is zeros. */
void gpu_begin_kernel(gpu_kernel *k, int threads, int resident_blocks);
/* Ends it, and returns its name, which `stem` is made into. */
const char *gpu_end_kernel(gpu_kernel *k, const char *stem);

/* These two give an i64, and are valid anywhere in the kernel. */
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
/* Must come before the kernel writes global memory, or reads any but constants. */
void gpu_await_inputs(gpu_kernel *k);

#endif
