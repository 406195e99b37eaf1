/* What an ONNX file says of itself and of its inputs and outputs, which an import leaves behind. */
#include "frontend/onnx/file/formats.h"
#include "frontend/onnx/file/schedule.h"
#include "frontend/onnx/import.h"
#include "frontend/onnx/labels.h"
#include "frontend/onnx/onnx.h"

#include <inttypes.h>
#include <string.h>

typedef struct describer {
    onnx_model *model;
    fe_listener listener;
} describer;

static void tell(const describer *d, const char *kind, const char *name, const char *value)
{
    d->listener.hear(d->listener.user, kind, name, value);
}

static void tell_number(const describer *d, const char *kind, const char *name, int64_t value)
{
    tell(d, kind, name, ir_format(d->model->arena, "%" PRId64, value));
}

static void tell_properties(const describer *d)
{
    const onnx_model *model = d->model;
    tell(d, "model", "producer_name", model->producer);
    tell(d, "model", "domain", model->domain);
    tell(d, "model", "description", model->description);
    tell_number(d, "model", "version", model->version);
    tell(d, "model", "graph_name", model->graph->name);
    tell(d, "model", "graph_description", model->graph->description);
    for (int i = 0; i < model->metadata.count; i += 2)
        tell(d, "metadata", model->metadata.items[i], model->metadata.items[i + 1]);
}

static void tell_tensor(const describer *d, const char *kind, const onnx_port *port)
{
    ir_arena *arena = d->model->arena;
    tell(d, kind, port->name,
         port->element ? ir_format(arena, "tensor(%s)", onnx_element_name(arena, port->element))
                       : "");
    for (int axis = 0; axis < port->dimensions.count; axis++) {
        const onnx_dimension *dimension = &port->dimensions.items[axis];
        if (dimension->size >= 0)
            tell_number(d, "size", port->name, dimension->size);
        else
            tell(d, "symbol", port->name, dimension->symbol);
    }
}

/* The ZipMap whose result an output is, or NULL. */
static const onnx_node *zip_map_behind(const onnx_graph *graph, const char *name)
{
    const onnx_edge *edge = ir_name_find(&graph->edges, name);
    const onnx_node *node = edge ? edge->producer : NULL;
    while (node && strcmp(node->op_type, "Identity") == 0 && node->reads.count)
        node = ((const onnx_edge *)ir_name_find(&graph->edges, node->reads.items[0]))->producer;
    return node && strcmp(node->op_type, "ZipMap") == 0 ? node : NULL;
}

static void tell_labels(const describer *d, const char *name, const onnx_names *labels)
{
    for (int i = 0; labels && i < labels->count; i++)
        tell(d, "label", name, labels->items[i]);
}

static void tell_maps(const describer *d, const char *name, const onnx_node *zip_map)
{
    const onnx_attribute *texts = onnx_find_attribute(&zip_map->attributes, "classlabels_strings"),
                         *numbers = onnx_find_attribute(&zip_map->attributes, "classlabels_int64s");
    tell(d, "output", name,
         texts ? "seq(map(string,tensor(float)))" : "seq(map(int64,tensor(float)))");
    tell_labels(d, name, texts ? &texts->texts : NULL);
    for (int i = 0; !texts && numbers && i < numbers->integers.count; i++)
        tell_number(d, "label", name, numbers->integers.items[i]);
}

static void tell_ports(const describer *d)
{
    const onnx_graph *graph = d->model->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        const onnx_edge *edge = ir_name_find(&graph->edges, graph->inputs.items[i].name);
        if (!edge->initializer)
            tell_tensor(d, "input", &graph->inputs.items[i]);
    }
    ir_table labels = onnx_number_labels(d->model);
    for (int i = 0; i < graph->outputs.count; i++) {
        const onnx_port *output = &graph->outputs.items[i];
        const onnx_node *zip_map = zip_map_behind(graph, output->name);
        if (zip_map) {
            tell_maps(d, output->name, zip_map);
        } else {
            tell_tensor(d, "output", output);
            tell_labels(d, output->name, ir_name_find(&labels, output->name));
        }
    }
}

qcc_status fe_describe_onnx(ir_context *ctx, const char *path, const fe_chunk *contents,
                            fe_listener listener)
{
    onnx_model model;
    RT_TRY(onnx_open(ctx, path, contents, &model));
    RT_TRY(onnx_schedule(&model));
    tell_properties(&(describer){&model, listener});
    tell_ports(&(describer){&model, listener});
    return QCC_OK;
}
