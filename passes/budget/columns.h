/* Noise judged column by column, each about its own mean.
 *
 * One ratio for a whole output is set by its largest values. In a detector's [boxes, 5] output,
 * coordinates near 600 would hide any error in a score near 0.5; so would an offset of 1000 hide
 * the error in a value that varies by 1. A column is all values at one index of one axis. */
#ifndef QCC_PASSES_BUDGET_COLUMNS_H
#define QCC_PASSES_BUDGET_COLUMNS_H

#include "ir/support/arena.h"

/* The columns along one axis, over any number of runs. All zeros is empty. */
typedef struct pass_columns {
    int64_t size;    /* Of the axis. */
    bool is_dropped; /* The size changed between runs, so an index has no fixed meaning. */
    struct pass_column *sums;
} pass_columns;

/* The arrays have the same type and shape. An `axis` of -1 makes all elements one column. */
void pass_add_columns(pass_columns *columns, ir_arena *arena, const qcc_array *exact,
                      const qcc_array *found, int axis);
/* The mean over columns of noise power / variance, from 0 to 1; NaN if no column can be judged. */
double pass_mean_column_noise(const pass_columns *columns);

#endif
