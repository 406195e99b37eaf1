/* How closely arrays follow their float originals, summed over any number of runs. */
#ifndef QCC_TOOLS_LIBQCC_ACCURACY_MATCH_H
#define QCC_TOOLS_LIBQCC_ACCURACY_MATCH_H

#include "tools/libqcc/accuracy/columns.h"

/* Whether all elements so far were the same, and all rows along the first axis. */
typedef struct api_variety {
    bool has_started, elements_vary, rows_vary;
    double element;
    uint64_t row; /* A hash. */
} api_variety;

/* All zeros is empty. Where both arrays hold the same infinity or a NaN, nothing is added. */
typedef struct api_match {
    double signal, noise, product, power; /* Sums of x * x, (x - y) * (x - y), x * y and y * y. */
    int64_t count, differing;
    int64_t spoiled;         /* Elements that differ, and are not both finite. */
    int64_t runs, misshapen; /* The second gave two shapes. */
    api_variety exact, found;
    /* Only api_add_output fills in the rest. */
    api_columns last_axis, second_axis;
    int64_t rows, agreeing; /* Rows along the last axis, and those whose greatest is float's. */
} api_match;

int64_t api_element_count(const qcc_array *array);
double api_element_at(const qcc_array *array, int64_t index);
bool api_have_same_shape(const qcc_array *a, const qcc_array *b);
/* The arrays have the same type. If their shapes differ, no element has a known partner, so both
 * count as noise in full. */
void api_add_match(api_match *match, const qcc_array *exact, const qcc_array *found);

/* The noise as a fraction of the signal; huge in place of infinite, so that it can be summed. */
double api_noise(const api_match *match);
/* The same by column, on the worse axis; 0 if no column can be judged. See columns.h. */
double api_column_noise(const api_match *match);
bool api_can_judge_columns(const api_match *match);
/* The greater of the two noises, by which budgets and warnings judge an output. */
double api_worst_noise(const api_match *match);
double api_decibels(double noise);
double api_cosine(const api_match *match);
bool api_has_become_constant(const api_match *match);

#endif
