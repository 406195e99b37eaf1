/* From the bytes of a file to an onnx_model, through nanopb's callbacks. */
#include "frontend/files/files.h"
#include "frontend/onnx/file/model.h"
#include "frontend/onnx/file/node_name.h"
#include "onnx.pb.h"

#include <pb_decode.h>
#include <string.h>

typedef struct decoder {
    onnx_model *model;
    ir_arena *arena;
    int depth;
    size_t position;   /* Of the message begun last. */
    qcc_status status; /* Of a failure that has been reported. */

    size_t offset;   /* Of the next byte. */
    uint8_t *window; /* The file's bytes from window_begin to window_end. */
    size_t window_begin, window_end;
} decoder;

/* ---- The file, as nanopb's stream. It asks for a byte at a time, so a window is read ahead. ----
 */

enum { WINDOW_SIZE = 16 << 10 };

static bool move_window(decoder *d)
{
    fe_reader *file = d->model->file;
    size_t size = (size_t)rt_min(WINDOW_SIZE, (int64_t)(file->size - d->offset));
    d->window_begin = d->offset;
    d->window_end = d->offset + size;
    if (d->status == QCC_OK)
        d->status = fe_read_part(file, d->offset, d->window, size, d->model->ctx->error);
    return d->status == QCC_OK;
}

static bool take_bytes(pb_istream_t *stream, pb_byte_t *target, size_t count)
{
    decoder *d = stream->state;
    for (size_t size; count; count -= size, target += size, d->offset += size) {
        if ((d->offset < d->window_begin || d->offset >= d->window_end) && !move_window(d))
            return false;
        size = (size_t)rt_min((int64_t)count, (int64_t)(d->window_end - d->offset));
        memcpy(target, d->window + (d->offset - d->window_begin), size);
    }
    return true;
}

static pb_istream_t stream_of(decoder *d, size_t size)
{
    return (pb_istream_t){.callback = take_bytes, .state = d, .bytes_left = size};
}

/* ---- Fields ---- */

/* Reads one occurrence of a field into `target`. */
typedef bool reader(decoder *d, pb_istream_t *stream, void *target);

typedef struct field {
    decoder *decoder;
    reader *read;
    void *target;
} field;

static bool read_field(pb_istream_t *stream, const pb_field_t *unused, void **arg)
{
    const field *f = *arg;
    return f->read(f->decoder, stream, f->target);
}

#define READ(kind, target) ((pb_callback_t){{read_field}, &(field){d, read_##kind, target}})

/* nanopb passes a field that is a single number in a buffer of its own. */
static bool lies_in_file(const decoder *d, const pb_istream_t *stream)
{
    return stream->state == d;
}

static bool decode(decoder *d, pb_istream_t *stream, const pb_msgdesc_t *fields, void *message)
{
    if (!lies_in_file(d, stream))
        return false;
    d->position = d->offset;
    return pb_decode_ex(stream, fields, message, PB_DECODE_NOINIT);
}

/* ---- Strings and numbers ---- */

static bool read_string(decoder *d, pb_istream_t *stream, void *target)
{
    size_t size = stream->bytes_left;
    char *bytes = IR_ARRAY(d->arena, char, size + 1);
    if (!lies_in_file(d, stream) || !pb_read(stream, (pb_byte_t *)bytes, size))
        return false;
    if (memchr(bytes, 0, size)) {
        ir_text escaped = {d->arena};
        for (size_t i = 0; i < size; i++)
            ir_write(&escaped, bytes[i] ? &bytes[i] : "\\0", bytes[i] ? 1 : 2);
        *(const char **)target = ir_string(&escaped);
    } else {
        *(const char **)target = bytes;
    }
    return true;
}

static bool read_domain(decoder *d, pb_istream_t *stream, void *target)
{
    const char **domain = target;
    bool ok = read_string(d, stream, target);
    if (strcmp(*domain, "ai.onnx") == 0)
        *domain = "";
    return ok;
}

static bool read_name(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_names *names = target;
    IR_PUSH(d->arena, *names, "");
    return read_string(d, stream, (void *)&names->items[names->count - 1]);
}

static bool read_ints(decoder *d, pb_istream_t *stream, void *target)
{
    for (uint64_t value; stream->bytes_left;) {
        if (!pb_decode_varint(stream, &value))
            return false;
        IR_PUSH(d->arena, *(onnx_ints *)target, (int64_t)value);
    }
    return true;
}

static bool read_floats(decoder *d, pb_istream_t *stream, void *target)
{
    for (float value; stream->bytes_left;) {
        if (!pb_decode_fixed32(stream, &value))
            return false;
        IR_PUSH(d->arena, *(onnx_floats *)target, value);
    }
    return true;
}

static bool append_all(pb_istream_t *stream, ir_text *text)
{
    pb_byte_t piece[1024];
    while (stream->bytes_left) {
        size_t size = (size_t)rt_min(sizeof piece, (int64_t)stream->bytes_left);
        if (!pb_read(stream, piece, size))
            return false;
        ir_write(text, piece, size);
    }
    return true;
}

/* Goes back for the piece that was left in the file, now that another follows it. */
static bool start_joining(decoder *d, onnx_bytes *bytes)
{
    size_t resume = d->offset;
    pb_istream_t first = stream_of(d, bytes->size);
    bytes->joined.arena = d->arena;
    d->offset = bytes->offset;
    bool ok = append_all(&first, &bytes->joined);
    d->offset = resume;
    return ok;
}

static bool read_bytes(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_bytes *bytes = target;
    if (!bytes->size && lies_in_file(d, stream)) {
        *bytes = (onnx_bytes){.offset = d->offset, .size = stream->bytes_left};
        d->offset += stream->bytes_left;
        stream->bytes_left = 0;
        return true;
    }
    if (stream->bytes_left && !bytes->joined.size && !start_joining(d, bytes))
        return false;
    bytes->size += stream->bytes_left;
    return append_all(stream, &bytes->joined);
}

/* ---- Tensors and types ---- */

static bool read_setting(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_tensor *tensor = target;
    const char *key = "", *value = "";
    wire_Setting wire = {.key = READ(string, &key), .value = READ(string, &value)};
    bool ok = decode(d, stream, wire_Setting_fields, &wire);
    if (strcmp(key, "location") == 0)
        tensor->location = value;
    else if (strcmp(key, "offset") == 0)
        tensor->offset = value;
    else if (strcmp(key, "length") == 0)
        tensor->length = value;
    return ok;
}

static bool read_tensor(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_tensor *tensor = *(onnx_tensor **)target = IR_NEW(d->arena, onnx_tensor);
    tensor->name = tensor->location = "";
    wire_Tensor wire = {.name = READ(string, &tensor->name),
                        .dims = READ(ints, &tensor->dims),
                        .raw = READ(bytes, &tensor->raw),
                        .floats = READ(bytes, &tensor->raw),
                        .doubles = READ(bytes, &tensor->raw),
                        .narrow_integers = READ(bytes, &tensor->varints),
                        .wide_integers = READ(bytes, &tensor->varints),
                        .unsigned_integers = READ(bytes, &tensor->varints),
                        .strings = READ(name, &tensor->strings),
                        .external = READ(setting, tensor)};
    bool ok = decode(d, stream, wire_Tensor_fields, &wire);
    tensor->element = wire.element;
    tensor->is_external = wire.location == ONNX_EXTERNAL;
    return ok;
}

static bool read_initializer(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_tensors *tensors = target;
    IR_PUSH(d->arena, *tensors, NULL);
    return read_tensor(d, stream, (void *)&tensors->items[tensors->count - 1]);
}

static bool read_sparse_initializer(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_tensor *values = NULL;
    wire_SparseTensor wire = {.values = READ(tensor, &values)};
    if (!decode(d, stream, wire_SparseTensor_fields, &wire) || !values)
        return false;
    values->is_sparse = true;
    IR_PUSH(d->arena, *(onnx_tensors *)target, values);
    return true;
}

static bool read_dimension(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_dimension dimension = {.symbol = ""};
    wire_Dimension wire = {.symbol = READ(string, &dimension.symbol)};
    bool ok = decode(d, stream, wire_Dimension_fields, &wire);
    dimension.size = wire.has_size ? wire.size : -1;
    IR_PUSH(d->arena, *(onnx_dimensions *)target, dimension);
    return ok;
}

static bool read_port(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_port port = {""};
    wire_Port wire = {.name = READ(string, &port.name),
                      .type.tensor.shape.dimensions = READ(dimension, &port.dimensions)};
    bool ok = decode(d, stream, wire_Port_fields, &wire);
    port.is_tensor = wire.type.has_tensor;
    port.has_shape = wire.type.tensor.has_shape;
    port.element = wire.type.tensor.element;
    IR_PUSH(d->arena, *(onnx_ports *)target, port);
    return ok;
}

static bool read_bare_port(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_port port = {""};
    bool ok = read_string(d, stream, (void *)&port.name);
    IR_PUSH(d->arena, *(onnx_ports *)target, port);
    return ok;
}

/* ---- Graphs ---- */

static reader read_graph;

/* Some old writers leave the kind out. */
static int evident_kind(const onnx_attribute *attribute, const wire_Attribute *wire)
{
    if (attribute->tensor || attribute->graph)
        return attribute->tensor ? ONNX_A_TENSOR : ONNX_A_GRAPH;
    if (wire->has_real || wire->has_integer)
        return wire->has_real ? ONNX_A_FLOAT : ONNX_AN_INT;
    if (attribute->reals.count || attribute->texts.count)
        return attribute->reals.count ? ONNX_FLOATS : ONNX_STRINGS;
    return *attribute->text ? ONNX_A_STRING : ONNX_INTS;
}

static bool read_attribute(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_attribute a = {.name = "", .reference = "", .text = ""};
    wire_Attribute wire = {.name = READ(string, &a.name),
                           .reference = READ(string, &a.reference),
                           .text = READ(string, &a.text),
                           .integers = READ(ints, &a.integers),
                           .reals = READ(floats, &a.reals),
                           .texts = READ(name, &a.texts),
                           .tensor = READ(tensor, &a.tensor),
                           .graph = READ(graph, &a.graph)};
    if (((onnx_attributes *)target)->count == ONNX_MOST_ATTRIBUTES)
        d->status = onnx_unsupported(d->model,
                                     "expected a node or a function to have at most %d attributes",
                                     ONNX_MOST_ATTRIBUTES);
    if (d->status != QCC_OK || !decode(d, stream, wire_Attribute_fields, &wire))
        return false;
    if (!*a.reference)
        a.kind = wire.kind ? wire.kind : evident_kind(&a, &wire);
    a.integer = wire.integer;
    a.real = wire.real;
    IR_PUSH(d->arena, *(onnx_attributes *)target, a);
    return (a.kind != ONNX_A_TENSOR || a.tensor) && (a.kind != ONNX_A_GRAPH || a.graph);
}

static bool read_metadata(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_node *node = target;
    const char *key = "", *value = "";
    wire_Setting wire = {.key = READ(string, &key), .value = READ(string, &value)};
    bool ok = decode(d, stream, wire_Setting_fields, &wire);
    if (strcmp(key, "pkg.torch.onnx.name_scopes") == 0)
        node->scopes = value;
    else if (strcmp(key, "pkg.onnxscript.rewriter.rule_name") == 0)
        node->rewrites = value;
    return ok;
}

static bool read_node(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_node *node = IR_NEW(d->arena, onnx_node);
    node->name = node->op_type = node->domain = node->overload = "";
    node->scopes = node->rewrites = "";
    node->position = ((onnx_nodes *)target)->count;
    IR_PUSH(d->arena, *(onnx_nodes *)target, node);
    wire_Node wire = {.name = READ(string, &node->name),
                      .op_type = READ(string, &node->op_type),
                      .domain = READ(domain, &node->domain),
                      .overload = READ(string, &node->overload),
                      .inputs = READ(name, &node->inputs),
                      .outputs = READ(name, &node->outputs),
                      .metadata = READ(metadata, node),
                      .attributes = READ(attribute, &node->attributes)};
    bool ok = decode(d, stream, wire_Node_fields, &wire);
    for (int i = 0; !*node->name && i < node->outputs.count; i++)
        node->name = node->outputs.items[i];
    node->name = onnx_node_name(d->arena, node);
    return ok;
}

static bool read_graph(decoder *d, pb_istream_t *stream, void *target)
{
    onnx_graph *graph = *(onnx_graph **)target = IR_NEW(d->arena, onnx_graph);
    graph->name = graph->description = "";
    wire_Graph wire = {.name = READ(string, &graph->name),
                       .description = READ(string, &graph->description),
                       .nodes = READ(node, &graph->nodes),
                       .initializers = READ(initializer, &graph->initializers),
                       .sparse_initializers = READ(sparse_initializer, &graph->initializers),
                       .inputs = READ(port, &graph->inputs),
                       .outputs = READ(port, &graph->outputs),
                       .inner_values = READ(port, &graph->inner_values)};
    if (++d->depth > ONNX_MAX_NESTING)
        d->status =
            onnx_unsupported(d->model, "expected graphs nested at most %d deep", ONNX_MAX_NESTING);
    if (d->status != QCC_OK || !decode(d, stream, wire_Graph_fields, &wire))
        return false;
    d->depth--;
    return true;
}

/* ---- The model ---- */

static bool read_opset(decoder *d, pb_istream_t *stream, void *target)
{
    const char *domain = "";
    wire_Opset wire = {.domain = READ(domain, &domain)};
    bool ok = decode(d, stream, wire_Opset_fields, &wire);
    *ir_name_place(target, domain) = ir_copy(d->arena, &wire.version, 1, sizeof wire.version);
    return ok;
}

static bool read_function(decoder *d, pb_istream_t *stream, void *unused)
{
    onnx_function *f = IR_NEW(d->arena, onnx_function);
    *f = (onnx_function){.name = "", .domain = "", .overload = "", .opsets = {d->arena}};
    f->size = stream->bytes_left;
    wire_Function wire = {.name = READ(string, &f->name),
                          .domain = READ(domain, &f->domain),
                          .overload = READ(string, &f->overload),
                          .inputs = READ(bare_port, &f->body.inputs),
                          .outputs = READ(bare_port, &f->body.outputs),
                          .nodes = READ(node, &f->body.nodes),
                          .defaults = READ(attribute, &f->defaults),
                          .opsets = READ(opset, &f->opsets)};
    bool ok = decode(d, stream, wire_Function_fields, &wire);
    onnx_add_function(d->model, f);
    return ok;
}

static bool read_key_and_value(decoder *d, pb_istream_t *stream, void *target)
{
    const char *key = "", *value = "";
    wire_Setting wire = {.key = READ(string, &key), .value = READ(string, &value)};
    bool ok = decode(d, stream, wire_Setting_fields, &wire);
    IR_PUSH(d->arena, *(onnx_names *)target, key);
    IR_PUSH(d->arena, *(onnx_names *)target, value);
    return ok;
}

static qcc_status read_model(decoder *d)
{
    onnx_model *model = d->model;
    pb_istream_t stream = stream_of(d, model->file->size);
    model->producer = model->domain = model->description = "";
    wire_Model wire = {.producer = READ(string, &model->producer),
                       .domain = READ(string, &model->domain),
                       .description = READ(string, &model->description),
                       .metadata = READ(key_and_value, &model->metadata),
                       .graph = READ(graph, &model->graph),
                       .opsets = READ(opset, &model->opsets),
                       .functions = READ(function, NULL)};
    bool ok = decode(d, &stream, wire_Model_fields, &wire);
    model->version = wire.version;
    if (ok)
        return d->status;
    RT_TRY(d->status);
    return onnx_bad_model(model,
                          "expected an ONNX model, but the file is damaged, cut short or of "
                          "another kind: the message at byte %zu of %zu cannot be read",
                          d->position, model->file->size);
}

qcc_status onnx_decode(onnx_model *model)
{
    model->data_files = model->opsets = model->function_index = (ir_table){model->arena};
    if (!model->file)
        RT_TRY(fe_open_reader(model->arena, model->loc.file, &model->file, model->ctx->error));
    fe_chunk start;
    RT_TRY(fe_read_start(model->arena, model->file, &start, model->ctx->error));
    if (!model->file->size)
        return onnx_bad_model(model, "expected an ONNX model, found an empty file");
    if (fe_is_lfs_pointer(start.data, start.size))
        return onnx_bad_model(model, "expected an ONNX model, found " FE_LFS_POINTER_TEXT);
    uint8_t *window = IR_ARRAY(model->arena, uint8_t, WINDOW_SIZE);
    RT_TRY(read_model(&(decoder){model, model->arena, .window = window}));
    if (!model->graph || !model->opsets.count)
        return onnx_bad_model(model,
                              "expected an ONNX model, but the file is damaged, cut short or of "
                              "another kind: it has no %s",
                              model->graph ? "opset" : "graph");
    return QCC_OK;
}
