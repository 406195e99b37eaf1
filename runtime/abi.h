/* How the runtime calls generated code. Every field is 8 bytes, so that the code generator can
 * address them by offsetof whatever it generates code for. */
#ifndef QCC_RUNTIME_ABI_H
#define QCC_RUNTIME_ABI_H

#include <stdint.h>

typedef union rt_word {
    int64_t n;
    void *p;
} rt_word;

enum { RT_COLUMN_UNIT = 64 };

/* A kernel does elementwise work and row reductions on a block of its domain, seen as a matrix. */
typedef struct rt_block {
    int64_t row_begin, row_end;
    /* Rows are cut only at multiples of RT_COLUMN_UNIT, and not at all if the kernel reduces. */
    int64_t column_begin, column_end;
    void *spill; /* Room for values that outlive one pass over a row, for rt_rows_together rows. */

    /* After a contraction: its sums, from the block's first element on, `pitch` to a row. */
    const void *sums;
    int64_t pitch;
    const int32_t *weight_sums; /* Of each output channel, for the input's zero point. */
    void *next;                 /* Attention's probabilities go here, laid out like `sums`. */

    int64_t fault[2]; /* Set by a check that fails. */
} rt_block;

/* A kernel that reduces takes some rows through each pass together. A pass ends in a long chain of
 * dependent instructions, which the CPU can then overlap with the next row's. Their elements should
 * stay in the first-level cache. */
enum { RT_MOST_ROWS_TOGETHER = 8, RT_COLUMNS_TOGETHER = 3072 };

static inline int64_t rt_rows_together(int64_t columns)
{
    int64_t fitting = RT_COLUMNS_TOGETHER / (columns ? columns : 1);
    return fitting < 1 ? 1 : fitting > RT_MOST_ROWS_TOGETHER ? RT_MOST_ROWS_TOGETHER : fitting;
}

/* Returns 0, or the number of the check that failed. */
typedef int32_t (*rt_kernel_fn)(const rt_word *args, rt_block *block);

/* Weights are packed in panels of this many output channels. */
enum { RT_PANEL = 16 };
/* Integer rows are padded to a multiple of this, with weights of zero. A row that is read in place
 * needs only whole quads of codes. */
enum { RT_DEPTH_UNIT = 32, RT_QUAD = 4 };

/* The outputs that a depthwise tile makes at once; see runtime/drivers/strips.c. */
enum { RT_STRIP = 8 };

/* The most output channels of a convolution for runtime/drivers/planes.c. */
enum { RT_MOST_PLANES = 8 };

/* A tile function works on a few rows and some panels. Pitches are in bytes. */
typedef struct rt_tile {
    const void *source;
    int64_t source_pitch;
    void *target;
    int64_t target_pitch;
    int64_t rows, depth;
    const void *panels;
    int64_t panel_pitch, panel_count;
    int64_t accumulate; /* Whether to add to the target. */

    /* The rest is for schemes that read rows in place. A row is then so many pieces, each `depth`
     * long, and `source` is a table of their addresses, with `source_pitch` from one piece of a row
     * to the next. The tile adds `skip` to each. */
    int64_t pieces, skip;
    /* Weights that a later call needs. The tile asks for them bit by bit, so many bytes for every
     * four that it reads along a row. */
    const char *upcoming;
    int64_t upcoming_pace;
} rt_tile;

typedef void (*rt_tile_fn)(const rt_tile *tile);

/* Generated functions go by number, from 1; 0 is none. A table has them all as one type. */
typedef int rt_function;
typedef void (*rt_code)(void);

#endif
