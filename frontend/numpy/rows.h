/* Reading an array a few rows at a time. A row is what one index on axis 0 selects. */
#ifndef QCC_FRONTEND_NUMPY_ROWS_H
#define QCC_FRONTEND_NUMPY_ROWS_H

#include "frontend/numpy/array_file.h"

typedef struct fe_rows {
    fe_npy_header header;

    ir_arena *arena;
    const fe_array_file *file;
    const fe_array_entry *entry;
    ir_arena *stream; /* Owns the source. */
    fe_npy_source source;
    int64_t next;     /* The row at which the source stands. */
    rt_tensor *whole; /* Once read, if the rows are not stored one after another. */
} fe_rows;

/* Reads the header. `arena` must be freed no later than the file's. */
qcc_status fe_open_rows(ir_arena *arena, const fe_array_file *file, const fe_array_entry *entry,
                        fe_rows *out);
/* The rows of a copy of an array, which `file` only names. */
fe_rows fe_rows_of(ir_arena *arena, const fe_array_file *file, const qcc_array *array);
/* Gives `arena` the `count` rows from `first`: at least one, and all must exist. Nothing else stays
 * in memory, unless the array is in Fortran order. Going forward is cheap; going back starts over.
 */
qcc_status fe_read_rows(ir_arena *arena, fe_rows *rows, int64_t first, int64_t count,
                        rt_tensor **out);

#endif
