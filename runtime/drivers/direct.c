/* Direct convolution, with no im2col, for layers that suit a GEMM badly: a first layer, whose
 * patches are short, and one with 32 output channels or fewer, which needs more rows in a tile than
 * there are registers to point at them.
 *
 * A task copies the input under a *band* of output lines, with its padding. The windows of
 * neighbouring outputs are then a fixed distance apart, which the tile is compiled for, so it
 * reaches up to 16 of them from one address. The tile's source lists where each *term* of the
 * band's first window lies. A term is one cell: a float, a pair of 16-bit codes or a quad of 8-bit
 * ones. A 3 x 3 window of stride 2 over RGB floats has 27 terms, and the next window is 24 bytes
 * on.
 *
 * The input may also be planar (NCHW), as a model's own is, and is then never transposed. Floats
 * keep the usual order of their sums. Codes go plane by plane, so that a quad is four neighbours in
 * a line. */
#include "runtime/drivers/image.h"
#include "runtime/pack/form.h"

enum {
    BAND_BYTES = 24 << 10, /* A band should stay in the first-level cache. */
    /* The longest line of a band. A tall window over such lines leaves that cache. */
    LINE_BYTES = 16 << 10,
    LEAST_TASK_LINES = 8, /* A task copies again the lines that its band shares with the last. */
    OVERLAPS_IN_BAND = 4, /* A band has at least this many times the lines that it shares. */
};

typedef struct direct {
    rt_job *job;
    rt_image image; /* Each plane of a planar input is an image of one channel. */
    const rt_scheme *scheme;
    const rt_form *form;
    int64_t planes, depth; /* The depth counts terms. */
    int64_t block_columns, band_lines, group_pixels;
    int64_t line_bytes, plane_bytes, sum_pitch;
    int64_t lines, tasks; /* Lines are counted through all the blocks of columns of all images. */
    int64_t table, band, sums; /* Offsets into a workspace. */
} direct;

/* How many input pixels lie under this many outputs, along an axis. */
static int64_t reach_of(const rt_image *m, int axis, int64_t outputs)
{
    return (outputs - 1) * m->stride[axis] + (m->kernel[axis] - 1) * m->dilation[axis] + 1;
}

/* ---- Terms ---- */

/* Lists the terms of one line of the window, in `planes` planes. Returns the next free entry. */
static const char **list_line(const direct *d, const char *line, int64_t planes, const char **entry)
{
    const rt_image *m = &d->image;
    bool is_one_run = planes == 1 && m->dilation[1] == 1;
    int64_t runs = is_one_run ? 1 : m->kernel[1], bytes = m->kernel[1] / runs * m->pixel_bytes;
    for (int64_t run = 0; run < runs; run++, line += m->dilation[1] * m->pixel_bytes)
        for (int64_t plane = 0; plane < planes; plane++)
            for (int64_t byte = 0; byte < bytes; byte += RT_CELL)
                *entry++ = line + plane * d->plane_bytes + byte;
    return entry;
}

/* How many planes take turns within a line of the weights. */
static int64_t mixed_planes(const direct *d)
{
    return d->job->step->dtype == QCC_U8 ? 1 : d->planes;
}

static void list_terms(const direct *d, char *workspace)
{
    const rt_image *m = &d->image;
    const char **entry = (const char **)(workspace + d->table);
    for (int64_t plane = 0; plane < d->planes; plane += mixed_planes(d))
        for (int64_t i = 0; i < m->kernel[0]; i++)
            entry = list_line(d,
                              workspace + d->band + plane * d->plane_bytes +
                                  i * m->dilation[0] * d->line_bytes,
                              mixed_planes(d), entry);
}

/* ---- Bands ---- */

typedef struct band {
    rt_position first;
    int64_t lines, columns;
} band;

/* Copies the input under a band. Tiles have a fixed number of pixels, so the copy goes on to the
 * end of the last tile. */
static void copy_band(const direct *d, band b, char *target)
{
    const rt_image *m = &d->image;
    int64_t top = b.first.y * m->stride[0] - m->before[0],
            left = b.first.x * m->stride[1] - m->before[1];
    int64_t lines = reach_of(m, 0, b.lines);
    int64_t columns = reach_of(m, 1, rt_round_up(b.columns, d->scheme->tile_rows));
    rt_image whole_lines = *m;
    whole_lines.kernel[1] = columns;
    whole_lines.dilation[1] = 1;
    for (int64_t plane = 0; plane < d->planes; plane++, target += d->plane_bytes)
        for (int64_t i = 0; i < lines; i++)
            rt_gather_line(&whole_lines, b.first.image * d->planes + plane, top + i, left, columns,
                           target + i * d->line_bytes);
}

/* Prefetches the part of the next band's input that corresponds to these pixels of this band. */
static void fetch_ahead(const direct *d, band b, int64_t line, rt_span columns)
{
    const rt_image *m = &d->image;
    bool goes_down = b.first.y + b.lines < m->output[0];
    int64_t y = (b.first.y + line) * m->stride[0] - m->before[0] +
                (goes_down ? reach_of(m, 0, b.lines) : 0);
    int64_t x = (b.first.x + columns.begin) * m->stride[1] +
                (goes_down ? 0 : reach_of(m, 1, b.columns) - m->before[1]);
    int64_t bytes =
        rt_min((columns.end - columns.begin) * m->stride[1], m->input[1] - x) * m->pitch;
    for (int64_t plane = 0; plane < d->planes; plane++)
        for (int64_t i = 0; i < m->stride[0]; i++) {
            const char *from = rt_pixel(m, b.first.image * d->planes + plane, y + i, x);
            for (int64_t byte = 0; from && byte < bytes; byte += RT_ALIGNMENT)
                __builtin_prefetch(from + byte, 0, 2);
        }
}

/* Applies the epilogue to the block's sums, if it has any, and starts a new block at
 * `next_pixel`. */
static void finish_sums(const direct *d, rt_block *block, int64_t next_pixel)
{
    if (block->row_begin < block->row_end)
        rt_call_kernel(d->job, 0, block);
    block->row_begin = block->row_end = next_pixel;
}

/* Short lines share a call of the epilogue. Each line overwrites the surplus sums of the line
 * before. */
static void multiply_band(const direct *d, band b, char *workspace)
{
    const rt_image *m = &d->image;
    rt_tile tile = {.source = workspace + d->table,
                    .target_pitch = d->sum_pitch * RT_SUM_SIZE,
                    .depth = d->depth,
                    .panels = d->form->data,
                    .panel_pitch = d->form->panel_pitch,
                    .panel_count = d->form->panels};
    rt_block block = {.column_end = d->job->args.linear->channels,
                      .sums = workspace + d->sums,
                      .pitch = d->sum_pitch,
                      .weight_sums = d->form->sums};
    for (int64_t line = 0; line < b.lines; line++)
        for (int64_t x = 0; x < b.columns; x += tile.rows) {
            int64_t pixel =
                (b.first.image * m->output[0] + b.first.y + line) * m->output[1] + b.first.x + x;
            tile.rows = rt_min(b.columns - x, d->group_pixels);
            if (pixel != block.row_end || pixel + tile.rows - block.row_begin > d->group_pixels)
                finish_sums(d, &block, pixel);
            tile.skip = line * m->stride[0] * d->line_bytes + x * m->stride[1] * m->pixel_bytes;
            tile.target = workspace + d->sums + (pixel - block.row_begin) * tile.target_pitch;
            fetch_ahead(d, b, line, (rt_span){x, x + tile.rows});
            rt_call_tile(d->job, d->scheme->multiply[0], &tile);
            block.row_end += tile.rows;
        }
    finish_sums(d, &block, 0);
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const direct *d = data;
    const rt_image *m = &d->image;
    if (!rt_still_holds(workspace, 0))
        list_terms(d, workspace);
    rt_span lines = rt_share(d->lines, 1, task, d->tasks);
    int64_t across = rt_ceil_div(m->output[1], d->block_columns);
    for (int64_t line = lines.begin; line < lines.end;) {
        int64_t block = line / m->output[0];
        band b = {{.image = block / across,
                   .y = line % m->output[0],
                   .x = block % across * d->block_columns}};
        b.lines = rt_min(rt_min(d->band_lines, lines.end - line), m->output[0] - b.first.y);
        b.columns = rt_min(d->block_columns, m->output[1] - b.first.x);
        copy_band(d, b, workspace + d->band);
        multiply_band(d, b, workspace);
        line += b.lines;
    }
}

/* ---- Cutting the work ---- */

static void choose_bands(direct *d, int workers)
{
    const rt_image *m = &d->image;
    int64_t tile = d->scheme->tile_rows, width = m->output[1];
    int64_t fitting = LINE_BYTES / (d->planes * m->pixel_bytes);
    int64_t across = rt_ceil_div(width * m->stride[1], rt_max(fitting, 2 * reach_of(m, 1, 1)));
    if (m->count * m->output[0] < workers)
        across = rt_round_up(across, workers);
    d->block_columns = rt_round_up(rt_ceil_div(width, across), tile);
    /* An odd number of cache lines spreads lines and planes over the cache's sets. */
    d->line_bytes =
        rt_round_up(reach_of(m, 1, d->block_columns) * m->pixel_bytes + RT_CELL, RT_ALIGNMENT) |
        RT_ALIGNMENT;
    int64_t shared = rt_max(reach_of(m, 0, 1) - m->stride[0], 0);
    fitting = rt_max(BAND_BYTES / (d->planes * d->line_bytes) - shared, OVERLAPS_IN_BAND * shared);
    d->band_lines = rt_min(rt_max(fitting / m->stride[0], 1), m->output[0]);
    d->plane_bytes = reach_of(m, 0, d->band_lines) * d->line_bytes | RT_ALIGNMENT;
    d->lines = m->count * rt_ceil_div(width, d->block_columns) * m->output[0];
    bool has_many = d->lines >= LEAST_TASK_LINES * rt_tasks_for(workers);
    d->tasks = has_many ? rt_tasks_for(workers) : rt_min(workers, d->lines);
}

static int64_t lay_out_workspace(direct *d)
{
    int64_t size = 0, tile = d->scheme->tile_rows;
    d->sum_pitch = d->form->panels * RT_PANEL;
    d->group_pixels = rt_max(RT_NARROW_SUMS / d->sum_pitch / tile, 2) * tile;
    d->table = rt_set_aside(&size, d->depth * (int64_t)sizeof(char *));
    d->band = rt_set_aside(&size, d->planes * d->plane_bytes);
    d->sums = rt_set_aside(&size, (d->group_pixels + tile) * d->sum_pitch * RT_SUM_SIZE);
    return size;
}

qcc_status rt_drive_direct(rt_job *job)
{
    const rt_linear_args *args = job->args.linear;
    direct d = {.job = job, .image = rt_image_of(job), .scheme = job->schemes.items};
    if (args->rows == 0)
        return QCC_OK;
    const rt_image *m = &d.image;
    d.planes = args->depth / (m->kernel[0] * m->kernel[1] * job->args.window->input_channels);
    rt_weights weights = rt_weights_of(job);
    weights.lines *= d.planes / mixed_planes(&d);
    d.depth =
        weights.lines * rt_ceil_div(m->kernel[1] * m->pixel_bytes * mixed_planes(&d), RT_CELL);
    RT_TRY(rt_get_form(job, RT_FORM_PANELS, &weights, &d.form));
    rt_note(job, d.scheme->name, args->rows * args->channels * args->depth * rt_products_in(job));
    int workers = rt_workers_for(
        job, (double)args->rows * (double)(args->channels * (args->depth + RT_ROUGH_EPILOGUE)) /
                 RT_ROUGH_LANES);
    choose_bands(&d, workers);
    return rt_launch(job, workers, d.tasks, lay_out_workspace(&d), run_task, &d);
}
