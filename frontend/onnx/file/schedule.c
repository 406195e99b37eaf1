#include "frontend/onnx/file/schedule.h"

static qcc_status schedule_graph(onnx_model *model, onnx_graph *graph);

/* ---- Names ---- */

static onnx_edge *edge_for(onnx_graph *graph, const char *name)
{
    void **place = ir_name_place(&graph->edges, name);
    if (!*place) {
        onnx_edge edge = {.index = (int)graph->edges.count - 1};
        *place = ir_copy(graph->edges.arena, &edge, 1, sizeof edge);
    }
    return *place;
}

static qcc_status define(onnx_model *model, onnx_graph *graph, const char *name,
                         onnx_node *producer)
{
    if (ir_name_find(&graph->edges, name))
        return onnx_bad_model(model, "expected one definition of '%s', found two", name);
    edge_for(graph, name)->producer = producer;
    return QCC_OK;
}

static qcc_status define_names(onnx_model *model, onnx_graph *graph)
{
    graph->edges = (ir_table){model->arena};
    for (int i = 0; i < graph->inputs.count; i++) {
        if (!*graph->inputs.items[i].name)
            return onnx_bad_model(model, "expected input %d to have a name", i + 1);
        RT_TRY(define(model, graph, graph->inputs.items[i].name, NULL));
    }
    for (int i = 0; i < graph->outputs.count; i++)
        if (!*graph->outputs.items[i].name)
            return onnx_bad_model(model, "expected output %d to have a name", i + 1);
    for (int i = 0; i < graph->initializers.count; i++) {
        const onnx_tensor *tensor = graph->initializers.items[i];
        edge_for(graph, tensor->name)->initializer = tensor;
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        onnx_node *node = graph->nodes.items[i];
        for (int j = 0; j < node->outputs.count; j++)
            if (*node->outputs.items[j])
                RT_TRY(define(model, graph, node->outputs.items[j], node));
    }
    return QCC_OK;
}

static void note_declarations(onnx_graph *graph, const onnx_ports *ports)
{
    for (int i = 0; i < ports->count; i++) {
        onnx_edge *edge = ir_name_find(&graph->edges, ports->items[i].name);
        if (edge && (!edge->declaration || ports->items[i].has_shape))
            edge->declaration = &ports->items[i];
    }
}

static void capture_if_undefined(onnx_graph *graph, const char *name)
{
    if (!ir_name_find(&graph->edges, name))
        IR_PUSH(graph->edges.arena, graph->captures, name);
    edge_for(graph, name);
}

static void add_reads(onnx_graph *graph, onnx_node *node, const onnx_names *names)
{
    for (int i = 0; i < names->count; i++) {
        if (!*names->items[i])
            continue;
        IR_PUSH(graph->edges.arena, node->reads, names->items[i]);
        capture_if_undefined(graph, names->items[i]);
    }
}

static qcc_status find_reads(onnx_model *model, onnx_graph *graph, onnx_node *node)
{
    add_reads(graph, node, &node->inputs);
    for (int i = 0; i < node->attributes.count; i++) {
        onnx_graph *subgraph = node->attributes.items[i].graph;
        if (!subgraph)
            continue;
        RT_TRY(schedule_graph(model, subgraph));
        add_reads(graph, node, &subgraph->captures);
    }
    return QCC_OK;
}

/* ---- Order ---- */

typedef struct visit {
    onnx_node *node;
    int next_read;
} visit;

/* A depth-first search with a stack of its own, since chains may be long. */
typedef struct sorter {
    onnx_model *model;
    onnx_graph *graph;
    onnx_nodes sorted;
    IR_LIST(visit) path;
    ir_table begun, finished;
} sorter;

static qcc_status report_cycle(const sorter *s, const onnx_node *start)
{
    enum { MOST_SHOWN = 8 };
    ir_text text = {s->model->arena};
    for (int i = s->path.count - 1, shown = 0; s->path.items[i].node != start; i--, shown++)
        if (shown <= MOST_SHOWN)
            ir_printf(&text, shown < MOST_SHOWN ? " -> '%s'" : " -> ...",
                      s->path.items[i].node->name);
    return onnx_bad_model(s->model, "expected a graph with no cycle, found '%s'%s -> '%s'",
                          start->name, ir_string(&text), start->name);
}

static qcc_status enter(sorter *s, onnx_node *node)
{
    if (!node || ir_pointer_find(&s->finished, node))
        return QCC_OK;
    if (ir_pointer_find(&s->begun, node))
        return report_cycle(s, node);
    *ir_pointer_place(&s->begun, node) = node;
    IR_PUSH(s->begun.arena, s->path, (visit){node});
    return QCC_OK;
}

static qcc_status place_after_producers(sorter *s, onnx_node *node)
{
    RT_TRY(enter(s, node));
    while (s->path.count) {
        visit *top = &s->path.items[s->path.count - 1];
        if (top->next_read < top->node->reads.count) {
            RT_TRY(
                enter(s, edge_for(s->graph, top->node->reads.items[top->next_read++])->producer));
        } else {
            *ir_pointer_place(&s->finished, top->node) = top->node;
            IR_PUSH(s->model->arena, s->sorted, top->node);
            s->path.count--;
        }
    }
    return QCC_OK;
}

static qcc_status sort_nodes(onnx_model *model, onnx_graph *graph)
{
    ir_arena *arena = ir_arena_new(model->arena);
    sorter s = {model, graph, .begun = {arena}, .finished = {arena}};
    for (int i = 0; i < graph->nodes.count; i++)
        RT_TRY(place_after_producers(&s, graph->nodes.items[i]));
    graph->nodes = s.sorted;
    ir_arena_free(arena);
    return QCC_OK;
}

static void count_reader(onnx_graph *graph, const char *name)
{
    onnx_edge *edge = edge_for(graph, name);
    edge->reader_count++;
    if (edge->producer)
        edge->producer->is_needed = true;
}

static void count_readers(onnx_graph *graph)
{
    for (int i = 0; i < graph->outputs.count; i++)
        count_reader(graph, graph->outputs.items[i].name);
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const onnx_node *node = graph->nodes.items[i];
        for (int j = 0; node->is_needed && j < node->reads.count; j++)
            count_reader(graph, node->reads.items[j]);
    }
}

static qcc_status schedule_graph(onnx_model *model, onnx_graph *graph)
{
    RT_TRY(define_names(model, graph));
    note_declarations(graph, &graph->inner_values);
    note_declarations(graph, &graph->outputs);
    for (int i = 0; i < graph->nodes.count; i++)
        RT_TRY(find_reads(model, graph, graph->nodes.items[i]));
    for (int i = 0; i < graph->outputs.count; i++)
        capture_if_undefined(graph, graph->outputs.items[i].name);
    RT_TRY(sort_nodes(model, graph));
    count_readers(graph);
    return QCC_OK;
}

/* ---- The model ---- */

static qcc_status report_undefined(onnx_model *model, const onnx_graph *graph, const char *name)
{
    const onnx_edge *edge = ir_name_find(&graph->edges, name);
    for (int i = 0; i < graph->nodes.count; i++) {
        const onnx_node *node = graph->nodes.items[i];
        for (int j = 0; j < node->reads.count; j++)
            if (ir_name_find(&graph->edges, node->reads.items[j]) == edge)
                return onnx_bad_model(model, "%s in '%s' reads '%s', which nothing defines",
                                      node->op_type, node->name, name);
    }
    return onnx_bad_model(model, "nothing defines the output '%s'", name);
}

static qcc_status schedule_outermost(onnx_model *model, onnx_graph *graph)
{
    RT_TRY(schedule_graph(model, graph));
    return graph->captures.count ? report_undefined(model, graph, graph->captures.items[0])
                                 : QCC_OK;
}

qcc_status onnx_schedule(onnx_model *model)
{
    for (int i = 0; i < model->functions.count; i++)
        RT_TRY(schedule_outermost(model, &model->functions.items[i]->body));
    return schedule_outermost(model, model->graph);
}
