#include "ir/verify.h"

#include "ir/copy/clone.h"
#include "ir/infer.h"
#include "ir/inlined_size.h"
#include "ir/region.h"

typedef struct verifier {
    ir_arena *arena;
    ir_table symbols; /* The symbols that are defined at this point. */
    ir_table taken;   /* All that the method has defined so far, in any region. */
} verifier;

/* ---- Symbols ---- */

static qcc_status check_symbols(verifier *v, ir_context *ctx, ir_loc loc, const ir_dim *dims,
                                int count)
{
    for (int i = 0; i < count; i++) {
        ir_dim unbound = ir_dim_unbound_symbol(dims[i], &v->symbols);
        if (unbound && ir_pointer_find(&v->taken, unbound))
            return ir_fail(ctx, QCC_BAD_MODEL, loc,
                           "expected the dimension '%s' only after the node that binds it, and not "
                           "outside that node's region",
                           unbound->name);
        if (unbound)
            return ir_fail(ctx, QCC_BAD_MODEL, loc,
                           "expected the dimension '%s' to be the size of some input's axis",
                           unbound->name);
    }
    return QCC_OK;
}

static qcc_status check_type(verifier *v, const ir_node *n, const ir_type *type)
{
    return check_symbols(v, ir_ctx(n), n->loc, type->shape.dims, type->shape.rank);
}

static qcc_status check_attrs(verifier *v, const ir_node *n)
{
    for (int i = 0; i < ir_binds(n)->count; i++) {
        void **taken = ir_pointer_place(&v->taken, ir_binds(n)->dims[i]);
        if (*taken)
            return ir_invalid(n, "expected a new name in 'binds', but '%s' is defined already",
                              ir_binds(n)->dims[i]->name);
        *taken = v;
    }
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
        if (attr->dims && attr != ir_binds(n))
            RT_TRY(check_symbols(v, ir_ctx(n), n->loc, attr->dims, attr->count));
    if (n->op == &ir_op_return && n->graph->owner && ir_attr_of(n, "hidden")->count)
        return ir_invalid(n, "expected 'hidden' only at the end of a method");
    return QCC_OK;
}

/* Defines the symbols that a node binds, or undoes that. */
static void set_bound(verifier *v, const ir_node *n, ir_dim but, bool is_bound)
{
    for (int i = 0; i < ir_binds(n)->count; i++)
        if (ir_binds(n)->dims[i] != but)
            *ir_pointer_place(&v->symbols, ir_binds(n)->dims[i]) = is_bound ? v : NULL;
}

/* ---- Nodes ---- */

static qcc_status check_operands(const ir_cloner *c, const ir_node *n, const ir_value **defined)
{
    for (int i = 0; i < n->arg_count; i++) {
        const ir_value *arg = ir_arg(n, i);
        if (!arg || arg->id >= n->graph->value_count || defined[arg->id] != arg)
            return ir_invalid(n, "operand %d is not defined before it is used", i + 1);
        if (!n->args[i].link || *n->args[i].link != &n->args[i] || !c->copies[arg->id])
            return ir_invalid(n, "operand %d is missing from its value's uses", i + 1);
    }
    return QCC_OK;
}

/* A copy of the node has its types inferred afresh, and must come out the same. */
static qcc_status check_types(ir_cloner *c, const ir_node *n)
{
    const ir_node *copy = ir_clone_node(c, n);
    RT_TRY(c->builder->status);
    for (int i = 0; i < n->results.count; i++) {
        const ir_type *found = ir_result(n, i)->type, *expected = ir_result(copy, i)->type;
        if (!ir_same_storage(found, expected))
            return ir_invalid(n, "expected a result of type %s, found %s",
                              ir_type_text(ir_ctx(n), expected), ir_type_text(ir_ctx(n), found));
    }
    return QCC_OK;
}

static qcc_status check_graph(verifier *v, const ir_graph *graph, ir_loc loc);

static qcc_status check_region(verifier *v, const ir_node *n, const ir_graph *region)
{
    if (n->op == &ir_op_loop)
        set_bound(v, n, ir_turns_symbol(n), true);
    for (int i = 0; i < ir_carried_count(n); i++)
        RT_TRY(check_type(v, n, ir_param_for(region, i)->type));
    for (int i = n->first_capture; i < n->arg_count; i++)
        if (region->owner != n ||
            !ir_same_storage(ir_param_for(region, i)->type, ir_arg(n, i)->type))
            return ir_invalid(n, "operand %d does not match its region's parameter", i + 1);
    RT_TRY(check_graph(v, region, n->loc));
    IR_EACH_NODE (inner, region)
        set_bound(v, inner, NULL, false);
    return QCC_OK;
}

static qcc_status check_node(verifier *v, const ir_node *n)
{
    if (n->op == &ir_op_return && n != n->graph->last)
        return ir_invalid(n, "expected it only at the end of the body");
    RT_TRY(check_attrs(v, n));
    if (n->body)
        RT_TRY(check_graph(v, n->body, n->loc));
    for (int i = 0; i < ir_region_count(n); i++)
        RT_TRY(check_region(v, n, n->regions[i]));
    set_bound(v, n, NULL, true);
    for (int i = 0; (n->declared.count || n->regions[0]) && i < n->results.count; i++)
        RT_TRY(check_type(v, n, ir_result(n, i)->type));
    return QCC_OK;
}

static qcc_status check_graph(verifier *v, const ir_graph *graph, ir_loc loc)
{
    if (!graph->last || graph->last->op != &ir_op_return)
        return ir_fail(graph->ctx, QCC_BAD_MODEL, loc, "expected the body to end with 'return'");
    ir_builder b = {ir_graph_new(graph->ctx, v->arena)};
    ir_cloner c = ir_cloner_new(&b, b.graph->arena, graph, NULL);
    const ir_value **defined = IR_ARRAY(b.graph->arena, const ir_value *, graph->value_count);
    ir_clone_params(&c, graph);
    for (int i = 0; i < graph->params.count; i++)
        defined[graph->params.items[i]->id] = graph->params.items[i];
    IR_EACH_NODE (n, graph) {
        RT_TRY(check_operands(&c, n, defined));
        RT_TRY(check_node(v, n));
        RT_TRY(check_types(&c, n));
        for (int i = 0; i < n->results.count; i++)
            defined[ir_result(n, i)->id] = ir_result(n, i);
    }
    ir_graph_free(b.graph);
    return QCC_OK;
}

static qcc_status check_method(verifier *v, const ir_method *method)
{
    const ir_graph *graph = method->graph;
    for (int i = 1; i < graph->params.count; i++) {
        const ir_shape *shape = ir_shape_of(graph->params.items[i]);
        ir_bind_symbols(&v->symbols, shape, shape);
        ir_bind_symbols(&v->taken, shape, shape);
    }
    for (int i = 1; i < graph->params.count; i++) {
        const ir_shape *shape = ir_shape_of(graph->params.items[i]);
        RT_TRY(check_symbols(v, graph->ctx, method->loc, shape->dims, shape->rank));
    }
    return check_graph(v, graph, method->loc);
}

qcc_status ir_verify_method(const ir_method *method)
{
    ir_arena *arena = ir_arena_new(method->graph->ctx->arena);
    qcc_status status = check_method(&(verifier){arena, {arena}, {arena}}, method);
    ir_arena_free(arena);
    return status;
}

static qcc_status verify_methods(const ir_module *module)
{
    for (int i = 0; i < module->modules.count; i++)
        RT_TRY(verify_methods(module->modules.items[i]));
    for (int i = 0; i < module->methods.count; i++)
        RT_TRY(ir_verify_method(module->methods.items[i]));
    return QCC_OK;
}

qcc_status ir_verify_module(const ir_module *module)
{
    RT_TRY(verify_methods(module));
    return ir_check_inlined_sizes(module);
}
