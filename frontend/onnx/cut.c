#include "frontend/onnx/cut.h"

#include "ir/ops/custom.h"

#include <string.h>

static ir_table defined_names(const onnx_model *model)
{
    onnx_graph *graph = model->graph;
    ir_table names = {model->arena};
    for (int i = 0; i < graph->inputs.count; i++)
        *ir_name_place(&names, graph->inputs.items[i].name) = graph;
    for (int i = 0; i < graph->initializers.count; i++)
        *ir_name_place(&names, graph->initializers.items[i]->name) = graph;
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.items[i]->outputs.count; j++)
            *ir_name_place(&names, graph->nodes.items[i]->outputs.items[j]) = graph;
    *ir_name_place(&names, "") = NULL;
    return names;
}

/* Viewers show a node's name more plainly than those of its values. */
static qcc_status report_unknown(const onnx_model *model, const char *name)
{
    const char *hint = "";
    for (int i = 0; i < model->graph->nodes.count; i++) {
        const onnx_node *node = model->graph->nodes.items[i];
        if (strcmp(node->name, name) == 0 && node->outputs.count)
            hint = ir_format(model->arena, "; the node of that name gives '%s'",
                             node->outputs.items[0]);
    }
    return ir_fail(model->ctx, QCC_BAD_USAGE, model->loc,
                   "'outputs' names '%s', but the main graph has no such value%s", name, hint);
}

/* Commas part the names, unless the whole text is one. */
static qcc_status add_outputs(onnx_model *model, const ir_table *defined, const char *text)
{
    size_t length = ir_name_find(defined, text) ? strlen(text) : strcspn(text, ",");
    for (;; text += length + 1, length = strcspn(text, ",")) {
        const char *name = ir_strndup(model->arena, text, length);
        if (!ir_name_find(defined, name))
            return report_unknown(model, name);
        IR_PUSH(model->arena, model->graph->outputs, (onnx_port){name});
        if (!text[length])
            return QCC_OK;
    }
}

qcc_status onnx_cut(onnx_model *model)
{
    ir_host *host = model->ctx->host;
    onnx_graph *graph = model->graph;
    if (!host || !host->outputs.count)
        return QCC_OK;
    host->has_cut = model->is_cut = true;
    for (int i = 0; i < graph->outputs.count; i++) /* The old outputs' declared types still hold. */
        IR_PUSH(model->arena, graph->inner_values, graph->outputs.items[i]);
    graph->outputs.count = 0;
    ir_table defined = defined_names(model);
    for (int i = 0; i < host->outputs.count; i++)
        RT_TRY(add_outputs(model, &defined, host->outputs.items[i]));
    return QCC_OK;
}

bool onnx_is_param(const onnx_model *model, const onnx_port *input)
{
    const onnx_edge *edge = ir_name_find(&model->graph->edges, input->name);
    return !edge->initializer && (edge->reader_count || !model->is_cut);
}
