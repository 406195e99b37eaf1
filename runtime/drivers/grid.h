/* Cutting work into tasks. */
#ifndef QCC_RUNTIME_DRIVERS_GRID_H
#define QCC_RUNTIME_DRIVERS_GRID_H

#include <stdint.h>

/* Fewer vector instructions, about two microseconds of them, do not repay using a thread. */
enum { RT_LEAST_SHARE = 16000 };

/* Part `index` of `count`, in whole units but for the last. Parts may be empty. */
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
/* Cuts the channels further, for a worker that is done early to take over some of another's. */
void rt_refine(rt_grid *grid, int workers, int64_t units, double instructions);

#endif
