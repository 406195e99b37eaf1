#include "frontend/onnx/export/draft.h"

#include "frontend/onnx/file/formats.h"
#include "ir/op.h"
#include <string.h>

/* ---- Nodes ---- */

static export_node *add_node(export_draft *d, const char *op, export_edges inputs, int output_count)
{
    export_node *node = IR_NEW(d->arena, export_node);
    *node = (export_node){op, d->layer, .output_count = output_count};
    node->inputs.count = inputs.count;
    node->inputs.items = (export_edge **)ir_copy(d->arena, (const void *)inputs.items,
                                                 (size_t)inputs.count, sizeof(export_edge *));
    node->outputs = IR_ARRAY(d->arena, export_edge, output_count);
    IR_PUSH(d->arena, d->nodes, node);
    IR_PUSH(d->arena, d->graph->nodes, node);
    return node;
}

export_edge *export_several(export_draft *d, const char *op, export_edges inputs,
                            export_attrs attrs, int output_count)
{
    while (inputs.count && !inputs.items[inputs.count - 1])
        inputs.count--;
    ir_text attributes = {d->arena}, key = attributes;
    for (int i = 0; i < attrs.count; i++)
        export_encode_attr(&attributes, &attrs.items[i]);
    ir_printf(&key, "%s %d ", op, inputs.count);
    ir_write(&key, (const void *)inputs.items, (size_t)inputs.count * sizeof(export_edge *));
    ir_write(&key, ir_string(&attributes), attributes.size);
    void **place = ir_table_place(&d->graph->known_nodes, key.data, key.size);
    if (!*place)
        *place = add_node(d, op, inputs, output_count);
    export_node *node = *place;
    node->attributes = attributes;
    return node->outputs;
}

export_edge *export_one(export_draft *d, const char *op, export_edges inputs, export_attrs attrs)
{
    return export_several(d, op, inputs, attrs, 1);
}

/* ---- Graphs ---- */

export_graph *export_enter(export_draft *d, const char *name)
{
    export_graph *graph = IR_NEW(d->arena, export_graph);
    *graph = (export_graph){d->graph, name, .known_nodes = {d->arena}, .known_sizes = {d->arena}};
    d->graph = graph;
    return graph;
}

void export_leave(export_draft *d)
{
    d->graph = d->graph->outer;
}

export_edge *export_nested(export_draft *d, const char *op, export_edges inputs,
                           export_graph *const subgraphs[IR_MAX_REGIONS], int output_count)
{
    export_node *node = add_node(d, op, inputs, output_count);
    for (int i = 0; i < IR_MAX_REGIONS; i++)
        node->subgraphs[i] = subgraphs[i];
    return node->outputs;
}

export_edge *export_input(export_draft *d, const ir_type *type, const char *name)
{
    export_edge *edge = IR_NEW(d->arena, export_edge);
    edge->name = name;
    IR_PUSH(d->arena, d->graph->inputs, (export_port){edge, type});
    return edge;
}

/* ---- Constants ---- */

/* A small tensor is known by its elements, and a large one by their address. */
static void **tensor_place(export_draft *d, const rt_tensor *tensor)
{
    const size_t most_compared = 64;
    ir_text key = {d->arena};
    ir_printf(&key, "%d %d ", tensor->dtype, tensor->rank);
    ir_write(&key, tensor->dims, (size_t)tensor->rank * sizeof *tensor->dims);
    if (rt_tensor_bytes(tensor) <= most_compared)
        ir_write(&key, tensor->data, rt_tensor_bytes(tensor));
    else
        ir_write(&key, (const void *)&tensor->data, sizeof tensor->data);
    return ir_table_place(&d->known_tensors, key.data, key.size);
}

export_edge *export_tensor(export_draft *d, rt_tensor *tensor, const char *name)
{
    void **place = tensor_place(d, tensor);
    if (!*place) {
        rt_tensor_assign(ir_tensor_holder(d->arena), tensor);
        *place = ir_copy(d->arena, &(export_edge){name, tensor}, 1, sizeof(export_edge));
        IR_PUSH(d->arena, d->initializers, *place);
    }
    return *place;
}

export_edge *export_integer(export_draft *d, qcc_dtype dtype, int64_t value)
{
    rt_tensor *tensor = ir_tensor_new(d->arena, dtype, 0, NULL);
    rt_set_integer(tensor, 0, value);
    return export_tensor(d, tensor, NULL);
}

export_edge *export_scalar(export_draft *d, qcc_dtype dtype, double value)
{
    if (!rt_dtype_is_float(dtype))
        return export_integer(d, dtype, (int64_t)value);
    rt_tensor *tensor = ir_tensor_new(d->arena, dtype, 0, NULL);
    rt_set_real(tensor, 0, value);
    return export_tensor(d, tensor, NULL);
}

export_edge *export_ints(export_draft *d, int count, const int64_t *values)
{
    rt_tensor *tensor = ir_tensor_new(d->arena, QCC_I64, 1, &(int64_t){count});
    for (int i = 0; i < count; i++)
        rt_set_integer(tensor, i, values[i]);
    return export_tensor(d, tensor, NULL);
}

export_edge *export_int(export_draft *d, int64_t value)
{
    return export_ints(d, 1, &value);
}

/* ---- Operators that constants do without ---- */

/* A weight is left as it is, since it would grow. */
qcc_dtype export_working_type(qcc_dtype dtype)
{
    return (IR_BYTES | IR_SHORTS) & 1U << dtype ? QCC_I32 : dtype == QCC_U32 ? QCC_I64 : dtype;
}

export_edge *export_cast(export_draft *d, export_edge *x, qcc_dtype from, qcc_dtype to)
{
    if (from == to)
        return x;
    const rt_tensor *old = x->tensor;
    if (!old || old->rank > 1 || rt_dtype_is_float(from) || to == QCC_BOOL)
        return export_one(d, "Cast", EXPORT_IN(x),
                          EXPORT_ATTRS(EXPORT_INT("to", onnx_element_for(to))));
    rt_tensor *tensor = ir_tensor_new(d->arena, to, old->rank, old->dims);
    for (int64_t i = 0; i < old->count; i++) {
        if (rt_dtype_is_float(to))
            rt_set_real(tensor, i, rt_get_real(old, i));
        else
            rt_set_integer(tensor, i, rt_get_integer(old, i));
    }
    return export_tensor(d, tensor, x->name);
}

export_edge *export_permuted(export_draft *d, export_edge *x, int rank, const int64_t *order)
{
    if (rank < 2)
        return x;
    return export_one(d, "Transpose", EXPORT_IN(x), EXPORT_ATTRS(EXPORT_INTS("perm", rank, order)));
}

/* A band of rows at a time, so that they stay in the cache. */
static void transpose(const rt_tensor *from, rt_tensor *to)
{
    const int64_t band = 32, rows = from->dims[0], columns = from->dims[1];
    int64_t size = (int64_t)rt_dtype_size(from->dtype);
    for (int64_t first = 0; first < rows; first += band)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = first; i < rt_min(rows, first + band); i++)
                memcpy((char *)to->data + (j * rows + i) * size,
                       (const char *)from->data + (i * columns + j) * size, (size_t)size);
}

export_edge *export_transposed(export_draft *d, export_edge *matrix)
{
    const rt_tensor *old = matrix->tensor;
    if (!old)
        return export_permuted(d, matrix, 2, (int64_t[]){1, 0});
    void **place = ir_pointer_place(&d->known_tensors, matrix);
    if (!*place) {
        rt_tensor *tensor =
            ir_tensor_new(d->arena, old->dtype, 2, (int64_t[]){old->dims[1], old->dims[0]});
        transpose(old, tensor);
        *place = export_tensor(d, tensor, matrix->name);
    }
    return *place;
}
