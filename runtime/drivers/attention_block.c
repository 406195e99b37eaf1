/* The phases of attention for one block of 16 queries; attention.h has the picture. Both products
 * are GEMMs of 16-bit codes, one for each page of keys: 300 keys make products over 256 and 48. */
#include "runtime/drivers/attention.h"
#include "runtime/drivers/in_place.h"

#include <string.h>

/* A place in the head's workspace. */
static void *at(rt_head *h, int64_t offset)
{
    return (char *)h + offset;
}

/* ---- Keys and values ---- */

static rt_key_page *page_of(rt_head *h, int64_t key)
{
    if (h->a->has_cache)
        return rt_cached_page(h->a->job, h->sample, h->in_cache, key);
    return at(h, h->a->pages + key / RT_PAGE_TOKENS * rt_key_page_size(h->args));
}

static void pack(rt_head *h, int64_t begin, int64_t end)
{
    for (int64_t key = begin; key < end; key += RT_TOKENS)
        rt_pack_tokens(h->a->job,
                       &(rt_new_tokens){.keys = h->keys + key * h->args->keys.row_stride,
                                        .values = h->values + key * h->args->values.row_stride,
                                        .count = rt_min(RT_TOKENS, h->key_count - key),
                                        .page = page_of(h, key),
                                        .position = key},
                       at(h, h->a->rows));
}

static int64_t end_of_page(int64_t key, int64_t end)
{
    return rt_min(end, rt_round_up(key + 1, RT_PAGE_TOKENS));
}

/* Packs the keys up to `end`, unless a cache has them, and gathers their scales from all pages into
 * one row for the softmax. */
static void prepare_keys(rt_head *h, int64_t end)
{
    for (int64_t *key = &h->ready_keys; *key < end; *key = end_of_page(*key, end)) {
        const rt_key_page *page = page_of(h, *key);
        size_t size = (size_t)(end_of_page(*key, end) - *key) * sizeof(float);
        if (!h->a->has_cache)
            pack(h, *key, end_of_page(*key, end));
        memcpy((float *)(at(h, h->a->key_scales)) + *key, page->key_scales + *key % RT_PAGE_TOKENS,
               size);
        memcpy((float *)(at(h, h->a->value_scales)) + *key,
               page->value_scales + *key % RT_PAGE_TOKENS, size);
    }
}

/* ---- Beginning a block ---- */

static void read_range(const rt_head *h, int64_t row, int64_t place, rt_queries *q)
{
    const rt_attention_args *args = h->args;
    int64_t first = 0, end = h->key_count;
    if (h->a->has_bias) {
        first = rt_max(first, h->first_key[row * args->first_key.row_stride] - h->padding);
        end = rt_min(end, h->end_key[row * args->end_key.row_stride] - h->padding);
    }
    q->first_key[place] = first < end ? (int32_t)first : 0;
    q->end_key[place] = first < end ? (int32_t)end : 0;
    q->is_biased[place] = h->a->has_bias && h->is_biased[row * args->is_biased.row_stride];
}

/* Finds the keys that any query of the block sees, and the keys that every query sees. Returns
 * whether any query has a bias. */
static bool find_keys(const rt_head *h, int64_t first_row, rt_weighing *w)
{
    rt_queries *q = w->queries;
    int64_t begin = INT32_MAX, end = 0, plain_begin = 0, plain_end = INT32_MAX;
    bool is_biased = false;
    memset(q, 0, sizeof *q);
    for (int64_t i = 0; i < w->rows; i++) {
        read_range(h, first_row + i, i, q);
        begin = q->end_key[i] ? rt_min(begin, q->first_key[i]) : begin;
        end = rt_max(end, q->end_key[i]);
        plain_begin = rt_max(plain_begin, q->first_key[i]);
        plain_end = rt_min(plain_end, q->end_key[i]);
        is_biased |= q->is_biased[i];
    }
    w->begin = rt_min(begin, end) / RT_TOKENS * RT_TOKENS;
    w->end = rt_round_up(end, RT_TOKENS);
    w->plain_begin = rt_round_up(plain_begin, RT_TOKENS);
    w->plain_end = plain_end / RT_TOKENS * RT_TOKENS;
    if (is_biased || w->plain_begin >= w->plain_end)
        w->plain_begin = w->plain_end = w->end;
    return is_biased;
}

/* Runs the bias's kernel, which takes whole units of columns and writes from its first column
 * on. */
static void compute_bias(rt_head *h)
{
    rt_block block = h->block;
    block.column_begin = (h->padding + h->weighing.begin) / RT_COLUMN_UNIT * RT_COLUMN_UNIT;
    block.column_end = rt_min(rt_round_up(h->padding + h->weighing.end, RT_COLUMN_UNIT),
                              h->padding + h->key_count);
    block.next = (float *)at(h, h->a->bias) + block.column_begin;
    block.pitch = h->weighing.pitch;
    rt_call_kernel(h->a->job, 1, &block);
}

static void quantize_queries(rt_head *h, int64_t first_row)
{
    int64_t stride = h->args->queries.row_stride;
    rt_quantizing queries = {.source = h->queries + first_row * stride,
                             .source_pitch = stride * (int64_t)sizeof(float),
                             .count = h->weighing.rows,
                             .codes = at(h, h->a->rows),
                             .scales = h->ranges.score_scales};
    rt_call_attention(h->a->job, h->args->quantize_keys, &queries);
    for (int i = 0; i < RT_TOKENS; i++)
        queries.scales[i] *= h->a->scale;
}

void rt_begin_block(rt_head *h, int64_t first_row, int64_t rows)
{
    const rt_attention *a = h->a;
    int64_t row_begin = h->index * h->args->queries.rows + first_row;
    h->block = (rt_block){.row_begin = row_begin, .row_end = row_begin + rows};
    h->weighing = (rt_weighing){.queries = &h->ranges,
                                .rows = rows,
                                .sums = at(h, a->sums),
                                .bias = (float *)at(h, a->bias) + (a->has_bias ? h->padding : 0),
                                .codes = at(h, a->codes),
                                .pitch = a->score_pitch,
                                .key_scales = at(h, a->key_scales),
                                .value_scales = at(h, a->value_scales),
                                .cap = &a->cap};
    if (find_keys(h, first_row, &h->weighing))
        compute_bias(h);
    if (!a->has_cache)
        prepare_keys(h, h->weighing.end);
    quantize_queries(h, first_row);
}

/* ---- Products ---- */

static rt_span keys_in(const rt_head *h, int64_t part)
{
    const rt_weighing *w = &h->weighing;
    if (h->a->key_parts == 1)
        return (rt_span){w->begin, w->end};
    rt_span share = rt_share(w->end - w->begin, RT_COLUMN_UNIT, part, h->a->key_parts);
    return (rt_span){w->begin + share.begin, w->begin + share.end};
}

static void multiply(const rt_head *h, const void *rows, int64_t pitch, rt_tile tile)
{
    const char *table[RT_TOKENS];
    tile.rows = h->weighing.rows;
    tile.source = (const void *)table;
    tile.pieces = 1;
    rt_list_rows(table, rows, pitch * RT_CODE_SIZE, tile.rows);
    rt_multiply_in_place(h->a->job, h->a->job->schemes.items, tile, 0);
}

void rt_multiply_keys(rt_head *h, int64_t part)
{
    int64_t pitch = rt_key_pitch(h->args);
    rt_span keys = keys_in(h, part);
    for (int64_t key = keys.begin; key < keys.end; key = end_of_page(key, keys.end))
        multiply(h, at(h, h->a->rows), pitch,
                 (rt_tile){.target = (int32_t *)h->weighing.sums + key,
                           .target_pitch = h->weighing.pitch * (int64_t)sizeof(int32_t),
                           .depth = rt_round_up(h->args->keys.columns, RT_PANEL / 2),
                           .panels = rt_key_panel(h->args, page_of(h, key), key),
                           .panel_pitch = pitch / 2 * RT_LINE_SIZE,
                           .panel_count = (end_of_page(key, keys.end) - key) / RT_PANEL});
}

void rt_weigh(rt_head *h)
{
    if (h->a->has_cache)
        prepare_keys(h, h->weighing.end);
    rt_call_attention(h->a->job, h->args->weigh, &h->weighing);
}

static int32_t *results_of(rt_head *h, int64_t part)
{
    return (int32_t *)at(h, h->a->results) + part * RT_TOKENS * rt_value_pitch(h->args);
}

void rt_multiply_values(rt_head *h, int64_t part)
{
    int64_t row_size = rt_value_pitch(h->args) * (int64_t)sizeof(int32_t);
    rt_span keys = keys_in(h, part);
    if (keys.begin == keys.end)
        memset(results_of(h, part), 0, (size_t)(h->weighing.rows * row_size));
    for (int64_t key = keys.begin; key < keys.end; key = end_of_page(key, keys.end))
        multiply(h, h->weighing.codes + key, h->weighing.pitch,
                 (rt_tile){.target = results_of(h, part),
                           .target_pitch = row_size,
                           .depth = end_of_page(key, keys.end) - key,
                           .panels = rt_value_line(h->args, page_of(h, key), key),
                           .panel_pitch = sizeof(rt_value_panel),
                           .panel_count = rt_value_pitch(h->args) / RT_PANEL,
                           .accumulate = key > keys.begin});
}

void rt_finish_block(rt_head *h)
{
    uint32_t *total = (uint32_t *)results_of(h, 0);
    for (int64_t part = 1; part < h->a->key_parts; part++) {
        const int32_t *more = results_of(h, part);
        for (int64_t i = 0, count = h->weighing.rows * rt_value_pitch(h->args); i < count; i++)
            total[i] += (uint32_t)more[i];
    }
    h->block.sums = h->weighing.sums = total;
    rt_call_attention(h->a->job, h->args->rescale, &h->weighing);
    h->block.column_end = h->args->values.columns;
    h->block.pitch = rt_value_pitch(h->args);
    rt_call_kernel(h->a->job, 0, &h->block);
}
