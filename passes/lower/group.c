#include "passes/lower/group.h"

#include "ir/copy/outline.h"

bool pass_needs_kernel(const ir_node *n)
{
    return n->op->formula || n->op->routine || ir_has(n, IR_CONTRACTION);
}

/* The node that a group is named after. */
static const ir_node *principal(ir_node *const *nodes, int count)
{
    for (int i = 0; i < count; i++)
        if (ir_has(nodes[i], IR_CONTRACTION))
            return nodes[i];
    return nodes[0];
}

qcc_status pass_group(ir_node *const *nodes, int count)
{
    ir_graph *graph = nodes[0]->graph;
    ir_arena *arena = ir_arena_new(graph->arena);
    ir_outliner o = ir_outliner_new(graph->ctx, arena, graph->arena);
    RT_TRY(ir_outline(&o, nodes, count, nodes[0]->op->routine));
    const ir_node *model = principal(nodes, count);
    ir_builder b = {graph, nodes[count - 1], model->loc, model->name};
    const ir_node *fused =
        ir_build_group(&b, &ir_op_fused, o.body.graph, IR_VALUES(o.inputs), IR_NO_ATTRS);
    RT_TRY(b.status);
    ir_replace_outlined(&o, nodes, count, fused);
    ir_arena_free(arena);
    return QCC_OK;
}
