#include "passes/quantize/fold/fold.h"

static qcc_status run(pass_context *pc)
{
    /* A layer is first offered to the quantize after it, and only then given a float result. */
    static const pass_rule to_codes[] = {
        {.include = pass_code_rules}, {.include = pass_requantizing_rules}, {0}};
    static const pass_rule to_floats[] = {
        {.include = pass_dynamic_layer_rules}, {.include = pass_static_layer_rules}, {0}};
    pass_folder folder = {pass_known_new(pc), {pc->arena}};
    RT_TRY(pass_rewrite(pc, pass_unsigning_rules, &folder));
    RT_TRY(pass_rewrite(pc, to_codes, &folder));
    return pass_rewrite(pc, to_floats, &folder);
}

const pass pass_fold_prepack = {
    .name = "fold-prepack",
    .doc = "Turns a layer on dequantized operands into an integer one, storing a dynamic layer's "
           "packed weight in the root, and runs the ops between layers on codes. Sums become "
           "exact, which changes rounding.",
    .fidelity = PASS_ROUNDS,
    .run = run,
};
