/* Stages run in rounds: first the host nodes of a round, then its one region. Each node goes in the
 * earliest round that it can, so there are as many regions as the longest path through the graph
 * has stretches of compiled nodes, and no partition could have fewer. */
#include "passes/partition/stages.h"

#include "ir/clone.h"
#include "ir/infer.h"
#include "ir/ops/custom.h"

#include <limits.h>

typedef IR_LIST(ir_node *) node_list;

typedef struct note {
    int round;
    bool copied; /* Into each stage that reads it. */
    bool varies; /* With the inputs' values, or from run to run. */
} note;

typedef struct splitter {
    ir_arena *arena, *keep;
    ir_graph *graph;
    note *notes;       /* By node. */
    ir_table definers; /* From each symbol to a parameter in whose shape it stands alone. */
    pass_stages stages;
} splitter;

/* ---- Rounds ---- */

static int earliest_round(const splitter *s, const ir_node *n, const ir_node *producer)
{
    const note *made = &s->notes[producer->id];
    return made->round + (ir_is_on_host(n) && !ir_is_on_host(producer) && !made->copied);
}

static bool reads_fixed_member(const ir_node *n, const ir_table *written)
{
    if (n->op != &ir_op_get_attr)
        return false;
    const ir_attribute *attribute = ir_attribute_of(n);
    return !attribute || (attribute->slot->tensor && !ir_pointer_find(written, attribute));
}

static void place_early(splitter *s, const ir_node *n, const ir_table *written)
{
    note *own = &s->notes[n->id];
    own->copied = n->constant || reads_fixed_member(n, written);
    own->varies = ir_has(n, IR_STATEFUL | IR_EFFECT) && !own->copied;
    for (int i = 0; i < n->arg_count && !own->copied; i++) {
        const ir_node *producer = ir_arg(n, i)->node;
        own->varies |= !producer || s->notes[producer->id].varies;
        if (producer)
            own->round = (int)rt_max(own->round, earliest_round(s, n, producer));
    }
}

/* Work on weights alone joins its first reader, where it can still be folded. */
static void sink(splitter *s, const ir_node *n)
{
    int latest = INT_MAX;
    for (int i = 0; i < n->results.count; i++)
        IR_EACH_USE (use, ir_result(n, i))
            latest = (int)rt_min(latest, s->notes[use->user->id].round - ir_is_on_host(use->user));
    s->notes[n->id].round = latest;
}

/* Returns their number. A round may have no region. */
static int assign_rounds(splitter *s, const ir_table *written)
{
    int last = 0;
    IR_EACH_NODE (n, s->graph) {
        place_early(s, n, written);
        if (!ir_is_on_host(n) && n != s->graph->last)
            last = (int)rt_max(last, s->notes[n->id].round);
    }
    s->notes[s->graph->last->id].round = last;
    IR_EACH_NODE_REVERSED (n, s->graph)
        if (!s->notes[n->id].varies && !s->notes[n->id].copied)
            sink(s, n);
    return last + 2;
}

/* ---- One stage ---- */

typedef struct outliner {
    splitter *splitter;
    pass_stage stage;
    ir_builder builder;
    ir_table inner;   /* From an outer value to its stand-in, and from a member node to itself. */
    ir_table symbols; /* Those that the stage's parameters define. */
} outliner;

static ir_value *stand_in(outliner *o, ir_value *value);

static const ir_node *copy_node(outliner *o, const ir_node *n)
{
    ir_value **args = IR_ARRAY(o->inner.arena, ir_value *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++)
        args[i] = stand_in(o, ir_arg(n, i));
    const ir_node *copy = ir_build_like(&o->builder, n, (ir_values){n->arg_count, args}, NULL);
    for (int i = 0; i < n->results.count; i++)
        *ir_pointer_place(&o->inner, ir_result(n, i)) = ir_result(copy, i);
    return copy;
}

static ir_value *stand_in(outliner *o, ir_value *value)
{
    void **place = ir_pointer_place(&o->inner, value);
    if (*place || o->builder.status != QCC_OK)
        return *place;
    if (value->node && o->splitter->notes[value->node->id].copied)
        return ir_result(copy_node(o, value->node), 0);
    *place = ir_add_param(o->builder.graph, value->type, value->name ? value->name : "input");
    IR_PUSH(o->inner.arena, o->stage.args, value);
    ir_bind_symbols(&o->symbols, ir_shape_of(value), ir_shape_of(value));
    return *place;
}

/* An input of the method is passed along for its shape, which costs no copy. */
static void define_symbols(outliner *o, const ir_dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        for (ir_dim symbol; (symbol = ir_dim_unbound_symbol(dims[i], &o->symbols));)
            stand_in(o, ir_pointer_find(&o->splitter->definers, symbol));
}

static void define_symbols_of(outliner *o, const ir_graph *graph)
{
    for (int i = 0; i < graph->params.count; i++)
        define_symbols(o, ir_shape_of(graph->params.items[i])->dims,
                       ir_shape_of(graph->params.items[i])->rank);
    IR_EACH_NODE (n, graph) {
        for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
            define_symbols(o, attr->dims, attr->dims ? attr->count : 0);
        for (int i = 0; i < n->declared.count; i++)
            define_symbols(o, n->declared.items[i]->shape.dims, n->declared.items[i]->shape.rank);
        if (n->body)
            define_symbols_of(o, n->body);
    }
}

static bool leaves(const outliner *o, const ir_value *value)
{
    IR_EACH_USE (use, value)
        if (!ir_pointer_find(&o->inner, use->user))
            return true;
    return o->stage.host != NULL;
}

static qcc_status add_results(outliner *o, const node_list *nodes)
{
    IR_LIST(ir_value *) returned = {0};
    for (int i = 0; i < nodes->count; i++)
        for (int j = 0; j < nodes->items[i]->results.count; j++) {
            ir_value *value = ir_result(nodes->items[i], j);
            if (!leaves(o, value))
                continue;
            if (value->type->kind != IR_TENSOR) {
                ir_node_report(value->node, "a packed weight that a run makes or may change "
                                            "cannot pass to the host, or round a host node");
                return QCC_UNSUPPORTED;
            }
            IR_PUSH(o->inner.arena, o->stage.results, value);
            IR_PUSH(o->inner.arena, returned, stand_in(o, value));
        }
    ir_return(&o->builder, IR_VALUES(returned));
    return o->builder.status;
}

static qcc_status add_stage(splitter *s, const node_list *nodes)
{
    ir_graph *graph = ir_graph_new(s->graph->ctx, s->keep);
    const ir_node *first = nodes->items[0];
    outliner o = {s, {ir_is_on_host(first) ? first : NULL, graph}, {graph, .loc = first->loc}};
    o.inner = o.symbols = (ir_table){s->arena};
    const ir_value *self = s->graph->params.items[0];
    *ir_pointer_place(&o.inner, self) = ir_add_param(graph, self->type, self->name);
    for (int i = 0; i < nodes->count; i++)
        *ir_pointer_place(&o.inner, nodes->items[i]) = (void *)copy_node(&o, nodes->items[i]);
    RT_TRY(o.builder.status);
    RT_TRY(add_results(&o, nodes));
    define_symbols_of(&o, graph);
    IR_PUSH(s->arena, s->stages, o.stage);
    return QCC_OK;
}

/* ---- All stages ---- */

static qcc_status add_stages(splitter *s, int rounds)
{
    node_list *hosted = IR_ARRAY(s->arena, node_list, rounds);
    node_list *regions = IR_ARRAY(s->arena, node_list, rounds);
    for (ir_node *n = s->graph->first; n != s->graph->last; n = n->next) {
        node_list *list = (ir_is_on_host(n) ? hosted : regions) + s->notes[n->id].round;
        if (!s->notes[n->id].copied)
            IR_PUSH(s->arena, *list, n);
    }
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < hosted[round].count; i++)
            RT_TRY(add_stage(s, &(node_list){&hosted[round].items[i], 1}));
        if (regions[round].count)
            RT_TRY(add_stage(s, &regions[round]));
    }
    return QCC_OK;
}

static qcc_status copy_results_that_no_stage_makes(ir_node *last)
{
    ir_builder b = ir_builder_before(last);
    for (int i = 0; i < last->arg_count; i++) {
        const ir_node *producer = ir_arg(last, i)->node;
        if (producer && !producer->constant && producer->op != &ir_op_get_attr)
            continue;
        ir_value *copy = IR_BUILD(&b, copy, ir_arg(last, i));
        RT_TRY(b.status);
        ir_set_arg(last, i, copy);
    }
    return QCC_OK;
}

qcc_status pass_find_stages(pass_context *pc, ir_arena *arena, pass_stages *out)
{
    RT_TRY(pass_inline_observers.run(pc));
    /* The one read that this leaves of an attribute is in the first round, so before its write. */
    RT_TRY(pass_forward_stores.run(pc));
    ir_graph *graph = pc->method->graph;
    ir_remove_dead_nodes(graph);
    RT_TRY(copy_results_that_no_stage_makes(graph->last));

    splitter s = {
        pc->arena, arena, graph, IR_ARRAY(pc->arena, note, graph->node_count), {pc->arena}};
    for (int i = graph->params.count - 1; i > 0; i--) {
        const ir_shape *shape = ir_shape_of(graph->params.items[i]);
        for (int axis = 0; axis < shape->rank; axis++)
            *ir_pointer_place(&s.definers, shape->dims[axis]) = graph->params.items[i];
    }
    ir_table written = ir_attributes_used_by(pc->arena, pc->method->owner, &ir_op_set_attr);
    IR_EACH_NODE (n, graph) /* The method may be a copy, which no module lists. */
        if (n->op == &ir_op_set_attr)
            *ir_pointer_place(&written, ir_attribute_of(n)) = n;
    RT_TRY(add_stages(&s, assign_rounds(&s, &written)));
    *out = s.stages;
    return QCC_OK;
}
