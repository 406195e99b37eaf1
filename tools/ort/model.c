#include "tools/ort/model.h"

#include <string.h>

/* ONNX's field numbers, and its numbers for the kinds of attribute. */
enum { MODEL_PRODUCER = 2, MODEL_GRAPH = 7, MODEL_OPSET = 8, OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { GRAPH_INNER_VALUE = 13 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5 };
enum { NODE_DOMAIN = 7 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_KIND = 20 };
enum { A_FLOAT = 1, AN_INT, A_STRING, A_TENSOR, A_GRAPH, FLOATS, INTS, STRINGS };

static OrtStatus *put_graph(ep_writer *w, int field, const OrtGraph *graph);

/* ---- Attributes ---- */

/* The field that holds an attribute's value happens to be numbered one above its kind. */
static int field_of(int kind)
{
    return kind + 1;
}

static int kind_of(OrtOpAttrType type)
{
    switch (type) {
    case ORT_OP_ATTR_FLOAT: return A_FLOAT;
    case ORT_OP_ATTR_INT: return AN_INT;
    case ORT_OP_ATTR_STRING: return A_STRING;
    case ORT_OP_ATTR_TENSOR: return A_TENSOR;
    case ORT_OP_ATTR_GRAPH: return A_GRAPH;
    case ORT_OP_ATTR_FLOATS: return FLOATS;
    case ORT_OP_ATTR_INTS: return INTS;
    case ORT_OP_ATTR_STRINGS: return STRINGS;
    default: return 0;
    }
}

/* The host lays a list of strings end to end, each with its NUL. */
static void put_items(ep_wire *wire, int kind, const void *items, size_t size)
{
    const char *text = items;
    int field = field_of(kind);
    if (kind == A_STRING)
        ep_put_bytes(wire, field, text, size);
    for (size_t at = 0; kind == STRINGS && at < size; at += strlen(text + at) + 1)
        ep_put_text(wire, field, text + at);
    for (size_t i = 0; (kind == A_FLOAT || kind == FLOATS) && i < size / sizeof(float); i++)
        ep_put_float(wire, field, ((const float *)items)[i]);
    for (size_t i = 0; (kind == AN_INT || kind == INTS) && i < size / sizeof(int64_t); i++)
        ep_put_integer(wire, field, ((const int64_t *)items)[i]);
}

static OrtStatus *put_plain_value(ep_writer *w, const OrtOpAttr *attribute, OrtOpAttrType type)
{
    size_t size = 0;
    char *items;
    /* With no room, this fails, but gives the size. */
    ort->ReleaseStatus(ort->ReadOpAttr(attribute, type, NULL, 0, &size));
    EP_NEW(w->scratch, items, size + 1);
    EP_TRY(ort->ReadOpAttr(attribute, type, items, size, &size));
    put_items(&w->wire, kind_of(type), items, size);
    return NULL;
}

static OrtStatus *put_tensor_value(ep_writer *w, const OrtOpAttr *attribute)
{
    OrtValue *tensor;
    EP_TRY(ort->OpAttr_GetTensorAttributeAsOrtValue(attribute, &tensor));
    OrtStatus *status = ep_put_tensor(w, field_of(A_TENSOR), tensor);
    ort->ReleaseValue(tensor);
    return status;
}

static OrtStatus *put_graph_value(ep_writer *w, const OrtNode *node, const char *name)
{
    size_t count;
    const OrtGraph **graphs;
    const char **names;
    EP_TRY(ort->Node_GetNumSubgraphs(node, &count));
    EP_NEW(w->scratch, graphs, count);
    EP_NEW(w->scratch, names, count);
    EP_TRY(ort->Node_GetSubgraphs(node, graphs, count, names));
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return put_graph(w, field_of(A_GRAPH), graphs[i]);
    return NULL;
}

/* Of an attribute of a kind that the host does not name, only the name is written. */
static OrtStatus *put_attribute(ep_writer *w, const OrtNode *node, const OrtOpAttr *attribute)
{
    const char *name;
    OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
    EP_TRY(ort->OpAttr_GetName(attribute, &name));
    ort->ReleaseStatus(ort->OpAttr_GetType(attribute, &type));
    size_t start = ep_begin(&w->wire, NODE_ATTRIBUTE);
    ep_put_text(&w->wire, ATTRIBUTE_NAME, name);
    ep_put_integer(&w->wire, ATTRIBUTE_KIND, kind_of(type));
    if (type == ORT_OP_ATTR_GRAPH)
        EP_TRY(put_graph_value(w, node, name));
    else if (type == ORT_OP_ATTR_TENSOR)
        EP_TRY(put_tensor_value(w, attribute));
    else if (kind_of(type))
        EP_TRY(put_plain_value(w, attribute, type));
    ep_end(&w->wire, start);
    return NULL;
}

static OrtStatus *put_attributes(ep_writer *w, const OrtNode *node)
{
    struct {
        const OrtOpAttr **items;
        size_t count;
    } attributes;
    EP_LIST(w->scratch, attributes, Node, Attributes, node);
    for (size_t i = 0; i < attributes.count; i++)
        if (attributes.items[i])
            EP_TRY(put_attribute(w, node, attributes.items[i]));
    return NULL;
}

/* ---- Nodes ---- */

static OrtStatus *put_names(ep_writer *w, int field, ep_values values)
{
    for (size_t i = 0; i < values.count; i++) {
        const char *name = "";
        if (values.items[i])
            EP_TRY(ort->GetValueInfoName(values.items[i], &name));
        ep_put_text(&w->wire, field, name);
    }
    return NULL;
}

static OrtStatus *put_declarations(ep_writer *w, int field, ep_values values)
{
    for (size_t i = 0; i < values.count; i++)
        if (values.items[i])
            EP_TRY(ep_put_declaration(w, field, values.items[i]));
    return NULL;
}

static OrtStatus *put_identity(ep_writer *w, const OrtNode *node)
{
    const char *name, *op, *domain;
    EP_TRY(ort->Node_GetName(node, &name));
    EP_TRY(ort->Node_GetOperatorType(node, &op));
    EP_TRY(ort->Node_GetDomain(node, &domain));
    ep_put_text(&w->wire, NODE_NAME, name);
    ep_put_text(&w->wire, NODE_OP, op);
    ep_put_text(&w->wire, NODE_DOMAIN, domain);
    return NULL;
}

static OrtStatus *put_node(ep_writer *w, const OrtNode *node)
{
    ep_values inputs, outputs;
    EP_LIST(w->scratch, inputs, Node, Inputs, node);
    EP_LIST(w->scratch, outputs, Node, Outputs, node);
    size_t start = ep_begin(&w->wire, GRAPH_NODE);
    EP_TRY(put_identity(w, node));
    EP_TRY(put_names(w, NODE_INPUT, inputs));
    EP_TRY(put_names(w, NODE_OUTPUT, outputs));
    EP_TRY(put_attributes(w, node));
    ep_end(&w->wire, start);
    return put_declarations(w, GRAPH_INNER_VALUE, outputs);
}

/* ---- Graphs ---- */

static OrtStatus *put_constants(ep_writer *w, const OrtGraph *graph)
{
    ep_values initializers;
    EP_LIST(w->scratch, initializers, Graph, Initializers, graph);
    for (size_t i = 0; i < initializers.count; i++) {
        bool is_constant;
        EP_TRY(ort->ValueInfo_IsConstantInitializer(initializers.items[i], &is_constant));
        if (is_constant)
            EP_TRY(ep_put_initializer(w, GRAPH_INITIALIZER, initializers.items[i]));
    }
    return NULL;
}

static OrtStatus *put_ports(ep_writer *w, const OrtGraph *graph)
{
    ep_values inputs, outputs;
    EP_LIST(w->scratch, inputs, Graph, Inputs, graph);
    EP_LIST(w->scratch, outputs, Graph, Outputs, graph);
    EP_TRY(put_declarations(w, GRAPH_INPUT, inputs));
    return put_declarations(w, GRAPH_OUTPUT, outputs);
}

static OrtStatus *put_graph(ep_writer *w, int field, const OrtGraph *graph)
{
    ep_nodes nodes;
    EP_LIST(w->scratch, nodes, Graph, Nodes, graph);
    size_t start = ep_begin(&w->wire, field);
    for (size_t i = 0; i < nodes.count; i++)
        EP_TRY(put_node(w, nodes.items[i]));
    EP_TRY(put_ports(w, graph));
    EP_TRY(put_constants(w, graph));
    ep_end(&w->wire, start);
    return NULL;
}

static OrtStatus *put_opsets(ep_writer *w, const OrtGraph *graph)
{
    size_t count;
    const char **domains;
    int64_t *versions;
    EP_TRY(ort->Graph_GetNumOperatorSets(graph, &count));
    EP_NEW(w->scratch, domains, count);
    EP_NEW(w->scratch, versions, count);
    EP_TRY(ort->Graph_GetOperatorSets(graph, domains, versions, count));
    for (size_t i = 0; i < count; i++) {
        size_t start = ep_begin(&w->wire, MODEL_OPSET);
        ep_put_text(&w->wire, OPSET_DOMAIN, domains[i]);
        ep_put_integer(&w->wire, OPSET_VERSION, versions[i]);
        ep_end(&w->wire, start);
    }
    return NULL;
}

/* qcc tells by the producer whether a model's inputs are the raw columns of a table. */
static OrtStatus *put_producer(ep_writer *w, const OrtGraph *graph)
{
    OrtAllocator *allocator;
    OrtModelMetadata *metadata;
    char *producer;
    EP_TRY(ort->GetAllocatorWithDefaultOptions(&allocator));
    EP_TRY(ort->Graph_GetModelMetadata(graph, &metadata));
    OrtStatus *status = ort->ModelMetadataGetProducerName(metadata, allocator, &producer);
    ort->ReleaseModelMetadata(metadata);
    EP_TRY(status);
    ep_put_text(&w->wire, MODEL_PRODUCER, producer);
    return ort->AllocatorFree(allocator, producer);
}

OrtStatus *ep_put_model(ep_writer *w, const OrtGraph *graph)
{
    EP_TRY(put_producer(w, graph));
    EP_TRY(put_opsets(w, graph));
    EP_TRY(put_graph(w, MODEL_GRAPH, graph));
    return w->wire.is_short_of_memory ? ep_fail(ORT_FAIL, "qcc: out of memory") : NULL;
}
