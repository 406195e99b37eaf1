#include "ir/graph.h"

#include "ir/interpreter/interpret.h"
#include "ir/lazy.h"

#include <assert.h>
#include <string.h>

ir_graph *ir_graph_new(ir_context *ctx, ir_arena *parent)
{
    ir_arena *arena = ir_arena_new(parent);
    ir_graph *graph = IR_NEW(arena, ir_graph);
    *graph = (ir_graph){ctx, arena, .node_limit = IR_MAX_NODES};
    return graph;
}

void ir_graph_free(ir_graph *graph)
{
    if (graph)
        ir_arena_free(graph->arena);
}

ir_value *ir_add_param(ir_graph *graph, const ir_type *type, const char *name)
{
    ir_value *value = IR_NEW(graph->arena, ir_value);
    *value = (ir_value){type, NULL, graph->params.count, graph->value_count++};
    value->name = ir_strdup(graph->arena, name);
    IR_PUSH(graph->arena, graph->params, value);
    return value;
}

ir_node *ir_next_nested(const ir_node *n, const ir_graph *outermost)
{
    if (n->regions[0])
        return n->regions[0]->first;
    for (; !n->next && n->graph != outermost; n = n->graph->owner) {
        const ir_graph *second = n->graph->owner->regions[1];
        if (second && second != n->graph)
            return second->first;
    }
    return n->next;
}

ir_values ir_args(ir_arena *arena, const ir_node *n)
{
    ir_value **items = IR_ARRAY(arena, ir_value *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++)
        items[i] = ir_arg(n, i);
    return (ir_values){n->arg_count, items};
}

const ir_attr *ir_attr_of(const ir_node *n, const char *name)
{
    int index = ir_attr_index(n->op, name);
    assert(index >= 0);
    return &n->attrs[index];
}

int64_t ir_int_attr(const ir_node *n, const char *name)
{
    return ir_attr_of(n, name)->integer;
}

ir_node *ir_producer(const ir_value *value, const ir_op *op)
{
    return value && value->node && value->node->op == op ? value->node : NULL;
}

rt_tensor *ir_peek_constant(const ir_value *value)
{
    const ir_node *n = ir_producer(value, &ir_op_constant);
    return n ? *n->constant : NULL;
}

rt_tensor *ir_constant_of(const ir_value *value)
{
    rt_tensor *tensor = ir_peek_constant(value);
    if (ir_is_lazy(tensor))
        ir_load_tensor(value->node->graph, tensor);
    return tensor;
}

bool ir_is_all(const ir_value *value, double number)
{
    const rt_tensor *tensor = ir_constant_of(value);
    if (!tensor)
        return false;
    for (int64_t i = 0; i < tensor->count; i++)
        if (rt_get_real(tensor, i) != number)
            return false;
    return tensor->count > 0;
}

ir_node *ir_only_user(const ir_value *value)
{
    IR_EACH_USE (use, value)
        if (use->user != value->uses->user)
            return NULL;
    return value->uses ? value->uses->user : NULL;
}

bool ir_is_used(const ir_node *n)
{
    for (int i = 0; i < n->results.count; i++)
        if (ir_result(n, i)->uses)
            return true;
    return false;
}

const char *ir_node_label(const ir_node *n)
{
    if (n->name)
        return n->name;
    return n->results.count && ir_result(n, 0)->name ? ir_result(n, 0)->name : n->op->name;
}

static void set_use(ir_use *use, ir_value *value)
{
    if (use->link) {
        *use->link = use->next;
        if (use->next)
            use->next->link = use->link;
    }
    *use = (ir_use){value, use->user};
    if (!value)
        return;
    use->link = &value->uses;
    use->next = value->uses;
    if (use->next)
        use->next->link = &use->next;
    value->uses = use;
}

void ir_set_arg(ir_node *n, int index, ir_value *value)
{
    set_use(&n->args[index], value);
}

void ir_set_args(ir_node *n, ir_values args)
{
    for (int i = 0; i < n->arg_count; i++)
        ir_set_arg(n, i, NULL);
    if (args.count > n->arg_count)
        n->args = IR_ARRAY(n->graph->arena, ir_use, args.count);
    n->arg_count = args.count;
    for (int i = 0; i < args.count; i++) {
        n->args[i].user = n;
        ir_set_arg(n, i, args.items[i]);
    }
}

void ir_replace_uses(ir_value *value, ir_value *by)
{
    assert(value != by && ir_same_storage(value->type, by->type));
    if (!by->name && by->node) /* `value` may be in a region that is freed sooner. */
        by->name = ir_strdup(by->node->graph->arena, value->name);
    ir_watcher *watcher = value->uses ? value->uses->user->graph->ctx->watcher : NULL;
    if (watcher)
        watcher->replaced(watcher, value, by);
    while (value->uses)
        set_use(value->uses, by);
}

void ir_insert_node(ir_graph *graph, ir_node *n, ir_node *before)
{
    n->graph = graph;
    n->next = before;
    n->previous = before ? before->previous : graph->last;
    *(n->previous ? &n->previous->next : &graph->first) = n;
    *(before ? &before->previous : &graph->last) = n;
    for (int i = 0; i < n->arg_count; i++)
        ir_set_arg(n, i, ir_arg(n, i));
}

void ir_remove_node(ir_node *n)
{
    assert(!ir_is_used(n));
    for (int i = 0; i < n->arg_count; i++)
        ir_set_arg(n, i, NULL);
    *(n->previous ? &n->previous->next : &n->graph->first) = n->next;
    *(n->next ? &n->next->previous : &n->graph->last) = n->previous;
    n->graph = NULL;
    if (n->constant)
        rt_tensor_assign(n->constant, NULL);
    ir_graph_free(n->body);
    n->body = NULL;
    for (int i = 0; i < IR_MAX_REGIONS; i++) {
        ir_graph_free(n->regions[i]);
        n->regions[i] = NULL;
    }
}

void ir_remove_dead_nodes(ir_graph *graph)
{
    IR_EACH_NODE_REVERSED (n, graph)
        if (!ir_has(n, IR_EFFECT) && !ir_is_used(n))
            ir_remove_node(n);
}
