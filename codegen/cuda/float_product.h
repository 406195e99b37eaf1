/* What the kernels for float products and for attention share: a block's place in a batch. */
#ifndef QCC_CODEGEN_CUDA_FLOAT_PRODUCT_H
#define QCC_CODEGEN_CUDA_FLOAT_PRODUCT_H

#include "codegen/cuda/fma.h"

typedef struct gpu_place {
    ir_shape batch; /* Of a matmul; a layer has one matrix. */
    ir_dim rows;    /* Of one matrix. */
    cg_value matrix, first_row, first_column;
} gpu_place;

/* A block has `rows` rows of one matrix, and one of its `across` tiles of columns. */
ir_dim gpu_float_blocks(const gpu_work *work, int rows, ir_dim across);
/* Also sets the kernel's `blocks`. */
gpu_place gpu_place_block(gpu_kernel *k, const gpu_work *work, int rows, ir_dim across,
                          int columns);
/* The rows of the stage's domain that this thread's sums belong to. */
gpu_rows *gpu_rows_at(const gpu_fma_sums *sums, const gpu_stage *stage, const gpu_place *place);
/* The least power of two, up to `most`, of columns for each thread that covers them all. */
int gpu_columns_for_each(ir_dim columns, int most);

#endif
