#include "passes/self_quantizing/helpers.h"

#include "ir/copy/clone.h"
#include "ir/region.h"
#include "passes/quantize/observe/observers.h"

#include <string.h>

static const char *const prefixes[PASS_HELPER_COUNT] = {
    [PASS_BUNDLED_INPUTS] = "bundled_inputs_",
    [PASS_RESET] = "reset_observers_",
    [PASS_OBSERVE] = "observe_",
    [PASS_QUANTIZE] = "quantize_",
    [PASS_QUANTIZED] = "quantized_",
};

static const char *helper_name(const ir_method *method, pass_helper helper)
{
    return ir_format(method->owner->ctx->arena, "%s%s", prefixes[helper], method->name);
}

ir_method *pass_helper_of(const ir_method *method, pass_helper helper)
{
    return ir_find_method(method->owner, helper_name(method, helper));
}

/* One name alone, such as @quantize_x beside @x, may be the model's own. */
static bool has_observers(const ir_method *method)
{
    return pass_helper_of(method, PASS_RESET) && pass_helper_of(method, PASS_OBSERVE);
}

ir_method *pass_served_by(const ir_method *method)
{
    for (int i = 0; i < PASS_HELPER_COUNT; i++) {
        size_t length = strlen(prefixes[i]);
        if (strncmp(method->name, prefixes[i], length) != 0)
            continue;
        ir_method *served = ir_find_method(method->owner, method->name + length);
        return served && (i == PASS_BUNDLED_INPUTS || has_observers(served)) ? served : NULL;
    }
    return NULL;
}

bool pass_is_prepared(const ir_method *method)
{
    return has_observers(method) && pass_helper_of(method, PASS_QUANTIZE) &&
           pass_helper_of(method, PASS_QUANTIZED);
}

/* ---- Adding and removing ---- */

qcc_status pass_add_helper(const ir_method *method, pass_helper helper, ir_method **out)
{
    const char *name = helper_name(method, helper);
    if (ir_has_member(method->owner, name))
        return rt_fail(method->owner->ctx->error, QCC_BAD_MODEL, method->loc.file,
                       "expected the name @%s to be free, but module @%s has it already", name,
                       method->owner->name);
    *out = ir_add_method(method->owner, name);
    (*out)->loc = method->loc;
    return QCC_OK;
}

qcc_status pass_add_copy(const ir_method *model, const ir_method *method, pass_helper helper,
                         ir_method **out)
{
    RT_TRY(pass_add_helper(method, helper, out));
    ir_arena *arena = method->owner->ctx->arena;
    for (int i = 0; i < model->result_names.count; i++)
        IR_PUSH(arena, (*out)->result_names, model->result_names.items[i]);
    ir_graph_free((*out)->graph);
    return ir_clone_graph(model->graph, arena, NULL, &(*out)->graph);
}

static bool is_same(const void *member, void *doomed)
{
    return member == doomed;
}

qcc_status pass_remove_helper(const ir_method *method, pass_helper helper)
{
    ir_module *root = method->owner;
    ir_method *doomed = pass_helper_of(method, helper);
    if (!doomed)
        return QCC_OK;
    for (int i = 0; i < root->methods.count; i++)
        IR_EACH_NESTED_NODE (n, root->methods.items[i]->graph)
            if (n->op == &ir_op_call_method && ir_callee_of(n) == doomed)
                return ir_fail(root->ctx, QCC_BAD_MODEL, n->loc,
                               "expected no call of @%s, which is about to be removed",
                               doomed->name);
    ir_remove_members(root, is_same, doomed);
    ir_graph_free(doomed->graph);
    return QCC_OK;
}

/* ---- Their nodes ---- */

ir_value *pass_reach_module(ir_builder *b, const ir_module *module)
{
    if (!module->parent)
        return b->graph->params.items[0];
    return ir_get_attr(b, pass_reach_module(b, module->parent), module->name);
}

void pass_drop_observations(ir_graph *graph)
{
    IR_EACH_NODE (n, graph) {
        for (int i = 0; i < ir_region_count(n); i++)
            pass_drop_observations(n->regions[i]);
        if (pass_observer_of(n))
            pass_bypass_observer(n);
    }
    ir_remove_dead_nodes(graph);
}

/* ---- The device-side call ---- */

void pass_observe_without_stores(const ir_method *method)
{
    const ir_graph *graph = pass_helper_of(method, PASS_OBSERVE)->graph;
    for (ir_node *n = graph->first, *next; n; n = next) {
        next = ir_next_nested(n, graph);
        if (n->op == &ir_op_set_attr)
            ir_remove_node(n);
    }
}

static bool drop_inputs(ir_graph *graph)
{
    for (int i = 1; i < graph->params.count; i++)
        IR_EACH_USE (use, graph->params.items[i])
            return false;
    graph->params.count = 1;
    return true;
}

bool pass_drop_helper_inputs(const ir_method *method)
{
    ir_method *observe = pass_helper_of(method, PASS_OBSERVE);
    ir_builder b = {observe->graph, .loc = observe->loc};
    IR_EACH_NODE_REVERSED (n, observe->graph)
        if (!ir_is_used(n) && !pass_observer_of(n))
            ir_remove_node(n);
    ir_return(&b, IR_NO_ARGS);
    observe->result_names.count = 0;
    return drop_inputs(observe->graph) && drop_inputs(pass_helper_of(method, PASS_QUANTIZE)->graph);
}

static bool same_signature(const ir_graph *a, const ir_graph *b)
{
    bool same = a->params.count == b->params.count && a->last->arg_count == b->last->arg_count;
    for (int i = 1; same && i < a->params.count; i++)
        same = ir_same_storage(a->params.items[i]->type, b->params.items[i]->type);
    for (int i = 0; same && i < a->last->arg_count; i++)
        same = ir_same_storage(ir_arg(a->last, i)->type, ir_arg(b->last, i)->type);
    return same;
}

/* A saved module may have had dimensions fixed in the method alone. */
static qcc_status copy_to_fit(const ir_method *quantized, const ir_method *method, ir_graph **out)
{
    ir_context *ctx = method->owner->ctx;
    const ir_graph *from = quantized->graph, *to = method->graph;
    ir_table bindings = {ctx->arena};
    for (int i = 1; i < from->params.count && i < to->params.count; i++)
        ir_bind_symbols(&bindings, ir_shape_of(from->params.items[i]),
                        ir_shape_of(to->params.items[i]));
    RT_TRY(ir_clone_graph(from, ctx->arena, &bindings, out));
    if (same_signature(*out, to))
        return QCC_OK;
    return ir_fail(ctx, QCC_BAD_MODEL, quantized->loc,
                   "expected @%s to take and return the same types as @%s", quantized->name,
                   method->name);
}

static bool calls(const ir_graph *graph, const ir_module *module)
{
    IR_EACH_NESTED_NODE (n, graph)
        if (n->op == &ir_op_call_method && ir_callee_of(n)->owner == module)
            return true;
    return false;
}

qcc_status pass_finish_on_device(ir_method *method, const pass_options *options)
{
    static const pass *const tidy[] = {&pass_prune, NULL};
    const ir_method *quantized = pass_helper_of(method, PASS_QUANTIZED);
    if (calls(quantized->graph, method->owner)) /* Renaming the helper could make it call itself. */
        return ir_fail(method->owner->ctx, QCC_BAD_MODEL, quantized->loc,
                       "expected @%s to call no other method of the root", quantized->name);
    ir_graph *graph;
    RT_TRY(copy_to_fit(quantized, method, &graph));
    ir_graph_free(method->graph);
    method->graph = graph;
    for (pass_helper helper = PASS_RESET; helper < PASS_HELPER_COUNT; helper++)
        RT_TRY(pass_remove_helper(method, helper));
    return pass_run(tidy, method, options);
}
