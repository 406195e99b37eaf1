/* Each node gets a level, even for the host's and odd for qcc's, which is at least that of every
 * node that it reads. No path can then leave a level and come back, so each odd one is a region. */
#include "frontend/onnx/regions/division.h"

#include <limits.h>

enum { CALLER = 0 }; /* The level of the model's inputs. */

typedef struct divider {
    const onnx_graph *graph;
    onnx_verdicts *verdicts;
    int *levels;   /* By position. */
    int *ceilings; /* By position: the highest level that the node's readers allow it. */
} divider;

static const onnx_edge *edge_of(const divider *d, const char *name)
{
    return ir_name_find(&d->graph->edges, name);
}

static bool is_taken(const divider *d, const onnx_node *node)
{
    return node && !d->verdicts->nodes[node->position].reason;
}

static int level_of(const divider *d, const onnx_node *node)
{
    return node ? d->levels[node->position] : CALLER;
}

/* ---- Levels ---- */

static void place_early(divider *d)
{
    for (int i = 0; i < d->graph->nodes.count; i++) {
        const onnx_node *node = d->graph->nodes.items[i];
        int level = CALLER;
        for (int j = 0; j < node->reads.count; j++)
            level = (int)rt_max(level, level_of(d, edge_of(d, node->reads.items[j])->producer));
        d->levels[node->position] = level + (level % 2 != is_taken(d, node));
        d->ceilings[node->position] = INT_MAX;
    }
}

/* Shape arithmetic and constants move to their first readers, where they fold away. As a region's
 * inputs they would be data, unknown until a run. */
static void delay_light_nodes(divider *d)
{
    for (int i = d->graph->nodes.count - 1; i >= 0; i--) {
        const onnx_node *node = d->graph->nodes.items[i];
        int ceiling = d->ceilings[node->position];
        if (is_taken(d, node) && d->verdicts->nodes[node->position].is_light && ceiling != INT_MAX)
            d->levels[node->position] = ceiling - (ceiling % 2 == 0);
        for (int j = 0; j < node->reads.count; j++) {
            const onnx_node *producer = edge_of(d, node->reads.items[j])->producer;
            if (producer)
                d->ceilings[producer->position] =
                    (int)rt_min(d->ceilings[producer->position], level_of(d, node));
        }
    }
}

/* ---- Borders ---- */

/* Whether that changes anything. */
static bool give_to_host(divider *d, const onnx_node *node, const char *value)
{
    if (!is_taken(d, node))
        return false;
    d->verdicts->nodes[node->position].reason = ir_format(
        d->verdicts->arena, "'%s' has a type that cannot pass between qcc and the host", value);
    return true;
}

/* `reader` is NULL for the model's caller. */
static bool mend_border(divider *d, const char *name, const onnx_node *reader)
{
    const onnx_edge *edge = edge_of(d, name);
    const onnx_port *type = &d->verdicts->types[edge->index];
    const onnx_node *producer = edge->producer;
    bool is_inner = is_taken(d, producer) && is_taken(d, reader) &&
                    level_of(d, producer) == level_of(d, reader);
    if (edge->initializer || is_inner)
        return false;
    bool lost_producer = !type->element && give_to_host(d, producer, name);
    bool lost_reader = !type->has_shape && give_to_host(d, reader, name);
    return lost_producer || lost_reader;
}

/* Goes both ways, so that a chain of such values takes one call. */
static bool mend_borders(divider *d)
{
    bool has_changed = false;
    int count = d->graph->nodes.count;
    for (int i = 0; i < d->graph->outputs.count; i++)
        has_changed |= mend_border(d, d->graph->outputs.items[i].name, NULL);
    for (int i = 0; i < 2 * count; i++) {
        const onnx_node *node = d->graph->nodes.items[i < count ? i : 2 * count - 1 - i];
        for (int j = 0; j < node->reads.count; j++)
            has_changed |= mend_border(d, node->reads.items[j], node);
    }
    return has_changed;
}

/* ---- Regions ---- */

typedef struct collector {
    const divider *divider;
    onnx_part *parts; /* By half the level. */
    ir_table listed;  /* The ports that have been added: a list's address, and an edge's. */
} collector;

static void add_port(collector *c, onnx_ports *ports, const onnx_edge *edge)
{
    const onnx_verdicts *verdicts = c->divider->verdicts;
    const void *key[] = {ports, edge};
    void **entry = ir_table_place(&c->listed, (const void *)key, sizeof key);
    if (!*entry)
        IR_PUSH(verdicts->arena, *ports, verdicts->types[edge->index]);
    *entry = ports;
}

static void add_crossing(collector *c, const char *name, const onnx_node *reader)
{
    const divider *d = c->divider;
    const onnx_edge *edge = edge_of(d, name);
    int from = level_of(d, edge->producer), to = level_of(d, reader);
    if (edge->initializer || from == to)
        return;
    if (is_taken(d, edge->producer))
        add_port(c, &c->parts[from / 2].outputs, edge);
    if (is_taken(d, reader)) {
        add_port(c, &c->parts[to / 2].inputs, edge);
        c->parts[to / 2].reads_inner_values |= edge->producer != NULL;
    }
}

static onnx_division collect(const divider *d, ir_arena *scratch)
{
    int count = d->graph->nodes.count;
    collector c = {d, IR_ARRAY(scratch, onnx_part, count + 1), {scratch}};
    for (int i = 0; i < count; i++) {
        const onnx_node *node = d->graph->nodes.items[i];
        if (is_taken(d, node))
            IR_PUSH(d->verdicts->arena, c.parts[level_of(d, node) / 2].nodes, node->position);
        for (int j = 0; j < node->reads.count; j++)
            add_crossing(&c, node->reads.items[j], node);
    }
    for (int i = 0; i < d->graph->outputs.count; i++)
        add_crossing(&c, d->graph->outputs.items[i].name, NULL);
    onnx_division division = {.verdicts = d->verdicts->nodes, .node_count = count};
    for (int i = 0; i <= count; i++)
        if (c.parts[i].nodes.count)
            IR_PUSH(d->verdicts->arena, division.regions, c.parts[i]);
    return division;
}

onnx_division onnx_divide(const onnx_model *model, onnx_verdicts *verdicts)
{
    const onnx_nodes *nodes = &model->graph->nodes;
    divider d = {model->graph, verdicts, IR_ARRAY(model->arena, int, nodes->count),
                 IR_ARRAY(model->arena, int, nodes->count)};
    for (int i = 0; i < nodes->count; i++)
        if (!nodes->items[i]->is_needed)
            verdicts->nodes[nodes->items[i]->position].reason = "no output depends on it";
    do {
        place_early(&d);
        delay_light_nodes(&d);
    } while (mend_borders(&d));
    return collect(&d, model->arena);
}

void onnx_keep_region(onnx_model *model, const onnx_part *region)
{
    onnx_graph *graph = model->graph;
    onnx_nodes kept = {0};
    for (int i = 0; i < region->nodes.count; i++)
        IR_PUSH(model->arena, kept, graph->nodes.items[region->nodes.items[i]]);
    graph->nodes = kept;
    graph->inputs = region->inputs;
    graph->outputs = region->outputs;
}
