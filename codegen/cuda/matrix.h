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
    ir_dim line_stride, element_stride; /* In an image, the first is from pixel to pixel. */
    int piece;                          /* So many neighbours can be read together. */
    cg_value fill;    /* A word of what stands in the padding, and past the end of a line, */
    bool fills_lines; /* and with this, past the last line too. Else that line is repeated. */
    const ir_window *window; /* NULL unless it is an image, */
    const ir_dim *image;     /* of these sizes: count, height, width, channels. */
} gpu_matrix;

/* The two halves of an element's place. In an image, y and x add up to its pixel. */
typedef struct gpu_offset {
    cg_value elements, y, x;
    cg_value inside; /* NULL if it always is. */
} gpu_offset;

/* The left operand of a layer or a pool, and the weights of a layer. These emit no loads. */
gpu_matrix gpu_input_matrix(gpu_kernel *k, const gpu_work *work);
gpu_matrix gpu_weight_matrix(gpu_kernel *k, const gpu_work *work);
/* Matrix `index` of a stack that is broadcast to `batch`. Its lines are its rows, or its columns.
 */
gpu_matrix gpu_stacked_matrix(gpu_kernel *k, const gpu_operand *stack, const ir_shape *batch,
                              cg_value index, bool by_columns);
/* What gpu_input_matrix and gpu_weight_matrix have as their `piece`. */
int gpu_piece_of(ir_context *ctx, const gpu_operand *operand);
/* Has the padding of an integer image be its zero point, which this reads. */
void gpu_pad_with_zero_point(gpu_matrix *m, const gpu_work *work);

/* A block covers a `tile` of indices, as in gpu_comb. */
gpu_offset gpu_line_at(const gpu_matrix *m, cg_value line, int tile);
gpu_offset gpu_position_at(const gpu_matrix *m, cg_value position, int tile);
/* The position of a channel under one tap of the window. */
gpu_offset gpu_tap_at(const gpu_matrix *m, cg_value row, cg_value column, cg_value channel);
/* `count` elements, at most a piece. */
gpu_run gpu_locate(const gpu_matrix *m, gpu_offset line, gpu_offset position, int count);

#endif
