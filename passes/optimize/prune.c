#include "passes/pass.h"

typedef struct pruner {
    ir_table needed; /* Attributes, modules and methods, by address. */
    ir_method_list pending;
} pruner;

/* Returns whether the member is newly needed. */
static bool need(pruner *p, void *member)
{
    void **place = ir_pointer_place(&p->needed, member);
    bool is_new = !*place;
    *place = member;
    return is_new;
}

static void need_method(pruner *p, ir_method *method)
{
    if (need(p, method))
        IR_PUSH(p->needed.arena, p->pending, method);
}

static void need_module(pruner *p, ir_module *module)
{
    /* Passes call an observer's other methods by name. */
    if (need(p, module) && module->observer)
        for (int i = 0; i < module->methods.count; i++)
            need_method(p, module->methods.items[i]);
}

static void need_members_of(pruner *p, const ir_node *n)
{
    if (n->op == &ir_op_call_method)
        need_method(p, ir_callee_of(n));
    else if (ir_attribute_of(n))
        need(p, ir_attribute_of(n));
    else
        need_module(p, ir_result(n, 0)->type->module);
}

static bool is_unneeded(const void *member, void *data)
{
    const pruner *p = data;
    return !ir_pointer_find(&p->needed, member);
}

static void prune(pruner *p, ir_module *module)
{
    for (int i = 0; i < module->modules.count; i++)
        prune(p, module->modules.items[i]);
    ir_remove_members(module, is_unneeded, p);
}

static qcc_status run(pass_context *pc)
{
    ir_module *root = ir_root_of(pc->method->owner);
    pruner p = {{pc->arena}};
    for (int i = 0; i < root->methods.count; i++)
        need_method(&p, root->methods.items[i]);
    while (p.pending.count) {
        const ir_method *method = p.pending.items[--p.pending.count];
        IR_EACH_NESTED_NODE (n, method->graph)
            if (ir_has(n, IR_STATEFUL))
                need_members_of(&p, n);
    }
    prune(&p, root);
    return QCC_OK;
}

const pass pass_prune = {
    .name = "prune",
    .doc = "Removes the attributes, submodules and methods that no method of the root reaches.",
    .whole_method = true,
    .run = run,
};
