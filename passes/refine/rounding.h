/* Weights' codes, as the default qconfig chooses them: symmetric, with a scale for each output. */
#ifndef QCC_PASSES_REFINE_ROUNDING_H
#define QCC_PASSES_REFINE_ROUNDING_H

#include "passes/refine/refine.h"

typedef struct pass_rounded {
    rt_tensor *codes, *scales;
} pass_rounded;

/* Rounds each row of a weight to its nearest codes; then, if `taps` is above 1, balances each run
 * of that many. Returns false if an element is not finite. The weight may not be lazy. */
bool pass_round_rows(const ir_context *ctx, ir_arena *arena, const rt_tensor *weight, int64_t taps,
                     pass_rounded *out);

#endif
