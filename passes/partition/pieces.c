/* Pieces run in rounds: first the host nodes of a round, then its one region. Each node goes in the
 * earliest round that it can, so there are as many regions as the longest path through the graph
 * has stretches of compiled nodes, and no partition could have fewer. */
#include "passes/partition/pieces.h"

#include "ir/copy/outline.h"
#include "ir/infer.h"
#include "ir/ops/custom.h"

#include <limits.h>

typedef IR_LIST(ir_node *) node_list;

typedef struct note {
    int round;
    bool copied; /* The node is copied into each piece that reads it. */
    bool varies; /* With the inputs' values, or from run to run. */
} note;

typedef struct splitter {
    ir_arena *arena;
    ir_graph *graph;
    note *notes;       /* By node. */
    ir_table definers; /* From each symbol to a parameter in whose shape it stands alone. */
    pass_pieces pieces;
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

/* ---- One region ---- */

static bool is_copied(const ir_node *n, const void *data)
{
    return ((const splitter *)data)->notes[n->id].copied;
}

/* An input of the method is passed along for its shape. */
static void define_symbols(const splitter *s, ir_outliner *o, ir_table *defined, const ir_dim *dims,
                           int count)
{
    for (int i = 0; i < count; i++)
        for (ir_dim symbol; (symbol = ir_dim_unbound_symbol(dims[i], defined));) {
            const ir_value *param = ir_outline_input(o, ir_pointer_find(&s->definers, symbol));
            ir_bind_symbols(defined, ir_shape_of(param), ir_shape_of(param));
        }
}

static void define_symbols_of(const splitter *s, ir_outliner *o, ir_table *defined,
                              const ir_graph *graph)
{
    for (int i = 0; i < graph->params.count; i++)
        define_symbols(s, o, defined, ir_shape_of(graph->params.items[i])->dims,
                       ir_shape_of(graph->params.items[i])->rank);
    IR_EACH_NODE (n, graph) {
        for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
            define_symbols(s, o, defined, attr->dims, attr->dims ? attr->count : 0);
        if (n->body)
            define_symbols_of(s, o, defined, n->body);
    }
}

static qcc_status add_region(splitter *s, const node_list *nodes)
{
    ir_outliner o = ir_outliner_new(s->graph->ctx, s->arena, s->graph->ctx->arena);
    ir_table defined = {s->arena};
    o.body.loc = nodes->items[0]->loc;
    o.is_copied = is_copied;
    o.data = s;
    ir_outline_input(&o, s->graph->params.items[0]);
    RT_TRY(ir_outline(&o, nodes->items, nodes->count, false));
    for (int i = 0; i < o.body.graph->params.count; i++) {
        ir_value *param = o.body.graph->params.items[i];
        param->name = param->name ? param->name : "input";
        ir_bind_symbols(&defined, ir_shape_of(param), ir_shape_of(param));
    }
    define_symbols_of(s, &o, &defined, o.body.graph);
    IR_PUSH(s->arena, s->pieces,
            (pass_piece){NULL, o.body.graph, IR_VALUES(o.inputs), IR_VALUES(o.outputs)});
    return QCC_OK;
}

/* ---- All pieces ---- */

static qcc_status add_pieces(splitter *s, int rounds)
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
            IR_PUSH(s->arena, s->pieces, (pass_piece){hosted[round].items[i]});
        if (regions[round].count)
            RT_TRY(add_region(s, &regions[round]));
    }
    return QCC_OK;
}

static qcc_status copy_results_that_no_piece_makes(ir_node *last)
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

qcc_status pass_find_pieces(pass_context *pc, pass_pieces *out)
{
    RT_TRY(pass_apply(pc, &pass_inline_observers));
    /* Forwarding leaves one read of each attribute, in the first round and so before its write. */
    RT_TRY(pass_forward_stores.run(pc));
    ir_graph *graph = pc->method->graph;
    ir_remove_dead_nodes(graph);
    IR_EACH_NODE (n, graph)
        if (ir_has(n, IR_BINDS)) {
            ir_node_report(n, "'partition' cannot outline branches, loops or sizes from values");
            return QCC_UNSUPPORTED;
        }
    RT_TRY(copy_results_that_no_piece_makes(graph->last));

    splitter s = {pc->arena, graph, IR_ARRAY(pc->arena, note, graph->node_count), {pc->arena}};
    for (int i = graph->params.count - 1; i > 0; i--) {
        const ir_shape *shape = ir_shape_of(graph->params.items[i]);
        for (int axis = 0; axis < shape->rank; axis++)
            *ir_pointer_place(&s.definers, shape->dims[axis]) = graph->params.items[i];
    }
    ir_table written = ir_attributes_used_by(pc->arena, pc->method->owner, &ir_op_set_attr);
    IR_EACH_NODE (n, graph) /* The method may be a copy, which no module lists. */
        if (n->op == &ir_op_set_attr)
            *ir_pointer_place(&written, ir_attribute_of(n)) = n;
    RT_TRY(add_pieces(&s, assign_rounds(&s, &written)));
    *out = s.pieces;
    return QCC_OK;
}
