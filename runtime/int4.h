/* 4-bit weights: what the ops, the driver and the tiles agree on.
 *
 * A byte holds two codes, the first in its low half. A code stands for an integer weight from -32
 * to 32: either the code less a zero point, or one of RT_INT4_LEVELS. Tiles add RT_INT4_OFFSET, so
 * that a weight is both a valid u8 and a valid i8 for every CPU's instruction, and four of its
 * products with i8 inputs fit 16 bits. */
#ifndef QCC_RUNTIME_INT4_H
#define QCC_RUNTIME_INT4_H

#include "runtime/abi.h"

enum {
    RT_INT4_CODES = 16,
    RT_INT4_OFFSET = 32,
    RT_INT4_GREATEST_INPUT = 127,
    RT_INT4_BLOCK_UNIT = 16,   /* A block of inputs that share a scale is a multiple of this. */
    RT_INT4_MOST_BLOCK = 4096, /* An f32 holds the sum of a block of this length exactly. */
};

/* The 16 levels that round a normal distribution best (Lloyd-Max), in steps of 0.085 sigma. */
#define RT_INT4_LEVELS {-32, -25, -19, -15, -11, -8, -5, -2, 1, 4, 7, 10, 14, 18, 24, 31}

/* In a quantized row, a trailer follows the i8 codes of each block. Each eight codes are in the
 * order 0 2 4 6 1 3 5 7, to meet the low and then the high halves of four bytes of weights. */
typedef struct rt_int4_trailer {
    int32_t start; /* -RT_INT4_OFFSET times the sum of the codes. */
    float scale;
} rt_int4_trailer;

/* A tile for up to RT_COLUMN_UNIT channels. A row is `pieces` blocks, each `depth` long. */
typedef struct rt_int4_tile {
    rt_tile tile;
    const float *scales;        /* [block][channel], readable for all RT_COLUMN_UNIT channels. */
    const uint8_t *zero_points; /* Laid out like `scales`; NULL if there are none. */
    int64_t block_pitch;        /* The elements from one block to the next, in both arrays. */
} rt_int4_tile;

#endif
