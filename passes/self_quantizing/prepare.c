#include "passes/quantize/choose/known.h"
#include "passes/quantize/observe/observers.h"
#include "passes/self_quantizing/helpers.h"

static ir_attribute *new_weight(pass_context *pc, const ir_value *weight, rt_tensor *tensor)
{
    ir_module *root = pc->method->owner;
    const char *name = ir_format(pc->arena, "weight_%d", root->attributes.count);
    const ir_type *type = ir_type_of_tensor(pc->ctx, tensor);
    ir_attribute *attribute = ir_add_attribute(root, ir_free_member_name(root, name), type, tensor);
    attribute->key = weight->node->key;
    return attribute;
}

/* Only an attribute can be released. `moved` goes from each tensor to its new attribute. */
static qcc_status move_to_attribute(pass_context *pc, ir_node *call, ir_table *moved)
{
    const ir_value *weight = ir_arg(call, 1);
    rt_tensor *tensor;
    RT_TRY(pass_known_value(weight, pc->arena, &tensor));
    void **place = ir_pointer_place(moved, tensor);
    if (!*place)
        *place = new_weight(pc, weight, tensor);
    const ir_attribute *attribute = *place;
    ir_builder b = ir_builder_before(call);
    ir_value *read = ir_get_attr(&b, pass_reach_module(&b, attribute->owner), attribute->name);
    RT_TRY(b.status);
    ir_set_arg(call, 1, read);
    return QCC_OK;
}

static qcc_status observe_attributes(pass_context *pc)
{
    pass_options dynamic = *pc->options;
    dynamic.observe_activations = false;
    dynamic.only_linears = true;
    /* Inlining has made new nodes, among which to find the deciders. */
    const pass_qconfig_index *qconfigs =
        pass_index_qconfigs(pc->arena, &dynamic.qconfigs, pc->method->graph);
    RT_TRY(pass_apply(&(pass_context){pc->ctx, pc->method, pc->arena, &dynamic, qconfigs},
                      &pass_insert_observers));
    ir_table moved = {pc->arena};
    IR_EACH_NESTED_NODE (n, pc->method->graph)
        if (pass_observer_of(n) && !ir_producer(ir_arg(n, 1), &ir_op_get_attr))
            RT_TRY(move_to_attribute(pc, n, &moved));
    return pass_apply(pc, &pass_dce);
}

/* A branch or a loop may not run, so its weights are observed outside it too. */
static qcc_status observe_outside_regions(ir_graph *graph)
{
    ir_builder b = ir_builder_before(graph->last);
    IR_EACH_NESTED_NODE (n, graph) {
        if (n->graph == graph || !pass_observer_of(n))
            continue;
        const ir_attribute *weight = ir_attribute_of(ir_arg(n, 1)->node);
        ir_value *observer = pass_reach_module(&b, pass_observer_of(n));
        ir_value *read = ir_get_attr(&b, pass_reach_module(&b, weight->owner), weight->name);
        ir_build_like(&b, n, IR_ARGS(observer, read), NULL);
    }
    return b.status;
}

static qcc_status add_reset(const ir_method *method)
{
    ir_method *reset;
    RT_TRY(pass_add_helper(method, PASS_RESET, &reset));
    ir_builder b = {reset->graph, .loc = method->loc};
    IR_EACH_NESTED_NODE (n, method->graph)
        if (pass_observer_of(n))
            ir_build_node(&b, &ir_op_call_method,
                          IR_ARGS(pass_reach_module(&b, pass_observer_of(n))),
                          IR_ATTRS(IR_MEMBER("reset")));
    ir_return(&b, IR_NO_ARGS);
    return b.status;
}

static qcc_status check_unobserved(const ir_method *method)
{
    bool observed = pass_is_prepared(method);
    IR_EACH_NESTED_NODE (n, method->graph)
        observed |= pass_observer_of(n) != NULL;
    if (!observed)
        return QCC_OK;
    return rt_fail(method->owner->ctx->error, QCC_BAD_MODEL, method->loc.file,
                   "@%s is prepared for quantization already", method->name);
}

static qcc_status run(pass_context *pc)
{
    ir_method *method = pc->method, *observe;
    if (pass_served_by(method))
        return QCC_OK;
    RT_TRY(pass_apply(pc, &pass_inline));
    RT_TRY(check_unobserved(method));
    ir_remove_dead_nodes(method->graph);
    RT_TRY(observe_attributes(pc));
    RT_TRY(add_reset(method));
    RT_TRY(observe_outside_regions(method->graph));
    RT_TRY(pass_add_copy(method, method, PASS_OBSERVE, &observe));
    pass_drop_observations(method->graph);
    return pass_prune.run(pc);
}

const pass pass_prepare_on_device = {
    .name = "prepare-on-device",
    .doc = "Inlines a method M, makes its layers' weights attributes, and adds @observe_M, which "
           "passes them through observers, and @reset_observers_M.",
    .whole_method = true,
    .run = run,
};
