#include "passes/lower/outline.h"

bool pass_needs_kernel(const ir_node *n)
{
    return n->op->formula || n->op->routine || ir_has(n, IR_CONTRACTION);
}

typedef struct outliner {
    ir_arena *arena;
    ir_builder body;
    ir_table inner; /* From an outer value to its stand-in, and from a member node to itself. */
    IR_LIST(ir_value *) inputs, outputs, returned;
} outliner;

static ir_value *stand_in(outliner *o, ir_value *value)
{
    void **place = ir_pointer_place(&o->inner, value);
    if (!*place) {
        *place = ir_add_param(o->body.graph, value->type, value->name);
        IR_PUSH(o->arena, o->inputs, value);
    }
    return *place;
}

static bool is_used_outside(const outliner *o, const ir_value *value)
{
    IR_EACH_USE (use, value)
        if (!ir_pointer_find(&o->inner, use->user))
            return true;
    return false;
}

static qcc_status move_inside(outliner *o, const ir_node *n)
{
    ir_value *args[IR_MAX_OPERANDS];
    for (int i = 0; i < n->arg_count; i++)
        args[i] = stand_in(o, ir_arg(n, i));
    ir_node *copy = ir_build_like(&o->body, n, (ir_values){n->arg_count, args}, NULL);
    RT_TRY(o->body.status);
    for (int i = 0; i < n->results.count; i++) {
        *ir_pointer_place(&o->inner, ir_result(n, i)) = ir_result(copy, i);
        if (n->op->routine || is_used_outside(o, ir_result(n, i))) {
            IR_PUSH(o->arena, o->outputs, ir_result(n, i));
            IR_PUSH(o->arena, o->returned, ir_result(copy, i));
        }
    }
    return QCC_OK;
}

/* The node that a group is named after. */
static const ir_node *principal(ir_node *const *nodes, int count)
{
    for (int i = 0; i < count; i++)
        if (ir_has(nodes[i], IR_CONTRACTION))
            return nodes[i];
    return nodes[0];
}

qcc_status pass_outline(ir_node *const *nodes, int count)
{
    ir_graph *graph = nodes[0]->graph;
    ir_arena *arena = ir_arena_new(graph->arena);
    outliner o = {arena, {ir_graph_new(graph->ctx, graph->arena)}, {arena}};
    for (int i = 0; i < count; i++)
        *ir_pointer_place(&o.inner, nodes[i]) = nodes[i];
    for (int i = 0; i < count; i++)
        RT_TRY(move_inside(&o, nodes[i]));
    ir_return(&o.body, IR_VALUES(o.returned));

    const ir_node *model = principal(nodes, count);
    ir_builder b = {graph, nodes[count - 1], model->loc, model->name};
    ir_node *fused =
        ir_build_group(&b, &ir_op_fused, o.body.graph, IR_VALUES(o.inputs), IR_NO_ATTRS);
    RT_TRY(b.status);
    for (int i = 0; i < o.outputs.count; i++)
        ir_replace_uses(o.outputs.items[i], ir_result(fused, i));
    for (int i = 0; i < count; i++) /* Those inside may now use the group's own results. */
        for (int j = 0; j < nodes[i]->arg_count; j++)
            ir_set_arg(nodes[i], j, NULL);
    for (int i = 0; i < count; i++)
        ir_remove_node(nodes[i]);
    ir_arena_free(arena);
    return QCC_OK;
}
