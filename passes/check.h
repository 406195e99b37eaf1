/* Checking that passes keep a method's results, by interpreting it after each on the same inputs.
 */
#ifndef QCC_PASSES_CHECK_H
#define QCC_PASSES_CHECK_H

#include "passes/pass.h"

/* What a pass that changes rounding must keep of each float result, in dB. */
enum { PASS_LEAST_SQNR = 60 };

/* Runs `method` on `inputs`, and has pass_run check it from now on if it is given `options`. Each
 * step is a line in their log. The checker lasts as long as `arena`, and a context can have one. */
qcc_status pass_start_checking(ir_arena *arena, const ir_method *method, rt_tensor *const *inputs,
                               pass_options *options);
/* Goes on with another method, which is to have the same results. */
void pass_check_instead(pass_checker *c, const ir_method *method);

/* These fail with QCC_INTERNAL_ERROR if the results have changed more than they may. The first
 * ignores any other method than the checker's. The second is for a run that the caller made. */
qcc_status pass_check(pass_checker *c, const ir_method *method, const char *step,
                      pass_fidelity fidelity);
qcc_status pass_check_results(pass_checker *c, const char *step, rt_tensor *const *results);

/* Puts all attributes back as they are now when `arena` is freed. */
void pass_keep_state(ir_arena *arena, const ir_module *module);

#endif
