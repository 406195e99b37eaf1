/* How closely arrays follow their float originals, summed over any number of runs. */
#ifndef QCC_PASSES_BUDGET_MATCH_H
#define QCC_PASSES_BUDGET_MATCH_H

#include "passes/budget/columns.h"

/* Whether the elements seen so far differ, and whether the rows along the first axis do. */
typedef struct pass_variety {
    bool has_started, elements_vary, rows_vary;
    double element;
    uint64_t row; /* A hash. */
} pass_variety;

/* All zeros is empty. Where both arrays hold the same infinity or a NaN, nothing is added. */
typedef struct pass_match {
    double signal, noise, product, power; /* Sums of x * x, (x - y) * (x - y), x * y and y * y. */
    int64_t count, differing;
    int64_t spoiled;         /* Elements that differ, and are not both finite. */
    int64_t runs, misshapen; /* The second gave two shapes. */
    pass_variety exact, found;
    /* The rest is filled in only for a model's outputs. */
    pass_columns last_axis, second_axis;
    int64_t rows, agreeing; /* Rows along the last axis; and rows whose argmax is float's. */
} pass_match;

int64_t pass_element_count(const qcc_array *array);
double pass_element_at(const qcc_array *array, int64_t index);
bool pass_have_same_shape(const qcc_array *a, const qcc_array *b);
/* The arrays have the same type. If their shapes differ, no element has a known partner, so both
 * count as noise in full. */
void pass_add_match(pass_match *match, const qcc_array *exact, const qcc_array *found);

/* The noise as a fraction of the signal; huge in place of infinite, so that it can be summed. */
double pass_noise(const pass_match *match);
/* pass_noise by column, on the worse axis; 0 if no column can be judged. See columns.h. */
double pass_column_noise(const pass_match *match);
bool pass_can_judge_columns(const pass_match *match);
/* The greater of the two noises, by which budgets and warnings judge an output. */
double pass_worst_noise(const pass_match *match);
double pass_decibels(double noise);
double pass_cosine(const pass_match *match);
bool pass_has_become_constant(const pass_match *match);

#endif
