/* Rows times packed weights, followed by an epilogue. In a convolution a row is the patch of one
 * output pixel, gathered when its tile needs it.
 *
 * A task prepares a block of rows, which stays in the second-level cache beside one block of
 * channels. Within those, one tile of rows stays in the first level while the weights stream by. */
#include "runtime/drivers/image.h"
#include "runtime/pack/form.h"

#include <string.h>

enum {
    ROW_BLOCK_BYTES = 192 << 10,
    LEAST_BLOCK_ROWS = 56, /* Even if they do not fit, since each block reads all the weights. */
    MOST_BLOCK_ROWS = 128,
    WEIGHT_BLOCK_BYTES = 128 << 10,
    MOST_BLOCK_SUMS = 4096, /* In one tile. */
    SUM_SIZE = 4,
    WAY_BYTES = 4096, /* Of the first-level cache. */
};

typedef struct linear {
    rt_job *job;
    const rt_image *image; /* Where the rows come from in a convolution; else NULL. */
    const rt_scheme *scheme;
    const rt_form *form;
    int64_t rows, channels, size; /* `size` is that of an input element. */
    bool has_spans;               /* Whether its sums are long float ones. */
    int64_t block_rows, block_channels;
    rt_grid grid;
    int64_t prepared_pitch;
    int64_t input, staged, prepared, sums, totals, transposed; /* Offsets into a workspace. */
} linear;

/* Rows in memory. */
typedef struct rows {
    const char *data;
    int64_t pitch;
} rows;

/* Rows that can be read to their padded length: in place, or else copied to `staging`. */
static rows fetch_rows(const linear *l, int64_t first, int64_t count, char *staging)
{
    const rt_linear_args *args = l->job->args.linear;
    int64_t length = args->depth * l->size, padded = l->form->depth * l->size;
    if (l->image) {
        rt_gather_patches(l->image, first, count, staging, padded);
        return (rows){staging, padded};
    }
    rows input = {args->input, args->pitch * l->size};
    input.data += first * input.pitch;
    if (length == padded)
        return input;
    for (int64_t i = 0; i < count; i++)
        memcpy(staging + i * padded, input.data + i * input.pitch, (size_t)length);
    return (rows){staging, padded};
}

static rows prepare_rows(const linear *l, rt_span range, char *workspace)
{
    const rt_scheme *scheme = l->scheme;
    char *prepared = workspace + l->prepared;
    if (!scheme->prepare)
        return fetch_rows(l, range.begin, range.end - range.begin, prepared);
    for (int64_t row = range.begin; row < range.end; row += scheme->tile_rows) {
        int64_t count = rt_min(scheme->tile_rows, range.end - row);
        rows source = fetch_rows(l, row, count, workspace + l->staged);
        char *target = prepared + (row - range.begin) * l->prepared_pitch;
        rt_call_tile(l->job, scheme->prepare,
                     &(rt_tile){source.data, source.pitch, target, l->prepared_pitch, count,
                                l->form->depth});
    }
    return (rows){prepared, l->prepared_pitch};
}

static void finish_tile(const linear *l, const rt_tile *tile, rt_block block, char *workspace)
{
    block.sums = tile->target;
    block.pitch = l->block_channels;
    block.weight_sums = l->form->sums;
    if (l->scheme->finish) {
        rt_tile sums = *tile;
        sums.source = tile->target;
        sums.target = workspace + l->transposed;
        rt_call_tile(l->job, l->scheme->finish, &sums);
        block.sums = sums.target;
    }
    rt_call_kernel(l->job, 0, &block);
}

/* `row` counts from the start of the block, and the tile has just reached term `end`. */
static void join_spans(const linear *l, const rt_tile *tile, int64_t row, int64_t end,
                       char *workspace)
{
    double *totals = (double *)(workspace + l->totals) + row * l->block_channels;
    if (end % RT_SPAN == 0 || end == l->form->depth)
        rt_join_spans(tile->target, totals, tile->rows * l->block_channels, end, l->form->depth);
}

static void multiply_block(const linear *l, rows input, rt_span range, rt_span channels,
                           char *workspace)
{
    const rt_scheme *scheme = l->scheme;
    const rt_form *form = l->form;
    bool one_pass = form->depth <= form->depth_block;
    rt_tile tile = {.source_pitch = input.pitch, .target_pitch = l->block_channels * SUM_SIZE};
    tile.panel_pitch = form->panel_pitch;
    tile.panel_count = rt_ceil_div(channels.end - channels.begin, RT_PANEL);
    for (int64_t k = 0; k == 0 || k < form->depth; k += form->depth_block) {
        tile.depth = rt_min(form->depth_block, form->depth - k);
        tile.panels = rt_form_at(form, channels.begin / RT_PANEL, k);
        tile.accumulate = l->has_spans ? k % RT_SPAN > 0 : k > 0;
        for (int64_t row = range.begin; row < range.end; row += tile.rows) {
            int64_t local = row - range.begin;
            tile.rows = rt_next_tile(scheme, range.end - row);
            tile.source = input.data + local * input.pitch + k * scheme->depth_pitch;
            tile.target = workspace + l->sums + (one_pass ? 0 : local * tile.target_pitch);
            rt_call_tile(l->job, rt_multiplier(scheme, tile.rows), &tile);
            if (l->has_spans)
                join_spans(l, &tile, local, k + tile.depth, workspace);
            if (k + tile.depth == form->depth)
                finish_tile(l, &tile,
                            (rt_block){row, row + tile.rows, channels.begin, channels.end},
                            workspace);
        }
    }
}

/* Tasks cut the rows at multiples of this. */
static int64_t row_step(const rt_scheme *scheme)
{
    return scheme->best_rows ? scheme->row_unit : scheme->tile_rows;
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const linear *l = data;
    int64_t part = task / l->grid.channel_parts;
    rt_span range = rt_share(l->rows, row_step(l->scheme), part, l->grid.row_parts);
    rt_span channels =
        rt_share(l->channels, RT_PANEL, task % l->grid.channel_parts, l->grid.channel_parts);
    if (range.begin == range.end)
        return;
    rows *input = (rows *)(workspace + l->input);
    if (!rt_still_holds(workspace, part))
        *input = prepare_rows(l, range, workspace);
    for (int64_t c = channels.begin; c < channels.end; c += l->block_channels)
        multiply_block(l, *input, range, (rt_span){c, rt_min(c + l->block_channels, channels.end)},
                       workspace);
}

static void choose_blocks(linear *l)
{
    int64_t tile = l->scheme->best_rows ? l->scheme->best_rows : l->scheme->tile_rows,
            depth = rt_max(l->form->depth, 1);
    l->prepared_pitch = l->form->depth * l->scheme->prepared_size;
    /* Where a tile reads only a part of each row, those parts must spread over the cache's sets. */
    if (l->scheme->form == RT_FORM_GROUPED && depth > l->form->depth_block)
        l->prepared_pitch +=
            (l->form->depth_block - l->prepared_pitch) & (WAY_BYTES / l->scheme->row_unit - 1);
    int64_t fitting = rt_min(ROW_BLOCK_BYTES / (depth * l->scheme->prepared_size), MOST_BLOCK_ROWS);
    l->block_rows = rt_round_up(rt_min(rt_max(fitting, LEAST_BLOCK_ROWS), l->rows), tile) +
                    l->scheme->tile_rows - tile;
    int64_t channels = WEIGHT_BLOCK_BYTES / (rt_min(depth, l->form->depth_block) * l->size);
    channels = rt_max(rt_min(channels, MOST_BLOCK_SUMS / tile) / 64 * 64, 64);
    l->block_channels = rt_min(channels, rt_round_up(l->channels, RT_PANEL));
}

static void divide_work(linear *l, int workers, double instructions)
{
    int64_t step = row_step(l->scheme), steps = rt_ceil_div(l->rows, step);
    int64_t panels = rt_ceil_div(l->channels, RT_PANEL);
    l->grid = rt_divide(workers, steps, panels, l->image ? 4 : 2, 4.0 / (double)step);
    l->grid.row_parts *= rt_ceil_div(steps, l->block_rows / step * l->grid.row_parts);
    rt_refine(&l->grid, workers, panels, instructions);
}

static int64_t lay_out_workspace(linear *l)
{
    int64_t size = 0, tile = l->scheme->tile_rows;
    l->input = rt_set_aside(&size, sizeof(rows));
    l->sums = rt_set_aside(&size, l->block_rows * l->block_channels * SUM_SIZE);
    l->totals = rt_set_aside(
        &size,
        l->has_spans ? rt_totals_bytes(l->block_rows * l->block_channels, l->form->depth) : 0);
    l->transposed = rt_set_aside(&size, tile * l->block_channels * SUM_SIZE);
    l->staged = rt_set_aside(&size, tile * l->form->depth * l->size + RT_PATCH_SLACK);
    l->prepared = rt_set_aside(&size, l->block_rows * l->prepared_pitch + RT_PATCH_SLACK);
    return size;
}

static qcc_status drive(rt_job *job, const rt_image *image)
{
    const rt_linear_args *args = job->args.linear;
    qcc_dtype dtype = job->step->dtype;
    linear l = {job, image, .rows = args->rows, .channels = args->channels};
    if (l.rows == 0 || l.channels == 0)
        return QCC_OK;
    int64_t depth = args->depth;
    l.scheme =
        &job->schemes.items[rt_choose_scheme(job->schemes, l.rows, depth, rt_usable_forms(job))];
    l.size = (int64_t)rt_dtype_size(dtype);
    l.has_spans = dtype == QCC_F32 && depth > RT_SPAN;
    rt_weights weights = rt_weights_of(job);
    RT_TRY(rt_get_form(job, l.scheme->form, &weights, &l.form));

    double products = (double)l.rows * (double)l.channels * (double)(weights.depth + 32);
    int workers = rt_workers_for(job, products / 8);
    choose_blocks(&l);
    divide_work(&l, workers, products / 8);
    rt_note(job, l.scheme->name, l.rows * l.channels * weights.depth);
    return rt_launch(job, workers, l.grid.row_parts * l.grid.channel_parts, lay_out_workspace(&l),
                     run_task, &l);
}

qcc_status rt_drive_linear(rt_job *job)
{
    return drive(job, NULL);
}

qcc_status rt_drive_conv(rt_job *job)
{
    rt_image image = rt_image_of(job);
    const rt_scheme *winograd;
    RT_TRY(rt_choose_winograd(job, &image, &winograd));
    return winograd ? rt_drive_winograd(job, &image, winograd) : drive(job, &image);
}
