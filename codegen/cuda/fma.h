/* Float products, on the ordinary cores: the tensor cores would round differently. Each sum takes
 * its terms in order, one fma each, as on the CPU. Products of i32 matrices go the same way.
 *
 * A block's threads stand 16 across and 8 down, and each has a few rows and columns of the tile,
 * interleaved with the others'. With 8 x 8 for each, the tile is 64 x 128, and 16 loads of 16 bytes
 * from shared memory feed 256 fmas. */
#ifndef QCC_CODEGEN_CUDA_FMA_H
#define QCC_CODEGEN_CUDA_FMA_H

#include "codegen/cuda/patch.h"
#include "codegen/cuda/staging.h"

enum {
    GPU_FMA_ACROSS = IR_LANES, /* A thread's columns are then those of one partial result. */
    GPU_FMA_DOWN = 8,
    GPU_FMA_SIZE = 4, /* The bytes of an element, f32 or i32. */
    GPU_FMA_THREADS = GPU_FMA_ACROSS * GPU_FMA_DOWN,
    /* Neighbouring lanes have different rows and the same columns, which halves the cycles that
     * shared memory takes for a load. */
    GPU_FMA_LANE_SPACING = 2,
};

/* One thread's sums. */
typedef struct gpu_fma_sums {
    gpu_kernel *k;
    qcc_dtype dtype;
    cg_value down, across; /* The thread's place in its block. */
    int rows, columns;
    /* Whether the right operand has a line for each k, in which case a thread's columns come in
     * runs. Otherwise it has a line for each column. */
    bool is_by_depth;
    int run;
    cg_sum *sums;
} gpu_fma_sums;

/* Makes a thread's sums. With `is_long` they may pass RT_SPAN terms, and take three times the
 * registers. */
gpu_fma_sums gpu_fma_sums_new(gpu_kernel *k, qcc_dtype dtype, int rows, int columns,
                              bool is_by_depth, bool is_long);
/* A thread's rows, and its runs of columns, in a tile that starts at `first`. */
gpu_comb gpu_fma_rows(const gpu_fma_sums *s, cg_value first);
gpu_comb gpu_fma_runs(const gpu_fma_sums *s, cg_value first);

/* A panel in shared memory. */
typedef struct gpu_fma_operand {
    cg_value memory;
    gpu_panel panel;
} gpu_fma_operand;

/* Adds `depth` terms from `start` on, rounded up to 4. Past the true depth, the left operand must
 * be +0 and the right -0: their product, -0, is the only number whose addition never changes a
 * bit. */
void gpu_fma_multiply(const gpu_fma_sums *s, gpu_fma_operand left, gpu_fma_operand right,
                      cg_value start, cg_value depth);
/* The matrix as a right operand, which is padded with -0. */
gpu_matrix gpu_fma_right(gpu_matrix matrix, bool is_by_depth);
/* The pipeline for gpu_fma_product. The caller gives it memory. */
gpu_pipeline gpu_fma_pipeline(const gpu_fma_sums *s, gpu_matrix left, cg_value first_row,
                              gpu_matrix right, cg_value first_column);
void gpu_fma_product(const gpu_fma_sums *s, const gpu_pipeline *pipeline);
void gpu_fma_hand_over(const gpu_fma_sums *s, const gpu_patch *patch);

#endif
