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
    int64_t size; /* Of an element: 1 or 4. */
} rt_transposition;

/* Uses the plan's transposer if there is a job, and its plan has one. */
void rt_transpose(const rt_job *job, rt_transposition t);

#endif
