/* The driver of depthwise convolutions with a small window, in float or with VNNI. The tile makes a
 * *strip* of eight neighbouring outputs at a time. Their windows overlap, so for 3 x 3 a strip
 * reads 30 pixels and not 72.
 *
 * A task takes some columns of some lines of the output. For each line it lists the address of
 * every input pixel under those windows (an indirection buffer), with one pixel that stands for all
 * the padding. So the tile has no test for an edge. The tile's source is that table, with
 * `source_pitch` from one line of the window to the next, and it adds `skip` to each address to
 * reach its channels. codegen/cpu/tiles/strips.c has the arithmetic.
 *
 * The epilogue runs after each *block*: some outputs of one line, and some of their channels. For a
 * 3 x 3 window of stride 1 and 112 x 112 outputs of 32 channels, a block is a whole line, and the
 * window has 3 x 114 addresses. With 576 channels, a block is 16 outputs of 256 channels. */
#include "runtime/drivers/image.h"
#include "runtime/drivers/in_place.h"
#include "runtime/pack/form.h"

#include <string.h>

/* A block keeps two strips, which repay loading the weights, even if it must then leave some
 * channels to other blocks. */
enum { LEAST_BLOCK_COLUMNS = 2 * RT_STRIP };
/* The table's height, in windows. A taller one would crowd the first-level cache. */
enum { TABLE_WINDOWS = 3 };

typedef struct strips {
    rt_job *job;
    rt_image image;
    const rt_form *form;
    int64_t channels, size; /* `size` is the bytes of an input element. */
    int64_t block_columns, block_channels;
    int64_t lines;               /* The output's lines, counted through all the images. */
    int64_t bands, column_parts; /* The parts into which tasks cut the lines, and the columns. */
    int64_t table_pitch, table_size; /* In addresses. */
    rt_tail tail;
    int64_t table, padding, sums; /* Offsets into a workspace. */
} strips;

/* The input columns under this many outputs, rounded up to whole strips. */
static int64_t reach_of(const rt_image *m, int64_t outputs)
{
    return (rt_round_up(outputs, RT_STRIP) - 1) * m->stride[1] +
           (m->kernel[1] - 1) * m->dilation[1] + 1;
}

/* Lists `count` input pixels of one line, from `first` on. Those outside the image are padding. */
static void list_line(const strips *s, rt_position first, int64_t count, const char **table,
                      char *workspace)
{
    const rt_image *m = &s->image;
    int64_t begin = rt_min(rt_max(-first.x, 0), count);
    const char *pixel = rt_pixel(m, first.image, first.y, first.x + begin);
    int64_t end = pixel ? rt_min(m->input[1] - first.x, count) : begin;
    rt_list_rows(table, workspace + s->padding, 0, begin);
    rt_list_rows(table + begin, pixel, m->pitch, end - begin);
    rt_list_rows(table + end, workspace + s->padding, 0, count - end);
    if (begin < end && (table[begin] >= s->tail.start || table[end - 1] >= s->tail.start))
        for (int64_t x = begin; x < end; x++)
            table[x] = rt_safe_pixel(s->tail, table[x], workspace);
}

/* Lists the pixels under one output line, and returns the window's first line in the table. `above`
 * is what it returned for the line above, or NULL. The window then slides down the table, and only
 * its new lines are listed. */
static const char **list_window(const strips *s, rt_position at, int64_t count, const char **above,
                                char *workspace)
{
    const rt_image *m = &s->image;
    const char **table = (const char **)(workspace + s->table);
    int64_t kept = 0;
    if (above && m->dilation[0] == 1 && m->stride[0] < m->kernel[0] &&
        above - table + (m->stride[0] + m->kernel[0]) * s->table_pitch <= s->table_size) {
        kept = m->kernel[0] - m->stride[0];
        table = above + m->stride[0] * s->table_pitch;
    }
    rt_position corner = {.image = at.image,
                          .y = at.y * m->stride[0] - m->before[0] + kept,
                          .x = at.x * m->stride[1] - m->before[1]};
    for (int64_t i = kept; i < m->kernel[0]; i++, corner.y += m->dilation[0])
        list_line(s, corner, reach_of(m, count), table + i * s->table_pitch, workspace);
    return table;
}

static void run_block(const strips *s, rt_position at, int64_t count, const char **table,
                      char *workspace)
{
    const rt_image *m = &s->image;
    rt_tile tile = {.source = (const void *)table,
                    .source_pitch = s->table_pitch * (int64_t)sizeof *table,
                    .target = workspace + s->sums,
                    .target_pitch = s->block_channels * RT_SUM_SIZE,
                    .rows = count,
                    .panel_pitch = s->form->panel_pitch};
    int64_t first = (at.image * m->output[0] + at.y) * m->output[1] + at.x;
    rt_block block = {.row_begin = first,
                      .row_end = first + count,
                      .sums = tile.target,
                      .pitch = s->block_channels,
                      .weight_sums = s->form->sums};
    for (; block.column_begin < s->channels; block.column_begin = block.column_end) {
        block.column_end = rt_min(block.column_begin + s->block_channels, s->channels);
        tile.skip = block.column_begin * s->size;
        tile.panels = rt_form_at(s->form, block.column_begin / RT_PANEL, 0);
        tile.panel_count = rt_ceil_div(block.column_end - block.column_begin, RT_PANEL);
        rt_call_tile(s->job, s->job->schemes.items->multiply[0], &tile);
        rt_call_kernel(s->job, 0, &block);
    }
}

static int64_t padded_bytes(const strips *s)
{
    return rt_round_up(s->channels, RT_PANEL) * s->size;
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const strips *s = data;
    const rt_image *m = &s->image;
    rt_span lines = rt_share(s->lines, 1, task / s->column_parts, s->bands);
    rt_span columns = rt_share(m->output[1], RT_STRIP, task % s->column_parts, s->column_parts);
    if (!rt_still_holds(workspace, 0)) {
        memset(workspace + s->padding, m->padding, (size_t)padded_bytes(s));
        rt_copy_tail(m, s->tail, workspace);
    }
    for (int64_t x = columns.begin; x < columns.end; x += s->block_columns) {
        int64_t count = rt_min(s->block_columns, columns.end - x);
        const char **window = NULL;
        for (int64_t line = lines.begin; line < lines.end; line++) {
            rt_position at = {.image = line / m->output[0], .y = line % m->output[0], .x = x};
            window = list_window(s, at, count, at.y > 0 ? window : NULL, workspace);
            run_block(s, at, count, window, workspace);
        }
    }
}

static void divide_work(strips *s, int workers)
{
    const rt_image *m = &s->image;
    int64_t padded = rt_round_up(s->channels, RT_PANEL),
            width = rt_round_up(m->output[1], RT_STRIP);
    s->block_columns = rt_min(
        rt_max(RT_MOST_GROUP_SUMS / padded / RT_STRIP * RT_STRIP, LEAST_BLOCK_COLUMNS), width);
    s->block_channels = rt_min(RT_MOST_GROUP_SUMS / s->block_columns, padded);
    if (s->block_channels < padded)
        s->block_channels -= s->block_channels % RT_COLUMN_UNIT;
    int64_t tasks = rt_tasks_for(workers);
    s->lines = m->count * m->output[0];
    s->bands = rt_min(tasks, s->lines);
    s->column_parts = rt_min(tasks / s->bands, width / RT_STRIP);
}

static int64_t lay_out_workspace(strips *s)
{
    const rt_image *m = &s->image;
    s->table_pitch = reach_of(m, s->block_columns);
    s->table_size = TABLE_WINDOWS * m->kernel[0] * s->table_pitch;
    int64_t size = 0;
    s->sums = rt_set_aside(&size, s->block_columns * s->block_channels * RT_SUM_SIZE);
    s->table = rt_set_aside(&size, s->table_size * (int64_t)sizeof(char *));
    s->padding = rt_set_aside(&size, padded_bytes(s));
    s->tail = rt_set_tail_aside(m, padded_bytes(s), &size);
    return size;
}

qcc_status rt_drive_strips(rt_job *job)
{
    strips s = {.job = job, .image = rt_image_of(job), .channels = job->args.linear->channels};
    int64_t outputs = job->args.linear->rows * s.channels, taps = job->args.linear->depth;
    if (outputs == 0)
        return QCC_OK;
    rt_weights weights = rt_weights_of(job);
    RT_TRY(rt_get_form(job, job->schemes.items->form, &weights, &s.form));
    rt_note(job, "depthwise", outputs * taps);
    s.size = (int64_t)rt_dtype_size(job->step->dtype);
    int workers = rt_workers_for(job, (double)outputs * (double)(2 * taps + job->calls[0].cost) /
                                          RT_ROUGH_LANES);
    divide_work(&s, workers);
    return rt_launch(job, workers, s.bands * s.column_parts, lay_out_workspace(&s), run_task, &s);
}
