/* Methods that show what each rounding does. Each is added beside a surveyed method, and takes its
 * inputs first.
 *
 * With the probe and the injector, two programs give the effect of every layer alone: the first
 * finds the error that a layer makes on exact inputs, and the second carries it to the outputs.
 *
 * An error cannot be handed over like that if it arises in a branch or a loop, or has a shape that
 * depends on values. There the injector does the rounding itself, and an input switches it on. */
#ifndef QCC_PASSES_BUDGET_PROBES_H
#define QCC_PASSES_BUDGET_PROBES_H

#include "passes/budget/survey.h"

static inline bool pass_is_switched(const pass_site *site)
{
    return site->is_nested || site->is_late;
}

/* Where a site's values are among the probe's results. A nested site has none. */
typedef struct pass_taps {
    int error; /* A value, then the same as rounded: a layer's result, or another's operand. */
    int input; /* The operand, then the operand as rounded; -1 if left out. */
    int parts; /* The operands of a `cat` that is the site's origin. */
    int part_count;
} pass_taps;

/* Runs in float, and rounds at each site on the side. It returns the model's outputs, then what
 * `taps`, one for each site, describe. */
qcc_status pass_build_probe(const pass_survey *survey, bool with_inputs, ir_arena *arena,
                            pass_taps *taps, ir_method **out);
/* Runs in float, and takes one more input for each site: an error to add there; or if the site is
 * switched, a bool scalar that says whether to round. */
qcc_status pass_build_injector(const pass_survey *survey, ir_arena *arena, ir_method **out);
/* Returns the result of each node outside regions for which pass_is_layer holds, with or without
 * the rounding. */
qcc_status pass_build_trace(const pass_survey *survey, bool rounds, ir_arena *arena,
                            ir_method **out);

#endif
