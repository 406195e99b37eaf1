/* Observers are ordinary submodules, written in ordinary ops, so they are printed, saved,
 * interpreted and compiled like any other. Each has three methods:
 *
 *   @forward(x)            takes note of x, and returns it
 *   @calculate_qparams()   returns a scale and a zero point: scalars, or one for each channel
 *   @reset()               forgets all that it has seen
 */
#ifndef QCC_PASSES_QUANTIZE_OBSERVERS_H
#define QCC_PASSES_QUANTIZE_OBSERVERS_H

#include "ir/module.h"
#include "ir/ops/quantize.h"

typedef struct pass_observer_spec {
    bool per_channel; /* Along axis 0, whose size must be fixed. */
    ir_qparams_rule rule;
    qcc_dtype dtype;
    bool reduce_range;
} pass_observer_spec;

/* Adds an observer to the module of `self`, and returns `x` as passed through it. */
ir_value *pass_observe_value(ir_builder *b, ir_value *self, ir_value *x,
                             const pass_observer_spec *spec);

/* The observer whose @forward the node calls, or NULL. */
ir_module *pass_observer_of(const ir_node *n);

/* Runs a method of an observer on the interpreter, for the sake of node `n`. */
qcc_status pass_call_observer(const ir_node *n, const char *name, ir_arena *arena, rt_tensor *arg,
                              rt_tensor **results, int result_count);

#endif
