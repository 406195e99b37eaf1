#include "ir/copy/clone.h"

typedef struct copier {
    ir_arena *scratch;
    ir_table written; /* Attributes. */
    ir_table copies;  /* From each module and method to its copy. */
} copier;

static void copy_attribute(const copier *c, const ir_attribute *source, ir_module *owner)
{
    bool is_shared = ir_pointer_find(&c->written, source) != NULL;
    ir_attribute *copy = ir_add_attribute(owner, source->name, source->type,
                                          is_shared ? NULL : source->slot->tensor);
    copy->key = source->key;
    copy->slot->changed = source->slot->changed;
    if (is_shared) {
        void **holder = ir_slot_holder(owner->ctx->arena);
        *holder = copy->slot = rt_slot_retain(source->slot);
    }
}

/* All but the methods' graphs, which may refer to any member. */
static ir_module *copy_members(copier *c, const ir_module *source, ir_module *parent)
{
    ir_module *module = ir_module_new(source->ctx, parent, source->name);
    module->observer = source->observer;
    module->loc = source->loc;
    module->weights_file = source->weights_file;
    module->weights_id = source->weights_id;
    *ir_pointer_place(&c->copies, source) = module;
    for (int i = 0; i < source->attributes.count; i++)
        copy_attribute(c, source->attributes.items[i], module);
    for (int i = 0; i < source->modules.count; i++)
        copy_members(c, source->modules.items[i], module);
    for (int i = 0; i < source->methods.count; i++) {
        const ir_method *method = source->methods.items[i];
        ir_method *copy = ir_add_method(module, method->name);
        copy->loc = method->loc;
        for (int r = 0; r < method->result_names.count; r++)
            IR_PUSH(module->ctx->arena, copy->result_names,
                    ir_strdup(module->ctx->arena, method->result_names.items[r]));
        *ir_pointer_place(&c->copies, method) = copy;
    }
    return module;
}

/* Callees come first, since a call takes its types from them. Calls nest to a verified depth. */
static qcc_status copy_graph(copier *c, const ir_method *method)
{
    const ir_graph *source = method->graph;
    ir_builder b = {((ir_method *)ir_pointer_find(&c->copies, method))->graph};
    if (b.graph->last)
        return QCC_OK;
    IR_EACH_NESTED_NODE (n, source)
        if (n->op == &ir_op_call_method)
            RT_TRY(copy_graph(c, ir_callee_of(n)));
    ir_cloner cloner = ir_cloner_new(&b, c->scratch, source, NULL);
    cloner.copies[source->params.items[0]->id] = b.graph->params.items[0];
    for (int i = 1; i < source->params.count; i++) {
        const ir_value *param = source->params.items[i];
        const ir_type *type = param->type;
        if (type->kind == IR_MODULE)
            type = ir_module_type(source->ctx, ir_pointer_find(&c->copies, type->module));
        cloner.copies[param->id] = ir_add_param(b.graph, type, param->name);
    }
    IR_EACH_NODE (n, source)
        ir_clone_node(&cloner, n);
    return b.status;
}

qcc_status ir_clone_module(ir_module *source, ir_arena *scratch, ir_module **out)
{
    copier c = {scratch, ir_attributes_used_by(scratch, source, &ir_op_set_attr), {scratch}};
    *out = copy_members(&c, source, NULL);
    ir_method_list methods = ir_all_methods(scratch, source);
    for (int i = 0; i < methods.count; i++)
        RT_TRY(copy_graph(&c, methods.items[i]));
    return QCC_OK;
}

/* Emptying allocates nothing, so that it can clean up after memory has run out. */
void ir_empty_module(ir_module *module)
{
    for (int i = 0; i < module->modules.count; i++)
        ir_empty_module(module->modules.items[i]);
    for (int i = 0; i < module->methods.count; i++)
        ir_graph_free(module->methods.items[i]->graph);
    for (int i = 0; i < module->attributes.count; i++) {
        rt_slot *slot = module->attributes.items[i]->slot;
        if (slot->references == 1) /* No program or copy still reads the slot. */
            rt_tensor_assign(&slot->tensor, NULL);
    }
    module->attributes.count = module->modules.count = module->methods.count = 0;
    module->attribute_index = module->module_index = module->method_index =
        (ir_table){module->ctx->arena};
}
