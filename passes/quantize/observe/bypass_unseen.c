#include "passes/pass.h"
#include "passes/quantize/observe/observers.h"

static bool observes_activation(const ir_node *n)
{
    return pass_observer_of(n) && !pass_layer_weighted_by(n);
}

static bool was_missed(const ir_graph *region)
{
    IR_EACH_NODE (n, region)
        if (observes_activation(n) && pass_saw_nothing(pass_observer_of(n)))
            return true;
    return false;
}

static qcc_status run(pass_context *pc)
{
    const ir_graph *graph = pc->method->graph;
    if (!graph->owner || !was_missed(graph))
        return QCC_OK;
    IR_EACH_NODE (n, graph) {
        const ir_node *layer = pass_layer_weighted_by(n);
        if (layer ? layer->op != &ir_op_linear : pass_observer_of(n) != NULL)
            pass_bypass_observer(n);
    }
    return QCC_OK;
}

const pass pass_bypass_unseen = {
    .name = "bypass-unseen",
    .doc = "In a branch or a loop that calibration never ran, leaves each `linear` to be quantized "
           "dynamically and the other layers in float.",
    .run = run,
};
