/* Attention in 16-bit integers, as the op `attend` defines it. attention.c shares out the work, and
 * attention_block.c does it.
 *
 * The queries of one head go 16 at a time through five phases, whose results stay in the cache:
 *
 *     quantize  ->  times the keys  ->  softmax  ->  times the values  ->  epilogue
 *     [16, D]       [16, keys] i32      i16          [16, E] i32
 *
 * A block visits only the keys that one of its queries sees. Under a causal mask, queries 32 to 47
 * take keys 0 to 47: the first 32 plainly, and the last 16 with a test for each query. */
#ifndef QCC_RUNTIME_DRIVERS_ATTENTION_H
#define QCC_RUNTIME_DRIVERS_ATTENTION_H

#include "runtime/drivers/key_pages.h"

typedef struct rt_attention {
    rt_job *job;
    rt_attention_args args;
    bool has_bias, has_cache;
    float scale, cap;
    int64_t group; /* The number of neighbouring heads that share their keys and values. */
    int64_t row_parts, key_parts;
    int64_t score_pitch; /* The elements in a row of scores. */
    /* Offsets into a workspace. `results` has room for each part of the keys. */
    int64_t pages, key_scales, value_scales, rows, sums, bias, codes, results;
    int64_t workspace_size;
} rt_attention;

/* One head's matrices, and the block of its queries that is in hand. A workspace starts with an
 * rt_head. */
typedef struct rt_head {
    const rt_attention *a;
    const rt_attention_args *args;
    int64_t index;
    /* With a cache: the head's sequence, and which of that sequence's cached heads it reads. */
    int64_t sample, in_cache;
    /* A batch's masks put `padding` hidden keys before the `key_count` keys of a short sequence. */
    int64_t padding, key_count;
    int64_t ready_keys; /* How many keys are packed, and have had their scales gathered. */
    const float *queries, *keys, *values;
    const int32_t *first_key, *end_key;
    const uint8_t *is_biased;

    rt_block block;
    rt_queries ranges;
    rt_weighing weighing;
} rt_head;

/* The phases for one block of queries, in order. A product takes one of `key_parts` parts of the
 * keys. */
void rt_begin_block(rt_head *h, int64_t first_row, int64_t rows);
void rt_multiply_keys(rt_head *h, int64_t part);
void rt_weigh(rt_head *h);
void rt_multiply_values(rt_head *h, int64_t part);
void rt_finish_block(rt_head *h);

#endif
