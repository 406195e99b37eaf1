#include "ir/copy/clone.h"
#include "ir/infer.h"
#include "ir/region.h"
#include "passes/pass.h"

typedef struct inliner {
    ir_builder builder;
    ir_arena *arena;
    bool observers_too;
} inliner;

static bool should_inline(const inliner *in, const ir_node *n)
{
    return n->op == &ir_op_call_method && (in->observers_too || !ir_callee_of(n)->owner->observer);
}

/* A layer is known by the path of its module, then by any name that it had there. */
static const char *layer_name(const ir_method *method, const ir_node *n)
{
    if (n->constant || method->owner->observer || !method->owner->parent)
        return n->name;
    return ir_member_path(method->graph->ctx->arena, method->owner, n->name);
}

static void name_layers(const ir_method *method, ir_node *copy)
{
    copy->name = layer_name(method, copy);
    for (int i = 0; i < ir_region_count(copy); i++)
        IR_EACH_NODE (inner, copy->regions[i])
            name_layers(method, inner);
}

/* Each call needs symbols of its own for those that the callee binds. */
static void rename_bound_symbols(const ir_graph *callee, ir_table *bindings)
{
    IR_EACH_NESTED_NODE (n, callee)
        for (int i = 0; i < ir_binds(n)->count; i++) {
            ir_dim symbol = ir_binds(n)->dims[i];
            *ir_pointer_place(bindings, symbol) = (void *)ir_dim_fresh(callee->ctx, symbol->name);
        }
}

static qcc_status inline_call(inliner *in, ir_cloner *caller, const ir_node *call);

/* Copies all of a method's nodes but its `return`. */
static qcc_status copy_body(inliner *in, ir_cloner *c, const ir_method *method)
{
    for (const ir_node *n = method->graph->first; n != method->graph->last; n = n->next) {
        if (should_inline(in, n)) {
            RT_TRY(inline_call(in, c, n));
            continue;
        }
        ir_node *copy = ir_clone_node(c, n);
        RT_TRY(in->builder.status);
        name_layers(method, copy);
    }
    return QCC_OK;
}

/* Gives a value the type that the other side of a call sees, which keeps the call's guards. */
static ir_value *pass_across(inliner *in, const ir_node *call, ir_value *value, const ir_type *type,
                             const ir_table *bindings)
{
    in->builder.loc = call->loc;
    if (bindings)
        type = ir_type_substitute(ir_ctx(call), type, bindings);
    return ir_expect_shape(&in->builder, value, type->shape);
}

static qcc_status inline_call(inliner *in, ir_cloner *caller, const ir_node *call)
{
    const ir_method *callee = ir_callee_of(call);
    ir_arena *arena = ir_arena_new(in->arena);
    ir_values args = ir_cloned_args(caller, call);
    ir_table bindings = ir_call_bindings(arena, callee, args);
    rename_bound_symbols(callee->graph, &bindings);
    ir_cloner c = ir_cloner_new(&in->builder, arena, callee->graph, &bindings);
    for (int i = 0; i < args.count; i++) {
        const ir_value *param = callee->graph->params.items[i];
        c.copies[param->id] = pass_across(in, call, args.items[i], param->type, &bindings);
    }
    RT_TRY(in->builder.status);
    ir_value *callers_self = in->builder.self;
    in->builder.self = args.items[0];
    RT_TRY(copy_body(in, &c, callee));
    in->builder.self = callers_self;
    ir_values results = ir_cloned_args(&c, callee->graph->last);
    for (int i = 0; i < results.count; i++) {
        const ir_value *old = ir_result(call, i);
        ir_value *value = pass_across(in, call, results.items[i], old->type, caller->bindings);
        RT_TRY(in->builder.status);
        if (value->node && old->name)
            value->name = ir_strdup(in->builder.graph->arena, old->name);
        caller->copies[old->id] = value;
    }
    ir_arena_free(arena);
    return QCC_OK;
}

static qcc_status inline_calls(pass_context *pc, bool observers_too)
{
    ir_graph *old = pc->method->graph;
    inliner in = {{ir_graph_new(pc->ctx, ir_arena_parent(old->arena))}, pc->arena, observers_too};
    ir_cloner c = ir_cloner_new(&in.builder, pc->arena, old, NULL);
    ir_clone_params(&c, old);
    qcc_status status = copy_body(&in, &c, pc->method);
    if (status != QCC_OK) {
        ir_graph_free(in.builder.graph);
        return status;
    }
    ir_clone_node(&c, old->last);
    pc->method->graph = in.builder.graph;
    ir_graph_free(old);
    return in.builder.status;
}

static qcc_status run_inline(pass_context *pc)
{
    return inline_calls(pc, false);
}

static qcc_status run_inline_observers(pass_context *pc)
{
    return inline_calls(pc, true);
}

const pass pass_inline = {
    .name = "inline",
    .doc = "Replaces calls by the callee's body, naming each node after its module. Calls to "
           "observers stay.",
    .is_public = true,
    .run = run_inline,
};

const pass pass_inline_observers = {
    .name = "inline-observers",
    .doc = "Like `inline`, for calls to observers too, so that they run as compiled code.",
    .run = run_inline_observers,
};
