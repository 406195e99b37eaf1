#include "ir/copy/outline.h"

ir_outliner ir_outliner_new(ir_context *ctx, ir_arena *scratch, ir_arena *parent)
{
    return (ir_outliner){.body = {ir_graph_new(ctx, parent)}, .inner = {scratch}};
}

ir_value *ir_outline_input(ir_outliner *o, ir_value *value)
{
    ir_value *param = ir_add_param(o->body.graph, value->type, value->name);
    *ir_pointer_place(&o->inner, value) = param;
    IR_PUSH(o->inner.arena, o->inputs, value);
    return param;
}

static void copy_node(ir_outliner *o, const ir_node *n);

static ir_value *stand_in(ir_outliner *o, ir_value *value)
{
    void **place = ir_pointer_place(&o->inner, value);
    if (*place || o->body.status != QCC_OK)
        return *place;
    if (value->node && o->is_copied && o->is_copied(value->node, o->data))
        copy_node(o, value->node);
    else
        ir_outline_input(o, value);
    return *place;
}

static void copy_node(ir_outliner *o, const ir_node *n)
{
    ir_value **args = IR_ARRAY(o->inner.arena, ir_value *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++)
        args[i] = stand_in(o, ir_arg(n, i));
    const ir_node *copy = ir_build_like(&o->body, n, (ir_values){n->arg_count, args}, NULL);
    for (int i = 0; i < n->results.count; i++)
        *ir_pointer_place(&o->inner, ir_result(n, i)) = ir_result(copy, i);
}

static bool is_used_outside(const ir_outliner *o, const ir_value *value)
{
    IR_EACH_USE (use, value)
        if (!ir_pointer_find(&o->inner, use->user))
            return true;
    return false;
}

qcc_status ir_outline(ir_outliner *o, ir_node *const *nodes, int count, bool returns_all)
{
    IR_LIST(ir_value *) returned = {0};
    for (int i = 0; i < count; i++) {
        *ir_pointer_place(&o->inner, nodes[i]) = nodes[i];
        copy_node(o, nodes[i]);
    }
    for (int i = 0; i < count; i++)
        for (int j = 0; j < nodes[i]->results.count; j++) {
            ir_value *value = ir_result(nodes[i], j);
            if (returns_all || is_used_outside(o, value)) {
                IR_PUSH(o->inner.arena, o->outputs, value);
                IR_PUSH(o->inner.arena, returned, stand_in(o, value));
            }
        }
    ir_return(&o->body, IR_VALUES(returned));
    return o->body.status;
}

void ir_replace_outlined(const ir_outliner *o, ir_node *const *nodes, int count,
                         const ir_node *group)
{
    for (int i = 0; i < o->outputs.count; i++)
        ir_replace_uses(o->outputs.items[i], ir_result(group, i));
    for (int i = 0; i < count; i++) /* Inner nodes may now use the group's own results. */
        ir_set_args(nodes[i], IR_NO_ARGS);
    for (int i = 0; i < count; i++)
        ir_remove_node(nodes[i]);
}
