/* Quantizes attention's keys and values, and packs them into the pages of key_pages.h. Token 300
 * goes to page 1: its key to lane 12 of panel 2, and its value to the even half of line 22 of each
 * panel. */
#include "runtime/drivers/key_pages.h"

#include "runtime/drivers/stack.h"
#include "runtime/drivers/transpose.h"
#include "runtime/sequence.h"

#include <string.h>

static rt_quantizing rows_of(const rt_stack_args *stack, const float *first, int64_t count)
{
    return (rt_quantizing){.source = first,
                           .source_pitch = stack->row_stride * (int64_t)sizeof(float),
                           .count = count};
}

static void pack_keys(const rt_job *job, const rt_new_tokens *t, void *scratch)
{
    const rt_attention_args *args = job->args.attention;
    int64_t lane = t->position % RT_TOKENS;
    float scales[RT_TOKENS];
    rt_quantizing keys = rows_of(&args->keys, t->keys, t->count);
    keys.codes = scratch;
    keys.scales = scales;
    rt_call_attention(job, args->quantize_keys, &keys);
    memcpy(t->page->key_scales + t->position % RT_PAGE_TOKENS, scales,
           (size_t)(RT_TOKENS - lane) * sizeof(float));
    rt_transpose(
        job, (rt_transposition){.source = scratch,
                                .source_pitch = rt_key_pitch(args) * RT_CODE_SIZE,
                                .target = rt_key_panel(args, t->page, t->position) + lane * RT_CELL,
                                .target_pitch = RT_LINE_SIZE,
                                .rows = rt_key_pitch(args) / 2,
                                .columns = lane ? t->count : RT_TOKENS,
                                .size = RT_CELL});
}

static void pack_whole_values(const rt_job *job, const rt_new_tokens *t)
{
    const rt_attention_args *args = job->args.attention;
    rt_quantizing values = rows_of(&args->values, t->values, t->count);
    values.codes = rt_value_line(args, t->page, t->position);
    values.panel_pitch = sizeof(rt_value_panel);
    values.scales = t->page->value_scales + t->position % RT_PAGE_TOKENS;
    rt_call_attention(job, args->quantize_values, &values);
}

/* Writes values one code at a time, for tokens that start inside a group of RT_TOKENS. */
static void insert_values(const rt_job *job, const rt_new_tokens *t, int16_t *scratch)
{
    const rt_attention_args *args = job->args.attention;
    float scales[RT_TOKENS];
    rt_quantizing values = rows_of(&args->values, t->values, t->count);
    values.codes = scratch;
    values.scales = scales;
    rt_call_attention(job, args->quantize_value_rows, &values);
    for (int64_t i = 0, token = t->position; i < t->count; i++, token++) {
        const int16_t *codes = scratch + i * rt_round_up(args->values.columns, RT_HEAD_UNIT);
        rt_value_panel *panels = rt_value_panels(args, t->page);
        int64_t line = token % RT_PAGE_TOKENS / 2;
        t->page->value_scales[token % RT_PAGE_TOKENS] = scales[i];
        for (int64_t e = 0; e < rt_value_pitch(args); e++)
            panels[e / RT_PANEL].lines[line].weight[e % RT_PANEL][token % 2] = codes[e];
    }
}

void rt_pack_tokens(const rt_job *job, const rt_new_tokens *tokens, void *scratch)
{
    pack_keys(job, tokens, scratch);
    if (tokens->position % RT_TOKENS == 0)
        pack_whole_values(job, tokens);
    else
        insert_values(job, tokens, scratch);
}

int64_t rt_packing_scratch_size(const rt_attention_args *args)
{
    int64_t widest = rt_max(args->keys.columns, args->values.columns);
    return RT_TOKENS * rt_round_up(widest, RT_HEAD_UNIT) * RT_CODE_SIZE;
}

/* ---- Caches. The batch's axes are then samples, heads and the query heads of a group. ---- */

int64_t rt_cached_keys(const rt_job *job, int64_t sample)
{
    const rt_attention_args *args = job->args.attention;
    return args->is_memory ? args->past
                           : rt_min(job->context->sequences[sample]->position, args->past);
}

rt_key_page *rt_cached_page(const rt_job *job, int64_t sample, int64_t head, int64_t token)
{
    const rt_attention_args *args = job->args.attention;
    const rt_key_cache *cache = &job->context->sequences[sample]->caches[args->cache];
    return (rt_key_page *)(cache->pages[token / RT_PAGE_TOKENS] + head * rt_key_page_size(args));
}

static void append_to_head(const void *data, int64_t task, char *scratch)
{
    const rt_job *job = data;
    const rt_attention_args *args = job->args.attention;
    int64_t sample = task / args->batch.dims[1], head = task % args->batch.dims[1];
    int64_t matrix = task * args->batch.dims[2], earlier = rt_cached_keys(job, sample);
    const float *keys = RT_MATRIX(float, args, keys, matrix),
                *values = RT_MATRIX(float, args, values, matrix);
    for (int64_t row = 0; row < args->keys.rows;) {
        int64_t position = earlier + row;
        rt_new_tokens tokens = {.keys = keys + row * args->keys.row_stride,
                                .values = values + row * args->values.row_stride,
                                .count =
                                    rt_min(RT_TOKENS - position % RT_TOKENS, args->keys.rows - row),
                                .page = rt_cached_page(job, sample, head, position),
                                .position = position};
        rt_pack_tokens(job, &tokens, scratch);
        row += tokens.count;
    }
}

qcc_status rt_append_to_caches(rt_job *job)
{
    const rt_attention_args *args = job->args.attention;
    const rt_context *c = job->context;
    int64_t samples = args->batch.dims[0], heads = args->batch.dims[1];
    if (!c->sequences || samples != c->inputs->shape[0])
        return rt_fail(job->error, QCC_BAD_USAGE, rt_place(c->plan),
                       "a decoder runs only by feeding tokens to its sequences");
    for (int64_t i = 0; i < samples; i++) {
        int64_t pages = rt_ceil_div(rt_cached_keys(job, i) + args->keys.rows, RT_PAGE_TOKENS);
        RT_TRY(rt_reserve_pages(c->sequences[i], args->cache, pages, heads * rt_key_page_size(args),
                                job->error));
    }
    if (args->keys.rows == 0)
        return QCC_OK;
    int64_t elements =
        samples * heads * args->keys.rows * (args->keys.columns + args->values.columns);
    return rt_launch(job, rt_workers_for(job, (double)elements), samples * heads,
                     rt_packing_scratch_size(args), append_to_head, job);
}
