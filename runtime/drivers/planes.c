/* Direct float convolution for up to 8 output channels, which would leave most of a panel's lanes
 * empty. Here the vector lanes are neighbouring pixels instead.
 *
 * For part of one output line, a task copies the input under it into *planes*: one for each line of
 * the window, each channel, and each remainder of a column by the stride. Term k of all the pixels'
 * sums is then one run of floats. A 3 x 3 window of stride 1 over 4 channels has 12 planes and 36
 * terms. The tile's source lists where each term's run starts, its panel has the weights, and it
 * leaves a row of sums for each output channel. The order of each sum is the usual one.
 *
 * A task goes down the image, and the window's lines take turns in the planes, as in a ring buffer.
 * So each line of the input is copied only once. */
#include "runtime/drivers/image.h"
#include "runtime/drivers/transpose.h"
#include "runtime/pack/form.h"

#include <string.h>

enum {
    SIZE = sizeof(float),
    PLANE_BYTES = 24 << 10,  /* All the planes together should stay in the first-level cache. */
    PIXEL_UNIT = 128,        /* The pixels of the widest tile. */
    MOST_BLOCK_PIXELS = 512, /* The sums of RT_MOST_PLANES channels then take 16 KB. */
    PIXEL_COST = 64,         /* Roughly, in products: copying a pixel, and its epilogue. */
};

typedef struct planes {
    rt_job *job;
    rt_image image;
    const rt_form *form;
    int64_t inputs, outputs, phases;
    int64_t block_pixels, further; /* `further` is how many floats a plane has past its pixels. */
    int64_t plane_bytes, sum_pitch;
    int64_t blocks_across, blocks, tasks;
    int64_t held, table, planes, sums, pixels; /* Offsets into a workspace. */
} planes;

/* The place in the ring of planes that holds line `i` of the windows of output line `y`. */
static int64_t turn_of(const rt_image *m, int64_t y, int64_t i)
{
    return (y * m->stride[0] / m->dilation[0] + i) % m->kernel[0];
}

static char *plane_at(const planes *p, int64_t turn, int64_t phase, char *workspace)
{
    return workspace + p->planes + (turn * p->phases + phase) * p->inputs * p->plane_bytes;
}

static void list_terms(const planes *p, int64_t y, char *workspace)
{
    const rt_image *m = &p->image;
    const char **entry = (const char **)(workspace + p->table);
    for (int64_t i = 0; i < m->kernel[0]; i++)
        for (int64_t j = 0; j < m->kernel[1]; j++) {
            int64_t column = j * m->dilation[1];
            const char *first = plane_at(p, turn_of(m, y, i), column % m->stride[1], workspace) +
                                column / m->stride[1] * SIZE;
            for (int64_t c = 0; c < p->inputs; c++)
                *entry++ = first + c * p->plane_bytes;
        }
}

/* Each channel's plane gets `count` pixels, a stride apart, and zeros to the end of a vector. */
static void fill_planes(const planes *p, rt_position first, int64_t count, char *target)
{
    const rt_image *m = &p->image;
    int64_t stride = m->stride[1], begin = rt_min(rt_ceil_div(rt_max(-first.x, 0), stride), count);
    const char *pixel = rt_pixel(m, first.image, first.y, first.x + begin * stride);
    int64_t end = pixel ? rt_min(rt_ceil_div(m->input[1] - first.x, stride), count) : begin;
    for (int64_t c = 0; c < p->inputs && (begin > 0 || end < count); c++) {
        memset(target + c * p->plane_bytes, 0, (size_t)(begin * SIZE));
        memset(target + c * p->plane_bytes + end * SIZE, 0, (size_t)((count - end) * SIZE));
    }
    rt_transpose(p->job, (rt_transposition){.source = pixel,
                                            .source_pitch = stride * m->pitch,
                                            .target = target + begin * SIZE,
                                            .target_pitch = p->plane_bytes,
                                            .rows = p->inputs,
                                            .columns = end - begin,
                                            .size = SIZE});
}

static void fill_window(const planes *p, rt_position at, int64_t padded, bool is_next_line,
                        char *workspace)
{
    const rt_image *m = &p->image;
    int64_t top = at.y * m->stride[0] - m->before[0], left = at.x * m->stride[1] - m->before[1];
    /* By turn: the input line that its planes hold. */
    int64_t *held = (int64_t *)(workspace + p->held);
    for (int64_t i = 0; i < m->kernel[0]; i++) {
        int64_t y = top + i * m->dilation[0], turn = turn_of(m, at.y, i);
        if (is_next_line && held[turn] == y)
            continue;
        held[turn] = y;
        for (int64_t phase = 0; phase < p->phases; phase++)
            fill_planes(p, (rt_position){.image = at.image, .y = y, .x = left + phase},
                        padded + p->further, plane_at(p, turn, phase, workspace));
    }
}

static void run_block(const planes *p, rt_position at, int64_t count, bool is_next_line,
                      char *workspace)
{
    const rt_image *m = &p->image;
    int64_t padded = rt_round_up(count, RT_PANEL);
    fill_window(p, at, padded, is_next_line, workspace);
    if (!rt_still_holds(workspace, turn_of(m, at.y, 0)))
        list_terms(p, at.y, workspace);
    rt_call_tile(p->job, p->job->schemes.items->multiply[0],
                 &(rt_tile){.source = workspace + p->table,
                            .target = workspace + p->sums,
                            .target_pitch = p->sum_pitch,
                            .rows = padded,
                            .depth = p->form->depth,
                            .panels = p->form->data});
    rt_transpose(p->job, (rt_transposition){.source = workspace + p->sums,
                                            .source_pitch = p->sum_pitch,
                                            .target = workspace + p->pixels,
                                            .target_pitch = p->outputs * SIZE,
                                            .rows = count,
                                            .columns = p->outputs,
                                            .size = SIZE});
    int64_t first = (at.image * m->output[0] + at.y) * m->output[1] + at.x;
    rt_call_kernel(p->job, 0,
                   &(rt_block){.row_begin = first,
                               .row_end = first + count,
                               .column_end = p->outputs,
                               .sums = workspace + p->pixels,
                               .pitch = p->outputs});
}

static void run_task(const void *data, int64_t task, char *workspace)
{
    const planes *p = data;
    const rt_image *m = &p->image;
    rt_span blocks = rt_share(p->blocks, 1, task, p->tasks);
    for (int64_t block = blocks.begin; block < blocks.end; block++) {
        int64_t column = block / m->output[0];
        rt_position at = {.image = column / p->blocks_across,
                          .y = block % m->output[0],
                          .x = column % p->blocks_across * p->block_pixels};
        run_block(p, at, rt_min(p->block_pixels, m->output[1] - at.x),
                  block > blocks.begin && at.y > 0, workspace);
    }
}

static int64_t lay_out_workspace(planes *p)
{
    const rt_image *m = &p->image;
    int64_t reach = (m->kernel[1] - 1) * m->dilation[1];
    p->phases = rt_min(m->stride[1], reach + 1);
    p->further = reach / m->stride[1];
    int64_t count = m->kernel[0] * p->phases * p->inputs;
    int64_t fitting = PLANE_BYTES / SIZE / rt_max(count, 1) / PIXEL_UNIT * PIXEL_UNIT;
    p->block_pixels = rt_min(rt_max(fitting, PIXEL_UNIT), MOST_BLOCK_PIXELS);
    /* An odd number of cache lines spreads the planes over the cache's sets. */
    p->plane_bytes =
        rt_round_up((p->block_pixels + p->further) * SIZE, RT_ALIGNMENT) | RT_ALIGNMENT;
    p->sum_pitch = p->block_pixels * SIZE + RT_ALIGNMENT;
    int64_t size = 0;
    p->held = rt_set_aside(&size, m->kernel[0] * (int64_t)sizeof(int64_t));
    p->table = rt_set_aside(&size, p->form->depth * (int64_t)sizeof(char *));
    p->planes = rt_set_aside(&size, count * p->plane_bytes);
    p->sums = rt_set_aside(&size, p->outputs * p->sum_pitch);
    p->pixels = rt_set_aside(&size, (p->block_pixels * p->outputs + RT_PANEL) * SIZE);
    return size;
}

qcc_status rt_drive_planes(rt_job *job)
{
    const rt_linear_args *args = job->args.linear;
    planes p = {.job = job,
                .image = rt_image_of(job),
                .inputs = job->args.window->input_channels,
                .outputs = args->channels};
    if (args->rows == 0)
        return QCC_OK;
    rt_weights weights = rt_weights_of(job);
    RT_TRY(rt_get_form(job, RT_FORM_PANELS, &weights, &p.form));
    rt_note(job, job->schemes.items->name, args->rows * p.outputs * args->depth);
    int64_t workspace = lay_out_workspace(&p);
    int workers = rt_workers_for(
        job, (double)args->rows * (double)(p.outputs * args->depth + PIXEL_COST) / RT_ROUGH_LANES);
    p.blocks_across = rt_ceil_div(p.image.output[1], p.block_pixels);
    p.blocks = p.image.count * p.image.output[0] * p.blocks_across;
    p.tasks = rt_min(rt_tasks_for(workers), p.blocks);
    return rt_launch(job, workers, p.tasks, workspace, run_task, &p);
}
