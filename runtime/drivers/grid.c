/* Cutting work into tasks. rt_share cuts 10 rows into 3 parts as 4, 3 and 3. For 2 workers and a
 * GEMM of one row, rt_divide gives each worker half of the channels. */
#include "runtime/drivers/grid.h"

#include "runtime/memory.h"

#include <math.h>

rt_span rt_share(int64_t size, int64_t unit, int64_t index, int64_t count)
{
    int64_t units = rt_ceil_div(size, unit), each = units / count, extra = units % count;
    int64_t begin = index * each + rt_min(index, extra), end = begin + each + (index < extra);
    return (rt_span){rt_min(begin * unit, size), rt_min(end * unit, size)};
}

rt_grid rt_divide(int workers, int64_t tiles, int64_t units, double preparing, double reading)
{
    rt_grid best = {1, 1};
    double least = INFINITY;
    for (int64_t row_parts = 1; row_parts <= rt_min(workers, tiles); row_parts++) {
        rt_grid grid = {row_parts, rt_min(workers / row_parts, units)};
        double cost = ((double)rt_ceil_div(tiles, grid.row_parts) + reading) *
                      ((double)rt_ceil_div(units, grid.channel_parts) + preparing);
        if (cost < least) {
            least = cost;
            best = grid;
        }
    }
    return best;
}

void rt_refine(rt_grid *grid, int workers, int64_t units, double instructions)
{
    int64_t tasks = grid->row_parts * grid->channel_parts;
    /* Each task prepares its rows and starts its weights cold, so it should not be small. */
    const double most_tasks = 2 * (double)rt_tasks_for(workers), least_work = 4 * RT_LEAST_SHARE;
    double wanted = fmin(most_tasks, instructions / least_work);
    int64_t pieces = rt_min((int64_t)wanted / tasks, units / grid->channel_parts);
    if (workers > 1 && pieces > 1)
        grid->channel_parts *= pieces;
}
