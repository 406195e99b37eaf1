#include "passes/quantize/choose/deciders.h"

#include "ir/module.h"
#include "ir/region.h"

typedef IR_LIST(const ir_value *) value_list;

typedef struct tracer {
    ir_table nodes, seen;
    ir_table stored; /* From an attribute to a value_list of all that is written to it. */
    value_list pending;
    bool passes_layers;
} tracer;

static void follow(tracer *t, const ir_value *value)
{
    void **seen = ir_pointer_place(&t->seen, value);
    if (!*seen)
        IR_PUSH(t->seen.arena, t->pending, value);
    *seen = t;
}

static void follow_result(tracer *t, const ir_node *owner, int index)
{
    for (int i = 0; i < ir_region_count(owner); i++)
        follow(t, ir_arg(owner->regions[i]->last, index));
    if (index < ir_carried_count(owner))
        follow(t, ir_arg(owner, index));
}

/* `owners` gives the node for each parameter of a region. */
static void follow_param(tracer *t, const ir_value *param, const ir_table *owners)
{
    const ir_node *owner = ir_pointer_find(owners, param);
    if (!owner)
        return;
    int operand = param->index - ir_param_for(owner->regions[0], 0)->index;
    if (operand < ir_carried_count(owner))
        follow_result(t, owner, operand);
    else
        follow(t, ir_arg(owner, operand));
}

static void follow_stores(tracer *t, const ir_attribute *attribute)
{
    value_list *stored = ir_pointer_find(&t->stored, attribute);
    while (stored && stored->count)
        follow(t, stored->items[--stored->count]);
}

static void trace(tracer *t, const ir_table *owners)
{
    while (t->pending.count) {
        const ir_value *value = t->pending.items[--t->pending.count];
        const ir_node *n = value->node;
        if (!n) {
            follow_param(t, value, owners);
        } else if (n->regions[0]) {
            follow_result(t, n, value->index);
        } else if (n->op == &ir_op_get_attr) {
            follow_stores(t, ir_attribute_of(n));
        } else {
            *ir_pointer_place(&t->nodes, n) = t;
            for (int i = 0; i < n->arg_count && (t->passes_layers || n->op->role != IR_WEIGHTED);
                 i++)
                follow(t, ir_arg(n, i));
        }
    }
}

static void note_owner(ir_table *owners, ir_node *n)
{
    for (int r = 0; r < ir_region_count(n); r++)
        for (int i = n->op == &ir_op_if; i < n->arg_count; i++)
            *ir_pointer_place(owners, ir_param_for(n->regions[r], i)) = n;
}

static void note_store(ir_table *stored, const ir_node *n)
{
    void **place = ir_pointer_place(stored, ir_attribute_of(n));
    value_list *values = *place = *place ? *place : IR_NEW(stored->arena, value_list);
    IR_PUSH(stored->arena, *values, ir_arg(n, 1));
}

ir_table pass_find_deciders(ir_arena *arena, const ir_graph *graph)
{
    tracer t = {{arena}, {arena}, {arena}, .passes_layers = true};
    ir_table owners = {arena};
    IR_EACH_NESTED_NODE (n, graph) {
        note_owner(&owners, n);
        if (n->op == &ir_op_set_attr)
            note_store(&t.stored, n);
        if (n->op == &ir_op_if || n->op == &ir_op_bind_size)
            follow(&t, ir_arg(n, 0));
        if (n->op == &ir_op_loop && ir_int_attr(n, "while"))
            follow_result(&t, n, 0);
    }
    trace(&t, &owners);
    t.passes_layers = false;
    IR_EACH_NESTED_NODE (n, graph)
        for (int i = 0; n->op->routine && ir_has(n, IR_BINDS) && i < n->arg_count; i++)
            follow(&t, ir_arg(n, i));
    trace(&t, &owners);
    return t.nodes;
}
