/* The driver of a GEMM of float rows and 4-bit weights, followed by an epilogue.
 *
 * A task quantizes its rows once, and then takes RT_COLUMN_UNIT channels at a time. The weights lie
 * in RT_FORM_PANELS, as if each byte were one weight. With few rows, the microkernel decodes the
 * weights in its registers as they stream in from memory. With many, they are first decoded to
 * bytes, which stay in the cache while all the rows pass. At a depth of 2,048, 64 channels are 64
 * KB of codes, and with AVX-512 they are decoded to 128 KB from 9 rows on. */
#include "runtime/int4.h"
#include "runtime/drivers/linear.h"

#include <string.h>

enum {
    /* A group's sums stay in the first-level cache until the epilogue reads them. */
    GROUP_ROWS = 48,
    /* Each block of rows decodes all the weights, so it has this many rows even if they overflow
     * the cache. */
    LEAST_BLOCK_ROWS = 96,
    PANELS = RT_COLUMN_UNIT / RT_PANEL,
};

typedef struct blocking {
    rt_product p;
    const rt_int4_args *args;
    int64_t row_bytes;                                /* The size of a quantized row. */
    int64_t rows, sums, decoded, scales, zero_points; /* Offsets into a workspace. */
} blocking;

static void quantize_rows(const blocking *l, rt_span rows, char *workspace)
{
    const rt_linear_args *args = &l->args->linear;
    int64_t pitch = args->pitch * (int64_t)sizeof(float);
    rt_tile tile = {.source = args->input + rows.begin * pitch,
                    .source_pitch = pitch,
                    .target = workspace + l->rows,
                    .target_pitch = l->row_bytes,
                    .rows = rows.end - rows.begin,
                    .depth = args->depth / l->args->blocks,
                    .pieces = l->args->blocks};
    rt_call_tile(l->p.job, l->p.scheme->prepare, &tile);
}

/* Copies `count` channels of [blocks][channels] to [blocks][RT_COLUMN_UNIT], padded with zeros. */
static const void *padded(const blocking *l, const void *first, int64_t count, int64_t size,
                          char *copy)
{
    memset(copy, 0, (size_t)(l->args->blocks * RT_COLUMN_UNIT * size));
    for (int64_t block = 0; block < l->args->blocks; block++)
        memcpy(copy + block * RT_COLUMN_UNIT * size,
               (const char *)first + block * l->p.channels * size, (size_t)(count * size));
    return copy;
}

/* The weights to prefetch: the next channels', or after the last channels the next step's. */
static const char *upcoming_weights(const blocking *l, rt_span channels)
{
    if (channels.end < l->p.channels)
        return rt_form_at(l->p.form, channels.end / RT_PANEL, 0);
    const rt_form *next = rt_next_form(l->p.job);
    return next ? next->data : l->p.form->data;
}

static rt_int4_tile tile_for(const blocking *l, rt_span channels, char *workspace)
{
    const rt_int4_args *args = l->args;
    int64_t count = channels.end - channels.begin;
    rt_int4_tile t = {.tile = {.source_pitch = l->row_bytes,
                               .target_pitch = (int64_t)RT_COLUMN_UNIT * RT_SUM_SIZE,
                               .depth = args->linear.depth / args->blocks,
                               .pieces = args->blocks,
                               .panels = rt_form_at(l->p.form, channels.begin / RT_PANEL, 0),
                               .panel_pitch = l->p.form->panel_pitch,
                               .panel_count = rt_ceil_div(count, RT_PANEL),
                               .upcoming = upcoming_weights(l, channels)},
                      .scales = args->scales + channels.begin,
                      .zero_points = args->zero_points ? args->zero_points + channels.begin : NULL,
                      .block_pitch = l->p.channels};
    if (count == RT_COLUMN_UNIT)
        return t;
    t.scales = padded(l, t.scales, count, sizeof(float), workspace + l->scales);
    if (t.zero_points)
        t.zero_points = padded(l, t.zero_points, count, 1, workspace + l->zero_points);
    t.block_pitch = RT_COLUMN_UNIT;
    return t;
}

/* Decodes the tile's weights to bytes, and points the tile at those. Also sets the pace at which
 * the calls for `rows` rows prefetch the next weights. */
static void decode(const blocking *l, rt_int4_tile *t, int64_t rows, char *workspace)
{
    rt_int4_tile decoding = *t;
    rt_tile *tile = &t->tile;
    tile->panels = decoding.tile.target = workspace + l->decoded;
    tile->panel_pitch = decoding.tile.target_pitch = l->args->linear.depth * RT_PANEL;
    rt_call_tile(l->p.job, l->p.scheme->decode, &decoding.tile);
    int64_t calls = rt_ceil_div(rows, l->p.scheme->tile_rows);
    tile->upcoming_pace = rt_min(rt_ceil_div((int64_t)PANELS * RT_ALIGNMENT, calls), RT_ALIGNMENT);
}

/* Multiplies a group of rows, counted from the task's first, in tiles of even heights. */
static void multiply_group(const blocking *l, rt_tile *tile, rt_span rows, char *workspace)
{
    int64_t count = rows.end - rows.begin, tiles = rt_ceil_div(count, l->p.scheme->tile_rows);
    for (int64_t i = 0; i < tiles; i++) {
        rt_span own = rt_share(count, 1, i, tiles);
        tile->source = workspace + l->rows + (rows.begin + own.begin) * l->row_bytes;
        tile->target = workspace + l->sums + own.begin * tile->target_pitch;
        rt_call_tile(l->p.job, rt_multiplier(l->p.scheme, own.end - own.begin), tile);
        tile->upcoming += tile->upcoming_pace * (l->args->linear.depth / (2 * (int64_t)RT_QUAD));
    }
}

static void multiply_channels(const blocking *l, rt_span rows, rt_span channels, char *workspace)
{
    int64_t count = rows.end - rows.begin, groups = rt_ceil_div(count, GROUP_ROWS);
    rt_int4_tile t = tile_for(l, channels, workspace);
    if (l->p.scheme->decode)
        decode(l, &t, count, workspace);
    for (int64_t i = 0; i < groups; i++) {
        rt_span group = rt_share(count, l->p.scheme->tile_rows, i, groups);
        multiply_group(l, &t.tile, group, workspace);
        rt_block block = {.row_begin = rows.begin + group.begin,
                          .row_end = rows.begin + group.end,
                          .column_begin = channels.begin,
                          .column_end = channels.end,
                          .sums = workspace + l->sums,
                          .pitch = RT_COLUMN_UNIT};
        rt_call_kernel(l->p.job, 0, &block);
    }
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const blocking *l = data;
    rt_span rows = rt_rows_of_task(&l->p, 1, task), all = rt_channels_of_task(&l->p, task);
    if (rows.begin == rows.end)
        return;
    if (!rt_still_holds(workspace, rows.begin))
        quantize_rows(l, rows, workspace);
    for (int64_t c = all.begin; c < all.end; c += RT_COLUMN_UNIT)
        multiply_channels(l, rows, (rt_span){c, rt_min(c + RT_COLUMN_UNIT, all.end)}, workspace);
}

static int64_t lay_out_workspace(blocking *l, int64_t block_rows)
{
    int64_t size = 0, qparams = l->args->blocks * RT_COLUMN_UNIT;
    l->sums = rt_set_aside(&size, (int64_t)GROUP_ROWS * RT_COLUMN_UNIT * RT_SUM_SIZE);
    l->rows = rt_set_aside(&size, block_rows * l->row_bytes);
    l->scales = rt_set_aside(&size, qparams * (int64_t)sizeof(float));
    l->zero_points = rt_set_aside(&size, qparams);
    l->decoded =
        rt_set_aside(&size, l->p.scheme->decode ? l->args->linear.depth * RT_COLUMN_UNIT : 0);
    return size;
}

static qcc_status launch(blocking *l)
{
    /* Costs in products: of quantizing one input, and of fetching one weight. */
    const double preparing = (double)rt_input_cost(&l->p, 64), fetching = 32;
    int64_t fitting = l->p.job->context->cache_bytes / 2 / l->row_bytes;
    int64_t block_rows = rt_min(rt_max(fitting, LEAST_BLOCK_ROWS), l->p.rows);
    int64_t tasks = rt_cut_product(&l->p, (rt_cutting){.row_unit = 1,
                                                       .most_rows = block_rows,
                                                       .preparing = preparing,
                                                       .reading = fetching});
    return rt_launch(l->p.job, l->p.workers, tasks, lay_out_workspace(l, block_rows), run_task, l);
}

qcc_status rt_drive_int4(rt_job *job)
{
    const rt_linear_args *args = job->args.linear;
    blocking l = {{.job = job, .rows = args->rows, .channels = args->channels}, job->args.int4};
    if (args->rows == 0 || args->channels == 0)
        return QCC_OK;
    int chosen = rt_choose_scheme(job->schemes, args->rows, args->depth, RT_ANY_FORM);
    l.p.scheme = &job->schemes.items[chosen];
    rt_weights bytes = {.data = args->weights,
                        .dtype = QCC_I8,
                        .channels = args->channels,
                        .depth = args->depth / 2,
                        .lines = 1};
    RT_TRY(rt_get_form(job, l.p.scheme->form, &bytes, &l.p.form));
    l.row_bytes = args->depth + l.args->blocks * (int64_t)sizeof(rt_int4_trailer);
    l.p.instructions =
        (double)args->rows * (double)args->channels * (double)args->depth / RT_ROUGH_LANES;
    l.p.workers = rt_workers_for(job, l.p.instructions);
    rt_note(job, l.p.scheme->name, args->rows * args->channels * args->depth);
    return launch(&l);
}
