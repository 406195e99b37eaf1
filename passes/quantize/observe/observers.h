/* Observers are ordinary submodules, written in ordinary ops, so they are printed, saved,
 * interpreted and compiled like any other. Each has three methods:
 *
 *   @forward(x)            takes note of x, and returns it
 *   @calculate_qparams()   returns a scale and a zero point: scalars, or one for each channel
 *   @reset()               forgets all that it has seen
 */
#ifndef QCC_PASSES_QUANTIZE_OBSERVE_OBSERVERS_H
#define QCC_PASSES_QUANTIZE_OBSERVE_OBSERVERS_H

#include "ir/module.h"
#include "passes/quantize/affine.h"
#include "passes/quantize/qconfig.h"
#include "runtime/statistics.h"

typedef struct pass_observer_spec {
    pass_observer_kind kind;
    /* A weight is symmetric i8, has a MinMax observer, and must be finite. An activation is affine
     * u8, and its infinities are ignored. */
    bool is_weight;
    bool per_channel; /* For a weight. */
    int axis;         /* Of the channels. Its size must be fixed. */
    bool reduce_range;
    bool summarize; /* Each channel of an activation too, if their number is fixed. */
    float scale;    /* For PASS_FIXED. */
    int zero_point; /* For PASS_FIXED. */
} pass_observer_spec;

/* Adds an observer to the module of `self`, and returns `x` as passed through it. */
ir_value *pass_observe_value(ir_builder *b, ir_value *self, ir_value *x,
                             const pass_observer_spec *spec);

/* Quantizes a weight by the qparams that its observer calculated: along `axis`, unless they are
 * scalars. */
ir_value *pass_weight_codes(ir_builder *b, ir_value *weight, ir_value *scale, ir_value *zero_point,
                            int axis);

/* The observer whose @forward the node calls, or NULL. */
ir_module *pass_observer_of(const ir_node *n);

/* Removes a call of an observer's @forward. */
void pass_bypass_observer(ir_node *call);
/* Whether an activation's observer has seen no finite value. */
bool pass_saw_nothing(const ir_module *observer);

/* The axis along which an activation is summarized: 1 for an image, else the last. */
int pass_observed_axis(const ir_type *type);
/* The summary of the channels that the node has observed, as in runtime/statistics.h; or NULL. */
ir_attribute *pass_channels_of(const ir_node *n);
/* The qparams that an activation's observer has chosen. */
qcc_status pass_observed_qparams(const ir_node *call, ir_arena *arena, pass_affine *q);

/* Has an activation's observer choose a range that holds `needed`, and all that it held before.
 */
qcc_status pass_widen_range(const ir_node *call, rt_range needed, ir_arena *arena);

/* Whether `x` is observed, or has the qparams of a value that is. */
bool pass_is_observed(const ir_value *x);
/* A layer whose weight the node observes, or NULL. */
const ir_node *pass_layer_weighted_by(const ir_node *n);

/* Runs a method of an observer on the interpreter, for the sake of node `n`. */
qcc_status pass_call_observer(const ir_node *n, const char *name, ir_arena *arena, rt_tensor *arg,
                              rt_tensor **results, int result_count);

#endif
