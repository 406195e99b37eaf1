/* A draft as protocol buffers. The weights are never copied: they are chunks of the file. */
#include "frontend/files/side_file.h"
#include "frontend/onnx/export/draft.h"
#include "frontend/onnx/file/formats.h"
#include "onnx.pb.h"

#include <pb_encode.h>
#include <string.h>

enum { LEAST_EXTERNAL = 1024, EXTERNAL_ALIGNMENT = 4096 };

/* ---- Fields ---- */

/* A field's tag, and the number that is its value or its length. */
static void put_head(ir_text *out, pb_wire_type_t type, uint32_t field, uint64_t number)
{
    pb_byte_t bytes[16];
    pb_ostream_t stream = pb_ostream_from_buffer(bytes, sizeof bytes);
    pb_encode_tag(&stream, type, field);
    if (type == PB_WT_32BIT)
        pb_encode_fixed32(&stream, &(uint32_t){(uint32_t)number});
    else
        pb_encode_varint(&stream, number);
    ir_write(out, bytes, stream.bytes_written);
}

static void put_integer(ir_text *out, uint32_t field, int64_t value)
{
    put_head(out, PB_WT_VARINT, field, (uint64_t)value);
}

static void put_float(ir_text *out, uint32_t field, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_head(out, PB_WT_32BIT, field, bits);
}

static void put_string(ir_text *out, uint32_t field, const char *text)
{
    put_head(out, PB_WT_STRING, field, strlen(text));
    ir_puts(out, text);
}

static void put_message(ir_text *out, uint32_t field, const ir_text *message)
{
    put_head(out, PB_WT_STRING, field, message->size);
    ir_write(out, ir_string(message), message->size);
}

/* ---- Nodes and ports ---- */

void export_encode_attr(ir_text *node, const export_attr *attr)
{
    ir_text out = {node->arena};
    put_string(&out, wire_Attribute_name_tag, attr->name);
    if (attr->kind == ONNX_A_FLOAT)
        put_float(&out, wire_Attribute_real_tag, attr->real);
    if (attr->kind == ONNX_AN_INT)
        put_integer(&out, wire_Attribute_integer_tag, attr->integer);
    if (attr->kind == ONNX_A_STRING)
        put_string(&out, wire_Attribute_text_tag, attr->text);
    for (int i = 0; i < attr->count; i++)
        put_integer(&out, wire_Attribute_integers_tag, attr->ints[i]);
    put_integer(&out, wire_Attribute_kind_tag, attr->kind);
    put_message(node, wire_Node_attributes_tag, &out);
}

static ir_text graph_without_tensors(const export_draft *d, const export_graph *graph);

static void put_subgraph(ir_text *node, const export_draft *d, const export_graph *graph)
{
    ir_text out = {node->arena}, encoded = graph_without_tensors(d, graph);
    put_string(&out, wire_Attribute_name_tag, graph->name);
    put_message(&out, wire_Attribute_graph_tag, &encoded);
    put_integer(&out, wire_Attribute_kind_tag, ONNX_A_GRAPH);
    put_message(node, wire_Node_attributes_tag, &out);
}

static void put_node(ir_text *graph, const export_draft *d, const export_node *node)
{
    ir_text out = {graph->arena};
    for (int i = 0; i < node->inputs.count; i++)
        put_string(&out, wire_Node_inputs_tag,
                   node->inputs.items[i] ? node->inputs.items[i]->name : "");
    for (int i = 0; i < node->output_count; i++)
        put_string(&out, wire_Node_outputs_tag, node->outputs[i].name);
    put_string(&out, wire_Node_name_tag, node->name);
    put_string(&out, wire_Node_op_type_tag, node->op);
    ir_write(&out, ir_string(&node->attributes), node->attributes.size);
    for (int i = 0; i < IR_MAX_REGIONS && node->subgraphs[i]; i++)
        put_subgraph(&out, d, node->subgraphs[i]);
    put_message(graph, wire_Graph_nodes_tag, &out);
}

/* To a runtime a name means one size throughout a run, which a subgraph's sizes need not be. */
static void put_dimension(ir_text *shape, ir_context *ctx, ir_dim dim, bool is_named)
{
    ir_text out = {shape->arena};
    if (ir_dim_is_const(dim))
        put_integer(&out, wire_Dimension_size_tag, dim->constant);
    else if (is_named)
        put_string(&out, wire_Dimension_symbol_tag,
                   dim->op == RT_SIZE_SYMBOL ? dim->name : ir_dim_text(ctx, dim));
    put_message(shape, wire_Shape_dimensions_tag, &out);
}

static void put_port(ir_text *graph, uint32_t field, ir_context *ctx, const export_port *port,
                     bool names_sizes)
{
    ir_text shape = {graph->arena}, tensor = shape, type = shape, out = shape;
    for (int i = 0; i < port->type->shape.rank; i++)
        put_dimension(&shape, ctx, port->type->shape.dims[i], names_sizes);
    put_integer(&tensor, wire_TensorType_element_tag, onnx_element_for(port->type->dtype));
    if (!port->rank_varies)
        put_message(&tensor, wire_TensorType_shape_tag, &shape);
    put_message(&type, wire_Type_tensor_tag, &tensor);
    put_string(&out, wire_Port_name_tag, port->edge->name);
    put_message(&out, wire_Port_type_tag, &type);
    put_message(graph, field, &out);
}

static ir_text graph_without_tensors(const export_draft *d, const export_graph *graph)
{
    ir_text out = {d->arena};
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->is_needed)
            put_node(&out, d, graph->nodes.items[i]);
    put_string(&out, wire_Graph_name_tag, graph->name);
    for (int i = 0; i < graph->inputs.count; i++)
        put_port(&out, wire_Graph_inputs_tag, d->ctx, &graph->inputs.items[i], !graph->outer);
    for (int i = 0; i < graph->outputs.count; i++)
        put_port(&out, wire_Graph_outputs_tag, d->ctx, &graph->outputs.items[i], !graph->outer);
    return out;
}

/* ---- Tensors ---- */

typedef struct pieces {
    ir_arena *arena;
    IR_LIST(fe_chunk) chunks;
    size_t size;
} pieces;

static void append(pieces *file, const void *data, size_t size)
{
    IR_PUSH(file->arena, file->chunks, (fe_chunk){data, size});
    file->size += size;
}

static void put_setting(ir_text *tensor, const char *key, const char *value)
{
    ir_text out = {tensor->arena};
    put_string(&out, wire_Setting_key_tag, key);
    put_string(&out, wire_Setting_value_tag, value);
    put_message(tensor, wire_Tensor_external_tag, &out);
}

static void put_external(ir_text *out, const rt_tensor *tensor, pieces *data, const char *location)
{
    static const char zeros[EXTERNAL_ALIGNMENT];
    append(data, zeros, -data->size % EXTERNAL_ALIGNMENT);
    put_setting(out, "location", location);
    put_setting(out, "offset", ir_format(out->arena, "%zu", data->size));
    put_setting(out, "length", ir_format(out->arena, "%zu", rt_tensor_bytes(tensor)));
    put_integer(out, wire_Tensor_location_tag, ONNX_EXTERNAL);
    append(data, tensor->data, rt_tensor_bytes(tensor));
}

/* With a `location`, a large tensor's elements go to `data`. */
static void put_tensor(pieces *graph, const export_edge *edge, pieces *data, const char *location)
{
    const rt_tensor *tensor = edge->tensor;
    ir_text out = {graph->arena}, head = out;
    for (int i = 0; i < tensor->rank; i++)
        put_integer(&out, wire_Tensor_dims_tag, tensor->dims[i]);
    put_integer(&out, wire_Tensor_element_tag, onnx_element_for(tensor->dtype));
    put_string(&out, wire_Tensor_name_tag, edge->name);
    size_t raw_size = rt_tensor_bytes(tensor);
    if (location && raw_size >= LEAST_EXTERNAL) {
        put_external(&out, tensor, data, location);
        raw_size = 0;
    } else {
        put_head(&out, PB_WT_STRING, wire_Tensor_raw_tag, raw_size);
    }
    put_head(&head, PB_WT_STRING, wire_Graph_initializers_tag, out.size + raw_size);
    ir_write(&head, out.data, out.size);
    append(graph, head.data, head.size);
    append(graph, tensor->data, raw_size);
}

/* ---- The model ---- */

static pieces model_of(const export_draft *d, const ir_text *graph, pieces *data,
                       const char *location)
{
    pieces file = {d->arena};
    append(&file, NULL, 0); /* The place of what comes before the graph. */
    append(&file, graph->data, graph->size);
    for (int i = 0; i < d->initializers.count; i++)
        if (d->initializers.items[i]->is_needed)
            put_tensor(&file, d->initializers.items[i], data, location);
    ir_text head = {d->arena}, opset = head;
    put_integer(&head, wire_Model_ir_version_tag, EXPORT_IR_VERSION);
    put_string(&head, wire_Model_producer_tag, "qcc");
    put_string(&opset, wire_Opset_domain_tag, "");
    put_integer(&opset, wire_Opset_version_tag, EXPORT_OPSET);
    put_message(&head, wire_Model_opsets_tag, &opset);
    put_head(&head, PB_WT_STRING, wire_Model_graph_tag, file.size);
    file.chunks.items[0] = (fe_chunk){head.data, head.size};
    file.size += head.size;
    return file;
}

static fe_file file_of(const char *path, pieces contents)
{
    return (fe_file){path, contents.chunks.items, (size_t)contents.chunks.count};
}

/* A model whose weights are external data. */
typedef struct split_model {
    const export_draft *draft;
    const char *path;
    ir_text graph;
    pieces data;
} split_model;

/* Also lays out the data, which starts with its mark. Its name does not change its bytes. */
static fe_file compose_split_model(void *model, const char *data_name)
{
    split_model *m = model;
    const char *mark = fe_side_mark(m->draft->arena, m->path);
    m->data = (pieces){m->draft->arena};
    append(&m->data, mark, strlen(mark));
    return file_of(m->path, model_of(m->draft, &m->graph, &m->data, data_name));
}

qcc_status export_write(const export_draft *d, const char *path, size_t most_bytes)
{
    ir_text graph = graph_without_tensors(d, d->graph);
    pieces whole = model_of(d, &graph, NULL, NULL);
    if (whole.size <= most_bytes)
        return fe_write_file(path, whole.chunks.items, (size_t)whole.chunks.count, d->ctx->error);
    const char *data_path = ir_format(d->arena, "%s.data", path);
    split_model split = {d, path, graph};
    compose_split_model(&split, fe_base_name(data_path));
    return fe_write_with_weights(d->ctx, d->arena, file_of(data_path, split.data),
                                 compose_split_model, &split);
}
