/* The driver of the fast Walsh-Hadamard transform, which rotates each 64 floats of a row so that
 * outliers spread out before quantizing. It takes a few whole rows at a time: four, if a row has
 * 768 floats. They stay in the first-level cache for the epilogue, which may reduce them. */
#include "runtime/drivers/job.h"

enum { TILE_COST = 8 }; /* The transform's vector instructions for each vector of floats. */

typedef struct transform {
    rt_job *job;
    int64_t tasks;
    int64_t sums, spill; /* Offsets into a workspace. */
} transform;

static void run_task(const void *data, int64_t task, char *workspace)
{
    const transform *t = data;
    const rt_linear_args *args = t->job->args.linear;
    int64_t pitch = args->pitch * (int64_t)sizeof(float), together = rt_rows_together(args->depth);
    rt_span rows = rt_share(args->rows, 1, task, t->tasks);
    for (int64_t row = rows.begin; row < rows.end; row += together) {
        rt_tile tile = {.source = args->input + row * pitch,
                        .source_pitch = pitch,
                        .target = workspace + t->sums,
                        .rows = rt_min(together, rows.end - row),
                        .depth = args->depth};
        rt_call_tile(t->job, t->job->schemes.items->multiply[0], &tile);
        rt_block block = {.row_begin = row,
                          .row_end = row + tile.rows,
                          .column_end = args->depth,
                          .spill = workspace + t->spill,
                          .sums = tile.target,
                          .pitch = args->depth};
        rt_call_kernel(t->job, 0, &block);
    }
}

qcc_status rt_drive_hadamard(rt_job *job)
{
    const rt_linear_args *args = job->args.linear;
    if (args->rows == 0)
        return QCC_OK;
    double vectors = (double)args->rows * (double)args->depth / RT_ROUGH_LANES;
    int workers = rt_workers_for(job, vectors * (TILE_COST + job->calls->cost));
    transform t = {job, rt_min(args->rows, rt_tasks_for(workers))};
    int64_t size = 0, floats = rt_rows_together(args->depth) * args->depth;
    t.sums = rt_set_aside(&size, floats * (int64_t)sizeof(float));
    t.spill = rt_set_aside(&size, rt_spill_bytes(job->calls, args->depth));
    rt_note(job, job->schemes.items->name, 0);
    return rt_launch(job, workers, t.tasks, size, run_task, &t);
}
