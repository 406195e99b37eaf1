/* The methods that serve another method of the root, M. They are known by their names:
 *
 *   @bundled_inputs_M()      returns example inputs
 *   @reset_observers_M()     makes the weights' observers forget
 *   @observe_M(inputs)       M, with each weight passed through its observer
 *   @quantize_M(inputs)      stores packed weights, and releases the float ones
 *   @quantized_M(inputs)     M on the packed weights
 */
#ifndef QCC_PASSES_SELF_QUANTIZING_HELPERS_H
#define QCC_PASSES_SELF_QUANTIZING_HELPERS_H

#include "passes/pass.h"

typedef enum pass_helper {
    PASS_BUNDLED_INPUTS,
    PASS_RESET,
    PASS_OBSERVE,
    PASS_QUANTIZE,
    PASS_QUANTIZED,
    PASS_HELPER_COUNT
} pass_helper;

/* NULL if the method has no such helper. */
ir_method *pass_helper_of(const ir_method *method, pass_helper helper);
/* The method that `method` is a helper of; or NULL. */
ir_method *pass_served_by(const ir_method *method);
/* Whether the method has the four helpers that quantize it. */
bool pass_is_prepared(const ir_method *method);

/* Adds a helper with no inputs and no nodes. Fails if its name is taken. */
qcc_status pass_add_helper(const ir_method *method, pass_helper helper, ir_method **out);
/* Adds a helper that is a copy of `model`. */
qcc_status pass_add_copy(const ir_method *model, const ir_method *method, pass_helper helper,
                         ir_method **out);
/* Removes a helper, if the method has it. Fails if another method calls it. */
qcc_status pass_remove_helper(const ir_method *method, pass_helper helper);

/* Reads a module at any depth, in a method of the root. */
ir_value *pass_reach_module(ir_builder *b, const ir_module *module);
/* Removes the calls to observers, and what is then dead. */
void pass_drop_observations(ir_graph *graph);

/* Keeps @observe_M from writing the model's own state, as a run of M would. */
void pass_observe_without_stores(const ir_method *method);
/* Cuts @observe_M down to its observers' calls, and takes the inputs from it and @quantize_M. Gives
 * false if either needs them. */
bool pass_drop_helper_inputs(const ir_method *method);

/* Once @quantize_M has run: makes @quantized_M the method M, and removes the other three. */
qcc_status pass_finish_on_device(ir_method *method, const pass_options *options);

#endif
