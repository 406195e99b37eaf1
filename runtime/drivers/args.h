/* What each driver takes. A step's words form one of these structures, so every field is 8 bytes.
 * Strides and pitches count elements. */
#ifndef QCC_RUNTIME_DRIVERS_ARGS_H
#define QCC_RUNTIME_DRIVERS_ARGS_H

#include "runtime/abi.h"
#include "runtime/qcc_base.h"

typedef struct rt_map_args {
    int64_t rows, columns;
} rt_map_args;

/* A stack of `count` matrices, each a `step` after the last; see runtime/drivers/transpose.h. */
typedef struct rt_transpose_args {
    const char *source;
    char *target;
    int64_t count, rows, columns;
    int64_t source_step, source_pitch, target_step, target_pitch;
} rt_transpose_args;

/* Rows of `depth` elements times dense weights [channels, depth]. */
typedef struct rt_linear_args {
    const char *input;
    int64_t pitch;
    const void *weights;
    int64_t rows, depth, channels;
} rt_linear_args;

typedef enum rt_window_operation {
    RT_WINDOW_DOT,
    RT_WINDOW_SUM,
    RT_WINDOW_MAX
} rt_window_operation;

/* For convolutions and pools. Pairs are height, then width. */
typedef struct rt_window_args {
    /* A row is an output pixel, the pitch is from one input pixel to the next, and the depth counts
     * every tap. */
    rt_linear_args linear;
    int64_t input_channels;
    int64_t input[2], output[2], kernel[2], stride[2], dilation[2], before[2];
    int64_t operation;         /* An rt_window_operation. */
    const int32_t *zero_point; /* Where integers are multiplied. */
} rt_window_args;

enum { RT_MOST_BATCH_AXES = QCC_MAX_RANK - 2 };

typedef struct rt_stack_args {
    const float *data;
    int64_t rows, columns, row_stride, column_stride;
    int64_t batch_strides[RT_MOST_BATCH_AXES];
} rt_stack_args;

/* Stacks of matrices: left times right; in attention, the first kernel's result times values too.
 */
typedef struct rt_matmul_args {
    int64_t batch_rank, batch_dims[RT_MOST_BATCH_AXES];
    rt_stack_args left, right, values;
} rt_matmul_args;

/* For a routine or the host. */
typedef struct rt_routine_args {
    int64_t code; /* An rt_routine, or an index among the program's hosts. */
    int64_t operand_count, array_count;
    /* Each array, operands before results, as its data, element type, rank and sizes; then numbers.
     */
    rt_word rest[];
} rt_routine_args;

#endif
