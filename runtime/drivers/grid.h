/* Cutting work into tasks. */
#ifndef QCC_RUNTIME_DRIVERS_GRID_H
#define QCC_RUNTIME_DRIVERS_GRID_H

#include <stdint.h>

/* Waking a thread does not pay for fewer vector instructions than this, about two microseconds'
 * worth. */
enum { RT_LEAST_SHARE = 16000 };

/* To guess how many threads a step can use, drivers count instructions as if a vector had this many
 * lanes, and as if each result's epilogue cost this many products. */
enum { RT_ROUGH_LANES = 8, RT_ROUGH_EPILOGUE = 32 };

/* How many tasks to make of work that can be cut anywhere. With a few tasks for each worker, a fast
 * worker can make up for a slow one. */
static inline int64_t rt_tasks_for(int workers)
{
    const int64_t each = 4;
    return workers > 1 ? workers * each : 1;
}

/* rt_share cuts `size` into `count` parts of whole units, and gives part `index`. The last part may
 * end inside a unit, and parts may be empty. */
typedef struct rt_span {
    int64_t begin, end;
} rt_span;
rt_span rt_share(int64_t size, int64_t unit, int64_t index, int64_t count);

/* A grid of tasks over tiles of rows and units of RT_COLUMN_UNIT channels. Cutting the channels
 * makes each worker prepare the same rows, which costs as much as `preparing` units; cutting the
 * rows makes each read the same weights, which costs as much as `reading` tiles. */
typedef struct rt_grid {
    int64_t row_parts, channel_parts;
} rt_grid;
rt_grid rt_divide(int workers, int64_t tiles, int64_t units, double preparing, double reading);
/* Cuts the channels further, so that a worker that finishes early can take over part of
 * another's. */
void rt_refine(rt_grid *grid, int workers, int64_t units, double instructions);

#endif
