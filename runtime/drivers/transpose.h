/* Swapping two axes of a tensor in memory, as between an image's planes and its pixels. */
#ifndef QCC_RUNTIME_DRIVERS_TRANSPOSE_H
#define QCC_RUNTIME_DRIVERS_TRANSPOSE_H

#include "runtime/drivers/job.h"

/* Element (row, column) goes from source[column][row] to target[row][column]. Sizes and pitches are
 * in bytes. */
typedef struct rt_transposition {
    const char *source;
    int64_t source_pitch;
    char *target;
    int64_t target_pitch;
    int64_t rows, columns;
    int64_t size; /* The bytes of an element: 1 or 4. */
    bool is_far;  /* Whether the matrices are too large for the second-level cache. */
} rt_transposition;

/* Transposes with the plan's generated transposer, if it has one. `job` may be NULL. */
void rt_transpose(const rt_job *job, rt_transposition t);

#endif
