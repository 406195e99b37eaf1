/* The tasks of a GEMM whose microkernel reads its rows in place, through a table of addresses: an
 * indirect GEMM, which needs no im2col. A task lists the addresses once. While it multiplies its
 * rows by one block of weights, it prefetches the next block.
 *
 * For a 3 x 3 convolution over 64 channels of codes, the table has three addresses for each output
 * pixel, one for each *piece* of its patch (patches.h). A block of weights is 64 output channels,
 * or 36 KB, and meets a *group* of up to 60 rows before each epilogue. */
#include "runtime/drivers/in_place.h"
#include "runtime/drivers/linear.h"
#include "runtime/drivers/patches.h"

#include <string.h>

enum {
    /* Each block of rows reads all the weights, so it has this many rows even if they overflow the
     * cache. */
    LEAST_BLOCK_ROWS = 60,
    MOST_BLOCK_ROWS = 510, /* Bounds the table of addresses, at 85 tiles of 6. */
    /* This many bytes of weights can stay in the first-level cache. */
    NEAR_WEIGHT_BYTES = 16 << 10,
    NEXT_STEP_BYTES = 128 << 10, /* How much to prefetch of the next step: about its first block. */
    MOST_BLOCK_CHANNELS = 256,   /* Leaves room in a group for two tiles of 6 rows. */
};

typedef struct blocking {
    rt_product p;
    rt_pieces pieces;
    int64_t piece_depth, depth;
    bool has_spans; /* Whether the sums are floats and longer than RT_SPAN; see runtime/sums.h. */
    int64_t block_rows, group_rows, block_channels, block_depth;
    /* Offsets into a workspace: the table of addresses, the pieces that had to be copied, the sums,
     * and the f64 totals of their spans. */
    int64_t table, spare, sums, totals;
} blocking;

/* Lists the rows of a linear layer. A row is copied only if its last quad would overrun the
 * input. */
static void list_plain_rows(const blocking *l, rt_span range, const char **table, char *spare)
{
    const rt_linear_args *args = l->p.job->args.linear;
    int64_t pitch = args->pitch * l->p.size, length = args->depth * l->p.size;
    rt_list_rows(table, args->input + range.begin * pitch, pitch, range.end - range.begin);
    if (length == l->pieces.bytes)
        return;
    const char *end = args->input + rt_max((args->rows - 1) * pitch, 0) + length;
    for (int64_t i = 0; i < range.end - range.begin; i++)
        if (end - table[i] < l->pieces.bytes)
            table[i] = memcpy(spare + i * l->pieces.bytes, table[i], (size_t)length);
}

/* One call's share of a block: some rows, some channels and some of the depth. */
typedef struct part {
    rt_span rows, channels, depth;
    const char *const *table; /* The table of addresses, from the part's first row on. */
    char *sums;
    const char *upcoming;
    int64_t upcoming_bytes;
} part;

/* Multiplies a part. Its depth may begin or end inside a piece, and each such fragment takes a call
 * of its own; the whole pieces between them share one. */
static void multiply_part(const blocking *l, const part *at)
{
    const rt_form *form = l->p.form;
    rt_tile tile = {.source_pitch = l->block_rows * (int64_t)sizeof(char *),
                    .target = at->sums,
                    .target_pitch = l->block_channels * RT_SUM_SIZE,
                    .rows = at->rows.end - at->rows.begin,
                    .panel_pitch = form->panel_pitch,
                    .panel_count = rt_ceil_div(at->channels.end - at->channels.begin, RT_PANEL),
                    .upcoming = at->upcoming};
    int64_t k = at->depth.begin;
    do {
        int64_t piece = k ? k / l->piece_depth : 0, within = k - piece * l->piece_depth;
        int64_t depth = rt_min(l->piece_depth - within, at->depth.end - k);
        tile.pieces = within || !depth ? 1 : (at->depth.end - k) / depth;
        tile.depth = depth * rt_products_in(l->p.job);
        tile.source = (const void *)(at->table + piece * l->block_rows);
        tile.skip = within * l->p.size;
        tile.panels = rt_form_at(form, at->channels.begin / RT_PANEL, k);
        tile.accumulate = l->has_spans ? k % RT_SPAN > 0 : k > 0;
        rt_multiply_in_place(l->p.job, l->p.scheme, tile, at->upcoming_bytes);
        k += tile.pieces * depth;
    } while (k < at->depth.end);
}

/* Runs the epilogue, once the part has reached the end of the depth. */
static void finish_part(const blocking *l, const part *at, double *totals)
{
    int64_t end = at->depth.end, count = (at->rows.end - at->rows.begin) * l->block_channels;
    if (l->has_spans && (end % RT_SPAN == 0 || end == l->depth))
        rt_join_spans((float *)at->sums, totals, count, end, l->depth);
    if (end < l->depth)
        return;
    rt_block block = {.row_begin = at->rows.begin,
                      .row_end = at->rows.end,
                      .column_begin = at->channels.begin,
                      .column_end = at->channels.end,
                      .sums = at->sums,
                      .pitch = l->block_channels,
                      .weight_sums = l->p.form->sums};
    rt_call_kernel(l->p.job, 0, &block);
}

typedef struct stretch {
    const char *data;
    int64_t bytes;
} stretch;

/* The weights to prefetch: the next channels', if a block of them is one stretch of memory; or
 * after the last channels, the start of the next step's. */
static stretch upcoming_weights(const blocking *l, rt_span rows, rt_span channels)
{
    const rt_form *form = l->p.form;
    int64_t done = rt_ceil_div(channels.end, RT_PANEL), panels = l->block_channels / RT_PANEL;
    if (l->block_depth < l->depth)
        return (stretch){form->data};
    if (done < form->panels)
        return (stretch){rt_form_at(form, done, 0),
                         rt_min(form->panels - done, panels) * form->panel_pitch};
    form = rows.end == l->p.rows ? rt_next_form(l->p.job) : NULL;
    if (!form)
        return (stretch){l->p.form->data};
    return (stretch){form->data, rt_min(form->size, NEXT_STEP_BYTES)};
}

/* Takes the rows in `range` past one block of weights, a group at a time. */
static void multiply_block(const blocking *l, rt_span range, part at, char *workspace)
{
    int64_t count = range.end - range.begin, groups = rt_ceil_div(count, l->group_rows);
    stretch upcoming = upcoming_weights(l, range, at.channels);
    at.upcoming = upcoming.data;
    at.upcoming_bytes = upcoming.bytes / groups;
    for (int64_t group = 0; group < groups; group++, at.upcoming += at.upcoming_bytes) {
        rt_span local = rt_share(count, l->p.scheme->tile_rows, group, groups);
        int64_t earlier = l->block_depth < l->depth ? local.begin * l->block_channels : 0;
        at.rows = (rt_span){range.begin + local.begin, range.begin + local.end};
        at.table = (const char *const *)(workspace + l->table) + local.begin;
        at.sums = workspace + l->sums + earlier * RT_SUM_SIZE;
        multiply_part(l, &at);
        finish_part(l, &at, (double *)(workspace + l->totals) + (l->has_spans ? earlier : 0));
    }
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const blocking *l = data;
    rt_span range = rt_rows_of_task(&l->p, 1, task), all = rt_channels_of_task(&l->p, task);
    const char **table = (const char **)(workspace + l->table);
    if (!rt_still_holds(workspace, range.begin)) {
        if (l->p.image)
            rt_list_patches(l->p.image, l->pieces, range, table, l->block_rows,
                            workspace + l->spare);
        else
            list_plain_rows(l, range, table, workspace + l->spare);
    }
    for (int64_t c = all.begin; c < all.end; c += l->block_channels)
        for (int64_t k = 0; k == 0 || k < l->depth; k += l->block_depth)
            multiply_block(l, range,
                           (part){.channels = {c, rt_min(c + l->block_channels, all.end)},
                                  .depth = {k, rt_min(k + l->block_depth, l->depth)}},
                           workspace);
}

/* A block of weights takes at most a quarter of the second-level cache, and the prefetched block
 * another quarter. */
static int64_t choose_block_depth(const blocking *l, int64_t cache)
{
    int64_t most = cache / 4 / (l->block_channels * l->p.size);
    if (l->has_spans) /* No block may straddle two spans. */
        return rt_min((int64_t)1 << (63 - __builtin_clzll((uint64_t)most)), RT_SPAN);
    return rt_even_blocks(l->depth, most);
}

/* The bytes of input that each row adds. Patches overlap, so in a convolution that is less than a
 * row. */
static int64_t fresh_bytes(const blocking *l)
{
    const rt_image *m = l->p.image;
    if (!m)
        return l->pieces.bytes;
    return m->pixel_bytes * rt_min(m->stride[0], m->kernel[0]) * rt_min(m->stride[1], m->kernel[1]);
}

/* A block of rows takes up to half of the second-level cache. Short rows meet more channels at a
 * time, so that the epilogue writes long stretches. */
static void choose_blocks(blocking *l)
{
    int64_t cache = l->p.job->context->cache_bytes, tile = l->p.scheme->tile_rows;
    int64_t row_bytes = rt_max(l->depth * l->p.size, 1);
    int64_t units = rt_max(NEAR_WEIGHT_BYTES / row_bytes / RT_COLUMN_UNIT,
                           l->p.rows <= RT_FEW_ROWS ? MOST_BLOCK_CHANNELS / RT_COLUMN_UNIT : 1);
    l->block_channels = rt_min(rt_min(units * RT_COLUMN_UNIT, MOST_BLOCK_CHANNELS),
                               rt_round_up(l->p.channels, RT_PANEL));
    l->block_depth = choose_block_depth(l, l->p.rows <= tile ? INT32_MAX : cache);
    l->group_rows = RT_MOST_GROUP_SUMS / l->block_channels / tile * tile;
    int64_t fitting = cache / 2 / rt_max(fresh_bytes(l), 1);
    fitting = rt_min(rt_min(fitting, 2 * cache / row_bytes), MOST_BLOCK_ROWS);
    l->block_rows = rt_min(rt_max(fitting, LEAST_BLOCK_ROWS), l->p.rows);
}

static rt_cutting cutting_of(const blocking *l)
{
    const int64_t fetching = 16; /* In products, for each element. */
    int64_t cost = rt_input_cost(&l->p, fetching);
    return (rt_cutting){.row_unit = 1,
                        .most_rows = l->block_rows,
                        .preparing = (double)(cost * fresh_bytes(l)) /
                                     (double)rt_max(l->depth * l->p.size, 1),
                        .reading = (double)fetching};
}

static int64_t lay_out_workspace(blocking *l)
{
    int64_t size = 0, pieces = l->block_rows * l->pieces.count;
    int64_t sums = (l->block_depth < l->depth ? l->block_rows : l->group_rows) * l->block_channels;
    l->sums = rt_set_aside(&size, sums * RT_SUM_SIZE);
    l->totals = rt_set_aside(&size, l->has_spans ? rt_totals_bytes(sums, l->depth) : 0);
    l->table = rt_set_aside(&size, pieces * (int64_t)sizeof(char *));
    bool copies = l->p.image || l->depth != l->p.job->args.linear->depth;
    l->spare = rt_set_aside(&size, copies ? (pieces + 1) * l->pieces.bytes : 0);
    return size;
}

qcc_status rt_multiply_listed_rows(rt_product product)
{
    blocking l = {product};
    int64_t row_bytes = product.job->args.linear->depth * product.size;
    l.pieces = product.image ? rt_cut_patch(product.image)
                             : (rt_pieces){.count = 1, .bytes = rt_round_up(row_bytes, RT_QUAD)};
    l.piece_depth = l.pieces.bytes / product.size;
    l.depth = l.pieces.count * l.piece_depth;
    l.has_spans = product.job->step->dtype == QCC_F32 && l.depth > RT_SPAN;
    choose_blocks(&l);
    int64_t tasks = rt_cut_product(&l.p, cutting_of(&l));
    return rt_launch(product.job, product.workers, tasks, lay_out_workspace(&l), run_task, &l);
}
