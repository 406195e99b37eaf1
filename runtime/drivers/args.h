/* What each driver takes. A step's words form one of these structures, so every field is 8 bytes.
 * Strides and pitches count elements. */
#ifndef QCC_RUNTIME_DRIVERS_ARGS_H
#define QCC_RUNTIME_DRIVERS_ARGS_H

#include "runtime/abi.h"
#include "runtime/qcc_base.h"

typedef struct rt_map_args {
    int64_t rows, columns;
} rt_map_args;

/* A stack of `count` matrices, each a `stride` after the last; see runtime/drivers/transpose.h. */
typedef struct rt_transpose_args {
    const char *source;
    char *target;
    int64_t count, rows, columns;
    int64_t source_stride, source_pitch, target_stride, target_pitch;
} rt_transpose_args;

/* Rows of `depth` elements times dense weights [channels, depth]. */
typedef struct rt_linear_args {
    const char *input;
    int64_t pitch;
    const void *weights;
    int64_t rows, depth, channels;
} rt_linear_args;

/* The input is f32, and the weights are 4-bit codes; see runtime/int4.h. */
typedef struct rt_int4_args {
    rt_linear_args linear;
    int64_t blocks;
    const float *scales;        /* The weights' scales: [blocks, channels]. */
    const uint8_t *zero_points; /* The weights' zero points: [blocks, channels]; or NULL. */
} rt_int4_args;

typedef enum rt_window_operation {
    RT_WINDOW_DOT,
    RT_WINDOW_SUM,
    RT_WINDOW_MAX
} rt_window_operation;

/* The arguments of a convolution or a pool. Each pair of numbers is height, then width. */
typedef struct rt_window_args {
    /* A row is an output pixel, the pitch is from one input pixel to the next, and the depth counts
     * every tap. */
    rt_linear_args linear;
    /* 1 for a planar input, whose number of planes follows from the depth. */
    int64_t input_channels;
    int64_t input[2], output[2], kernel[2], stride[2], dilation[2], before[2];
    int64_t operation;         /* An rt_window_operation. */
    const int32_t *zero_point; /* The input's zero point, in an integer convolution. */
} rt_window_args;

enum { RT_MOST_BATCH_AXES = QCC_MAX_RANK - 2 };

/* The batch axes: those that come before a matrix's two. */
typedef struct rt_batch_args {
    int64_t rank, dims[RT_MOST_BATCH_AXES];
} rt_batch_args;

typedef struct rt_stack_args {
    const void *data;
    int64_t rows, columns, row_stride, column_stride;
    int64_t batch_strides[RT_MOST_BATCH_AXES];
} rt_stack_args;

/* Stacks of matrices: left times right. Attention then multiplies the first kernel's result by
 * `values`. */
typedef struct rt_matmul_args {
    rt_batch_args batch;
    rt_stack_args left, right, values;
} rt_matmul_args;

/* The operands of the op `attend`, and the numbers of the functions in runtime/abi.h. */
typedef struct rt_attention_args {
    rt_batch_args batch;
    rt_stack_args queries, keys, values;
    /* Only with a bias, which a second kernel computes. */
    rt_stack_args first_key, end_key, is_biased;
    int64_t scale, cap; /* Each holds the bits of an f32. */
    /* The number of the key cache, or RT_NONE; how many keys come before this run's; and whether
     * the cache holds an encoder's memory, which is as long in every sequence. */
    int64_t cache, past, is_memory;
    int64_t quantize_keys, quantize_values, quantize_value_rows, weigh, rescale;
} rt_attention_args;

/* The arguments of a routine, or of a call of the host. */
typedef struct rt_routine_args {
    int64_t code; /* An rt_routine, or an index among the program's hosts. */
    int64_t operand_count, array_count;
    /* Each array, operands before results, as its data, element type, rank and sizes; then numbers.
     */
    rt_word rest[];
} rt_routine_args;

#endif
