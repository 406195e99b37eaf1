/* An operand of a contraction, as lines of elements in global memory.
 *
 * For the weights of a GEMM, a line is an output channel. For a convolution's input it is the patch
 * of one output pixel, which is never stored: the address of each piece is worked out when it is
 * read (implicit im2col). With 64 channels and a 3 x 3 kernel, position 200 of a line is channel 8
 * of the pixel under tap 3. */
#ifndef QCC_CODEGEN_CUDA_MATRIX_H
#define QCC_CODEGEN_CUDA_MATRIX_H

#include "codegen/cuda/elements.h"
#include "codegen/cuda/work.h"

typedef struct gpu_matrix {
    gpu_kernel *k;
    qcc_dtype dtype;
    cg_value base;
    ir_dim lines, length;
    ir_dim line_stride, element_stride; /* In an image, `line_stride` is from pixel to pixel. */
    int piece;                          /* How many neighbouring elements can be read together. */
    cg_value fill;    /* The word that stands in the padding, and past the end of a line. */
    bool fills_lines; /* Whether `fill` also stands past the last line, which otherwise repeats. */
    const ir_window *window; /* NULL unless the matrix is an image's patches. */
    const ir_dim *image;     /* The image's sizes: count, height, width, channels. */
} gpu_matrix;

/* Half of an element's place: its line, or its position in the line. In an image, the two halves' y
 * and x add up to the pixel. */
typedef struct gpu_offset {
    cg_value elements, y, x;
    cg_value inside; /* Whether the place is in the matrix; NULL if it always is. */
} gpu_offset;

/* The left operand of a layer or a pool, and the weights of a layer. Neither function emits a
 * load. */
gpu_matrix gpu_input_matrix(gpu_kernel *k, const gpu_work *work);
gpu_matrix gpu_weight_matrix(gpu_kernel *k, const gpu_work *work);
/* Matrix `index` of a stack that is broadcast to `batch`. Its lines are its rows, or its columns.
 */
gpu_matrix gpu_stacked_matrix(gpu_kernel *k, const gpu_operand *stack, const ir_shape *batch,
                              cg_value index, bool by_columns);
/* The `piece` that gpu_input_matrix or gpu_weight_matrix would give for this operand. */
int gpu_piece_of(ir_context *ctx, const gpu_operand *operand);
/* Loads an integer image's zero point, and makes it the padding. */
void gpu_pad_with_zero_point(gpu_matrix *m, const gpu_work *work);

/* The offset of a line, and of a position in a line. A block covers a `tile` of indices, as in
 * gpu_comb. */
gpu_offset gpu_line_at(const gpu_matrix *m, cg_value line, int tile);
gpu_offset gpu_position_at(const gpu_matrix *m, cg_value position, int tile);
/* The position of a channel under one tap of the window. */
gpu_offset gpu_tap_at(const gpu_matrix *m, cg_value row, cg_value column, cg_value channel);
/* The run of `count` elements, at most a piece, at a position of a line. */
gpu_run gpu_locate(const gpu_matrix *m, gpu_offset line, gpu_offset position, int count);

#endif
