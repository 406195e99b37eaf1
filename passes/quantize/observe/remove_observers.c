#include "passes/quantize/observe/observers.h"
#include "passes/rewrite.h"

static ir_value *bypass_observer(pass_rewriter *rw, ir_node *n)
{
    return pass_observer_of(n) ? ir_arg(n, 1) : NULL;
}

static qcc_status run(pass_context *pc)
{
    static const pass_rule rules[] = {{&ir_op_call_method, bypass_observer}, {0}};
    RT_TRY(pass_apply(pc, &(pass){.rules = rules}));
    return pass_prune.run(pc);
}

const pass pass_remove_observers = {
    .name = "remove-observers",
    .doc = "Removes any remaining observations, then prunes: observers and float weights that "
           "nothing reads any more are released.",
    .whole_method = true,
    .run = run,
};
