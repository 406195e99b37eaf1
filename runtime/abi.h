/* How the runtime calls generated code. Every field is 8 bytes, so that the code generator can
 * address them by offsetof whatever it generates code for. */
#ifndef QCC_RUNTIME_ABI_H
#define QCC_RUNTIME_ABI_H

#include <stdint.h>

typedef union rt_word {
    int64_t n;
    void *p;
} rt_word;

/* Drivers cut a kernel's columns, and a GEMM's channels, in multiples of this, which is the width
 * of AVX-512's tile of 6 rows. */
enum { RT_COLUMN_UNIT = 64 };
/* A row of spilled values is padded to a whole vector of a kernel. */
enum { RT_SPILL_UNIT = 16 };

/* A kernel does elementwise work and row reductions on a block of its domain, seen as a matrix. */
typedef struct rt_block {
    int64_t row_begin, row_end;
    /* A driver cuts a row only at multiples of RT_COLUMN_UNIT, and never if the kernel reduces. */
    int64_t column_begin, column_end;
    void *spill; /* Room for values that outlive one pass over a row, for rt_rows_together rows. */

    /* In an epilogue: the contraction's sums for this block, with `pitch` elements to a row. */
    const void *sums;
    int64_t pitch;
    const int32_t *weight_sums; /* The sum of each channel's weights, to take off the zero point. */
    void *next; /* Attention's probabilities or bias go here, laid out like `sums`. */

    int64_t fault[2]; /* The two numbers that a failed check reports. */
} rt_block;

/* A kernel that reduces takes several rows through each pass together. A pass ends in a long chain
 * of dependent instructions, which the CPU can then overlap with the next row's. The limit on
 * columns keeps those rows in the first-level cache. */
enum { RT_MOST_ROWS_TOGETHER = 8, RT_COLUMNS_TOGETHER = 3072 };

static inline int64_t rt_rows_together(int64_t columns)
{
    int64_t fitting = RT_COLUMNS_TOGETHER / (columns ? columns : 1);
    return fitting < 1 ? 1 : fitting > RT_MOST_ROWS_TOGETHER ? RT_MOST_ROWS_TOGETHER : fitting;
}

/* A kernel returns 0, or the number of the check that failed. */
typedef int32_t (*rt_kernel_fn)(const rt_word *args, rt_block *block);

/* Weights are packed in panels of this many output channels. */
enum { RT_PANEL = 16 };
/* A *quad* is four neighbouring 8-bit codes. An integer row is padded with zero weights: to whole
 * quads if it is read in place, to RT_AMX_DEPTH for AMX, and otherwise to RT_DEPTH_UNIT. */
enum { RT_DEPTH_UNIT = 32, RT_QUAD = 4, RT_AMX_DEPTH = 64 };

/* The length of a Hadamard transform, and its square root. */
enum { RT_HADAMARD_BLOCK = 64, RT_HADAMARD_ROOT = 8 };

/* The outputs that a depthwise tile makes at once; see runtime/drivers/strips.c. */
enum { RT_STRIP = 8 };

/* A convolution with few channels runs its epilogue after about this many sums. The output is then
 * written in short stretches, each of which can be prefetched while the tile computes. */
enum { RT_NARROW_SUMS = 1024 };

/* The most output channels of a convolution for runtime/drivers/planes.c. */
enum { RT_MOST_PLANES = 8 };

/* The arguments of a tile function, which works on a few rows and some panels. In a GEMM, `source`
 * is the input, `panels` the packed weights, and `target` the sums. Pitches are in bytes. */
typedef struct rt_tile {
    const void *source;
    int64_t source_pitch;
    void *target;
    int64_t target_pitch;
    int64_t rows, depth;
    const void *panels;
    int64_t panel_pitch, panel_count;
    int64_t accumulate; /* Whether to add to the sums that the target holds. */

    /* For schemes that read rows in place. A row is then `pieces` pieces, each `depth` long, and
     * `source` is a table of the pieces' addresses, with `source_pitch` from one piece of a row to
     * the next. The tile adds `skip` to each address. */
    int64_t pieces, skip;
    /* Weights that a later call needs. The tile prefetches `upcoming_pace` bytes of them for every
     * four bytes that it reads along a row. */
    const char *upcoming;
    int64_t upcoming_pace;
} rt_tile;

typedef void (*rt_tile_fn)(const rt_tile *tile);

/* ---- Integer attention; see runtime/drivers/attention.c ---- */

/* Queries, keys and values are each taken this many at a time. */
enum { RT_TOKENS = RT_PANEL };
/* A row of codes is padded with zeros to a multiple of this. */
enum { RT_HEAD_UNIT = 2 * RT_PANEL };

/* The arguments for quantizing RT_TOKENS vectors. Vectors past `count` repeat the last one. */
typedef struct rt_quantizing {
    const float *source;
    int64_t source_pitch, count;
    void *codes;
    int64_t panel_pitch; /* Only for values, whose codes go straight into panels. */
    float *scales;
} rt_quantizing;

/* For each query of a block: the range of keys that it sees, and the scales of its sums. */
typedef struct rt_queries {
    int32_t first_key[RT_TOKENS], end_key[RT_TOKENS], is_biased[RT_TOKENS];
    float score_scales[RT_TOKENS], result_scales[RT_TOKENS];
} rt_queries;

/* The arguments of the softmax, which turns the sums of queries and keys into the codes of the
 * attention weights, and sets `result_scales`. Columns count from key 0, and their bounds are
 * multiples of RT_TOKENS. */
typedef struct rt_weighing {
    rt_queries *queries;
    int64_t rows;
    int64_t begin, end;
    int64_t plain_begin, plain_end; /* The keys that every query sees, with no bias. */
    void *sums;                     /* The softmax overwrites the sums with floats. */
    const float *bias;
    int16_t *codes;
    int64_t pitch; /* The elements in a row of `sums`, `bias` and `codes`. */
    const float *key_scales, *value_scales;
    const float *cap; /* The soft cap of the scores, if the softmax was compiled with one. */
} rt_weighing;

/* `work` is an rt_quantizing for the quantizers, and an rt_weighing for `weigh` and `rescale`. */
typedef void (*rt_attention_fn)(const void *work);

/* The number of a generated function, from 1; 0 is none. A program's table holds each as an
 * rt_code. */
typedef int rt_function;
typedef void (*rt_code)(void);

#endif
