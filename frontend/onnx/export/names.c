/* Runtimes want each node and each value to have a name of its own. Several nodes may come from one
 * layer: the one that does its main work takes its name, and the others add their operator. */
#include "frontend/onnx/export/draft.h"

#include <string.h>

static void mark_outputs(const export_graph *graph)
{
    for (int i = 0; graph && i < graph->outputs.count; i++)
        graph->outputs.items[i].edge->is_needed = true;
}

static void mark_needed(export_draft *d)
{
    mark_outputs(d->graph);
    for (int i = d->nodes.count - 1; i >= 0; i--) {
        export_node *node = d->nodes.items[i];
        for (int j = 0; j < node->output_count; j++)
            node->is_needed |= node->outputs[j].is_needed;
        for (int j = 0; node->is_needed && j < node->inputs.count; j++)
            if (node->inputs.items[j])
                node->inputs.items[j]->is_needed = true;
        for (int j = 0; node->is_needed && j < IR_MAX_REGIONS; j++)
            mark_outputs(node->subgraphs[j]);
    }
}

/* `taken` holds, for each name, the last number that was tried after it. */
static const char *claim(ir_table *taken, const char *stem)
{
    const char *name = stem;
    for (int *last = ir_name_find(taken, stem); ir_name_find(taken, name);)
        name = ir_format(taken->arena, "%s_%d", stem, ++*last);
    *ir_name_place(taken, name) = IR_NEW(taken->arena, int);
    return name;
}

static bool is_product(const export_node *node)
{
    return strstr(node->op, "MatMul") || strncmp(node->op, "Conv", 4) == 0 ||
           strcmp(node->op, "Gemm") == 0;
}

static bool only_converts(const export_node *node)
{
    return strcmp(node->op, "QuantizeLinear") == 0 || strcmp(node->op, "DequantizeLinear") == 0;
}

static void name_nodes(export_draft *d)
{
    ir_table taken = {d->arena};
    export_node **first = d->nodes.items, **end = first + d->nodes.count;
    for (export_node **n = first; n < end; n++)
        if ((*n)->is_needed && is_product(*n))
            (*n)->name = claim(&taken, (*n)->layer);
    for (export_node **n = end; n > first; n--)
        if (n[-1]->is_needed && !only_converts(n[-1]) && !ir_name_find(&taken, n[-1]->layer))
            n[-1]->name = claim(&taken, n[-1]->layer);
    for (export_node **n = first; n < end; n++)
        if ((*n)->is_needed && !(*n)->name)
            (*n)->name = claim(&taken, ir_format(d->arena, "%s/%s", (*n)->layer, (*n)->op));
}

static void settle(ir_table *taken, export_edge *edge, const char *otherwise)
{
    if (!edge->is_settled)
        edge->name = claim(taken, edge->name && *edge->name ? edge->name : otherwise);
    edge->is_settled = true;
}

static void name_edges(export_draft *d)
{
    ir_table taken = {d->arena};
    for (int i = 0; i < d->graph->inputs.count; i++)
        claim(&taken, d->graph->inputs.items[i].edge->name);
    for (int i = 0; i < d->graph->outputs.count; i++)
        claim(&taken, d->graph->outputs.items[i].edge->name);
    for (int i = 0; i < d->initializers.count; i++)
        if (d->initializers.items[i]->is_needed)
            settle(&taken, d->initializers.items[i], "constant");
    for (int i = 0; i < d->nodes.count; i++) {
        export_node *node = d->nodes.items[i];
        for (int j = 0; node->is_needed && j < node->output_count; j++)
            settle(&taken, &node->outputs[j], ir_format(d->arena, "%s_output_%d", node->name, j));
        const export_graph *body = node->is_needed ? node->subgraphs[0] : NULL;
        for (int j = 0; body && j < body->inputs.count; j++)
            settle(&taken, body->inputs.items[j].edge, "carried");
    }
}

void export_settle(export_draft *d)
{
    mark_needed(d);
    if (d->nodes.count)
        name_nodes(d);
    name_edges(d);
}
