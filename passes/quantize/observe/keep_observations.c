#include "passes/pass.h"
#include "passes/quantize/observe/observers.h"

static qcc_status leave_weights_unobserved(pass_context *pc)
{
    IR_EACH_NODE (n, pc->method->graph)
        if (pass_layer_weighted_by(n))
            pass_bypass_observer(n);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    RT_TRY(pass_apply(pc, &(pass){.run = leave_weights_unobserved}));
    ir_builder b = {graph, .loc = graph->last->loc};
    ir_remove_node(graph->last);
    ir_return(&b, IR_NO_ARGS);
    pc->method->result_names.count = 0;
    ir_remove_dead_nodes(graph);
    return b.status;
}

const pass pass_keep_observations = {
    .name = "keep-observations",
    .doc = "Cuts a method down to what calibration needs: it returns nothing, and observes no "
           "weight.",
    .whole_method = true,
    .run = run,
};
