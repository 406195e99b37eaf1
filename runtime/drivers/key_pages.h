/* Attention's keys and values as its tiles read them: 16-bit codes, in pages of 256 tokens. A
 * decoder's cache holds such pages from run to run, and any other attention makes them as it goes.
 *
 * Tiles multiply two neighbouring codes at once, so a line is an rt_pair_line. With heads of 64:
 *
 *     scales   256 floats for the keys, and 256 for the values
 *     keys     16 panels of 16 keys. Line i of a panel has elements 2i and 2i + 1 of each key.
 *     values   4 panels of 16 elements. Line i has those elements of tokens 2i and 2i + 1. */
#ifndef QCC_RUNTIME_DRIVERS_KEY_PAGES_H
#define QCC_RUNTIME_DRIVERS_KEY_PAGES_H

#include "runtime/drivers/job.h"
#include "runtime/pack/layouts.h"

enum {
    RT_CODE_SIZE = sizeof(int16_t),
    RT_PAGE_TOKENS = 256, /* A page's values fit the first-level cache. */
};

/* 16 elements of each value in a page. A line has those of two tokens. */
typedef struct rt_value_panel {
    rt_pair_line lines[RT_PAGE_TOKENS / 2];
} rt_value_panel;

typedef struct rt_key_page {
    float key_scales[RT_PAGE_TOKENS], value_scales[RT_PAGE_TOKENS];
    char codes[]; /* The panels of keys, and then those of values. */
} rt_key_page;

/* The widths of a key and of a value, with their padding. */
static inline int64_t rt_key_pitch(const rt_attention_args *args)
{
    return rt_round_up(args->keys.columns, RT_HEAD_UNIT);
}

static inline int64_t rt_value_pitch(const rt_attention_args *args)
{
    return rt_round_up(args->values.columns, RT_PANEL);
}

static inline int64_t rt_key_page_size(const rt_attention_args *args)
{
    return (int64_t)sizeof(rt_key_page) +
           RT_PAGE_TOKENS * (rt_key_pitch(args) + rt_value_pitch(args)) * RT_CODE_SIZE;
}

/* The panel that holds a token's key. */
static inline char *rt_key_panel(const rt_attention_args *args, rt_key_page *page, int64_t token)
{
    return page->codes +
           token % RT_PAGE_TOKENS / RT_PANEL * RT_PANEL * rt_key_pitch(args) * RT_CODE_SIZE;
}

static inline rt_value_panel *rt_value_panels(const rt_attention_args *args, rt_key_page *page)
{
    return (rt_value_panel *)(page->codes + RT_PAGE_TOKENS * rt_key_pitch(args) * RT_CODE_SIZE);
}

/* The line of the first panel that holds a token's value. */
static inline rt_pair_line *rt_value_line(const rt_attention_args *args, rt_key_page *page,
                                          int64_t token)
{
    return &rt_value_panels(args, page)->lines[token % RT_PAGE_TOKENS / 2];
}

/* Some rows of one head's keys and values, and where they go. */
typedef struct rt_new_tokens {
    const float *keys, *values;
    int64_t count;
    rt_key_page *page;
    /* The first token's place in its sequence. The tokens must not cross a multiple of
     * RT_TOKENS. */
    int64_t position;
} rt_new_tokens;

/* Quantizes and packs the tokens. It may overwrite the places up to the next multiple of
 * RT_TOKENS. */
void rt_pack_tokens(const rt_job *job, const rt_new_tokens *tokens, void *scratch);
int64_t rt_packing_scratch_size(const rt_attention_args *args);

/* Calls one of the functions that rt_attention_args names. */
static inline void rt_call_attention(const rt_job *job, int64_t function, const void *work)
{
    ((rt_attention_fn)job->functions[function])(work);
}

/* ---- In a cache, each page has a part for every head ---- */

/* The number of keys that a sample's cache had before this run. */
int64_t rt_cached_keys(const rt_job *job, int64_t sample);
rt_key_page *rt_cached_page(const rt_job *job, int64_t sample, int64_t head, int64_t token);
/* Adds the step's keys and values to the caches of the run's sequences. */
qcc_status rt_append_to_caches(rt_job *job);

#endif
