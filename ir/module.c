#include "ir/module.h"

#include "ir/op.h"

#include <assert.h>

ir_module *ir_module_new(ir_context *ctx, ir_module *parent, const char *name)
{
    ir_module *module = IR_NEW(ctx->arena, ir_module);
    *module = (ir_module){ctx, ir_strdup(ctx->arena, name), .parent = parent};
    module->attribute_index = module->module_index = module->method_index = (ir_table){ctx->arena};
    if (parent) {
        assert(!ir_has_member(parent, name));
        IR_PUSH(ctx->arena, parent->modules, module);
        *ir_name_place(&parent->module_index, name) = module;
    }
    return module;
}

ir_attribute *ir_add_attribute(ir_module *module, const char *name, const ir_type *type,
                               rt_tensor *tensor)
{
    assert(!ir_has_member(module, name));
    ir_arena *arena = module->ctx->arena;
    void **slot = ir_slot_holder(arena);
    *slot = ir_require(arena, rt_slot_new(ir_arena_allocator(arena), tensor));
    ir_attribute *attribute = IR_NEW(arena, ir_attribute);
    *attribute = (ir_attribute){ir_strdup(arena, name), module, type, *slot};
    IR_PUSH(arena, module->attributes, attribute);
    *ir_name_place(&module->attribute_index, name) = attribute;
    return attribute;
}

ir_method *ir_add_method(ir_module *module, const char *name)
{
    assert(!ir_has_member(module, name));
    ir_context *ctx = module->ctx;
    ir_method *method = IR_NEW(ctx->arena, ir_method);
    *method = (ir_method){ir_strdup(ctx->arena, name), module, .loc = module->loc};
    method->graph = ir_graph_new(ctx, ctx->arena);
    ir_add_param(method->graph, ir_module_type(ctx, module), "self");
    IR_PUSH(ctx->arena, module->methods, method);
    *ir_name_place(&module->method_index, name) = method;
    return method;
}

/* Keeps the members of `list` that are still in `index`. */
#define KEEP_INDEXED(list, index)                           \
    do {                                                    \
        int kept = 0;                                       \
        for (int i = 0; i < (list).count; i++)              \
            if (ir_name_find(index, (list).items[i]->name)) \
                (list).items[kept++] = (list).items[i];     \
        (list).count = kept;                                \
    } while (0)

void ir_remove_members(ir_module *module, bool (*doomed)(const void *member, void *data),
                       void *data)
{
    for (int i = 0; i < module->attributes.count; i++) {
        ir_attribute *attribute = module->attributes.items[i];
        if (!doomed(attribute, data))
            continue;
        *ir_name_place(&module->attribute_index, attribute->name) = NULL;
        if (attribute->slot->references == 1) /* No program still reads the slot. */
            rt_tensor_assign(&attribute->slot->tensor, NULL);
    }
    for (int i = 0; i < module->modules.count; i++)
        if (doomed(module->modules.items[i], data))
            *ir_name_place(&module->module_index, module->modules.items[i]->name) = NULL;
    for (int i = 0; i < module->methods.count; i++)
        if (doomed(module->methods.items[i], data))
            *ir_name_place(&module->method_index, module->methods.items[i]->name) = NULL;
    KEEP_INDEXED(module->attributes, &module->attribute_index);
    KEEP_INDEXED(module->modules, &module->module_index);
    KEEP_INDEXED(module->methods, &module->method_index);
}

ir_attribute *ir_find_attribute(const ir_module *module, const char *name)
{
    return ir_name_find(&module->attribute_index, name);
}

ir_module *ir_find_module(const ir_module *module, const char *name)
{
    return ir_name_find(&module->module_index, name);
}

ir_method *ir_find_method(const ir_module *module, const char *name)
{
    return ir_name_find(&module->method_index, name);
}

bool ir_has_member(const ir_module *module, const char *name)
{
    return ir_find_attribute(module, name) || ir_find_module(module, name) ||
           ir_find_method(module, name);
}

const char *ir_free_member_name(const ir_module *module, const char *stem)
{
    const char *name = stem;
    for (int suffix = 1; ir_has_member(module, name); suffix++)
        name = ir_format(module->ctx->arena, "%s_%d", stem, suffix);
    return name;
}

static void put_path(ir_text *text, const ir_module *module)
{
    if (module->parent->parent) {
        put_path(text, module->parent);
        ir_puts(text, ".");
    }
    ir_puts(text, module->name);
}

const char *ir_member_path(ir_arena *arena, const ir_module *module, const char *member)
{
    if (!module->parent)
        return ir_strdup(arena, member);
    ir_text path = {arena};
    put_path(&path, module);
    if (member)
        ir_printf(&path, ".%s", member);
    return ir_string(&path);
}

ir_module *ir_root_of(ir_module *module)
{
    while (module->parent)
        module = module->parent;
    return module;
}

ir_attribute *ir_attribute_of(const ir_node *n)
{
    return ir_find_attribute(ir_arg(n, 0)->type->module, ir_attr_of(n, "member")->text);
}

bool ir_releases_attribute(const ir_node *n)
{
    const ir_type *type = ir_arg(n, 1)->type;
    return ir_dim_is(ir_shape_count(n->graph->ctx, &type->shape), 0) &&
           !ir_same_storage(type, ir_attribute_of(n)->type);
}

ir_method *ir_callee_of(const ir_node *n)
{
    return ir_find_method(ir_arg(n, 0)->type->module, ir_attr_of(n, "member")->text);
}

const char *ir_result_name(ir_arena *arena, const ir_method *method, int index)
{
    if (method->result_names.count)
        return method->result_names.items[index];
    return method->graph->last->arg_count == 1 ? "output" : ir_format(arena, "output%d", index);
}

static void collect_methods(ir_arena *arena, const ir_module *module, ir_method_list *list)
{
    for (int i = 0; i < module->modules.count; i++)
        collect_methods(arena, module->modules.items[i], list);
    for (int i = 0; i < module->methods.count; i++)
        IR_PUSH(arena, *list, module->methods.items[i]);
}

ir_method_list ir_all_methods(ir_arena *arena, const ir_module *module)
{
    ir_method_list list = {0};
    collect_methods(arena, module, &list);
    return list;
}

ir_table ir_attributes_used_by(ir_arena *arena, ir_module *module, const ir_op *op)
{
    ir_table used = {arena};
    ir_method_list methods = ir_all_methods(arena, ir_root_of(module));
    for (int i = 0; i < methods.count; i++)
        IR_EACH_NESTED_NODE (n, methods.items[i]->graph)
            if (n->op == op && ir_attribute_of(n))
                *ir_pointer_place(&used, ir_attribute_of(n)) = n;
    return used;
}

void ir_bind_symbols(ir_table *bindings, const ir_shape *param, const ir_shape *arg)
{
    for (int i = 0; i < param->rank && i < arg->rank; i++)
        if (param->dims[i]->op == RT_SIZE_SYMBOL && !ir_pointer_find(bindings, param->dims[i]))
            *ir_pointer_place(bindings, param->dims[i]) = (void *)arg->dims[i];
}

ir_table ir_call_bindings(ir_arena *arena, const ir_method *callee, ir_values args)
{
    ir_table bindings = {arena};
    for (int i = 0; i < args.count; i++)
        ir_bind_symbols(&bindings, ir_shape_of(callee->graph->params.items[i]),
                        ir_shape_of(args.items[i]));
    return bindings;
}
