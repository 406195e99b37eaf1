/* What the kernels for float products and for attention share: a block's place in a batch. */
#ifndef QCC_CODEGEN_CUDA_FLOAT_PRODUCT_H
#define QCC_CODEGEN_CUDA_FLOAT_PRODUCT_H

#include "codegen/cuda/fma.h"

typedef struct gpu_place {
    ir_shape batch; /* A matmul's batch axes; a layer has none. */
    ir_dim rows;    /* The rows of one matrix. */
    cg_value matrix, first_row, first_column;
} gpu_place;

/* The number of blocks, if each has `rows` rows of one matrix and one of `across` tiles of
 * columns. */
ir_dim gpu_float_blocks(const gpu_work *work, int rows, ir_dim across);
/* Finds this block's place, and sets the kernel's `blocks`. */
gpu_place gpu_place_block(gpu_kernel *k, const gpu_work *work, int rows, ir_dim across,
                          int columns);
/* The rows of the segment's domain that this thread's sums belong to. */
gpu_rows *gpu_rows_at(const gpu_fma_sums *sums, const gpu_segment *segment, const gpu_place *place);
/* The columns for each thread: the least power of two, up to `most`, with which a block covers
 * `columns`. */
int gpu_columns_for_each(ir_dim columns, int most);

#endif
