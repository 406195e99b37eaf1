/* The driver of exact Winograd convolution, F(2x2, 3x3) and F(4x4, 3x3); runtime/pack/winograd.c
 * says why it is exact. F(4x4, 3x3) turns a 6 x 6 tile of the input into 4 x 4 outputs with 36
 * products for each pair of channels, in place of 144. A 56 x 56 image is 196 such tiles, and the
 * layer is 36 GEMMs whose rows are tiles.
 *
 * A task transforms a block of tiles, and then takes the output channels 64 at a time: multiply,
 * transform back, epilogue. */
#include "runtime/drivers/image.h"
#include "runtime/drivers/in_place.h"
#include "runtime/pack/form.h"

enum {
    LEAST_BLOCK_TILES = 16, /* Each block of tiles reads all the weights. */
    MOST_BLOCK_TILES = 60,  /* Bounds the table of a GEMM's rows, which is on the stack. */
    PIXEL_BYTES = RT_COLUMN_UNIT * RT_SUM_SIZE, /* The size of one pixel's sums. */
    /* Tiles transformed back at a time, whose 28 KB of sums stay in the first-level cache. */
    FINISHED_TILES = 7,
};

typedef struct winograd {
    rt_job *job;
    rt_image patches; /* The image, under a window the size of an input tile. */
    const rt_scheme *scheme;
    const rt_form *form;
    int64_t side, positions; /* The side of an output tile, and the elements of an input tile. */
    int64_t down, across, tiles, channels;
    int64_t block_tiles, tile_bytes, product_bytes; /* Both sizes in bytes are for one tile. */
    rt_grid grid;
    int64_t patch, transformed, products, sums; /* Offsets into a workspace. */
} winograd;

typedef struct corner {
    int64_t image, y, x; /* A tile's first pixel in the output. */
} corner;

static corner corner_of(const winograd *w, int64_t tile)
{
    return (corner){.image = tile / w->across / w->down,
                    .y = tile / w->across % w->down * w->side,
                    .x = tile % w->across * w->side};
}

static void transform_tile(const winograd *w, int64_t index, char *target, char *workspace)
{
    const rt_image *m = &w->patches;
    corner at = corner_of(w, index);
    int64_t top = at.y - m->before[0], left = at.x - m->before[1], reach = w->side + 1;
    rt_tile tile = {.source = rt_pixel(m, at.image, top, left),
                    .source_pitch = m->pitch,
                    .depth = w->form->depth};
    tile.target = target;
    tile.panel_pitch = m->input[1] * m->pitch;
    if (!tile.source || !rt_pixel(m, at.image, top + reach, left + reach) ||
        m->pixel_bytes != tile.depth) {
        tile.source = workspace + w->patch;
        tile.source_pitch = m->pixel_bytes;
        tile.panel_pitch = m->kernel[1] * m->pixel_bytes;
        rt_gather_patch(m, at.image, top, left,
                        (rt_copies){workspace + w->patch, tile.panel_pitch});
    }
    rt_call_tile(w->job, w->scheme->prepare, &tile);
}

static const char *weights_at(const winograd *w, int64_t position, int64_t channel)
{
    return w->form->data + (position * w->form->panels + channel / RT_PANEL) * w->form->panel_pitch;
}

/* Each position of the transform is a GEMM of its own, over all the block's tiles. A tile's results
 * are [position][RT_COLUMN_UNIT]. */
static void multiply_block(const winograd *w, int64_t count, rt_span channels, char *workspace)
{
    const char *table[MOST_BLOCK_TILES];
    rt_list_rows(table, workspace + w->transformed, w->tile_bytes, count);
    rt_tile tile = {.source = (const void *)table,
                    .target_pitch = w->product_bytes,
                    .rows = count,
                    .depth = w->form->depth,
                    .panel_pitch = w->form->panel_pitch,
                    .panel_count = rt_ceil_div(channels.end - channels.begin, RT_PANEL),
                    .pieces = 1};
    for (int64_t position = 0; position < w->positions; position++) {
        tile.skip = position * tile.depth * (int64_t)sizeof(int16_t);
        tile.target = workspace + w->products + position * PIXEL_BYTES;
        tile.panels = weights_at(w, position, channels.begin);
        tile.upcoming = position + 1 < w->positions ? weights_at(w, position + 1, channels.begin)
                                                    : weights_at(w, 0, channels.end);
        rt_multiply_in_place(w->job, w->scheme, tile, tile.panel_count * tile.panel_pitch);
    }
}

/* The size of one line of finished sums, which holds FINISHED_TILES tiles side by side. */
static int64_t line_bytes(const winograd *w)
{
    return FINISHED_TILES * w->side * PIXEL_BYTES + RT_ALIGNMENT;
}

static void finish_block(const winograd *w, rt_span tiles, rt_span channels, char *workspace)
{
    const int64_t *output = w->patches.output;
    rt_tile back = {.source_pitch = w->product_bytes,
                    .target = workspace + w->sums,
                    .target_pitch = PIXEL_BYTES,
                    .panel_pitch = line_bytes(w),
                    .panel_count = rt_ceil_div(channels.end - channels.begin, RT_PANEL)};
    rt_block block = {.column_begin = channels.begin,
                      .column_end = channels.end,
                      .pitch = RT_COLUMN_UNIT,
                      .weight_sums = w->form->sums};
    for (int64_t tile = tiles.begin; tile < tiles.end; tile += back.rows) {
        corner at = corner_of(w, tile);
        back.rows = rt_min(rt_min(tiles.end - tile, w->across - tile % w->across), FINISHED_TILES);
        back.source = workspace + w->products + (tile - tiles.begin) * w->product_bytes;
        rt_call_tile(w->job, w->scheme->finish, &back);
        for (int64_t line = 0; line < rt_min(w->side, output[0] - at.y); line++) {
            block.row_begin = (at.image * output[0] + at.y + line) * output[1] + at.x;
            block.row_end = block.row_begin + rt_min(back.rows * w->side, output[1] - at.x);
            block.sums = workspace + w->sums + line * line_bytes(w);
            rt_call_kernel(w->job, 0, &block);
        }
    }
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const winograd *w = data;
    rt_span tiles = rt_share(w->tiles, 1, task / w->grid.channel_parts, w->grid.row_parts);
    rt_span all =
        rt_share(w->channels, RT_COLUMN_UNIT, task % w->grid.channel_parts, w->grid.channel_parts);
    bool transformed = rt_still_holds(workspace, task / w->grid.channel_parts);
    for (int64_t tile = tiles.begin; !transformed && tile < tiles.end; tile++)
        transform_tile(w, tile, workspace + w->transformed + (tile - tiles.begin) * w->tile_bytes,
                       workspace);
    for (int64_t first = all.begin; first < all.end; first += RT_COLUMN_UNIT) {
        rt_span channels = {first, rt_min(first + RT_COLUMN_UNIT, all.end)};
        multiply_block(w, tiles.end - tiles.begin, channels, workspace);
        finish_block(w, tiles, channels, workspace);
    }
}

static int64_t lay_out(winograd *w, int workers, double instructions)
{
    /* One more cache line keeps neighbouring tiles out of each other's cache sets. */
    w->tile_bytes = w->positions * w->form->depth * (int64_t)sizeof(int16_t) + RT_ALIGNMENT;
    w->product_bytes = w->positions * PIXEL_BYTES + RT_ALIGNMENT;
    /* The rest of the second-level cache is for the weights and the image that stream through. */
    int64_t fitting =
        w->job->context->cache_bytes * 5 / RT_ROUGH_LANES / (w->tile_bytes + w->product_bytes);
    int64_t most = rt_max(rt_min(fitting, MOST_BLOCK_TILES), LEAST_BLOCK_TILES);
    int64_t units = rt_ceil_div(w->channels, RT_COLUMN_UNIT);
    /* The input transform costs this many units of channels, and reading weights this many tiles.
     */
    const double transforming = 0.125, reading = 6;
    w->grid = rt_divide(workers, w->tiles, units, transforming, reading);
    w->grid.row_parts *= rt_ceil_div(w->tiles, most * w->grid.row_parts);
    rt_refine(&w->grid, workers, units, instructions);
    w->block_tiles = rt_ceil_div(w->tiles, w->grid.row_parts);
    int64_t size = 0;
    w->patch = rt_set_aside(&size, w->positions * w->form->depth + RT_PATCH_SLACK);
    w->transformed = rt_set_aside(&size, w->block_tiles * w->tile_bytes);
    w->products = rt_set_aside(&size, w->block_tiles * w->product_bytes);
    w->sums = rt_set_aside(&size, w->side * line_bytes(w));
    return size;
}

static winograd with_scheme(rt_job *job, const rt_image *image, const rt_scheme *scheme)
{
    int64_t side = scheme->form == RT_FORM_WINOGRAD4 ? 4 : 2;
    winograd w = {.job = job,
                  .patches = *image,
                  .scheme = scheme,
                  .side = side,
                  .positions = (side + 2) * (side + 2)};
    w.patches.kernel[0] = w.patches.kernel[1] = side + 2;
    w.down = rt_ceil_div(image->output[0], side);
    w.across = rt_ceil_div(image->output[1], side);
    w.tiles = image->count * w.down * w.across;
    w.channels = job->args.linear->channels;
    return w;
}

/* A scheme's cost, in int16 products for each pair of channels. With few tiles the time goes into
 * reading the weights, which are up to eight times as large as the plain ones. */
static int64_t cost_of(const winograd *w)
{
    int64_t each = w->tiles * w->scheme->transform_cost, inputs = w->patches.pixel_bytes;
    return w->positions *
           rt_max(w->tiles + each / inputs + each / w->channels, w->scheme->rows_per_read);
}

/* The step's last two schemes are F(4x4, 3x3), which is less often exact, and F(2x2, 3x3). */
qcc_status rt_choose_winograd(rt_job *job, const rt_image *image, const rt_scheme **out)
{
    const rt_linear_args *args = job->args.linear;
    const rt_scheme *end = job->schemes.items + job->schemes.count;
    *out = NULL;
    if (end[-1].form != RT_FORM_WINOGRAD2 || image->pixel_bytes < RT_PANEL || !args->channels ||
        !args->rows)
        return QCC_OK;
    unsigned forms = rt_usable_forms(job);
    rt_weights weights = rt_weights_of(job);
    bool has_direct = rt_choose_scheme(job->schemes, args->rows, args->depth, forms) >= 0;
    int64_t costs[] = {INT64_MAX, INT64_MAX,
                       has_direct ? end[-1].direct_cost * args->rows : INT64_MAX};
    for (int i = 0; i < 2; i++) {
        winograd w = with_scheme(job, image, end - 2 + i);
        costs[i] = forms >> w.scheme->form & 1 ? cost_of(&w) : INT64_MAX;
    }
    for (int i = 0; i < 2 && !*out; i++) {
        const rt_form *form;
        if (costs[i] >= rt_min(costs[i + 1], costs[2]))
            continue;
        RT_TRY(rt_get_form(job, end[i - 2].form, &weights, &form));
        *out = form->panels ? &end[i - 2] : NULL;
    }
    return QCC_OK;
}

qcc_status rt_drive_winograd(rt_job *job, const rt_image *image, const rt_scheme *scheme)
{
    winograd w = with_scheme(job, image, scheme);
    rt_weights weights = rt_weights_of(job);
    RT_TRY(rt_get_form(job, scheme->form, &weights, &w.form));
    double instructions =
        (double)cost_of(&w) * (double)(w.channels * w.form->depth) / RT_ROUGH_LANES;
    int workers = rt_workers_for(job, instructions);
    int64_t workspace = lay_out(&w, workers, instructions);
    rt_note(job, scheme->name, job->args.linear->rows * w.channels * weights.depth);
    return rt_launch(job, workers, w.grid.row_parts * w.grid.channel_parts, workspace, run_task,
                     &w);
}
