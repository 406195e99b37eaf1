/* Integer linear layers and convolutions, on the tensor cores. Sums are exact, so they may be cut
 * and ordered in any way. gemm.c chooses between the two kernels. */
#ifndef QCC_CODEGEN_CUDA_GEMM_H
#define QCC_CODEGEN_CUDA_GEMM_H

#include "codegen/cuda/patch.h"
#include "codegen/cuda/staging.h"

/* The shape of one `mma`. */
enum { GPU_MMA_ROWS = 16, GPU_MMA_COLUMNS = 8, GPU_MMA_DEPTH = 32 };

/* The depth that a warp of the split kernel takes at a time: a chunk for each of 4 lanes. */
enum { GPU_SPLIT_DEPTH = 4 * PTX_CHUNK };

typedef struct gpu_staged_tile {
    int rows, columns;
    int warps_down, warps_across; /* Each warp has a part of the tile; for `wgmma`, 16 rows. */
    int stages, resident_blocks;
    bool is_wide; /* Whether the tile uses `wgmma`. */
} gpu_staged_tile;

typedef struct gpu_split_tile {
    int rows, columns;
    int warps;  /* Each warp has a part of the depth. */
    int unroll; /* A warp loads this many times GPU_SPLIT_DEPTH at once. */
    int resident_blocks;
} gpu_split_tile;

/* The gpu_emit_fn for a gpu_staged_tile, and the one for a gpu_split_tile. */
void gpu_emit_staged(gpu_kernel *k, const gpu_work *work, const void *tile);
void gpu_emit_split(gpu_kernel *k, const gpu_work *work, const void *tile);

/* The first row and column of a block's tile. */
typedef struct gpu_corner {
    cg_value row, column;
} gpu_corner;

ir_dim gpu_gemm_blocks(const gpu_work *work, int rows, int columns);
/* Finds this block's tile, and sets the kernel's `blocks`. Blocks that run together share their
 * rows. */
gpu_corner gpu_place_tile(gpu_kernel *k, const gpu_work *work, int rows, int columns);
/* Prefetches the weights of these columns from DRAM, while the previous kernel is still running. */
void gpu_prefetch_weights(gpu_kernel *k, const gpu_work *work, gpu_corner corner, int columns);

#endif
