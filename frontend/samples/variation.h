/* Whether data varies at all. Ranges that were observed on a placeholder, such as zeros, fit that
 * placeholder perfectly and real data not at all, so no measure of accuracy would show the fault.
 */
#ifndef QCC_FRONTEND_SAMPLES_VARIATION_H
#define QCC_FRONTEND_SAMPLES_VARIATION_H

#include "ir/support/arena.h"

/* Start one as `(fe_variation){arena}`. */
typedef struct fe_variation {
    ir_arena *arena;
    bool varies;
    struct fe_first_values *inputs;
} fe_variation;

/* Every sample has the same inputs, in the same order. */
void fe_watch_sample(fe_variation *v, const qcc_array *inputs, size_t count);

/* One input that takes two values is enough, within a sample or between two: the others may be a
 * mask of ones, or a state of zeros. `place` names the data in the error. */
qcc_status fe_check_variation(const fe_variation *v, const char *place, qcc_error *error);

#endif
