/* The words that each driver takes. Strides and pitches count elements. */
#ifndef QCC_RUNTIME_DRIVERS_ARGS_H
#define QCC_RUNTIME_DRIVERS_ARGS_H

#include "runtime/qcc_base.h"

enum { RT_MAP_ROWS, RT_MAP_COLUMNS, RT_MAP_WORDS };

/* Rows of `depth` elements times dense weights [channels, depth]. */
enum {
    RT_LINEAR_INPUT,
    RT_LINEAR_PITCH,
    RT_LINEAR_WEIGHTS,
    RT_LINEAR_ROWS,
    RT_LINEAR_DEPTH,
    RT_LINEAR_CHANNELS,
    RT_LINEAR_WORDS,
};

/* Convolutions and pools add these. A row is then an output pixel, the pitch is from one input
 * pixel to the next, and the depth counts every tap. Pairs are height, then width. */
enum {
    RT_WINDOW_CHANNELS = RT_LINEAR_WORDS, /* Of the input. */
    RT_WINDOW_INPUT_SIZE,
    RT_WINDOW_OUTPUT_SIZE = RT_WINDOW_INPUT_SIZE + 2,
    RT_WINDOW_KERNEL = RT_WINDOW_OUTPUT_SIZE + 2,
    RT_WINDOW_STRIDE = RT_WINDOW_KERNEL + 2,
    RT_WINDOW_DILATION = RT_WINDOW_STRIDE + 2,
    RT_WINDOW_BEFORE = RT_WINDOW_DILATION + 2,
    RT_WINDOW_OPERATION = RT_WINDOW_BEFORE + 2,
    RT_WINDOW_FORM,       /* Of a depthwise convolution's weights. */
    RT_WINDOW_ZERO_POINT, /* Its address, where integers are multiplied. */
};

typedef enum rt_window_operation {
    RT_WINDOW_DOT,
    RT_WINDOW_SUM,
    RT_WINDOW_MAX
} rt_window_operation;

/* A stack of matrices, with a stride for each axis of the batch. */
enum {
    RT_STACK_DATA,
    RT_STACK_ROWS,
    RT_STACK_COLUMNS,
    RT_STACK_ROW_STRIDE,
    RT_STACK_COLUMN_STRIDE,
    RT_STACK_BATCH_STRIDES,
    RT_STACK_WORDS = RT_STACK_BATCH_STRIDES + QCC_MAX_RANK - 2,
};

/* left times right; in attention, the first kernel's result times values too. */
enum {
    RT_MATMUL_BATCH_RANK,
    RT_MATMUL_BATCH_DIMS,
    RT_MATMUL_LEFT = RT_MATMUL_BATCH_DIMS + QCC_MAX_RANK - 2,
    RT_MATMUL_RIGHT = RT_MATMUL_LEFT + RT_STACK_WORDS,
    RT_MATMUL_VALUES = RT_MATMUL_RIGHT + RT_STACK_WORDS,
    RT_MATMUL_WORDS = RT_MATMUL_VALUES + RT_STACK_WORDS,
};

/* Then each array, operands before results, as its data, element type, rank and sizes; then the
 * op's attributes. */
enum {
    RT_ROUTINE_KIND,
    RT_ROUTINE_OPERANDS,
    RT_ROUTINE_ARRAYS,
    RT_ROUTINE_PARAMS,
    RT_ROUTINE_WORDS
};

#endif
