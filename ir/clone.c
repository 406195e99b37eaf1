#include "ir/clone.h"

ir_cloner ir_cloner_new(ir_builder *b, ir_arena *scratch, const ir_graph *source,
                        const ir_table *bindings)
{
    b->graph->node_limit += source->node_count; /* A copy is no growth. */
    return (ir_cloner){b, scratch, IR_ARRAY(scratch, ir_value *, source->value_count), bindings};
}

void ir_clone_params(ir_cloner *c, const ir_graph *source)
{
    for (int i = 0; i < source->params.count; i++) {
        const ir_value *param = source->params.items[i];
        const ir_type *type = param->type;
        if (c->bindings)
            type = ir_type_substitute(source->ctx, type, c->bindings);
        c->copies[param->id] = ir_add_param(c->builder->graph, type, param->name);
    }
}

ir_values ir_cloned_args(const ir_cloner *c, const ir_node *n)
{
    ir_value **args = IR_ARRAY(c->scratch, ir_value *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++)
        args[i] = c->copies[ir_arg(n, i)->id];
    return (ir_values){n->arg_count, args};
}

void ir_map_values(ir_cloner *c, ir_values originals, ir_values values)
{
    for (int i = 0; i < originals.count; i++)
        c->copies[originals.items[i]->id] = values.items[i];
}

ir_node *ir_clone_node(ir_cloner *c, const ir_node *n)
{
    ir_node *copy = ir_build_like(c->builder, n, ir_cloned_args(c, n), c->bindings);
    if (copy)
        ir_map_values(c, IR_VALUES(n->results), IR_VALUES(copy->results));
    return copy;
}

qcc_status ir_clone_graph(const ir_graph *source, ir_arena *parent, const ir_table *bindings,
                          ir_graph **out)
{
    ir_builder b = {ir_graph_new(source->ctx, parent)};
    ir_arena *scratch = ir_arena_new(parent);
    ir_cloner c = ir_cloner_new(&b, scratch, source, bindings);
    ir_clone_params(&c, source);
    IR_EACH_NODE (n, source)
        ir_clone_node(&c, n);
    ir_arena_free(scratch);
    *out = b.graph;
    return b.status;
}
