/* The driver of elementwise work and row reductions: it only cuts the kernel's domain into tasks.
 * For 2 threads, 128 rows of 768 become 8 tasks of 16 rows. A single long row is cut along its
 * columns instead, unless the kernel reduces it. */
#include "runtime/drivers/job.h"

typedef struct map {
    rt_job *job;
    int64_t rows, columns, row_parts, column_parts;
} map;

static void run_task(const void *data, int64_t task, char *workspace)
{
    const map *m = data;
    rt_span rows = rt_share(m->rows, 1, task / m->column_parts, m->row_parts);
    rt_span columns = rt_share(m->columns, RT_COLUMN_UNIT, task % m->column_parts, m->column_parts);
    rt_block block = {.row_begin = rows.begin,
                      .row_end = rows.end,
                      .column_begin = columns.begin,
                      .column_end = columns.end};
    block.spill = workspace;
    rt_call_kernel(m->job, 0, &block);
}

qcc_status rt_drive_map(rt_job *job)
{
    const rt_call *call = &job->calls[0];
    map m = {.job = job, .rows = job->args.map->rows, .columns = job->args.map->columns};
    if (m.rows == 0 || (m.columns == 0 && !call->reduces))
        return QCC_OK;
    int workers =
        rt_workers_for(job, (double)m.rows * (double)m.columns * call->cost / RT_ROUGH_LANES);
    int64_t tasks = rt_tasks_for(workers);
    m.row_parts = rt_min(m.rows, tasks);
    m.column_parts =
        call->reduces ? 1 : rt_min(tasks / m.row_parts, rt_ceil_div(m.columns, RT_COLUMN_UNIT));
    return rt_launch(job, workers, m.row_parts * m.column_parts, rt_spill_bytes(call, m.columns),
                     run_task, &m);
}
