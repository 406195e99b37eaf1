#include "passes/pass.h"
#include "passes/quantize/observers.h"

static qcc_status run(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    IR_EACH_NODE (n, graph)
        if (pass_layer_weighted_by(n)) {
            ir_replace_uses(ir_result(n, 0), ir_arg(n, 1));
            ir_remove_node(n);
        }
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
    .run = run,
};
