/* The driver of integer attention, which shares the work among threads; attention.h describes the
 * arithmetic. A task usually has some queries of one head: with 12 heads and 2 threads, a whole
 * head. Where heads and queries are too few, as in generating, threads share the keys: with one
 * head and 1,024 cached keys, each of 2 threads takes 512. */
#include "runtime/drivers/attention.h"

#include "runtime/drivers/stack.h"

#include <string.h>

/* With fewer keys than this for each thread, sharing the keys out costs more than it saves. */
enum { LEAST_SHARED_KEYS = 128 };

static void begin_head(rt_head *h, const rt_attention *a, int64_t index, int64_t ready_keys)
{
    const rt_attention_args *args = &a->args;
    *h = (rt_head){.a = a,
                   .args = args,
                   .index = index,
                   .key_count = args->keys.rows,
                   .ready_keys = ready_keys,
                   .queries = RT_MATRIX(float, args, queries, index),
                   .keys = RT_MATRIX(float, args, keys, index),
                   .values = RT_MATRIX(float, args, values, index)};
    if (a->has_bias) {
        h->first_key = RT_MATRIX(int32_t, args, first_key, index);
        h->end_key = RT_MATRIX(int32_t, args, end_key, index);
        h->is_biased = RT_MATRIX(uint8_t, args, is_biased, index);
    }
    if (a->has_cache) {
        h->sample = index / a->group / args->batch.dims[1];
        h->in_cache = index / a->group % args->batch.dims[1];
        h->key_count += rt_cached_keys(a->job, h->sample);
        h->padding = args->past + args->keys.rows - h->key_count;
    }
}

/* ---- A task for some queries of one head. A worker keeps the keys that it has packed for its next
 * task, so the heads of a group pack them once. ---- */

static void attend(const void *data, int64_t task, char *workspace)
{
    const rt_attention *a = data;
    rt_head *h = (rt_head *)workspace;
    int64_t index = task / a->row_parts;
    begin_head(h, a, index, rt_still_holds(workspace, index / a->group) ? h->ready_keys : 0);
    rt_span rows = rt_share(a->args.queries.rows, RT_TOKENS, task % a->row_parts, a->row_parts);
    for (int64_t row = rows.begin; row < rows.end; row += RT_TOKENS) {
        rt_begin_block(h, row, rt_min(RT_TOKENS, rows.end - row));
        rt_multiply_keys(h, 0);
        rt_weigh(h);
        rt_multiply_values(h, 0);
        rt_finish_block(h);
    }
}

/* ---- A task for some keys. Generating may have only a head or two, with one block each, and long
 * caches to read. Each head then has a workspace, and the threads finish each phase together.
 * ---- */

static rt_head *shared_head(const rt_attention *a, int64_t index)
{
    return (rt_head *)(a->job->context->transient.data + index * a->workspace_size);
}

static void multiply_keys(const void *data, int64_t task, char *unused)
{
    const rt_attention *a = data;
    rt_multiply_keys(shared_head(a, task / a->key_parts), task % a->key_parts);
}

static void weigh(const void *data, int64_t task, char *unused)
{
    rt_weigh(shared_head(data, task));
}

static void multiply_values(const void *data, int64_t task, char *unused)
{
    const rt_attention *a = data;
    rt_multiply_values(shared_head(a, task / a->key_parts), task % a->key_parts);
}

static qcc_status share_keys(const rt_attention *a, int workers, int64_t heads)
{
    rt_job *job = a->job;
    rt_buffer *memory = &job->context->transient;
    size_t size = (size_t)(heads * a->workspace_size);
    if (size > memory->capacity) {
        if (!rt_reserve(job->context->allocator, memory, rt_ample_size(memory, size)))
            return rt_no_memory(job->error);
        /* Tiles read padding, and memory checkers would object. */
        memset(memory->data, 0, memory->capacity);
    }
    for (int64_t i = 0; i < heads; i++) {
        begin_head(shared_head(a, i), a, i, 0);
        rt_begin_block(shared_head(a, i), 0, a->args.queries.rows);
    }
    RT_TRY(rt_launch(job, workers, heads * a->key_parts, 0, multiply_keys, a));
    RT_TRY(rt_launch(job, workers, heads, 0, weigh, a));
    RT_TRY(rt_launch(job, workers, heads * a->key_parts, 0, multiply_values, a));
    for (int64_t i = 0; i < heads; i++)
        rt_finish_block(shared_head(a, i));
    return QCC_OK;
}

/* ---- Cutting the work ---- */

/* In grouped-query attention, several heads share their keys and values. If each head has one
 * query, as in generating, the group's queries become the rows of one block, which reads the keys
 * once. */
static void find_groups(rt_attention *a)
{
    rt_attention_args *args = &a->args;
    int64_t last = args->batch.rank - 1;
    bool shares = last >= 0 && !args->keys.batch_strides[last] && !args->values.batch_strides[last];
    a->group = shares || a->has_cache ? args->batch.dims[last] : 1;
    if (a->group == 1 || args->queries.rows != 1)
        return;
    rt_stack_args *by_query[] = {&args->queries, &args->first_key, &args->end_key,
                                 &args->is_biased};
    for (int i = 0; i < RT_COUNT(by_query); i++) {
        by_query[i]->rows = a->group;
        by_query[i]->row_stride = by_query[i]->batch_strides[last];
    }
    args->batch.rank--;
    a->group = 1;
}

static void divide_work(rt_attention *a, int workers, int64_t heads, int64_t keys)
{
    int64_t blocks = rt_ceil_div(a->args.queries.rows, RT_TOKENS);
    int64_t wanted = rt_tasks_for(workers);
    bool is_uneven = heads < wanted && heads % workers != 0;
    a->row_parts = rt_min(rt_ceil_div(wanted, heads), blocks);
    a->key_parts = a->has_cache && blocks == 1 && is_uneven
                       ? rt_max(rt_min(workers, keys / LEAST_SHARED_KEYS), 1)
                       : 1;
}

static void lay_out_workspace(rt_attention *a, int64_t keys)
{
    const int64_t word = sizeof(float),
                  pages = a->has_cache ? 0 : rt_ceil_div(keys, RT_PAGE_TOKENS);
    /* The softmax takes two rows at once. */
    const int64_t rows = rt_min(rt_round_up(a->args.queries.rows, 2), RT_TOKENS);
    /* The extra half unit keeps the rows of scores in different sets of the cache. */
    a->score_pitch = rt_round_up(keys, RT_COLUMN_UNIT) + RT_COLUMN_UNIT / 2;
    int64_t *size = &a->workspace_size;
    rt_set_aside(size, sizeof(rt_head));
    a->rows = rt_set_aside(size, rt_packing_scratch_size(&a->args));
    a->results = rt_set_aside(size, a->key_parts * RT_TOKENS * rt_value_pitch(&a->args) * word);
    a->sums = rt_set_aside(size, rows * a->score_pitch * word);
    a->codes = rt_set_aside(size, rows * a->score_pitch * RT_CODE_SIZE);
    a->key_scales = rt_set_aside(size, a->score_pitch * word);
    a->value_scales = rt_set_aside(size, a->score_pitch * word);
    a->pages = rt_set_aside(size, pages * rt_key_page_size(&a->args));
    a->bias = a->has_bias ? rt_set_aside(size, rows * a->score_pitch * word) : a->sums;
}

static float float_of(int64_t bits)
{
    float number;
    memcpy(&number, &(uint32_t){(uint32_t)bits}, sizeof number);
    return number;
}

qcc_status rt_drive_attention(rt_job *job)
{
    const rt_attention_args *args = job->args.attention;
    rt_attention a = {.job = job,
                      .args = *args,
                      .has_bias = job->step->calls.count == 2,
                      .has_cache = args->cache != RT_NONE,
                      .scale = float_of(args->scale),
                      .cap = float_of(args->cap)};
    if (rt_matrix_count(&args->batch) == 0)
        return QCC_OK;
    if (a.has_cache)
        RT_TRY(rt_append_to_caches(job));
    if (args->queries.rows == 0)
        return QCC_OK;
    find_groups(&a);
    int64_t heads = rt_matrix_count(&a.args.batch), rows = a.args.queries.rows;
    int64_t keys = args->past + args->keys.rows;
    int64_t codes = heads * keys * (args->keys.columns + args->values.columns);
    /* Packing or fetching a key costs about as much as a block of queries does. */
    int workers = rt_workers_for(job, (double)codes * (double)(rows + RT_TOKENS) / RT_PANEL);
    divide_work(&a, workers, heads, keys);
    lay_out_workspace(&a, keys);
    rt_note(job, job->schemes.items->name, codes * rows);
    if (a.key_parts > 1)
        return share_keys(&a, workers, heads);
    return rt_launch(job, workers, heads * a.row_parts, a.workspace_size, attend, &a);
}
