/* The driver of pools, and of the depthwise convolutions that strips.c does not take. Each output
 * channel reads only its own input channel.
 *
 * The tile is given the address of each tap of a first pixel, and does a *run* of pixels whose taps
 * all move together. A pixel whose window crosses a side of the image is a run of its own. Taps
 * above or below the image move along a stretch of padding in the workspace; if that would exceed
 * MOST_PADDING, those pixels go one at a time too. In a padded 3 x 3 pool of stride 2 over lines of
 * 112 pixels of 64 codes, an output line is a run of 1 pixel and a run of 55. */
#include "runtime/drivers/image.h"
#include "runtime/pack/form.h"

#include <math.h>
#include <string.h>

/* The most bytes of padding in a workspace, which every task fills. */
enum { MOST_PADDING = 16 << 10 };

typedef struct window {
    rt_job *job;
    rt_image image;
    const rt_form *form; /* The packed weights; NULL in a pool. */
    bool adds_floats;
    int64_t channels, padded_channels, padded_bytes, taps;
    int64_t padding_bytes; /* Enough padding for a whole run to move along, up to MOST_PADDING. */
    int64_t lines, tasks, block_pixels;
    int64_t last_inner; /* The last column whose taps stay clear of the right edge. */
    rt_tail tail;
    int64_t addresses, padding, sums, totals; /* Offsets into a workspace. */
} window;

/* Lists the addresses of one output pixel's taps. Returns whether the pixel can start a longer
 * run. */
static bool locate_taps(const window *w, int64_t line, int64_t column, char *workspace,
                        const char **last)
{
    const rt_image *m = &w->image;
    const char **tap = (const char **)(workspace + w->addresses);
    int64_t image = line / m->output[0], top = line % m->output[0] * m->stride[0] - m->before[0];
    int64_t left = column * m->stride[1] - m->before[1];
    bool inside = left >= 0 && column <= w->last_inner;
    *last = m->data;
    for (int64_t i = 0; i < m->kernel[0]; i++)
        for (int64_t j = 0; j < m->kernel[1]; j++) {
            const char *pixel =
                rt_pixel(m, image, top + i * m->dilation[0], left + j * m->dilation[1]);
            inside &= pixel ? pixel < w->tail.start : w->padding_bytes > w->padded_bytes;
            *last = pixel ? pixel : *last;
            *tap++ = pixel ? rt_safe_pixel(w->tail, pixel, workspace) : workspace + w->padding;
        }
    *tap = tap[-1]; /* Integer products take taps in pairs. */
    return inside;
}

static int64_t run_length(const window *w, int64_t column, int64_t end, const char *last_tap)
{
    int64_t pitch = w->image.stride[1] * w->image.pitch;
    if (pitch <= 0 || last_tap >= w->tail.start)
        return 1;
    return rt_min(rt_min(end, w->last_inner + 1) - column,
                  rt_ceil_div(w->tail.start - last_tap, pitch));
}

static void add_in_spans(const window *w, rt_function reduce, rt_tile tile, double *totals)
{
    for (int64_t k = 0; k < w->taps; k += RT_SPAN) {
        tile.depth = rt_min(RT_SPAN, w->taps - k);
        rt_call_tile(w->job, reduce, &tile);
        rt_join_spans(tile.target, totals, tile.rows * w->padded_channels, k + tile.depth, w->taps);
        tile.source = (const void *)((const char *const *)tile.source + tile.depth);
        tile.panels = tile.panels ? (const float *)tile.panels + tile.depth * RT_PANEL : NULL;
    }
}

static void run_block(const window *w, int64_t line, rt_span columns, char *workspace)
{
    const char **taps = (const char **)(workspace + w->addresses);
    rt_tile tile = {.source = (const void *)taps,
                    .source_pitch = w->image.stride[1] * w->image.pitch,
                    .depth = w->taps};
    rt_function reduce = w->job->schemes.items[0].multiply[0];
    tile.target_pitch = w->padded_channels * RT_SUM_SIZE;
    tile.panels = w->form ? w->form->data : NULL;
    tile.panel_pitch = w->form ? w->form->panel_pitch : 0;
    tile.panel_count = w->padded_channels / RT_PANEL;
    for (int64_t x = columns.begin; x < columns.end; x += tile.rows) {
        const char *last;
        tile.rows =
            locate_taps(w, line, x, workspace, &last) ? run_length(w, x, columns.end, last) : 1;
        tile.target = workspace + w->sums + (x - columns.begin) * tile.target_pitch;
        if (w->adds_floats && w->taps > RT_SPAN)
            add_in_spans(w, reduce, tile, (double *)(workspace + w->totals));
        else
            rt_call_tile(w->job, reduce, &tile);
    }
    int64_t first = line * w->image.output[1];
    rt_block block = {.row_begin = first + columns.begin,
                      .row_end = first + columns.end,
                      .column_end = w->channels};
    block.sums = workspace + w->sums;
    block.pitch = w->padded_channels;
    block.weight_sums = w->form ? w->form->sums : NULL;
    rt_call_kernel(w->job, 0, &block);
}

static void fill_stand_ins(const window *w, char *workspace)
{
    rt_copy_tail(&w->image, w->tail, workspace);
    memset(workspace + w->padding, w->image.padding, (size_t)w->padding_bytes);
    if (w->job->step->dtype == QCC_F32 && w->job->args.window->operation == RT_WINDOW_MAX)
        for (int64_t c = 0; c < w->padding_bytes / (int64_t)sizeof(float); c++)
            ((float *)(workspace + w->padding))[c] = -INFINITY;
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const window *w = data;
    rt_span lines = rt_share(w->lines, 1, task, w->tasks);
    int64_t width = w->image.output[1];
    fill_stand_ins(w, workspace);
    for (int64_t line = lines.begin; line < lines.end; line++)
        for (int64_t x = 0; x < width; x += w->block_pixels)
            run_block(w, line, (rt_span){x, rt_min(x + w->block_pixels, width)}, workspace);
}

static int64_t lay_out(window *w)
{
    const rt_image *m = &w->image;
    w->padded_channels = rt_round_up(w->channels, RT_PANEL);
    w->padded_bytes = w->padded_channels * (int64_t)rt_dtype_size(w->job->step->dtype);
    w->block_pixels = rt_max(RT_MOST_GROUP_SUMS / w->padded_channels, 1);
    w->lines = m->count * m->output[0];
    w->last_inner =
        (m->input[1] + m->before[1] - (m->kernel[1] - 1) * m->dilation[1] - 1) / m->stride[1];
    int64_t size = 0;
    w->addresses = rt_set_aside(&size, (w->taps + 1) * (int64_t)sizeof(void *));
    double run_bytes =
        (double)rt_min(w->block_pixels, m->output[1]) * (double)m->stride[1] * (double)m->pitch;
    w->padding_bytes =
        w->padded_bytes + (run_bytes > 0 && run_bytes <= MOST_PADDING ? (int64_t)run_bytes : 0);
    w->padding = rt_set_aside(&size, w->padding_bytes);
    w->tail = rt_set_tail_aside(m, w->padded_bytes, &size);
    w->sums = rt_set_aside(&size, w->block_pixels * w->padded_channels * RT_SUM_SIZE);
    w->totals = rt_set_aside(&size, rt_totals_bytes(w->block_pixels * w->padded_channels, w->taps));
    return size;
}

qcc_status rt_drive_window(rt_job *job)
{
    window w = {.job = job, .image = rt_image_of(job), .channels = job->args.linear->channels};
    int64_t outputs = job->args.linear->rows * w.channels;
    w.taps = job->args.linear->depth;
    w.adds_floats = job->step->dtype == QCC_F32 && job->args.window->operation != RT_WINDOW_MAX;
    if (outputs == 0)
        return QCC_OK;
    if (job->args.window->operation == RT_WINDOW_DOT) {
        rt_weights weights = rt_weights_of(job);
        RT_TRY(rt_get_form(job, job->schemes.items[0].form, &weights, &w.form));
        rt_note(job, "depthwise", outputs * w.taps);
    }
    int64_t workspace = lay_out(&w);
    int workers = rt_workers_for(job, (double)outputs * (double)(2 * w.taps + job->calls[0].cost) /
                                          RT_ROUGH_LANES);
    w.tasks = rt_min(rt_tasks_for(workers), w.lines);
    return rt_launch(job, workers, w.tasks, workspace, run_task, &w);
}
