/* Exact Winograd convolution, F(2x2, 3x3) and F(4x4, 3x3); runtime/pack/winograd.c says why it is
 * exact. A task transforms a block of tiles, and then takes the channels a few panels at a time:
 * multiply, transform back, epilogue. */
#include "runtime/drivers/image.h"
#include "runtime/pack/form.h"

#include <string.h>

enum {
    TRANSFORMED_BYTES = 160 << 10,
    LEAST_BLOCK_TILES = 16,
    MOST_BLOCK_TILES = 30,
    BLOCK_CHANNELS = 4 * RT_PANEL,
    PIXEL_BYTES = BLOCK_CHANNELS * 4, /* In the sums. */
    PRODUCT_BYTES = RT_PANEL * 4,
};

typedef struct winograd {
    rt_job *job;
    rt_image patches; /* The image, under a window the size of an input tile. */
    const rt_scheme *scheme;
    const rt_form *form;
    int64_t side, positions; /* Of an output tile; and the elements of an input tile. */
    int64_t down, across, tiles, channels;
    int64_t block_tiles, tile_bytes;
    rt_grid grid;
    int64_t patch, transformed, products, sums; /* Offsets into a workspace. */
} winograd;

typedef struct corner {
    int64_t image, y, x; /* In the output. */
} corner;

static corner corner_of(const winograd *w, int64_t tile)
{
    return (corner){tile / w->across / w->down, tile / w->across % w->down * w->side,
                    tile % w->across * w->side};
}

static void transform_tile(const winograd *w, int64_t index, char *target, char *workspace)
{
    const rt_image *m = &w->patches;
    corner at = corner_of(w, index);
    int64_t top = at.y - m->before[0], left = at.x - m->before[1], reach = w->side + 1;
    rt_tile tile = {rt_pixel(m, at.image, top, left), m->pitch, .depth = w->form->depth};
    tile.target = target;
    tile.panel_pitch = m->input[1] * m->pitch;
    if (!tile.source || !rt_pixel(m, at.image, top + reach, left + reach) ||
        m->pixel_bytes != tile.depth) {
        rt_gather_patch(m, at.image, top, left, workspace + w->patch);
        tile.source = workspace + w->patch;
        tile.source_pitch = m->pixel_bytes;
        tile.panel_pitch = m->kernel[1] * m->pixel_bytes;
    }
    rt_call_tile(w->job, w->scheme->prepare, &tile);
}

/* The sums are lines of pixels, with the block's tiles side by side. */
static int64_t line_bytes(const winograd *w)
{
    return w->block_tiles * w->side * PIXEL_BYTES + RT_ALIGNMENT;
}

static void multiply_panel(const winograd *w, int64_t count, int64_t channel, char *sums,
                           char *workspace)
{
    rt_tile product = {.source_pitch = w->tile_bytes,
                       .target = workspace + w->products,
                       .target_pitch = w->positions * PRODUCT_BYTES,
                       .depth = w->form->depth,
                       .panels = w->form->data + channel / RT_PANEL * w->form->panel_pitch,
                       .panel_pitch = w->form->panel_pitch / w->positions,
                       .panel_count = w->positions};
    rt_tile output = {product.target, product.target_pitch, .target_pitch = PIXEL_BYTES,
                      .panel_pitch = line_bytes(w)};
    int64_t groups = rt_ceil_div(count, RT_WINOGRAD_ROWS);
    for (int64_t group = 0; group < groups; group++) {
        rt_span tiles = rt_share(count, 1, group, groups);
        product.source = workspace + w->transformed + tiles.begin * w->tile_bytes;
        output.rows = tiles.end - tiles.begin;
        output.target = sums + tiles.begin * w->side * PIXEL_BYTES;
        rt_call_tile(w->job, w->scheme->multiply[output.rows - 1], &product);
        rt_call_tile(w->job, w->scheme->finish, &output);
    }
}

static void finish_block(const winograd *w, rt_span tiles, rt_span channels, const char *sums)
{
    const int64_t *output = w->patches.output;
    rt_block block = {
        0, 0, channels.begin, channels.end, .pitch = BLOCK_CHANNELS, .weight_sums = w->form->sums};
    for (int64_t tile = tiles.begin, run; tile < tiles.end; tile += run) {
        corner at = corner_of(w, tile);
        run = rt_min(tiles.end - tile, w->across - tile % w->across);
        for (int64_t line = 0; line < rt_min(w->side, output[0] - at.y); line++) {
            block.row_begin = (at.image * output[0] + at.y + line) * output[1] + at.x;
            block.row_end = block.row_begin + rt_min(run * w->side, output[1] - at.x);
            block.sums = sums + line * line_bytes(w) + (tile - tiles.begin) * w->side * PIXEL_BYTES;
            rt_call_kernel(w->job, 0, &block);
        }
    }
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const winograd *w = data;
    rt_span tiles = rt_share(w->tiles, 1, task / w->grid.channel_parts, w->grid.row_parts);
    rt_span all =
        rt_share(w->channels, RT_PANEL, task % w->grid.channel_parts, w->grid.channel_parts);
    bool transformed = rt_still_holds(workspace, task / w->grid.channel_parts);
    for (int64_t tile = tiles.begin; !transformed && tile < tiles.end; tile++)
        transform_tile(w, tile, workspace + w->transformed + (tile - tiles.begin) * w->tile_bytes,
                       workspace);
    for (int64_t first = all.begin; first < all.end; first += BLOCK_CHANNELS) {
        rt_span channels = {first, rt_min(first + BLOCK_CHANNELS, all.end)};
        for (int64_t c = first; c < channels.end; c += RT_PANEL)
            multiply_panel(w, tiles.end - tiles.begin, c, workspace + w->sums + (c - first) * 4,
                           workspace);
        finish_block(w, tiles, channels, workspace + w->sums);
    }
}

static int64_t lay_out(winograd *w, int workers, double instructions)
{
    /* One line more keeps the tiles of a group out of each other's cache sets. */
    w->tile_bytes = w->positions * w->form->depth * 2 + RT_ALIGNMENT;
    int64_t most =
        rt_max(rt_min(TRANSFORMED_BYTES / w->tile_bytes, MOST_BLOCK_TILES), LEAST_BLOCK_TILES);
    w->grid = rt_divide(workers, w->tiles, rt_ceil_div(w->channels, RT_PANEL), 0.5, 6);
    w->grid.row_parts *= rt_ceil_div(w->tiles, most * w->grid.row_parts);
    rt_refine(&w->grid, workers, rt_ceil_div(w->channels, RT_PANEL), instructions);
    w->block_tiles = rt_ceil_div(w->tiles, w->grid.row_parts);
    int64_t size = 0;
    w->patch = rt_set_aside(&size, w->positions * w->form->depth + RT_PATCH_SLACK);
    w->transformed = rt_set_aside(&size, w->block_tiles * w->tile_bytes);
    w->products = rt_set_aside(&size, RT_WINOGRAD_ROWS * w->positions * PRODUCT_BYTES);
    w->sums = rt_set_aside(&size, w->side * line_bytes(w));
    return size;
}

static winograd with_scheme(rt_job *job, const rt_image *image, const rt_scheme *scheme)
{
    int64_t side = scheme->form == RT_FORM_WINOGRAD4 ? 4 : 2;
    winograd w = {job, *image, scheme, NULL, side, (side + 2) * (side + 2)};
    w.patches.kernel[0] = w.patches.kernel[1] = side + 2;
    w.down = rt_ceil_div(image->output[0], side);
    w.across = rt_ceil_div(image->output[1], side);
    w.tiles = image->count * w.down * w.across;
    w.channels = job->args.linear->channels;
    return w;
}

/* In int16 products for each pair of channels. With few tiles, the time goes into reading the
 * weights, which are up to eight times as large as the plain ones. */
static int64_t cost_of(const winograd *w)
{
    const int64_t tiles_per_read = 11;
    return w->positions * rt_max(w->tiles, tiles_per_read);
}

/* Larger tiles come first among the schemes, and are less often exact. */
qcc_status rt_choose_winograd(rt_job *job, const rt_image *image, const rt_scheme **out)
{
    const int64_t direct_products = 7; /* For each pixel, in the same units. */
    const rt_linear_args *args = job->args.linear;
    const rt_scheme *end = job->schemes.items + job->schemes.count;
    *out = NULL;
    if (end[-1].form != RT_FORM_WINOGRAD2 || image->pixel_bytes < RT_PANEL || !args->channels ||
        !args->rows)
        return QCC_OK;
    unsigned forms = rt_usable_forms(job);
    rt_weights weights = rt_weights_of(job);
    bool has_direct = rt_choose_scheme(job->schemes, args->rows, args->depth, forms) >= 0;
    int64_t costs[] = {INT64_MAX, INT64_MAX, has_direct ? direct_products * args->rows : INT64_MAX};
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
    double instructions = (double)cost_of(&w) * (double)(w.channels * w.form->depth) / 8;
    int workers = rt_workers_for(job, instructions);
    int64_t workspace = lay_out(&w, workers, instructions);
    rt_note(job, scheme->name, job->args.linear->rows * w.channels * weights.depth);
    return rt_launch(job, workers, w.grid.row_parts * w.grid.channel_parts, workspace, run_task,
                     &w);
}
