/* What each layer's rounding does, when it is the only one. */
#ifndef QCC_TOOLS_LIBQCC_ACCURACY_EFFECTS_H
#define QCC_TOOLS_LIBQCC_ACCURACY_EFFECTS_H

#include "runtime/statistics.h"
#include "tools/libqcc/accuracy/lab.h"

/* Multiply-adds for all the runs of a study together: some tens of seconds on one core. */
#define API_THOROUGH_SEARCH 1e12

/* The finite values that reach a site. */
typedef struct api_spread {
    rt_range seen;
    rt_range chosen; /* What the codes can express; empty if that varies from run to run. */
    float counts[RT_BINS];
    int64_t count, clipped;
    int64_t nonzero, erased; /* The second became zero. */
    float *part_sizes; /* The greatest magnitude in each operand of a `cat` before the site. */
} api_spread;

typedef struct api_effects {
    api_selection selection;
    pass_match *own;     /* By layer: its result, outside regions. */
    pass_match *alone;   /* By layer, then output. */
    api_spread *spreads; /* By site, if they were asked for; empty for a nested one. */
} api_effects;

/* Runs each of a few samples once for each layer. */
qcc_status api_find_effects(api_lab *lab, qcc_model *draft, const pass_survey *survey,
                            double most_work, bool with_spreads, ir_arena *arena, api_effects *out);

bool api_changes_outputs(const api_lab *lab, const api_effects *effects, int layer);
/* The noise of an output, and of the worst one. */
double api_noise_alone(const api_lab *lab, const api_effects *effects, int layer, int output);
double api_worst_noise_alone(const api_lab *lab, const api_effects *effects, int layer);

#endif
