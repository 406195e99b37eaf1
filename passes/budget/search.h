/* Choosing the layers to keep in float. Noise is a power, as a fraction of the signal's. */
#ifndef QCC_PASSES_BUDGET_SEARCH_H
#define QCC_PASSES_BUDGET_SEARCH_H

#include "ir/support/table.h"

typedef struct pass_budget {
    int layer_count, output_count;
    double limit;        /* On the noise of each output. */
    const double *plain; /* By output: its noise with no layer in float. */
    const double *alone; /* By layer, then output: its noise with only that layer quantized. */
    const double *cost;  /* By layer: of keeping it in float. */
    /* Quantizes with the layers that `in_float` marks in float, runs the model, and gives each
     * output's noise. */
    qcc_status (*attempt)(void *user, const bool *in_float, double *noise);
    void *user;
} pass_budget;

/* Makes a few attempts, each with at least one layer quantized. The last attempt within the limit,
 * if there is one, is the cheapest. */
qcc_status pass_search_budget(const pass_budget *budget, ir_arena *arena);

#endif
