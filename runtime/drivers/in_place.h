/* GEMMs by the schemes that read their rows in place, through a table of addresses. */
#ifndef QCC_RUNTIME_DRIVERS_IN_PLACE_H
#define QCC_RUNTIME_DRIVERS_IN_PLACE_H

#include "runtime/drivers/job.h"

/* Fills a table for rows that are `pitch` bytes apart. */
static inline void rt_list_rows(const char **table, const char *first, int64_t pitch, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        table[i] = first + i * pitch;
}

/* Multiplies `tile.rows` rows, at least one. Meanwhile it prefetches `upcoming_bytes` from
 * `tile.upcoming` into the second-level cache. */
void rt_multiply_in_place(const rt_job *job, const rt_scheme *scheme, rt_tile tile,
                          int64_t upcoming_bytes);

#endif
