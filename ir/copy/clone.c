#include "ir/copy/clone.h"

#include "ir/region.h"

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

ir_values ir_splice(ir_builder *b, const ir_graph *source, ir_values params,
                    const ir_table *bindings)
{
    ir_cloner c = ir_cloner_new(b, ir_arena_new(b->graph->arena), source, bindings);
    ir_map_values(&c, IR_VALUES(source->params), params);
    for (const ir_node *n = source->first; n != source->last; n = n->next)
        ir_clone_node(&c, n);
    ir_values results = ir_cloned_args(&c, source->last);
    results.items = (ir_value **)ir_copy(b->graph->arena, (const void *)results.items,
                                         (size_t)results.count, sizeof(ir_value *));
    ir_arena_free(c.scratch);
    return results;
}

static ir_builder copy_region(const ir_builder *outer, const ir_graph *region, ir_values args,
                              const ir_table *bindings)
{
    const ir_node *owner = region->owner;
    ir_builder b = ir_begin_branch(outer);
    ir_value **params = IR_ARRAY(b.graph->arena, ir_value *, region->params.count);
    int own = region->params.count - (owner->arg_count - owner->first_capture);
    params[0] = outer->self ? outer->self : b.graph->params.items[0];
    for (int i = 1; i < own; i++) {
        const ir_value *param = region->params.items[i];
        const ir_type *type =
            bindings ? ir_type_substitute(region->ctx, param->type, bindings) : param->type;
        params[i] = ir_add_param(b.graph, type, param->name);
    }
    for (int i = own; i < region->params.count; i++)
        params[i] = args.items[owner->first_capture + i - own];
    b.self = outer->self;
    ir_values results = ir_splice(&b, region, (ir_values){region->params.count, params}, bindings);
    ir_build_like(&b, region->last, results, bindings);
    return b;
}

static ir_builder failing_branch(const ir_builder *outer, const ir_node *owner,
                                 const qcc_error *reason, const ir_table *bindings)
{
    ir_builder b = ir_begin_branch(outer);
    ir_graph *region = b.graph;
    ir_types types = {0};
    for (int i = 0; i < owner->declared.count; i++)
        IR_PUSH(region->arena, types,
                ir_type_substitute(region->ctx, owner->declared.items[i], bindings));
    ir_attr binds = ir_attr_assign(region->arena, ir_binds(owner), ir_binds(owner));
    for (int i = 0; i < binds.count; i++)
        ((ir_dim *)binds.dims)[i] = ir_dim_substitute(region->ctx, binds.dims[i], bindings);
    b.loc = owner->loc;
    b.name = owner->name;
    ir_fail_branch(&b, ir_cause_of(region->arena, reason), types, &binds);
    return b;
}

ir_builder ir_clone_region(const ir_builder *outer, const ir_graph *region, ir_values args,
                           const ir_table *bindings)
{
    if (!bindings || region->owner->op != &ir_op_if)
        return copy_region(outer, region, args, bindings);
    ir_context *ctx = region->ctx;
    ir_arena *arena = ir_arena_new(outer->graph->arena);
    const qcc_error *reason = ir_divert_errors(ctx, arena);
    ir_builder b = copy_region(outer, region, args, bindings);
    if (b.status != QCC_OK) {
        ir_discard_region(b.graph);
        b = failing_branch(outer, region->owner, reason, bindings);
    }
    if (b.status != QCC_OK)
        ir_pass_on_error(reason);
    ir_arena_free(arena);
    return b;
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
