/* The tasks of a GEMM whose microkernel needs its rows copied: gathered from an image (im2col),
 * padded, or rewritten by the scheme's `prepare`. One tile of rows stays in the first-level cache
 * while a block of weights streams by.
 *
 * With AVX2's `grouped` scheme and a depth of 768, a tile of 24 rows is 18 KB, and meets 128
 * channels at a time. */
#include "runtime/drivers/linear.h"

#include <string.h>

enum {
    ROW_BLOCK_BYTES = 192 << 10, /* A task's prepared rows should stay in the second-level cache. */
    /* Each block of rows reads all the weights, so it has this many rows even if they overflow the
     * cache. */
    LEAST_BLOCK_ROWS = 56,
    MOST_BLOCK_ROWS = 128,
    WEIGHT_BLOCK_BYTES = 128 << 10, /* A block of weights should stay in the second-level cache. */
    WAY_BYTES = 4096, /* Addresses this far apart share a set of the first-level cache. */
};

typedef struct blocking {
    rt_product p;
    int64_t row_unit, block_rows, block_channels;
    int64_t prepared_pitch;
    int64_t input, copied, prepared, sums, transposed; /* Offsets into a workspace. */
} blocking;

/* Rows that are `pitch` bytes apart. */
typedef struct rows {
    const char *data;
    int64_t pitch;
} rows;

/* Gives rows that can be read to their padded length: in place, or else as a copy at `copies`. */
static rows fetch_rows(const rt_product *p, int64_t first, int64_t count, char *copies)
{
    const rt_linear_args *args = p->job->args.linear;
    int64_t padded = p->form->depth;
    if (p->image) {
        rt_weights weights = rt_weights_of(p->job);
        rt_gather_patches(p->image, first, count,
                          (rt_copies){.data = copies,
                                      .line_pitch = rt_line_depth(&weights, p->scheme->form),
                                      .pitch = padded});
        return (rows){copies, padded};
    }
    rows input = {args->input + first * args->pitch, args->pitch};
    if (args->depth == padded)
        return input;
    for (int64_t i = 0; i < count; i++)
        memcpy(copies + i * padded, input.data + i * input.pitch, (size_t)args->depth);
    return (rows){copies, padded};
}

static rows prepare_rows(const blocking *l, rt_span range, char *workspace)
{
    const rt_scheme *scheme = l->p.scheme;
    char *prepared = workspace + l->prepared;
    if (!scheme->prepare)
        return fetch_rows(&l->p, range.begin, range.end - range.begin, prepared);
    for (int64_t row = range.begin; row < range.end; row += scheme->tile_rows) {
        int64_t count = rt_min(scheme->tile_rows, range.end - row);
        rows source = fetch_rows(&l->p, row, count, workspace + l->copied);
        char *target = prepared + (row - range.begin) * l->prepared_pitch;
        rt_call_tile(l->p.job, scheme->prepare,
                     &(rt_tile){.source = source.data,
                                .source_pitch = source.pitch,
                                .target = target,
                                .target_pitch = l->prepared_pitch,
                                .rows = count,
                                .depth = l->p.form->depth});
    }
    return (rows){prepared, l->prepared_pitch};
}

static void finish_tile(const blocking *l, const rt_tile *tile, rt_block block, char *workspace)
{
    block.sums = tile->target;
    block.pitch = l->block_channels;
    block.weight_sums = l->p.form->sums;
    if (l->p.scheme->finish) {
        rt_tile sums = *tile;
        sums.source = tile->target;
        sums.target = workspace + l->transposed;
        rt_call_tile(l->p.job, l->p.scheme->finish, &sums);
        block.sums = sums.target;
    }
    rt_call_kernel(l->p.job, 0, &block);
}

static void multiply_block(const blocking *l, rows input, rt_span range, rt_span channels,
                           char *workspace)
{
    const rt_scheme *scheme = l->p.scheme;
    const rt_form *form = l->p.form;
    bool one_pass = form->depth <= form->depth_block;
    rt_tile tile = {.source_pitch = input.pitch, .target_pitch = l->block_channels * RT_SUM_SIZE};
    tile.panel_pitch = form->panel_pitch;
    tile.panel_count = rt_ceil_div(channels.end - channels.begin, RT_PANEL);
    for (int64_t k = 0; k == 0 || k < form->depth; k += form->depth_block) {
        tile.depth = rt_min(form->depth_block, form->depth - k);
        tile.panels = rt_form_at(form, channels.begin / RT_PANEL, k);
        tile.accumulate = k > 0;
        for (int64_t row = range.begin; row < range.end; row += tile.rows) {
            int64_t local = row - range.begin;
            tile.rows = rt_next_tile(scheme, range.end - row);
            tile.source = input.data + local * input.pitch + k * scheme->depth_pitch;
            tile.target = workspace + l->sums + (one_pass ? 0 : local * tile.target_pitch);
            rt_call_tile(l->p.job, rt_multiplier(scheme, tile.rows), &tile);
            if (k + tile.depth == form->depth)
                finish_tile(l, &tile,
                            (rt_block){.row_begin = row,
                                       .row_end = row + tile.rows,
                                       .column_begin = channels.begin,
                                       .column_end = channels.end},
                            workspace);
        }
    }
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const blocking *l = data;
    rt_span range = rt_rows_of_task(&l->p, l->row_unit, task);
    rt_span channels = rt_channels_of_task(&l->p, task);
    if (range.begin == range.end)
        return;
    rows *input = (rows *)(workspace + l->input);
    if (!rt_still_holds(workspace, range.begin))
        *input = prepare_rows(l, range, workspace);
    for (int64_t c = channels.begin; c < channels.end; c += l->block_channels)
        multiply_block(l, *input, range, (rt_span){c, rt_min(c + l->block_channels, channels.end)},
                       workspace);
}

static void choose_blocks(blocking *l)
{
    const rt_scheme *scheme = l->p.scheme;
    const rt_form *form = l->p.form;
    int64_t tile = scheme->best_rows ? scheme->best_rows : scheme->tile_rows;
    int64_t depth = rt_max(form->depth, 1);
    l->row_unit = scheme->best_rows ? scheme->row_unit : scheme->tile_rows;
    l->prepared_pitch = form->depth * scheme->prepared_size;
    /* Where a tile reads only a part of each row, those parts must spread over the cache's sets. */
    if (scheme->form == RT_FORM_GROUPED_QUADS && depth > form->depth_block)
        l->prepared_pitch +=
            (form->depth_block - l->prepared_pitch) & (WAY_BYTES / scheme->row_unit - 1);
    int64_t fitting = rt_min(ROW_BLOCK_BYTES / (depth * scheme->prepared_size), MOST_BLOCK_ROWS);
    l->block_rows = rt_round_up(rt_min(rt_max(fitting, LEAST_BLOCK_ROWS), l->p.rows), tile) +
                    scheme->tile_rows - tile;
    int64_t channels = WEIGHT_BLOCK_BYTES / rt_min(depth, form->depth_block);
    channels = rt_max(rt_min(channels, RT_MOST_GROUP_SUMS / tile) / RT_COLUMN_UNIT, 1);
    l->block_channels = rt_min(channels * RT_COLUMN_UNIT, rt_round_up(l->p.channels, RT_PANEL));
}

static int64_t lay_out_workspace(blocking *l)
{
    int64_t size = 0, tile = l->p.scheme->tile_rows;
    l->input = rt_set_aside(&size, sizeof(rows));
    l->sums = rt_set_aside(&size, l->block_rows * l->block_channels * RT_SUM_SIZE);
    l->transposed = rt_set_aside(&size, tile * l->block_channels * RT_SUM_SIZE);
    l->copied = rt_set_aside(&size, tile * l->p.form->depth + RT_PATCH_SLACK);
    l->prepared = rt_set_aside(&size, l->block_rows * l->prepared_pitch + RT_PATCH_SLACK);
    return size;
}

qcc_status rt_multiply_prepared_rows(rt_product product)
{
    /* Costs in products: of one input, without and with im2col, and of one weight. */
    const double preparing = 32, gathering = 64, fetching = 4;
    blocking l = {product};
    choose_blocks(&l);
    int64_t tasks =
        rt_cut_product(&l.p, (rt_cutting){.row_unit = l.row_unit,
                                          .most_rows = l.block_rows,
                                          .preparing = product.image ? gathering : preparing,
                                          .reading = fetching});
    return rt_launch(product.job, product.workers, tasks, lay_out_workspace(&l), run_task, &l);
}
