#include "frontend/onnx/host.h"

#include "frontend/onnx/file/tensors.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/regions/verdicts.h"
#include "ir/ops/custom.h"

#include <string.h>

enum { LONGEST_LIST = 1 << 16 };

/* Such as "Softmax" or "com.example.Swish". */
static const char *full_name(ir_arena *arena, const onnx_node *node)
{
    return ir_format(arena, "%s%s%s", node->domain, *node->domain ? "." : "", node->op_type);
}

bool onnx_host_provides(const onnx_model *model, const onnx_node *node)
{
    ir_host *host = model->ctx->host;
    return host && host->provides(host, full_name(model->arena, node));
}

static bool is_blocked(const onnx_call *c)
{
    ir_host *host = c->ctx->host;
    return host &&
           host->blocks(host, c->importer->position, full_name(c->arena, c->node), c->b->name);
}

/* ---- What the host is given ---- */

/* A tensor becomes the list of its elements. */
static ir_attr field_of_tensor(onnx_call *c, const onnx_attribute *a)
{
    rt_tensor *tensor = NULL;
    if (onnx_ok(c))
        c->b->status = onnx_load_tensor(c->importer->model, a->tensor, c->arena, &tensor);
    if (tensor && tensor->count > LONGEST_LIST)
        onnx_refuse(c, "expected at most %d elements in the attribute '%s', which goes to the host",
                    LONGEST_LIST, a->name);
    if (!onnx_ok(c) || !tensor)
        return (ir_attr){a->name, IR_ATTR_INT};
    if (rt_dtype_is_float(tensor->dtype)) {
        float *reals = IR_ARRAY(c->arena, float, tensor->count);
        for (int64_t i = 0; i < tensor->count; i++)
            reals[i] = (float)rt_get_real(tensor, i);
        return (ir_attr){a->name, IR_ATTR_FLOATS, .count = (int)tensor->count, .reals = reals};
    }
    int64_t *ints = IR_ARRAY(c->arena, int64_t, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        ints[i] = rt_get_integer(tensor, i);
    return (ir_attr){a->name, IR_ATTR_INTS, .count = (int)tensor->count, .ints = ints};
}

static ir_attr field_of(onnx_call *c, const onnx_attribute *a)
{
    switch (a->kind) {
    case ONNX_A_FLOAT: return (ir_attr){a->name, IR_ATTR_FLOAT, .real = a->real};
    case ONNX_AN_INT: return (ir_attr){a->name, IR_ATTR_INT, .integer = a->integer};
    case ONNX_A_STRING: return (ir_attr){a->name, IR_ATTR_TEXT, .text = a->text};
    case ONNX_A_TENSOR: return field_of_tensor(c, a);
    case ONNX_FLOATS:
        return (ir_attr){a->name, IR_ATTR_FLOATS, .count = a->reals.count, .reals = a->reals.items};
    case ONNX_INTS:
        return (ir_attr){a->name, IR_ATTR_INTS, .count = a->integers.count,
                         .ints = a->integers.items};
    default:
        onnx_refuse(c,
                    "expected numbers, a tensor or one string for the attribute '%s', "
                    "which goes to the host",
                    a->name);
        return (ir_attr){a->name, IR_ATTR_INT};
    }
}

static ir_attrs host_attrs(onnx_call *c)
{
    ir_attr *fields = IR_ARRAY(c->arena, ir_attr, c->attributes.count);
    for (int i = 0; i < c->attributes.count; i++)
        fields[i] = field_of(c, &c->attributes.items[i]);
    const ir_attr attrs[] = {{"op", .text = full_name(c->arena, c->node)},
                             {"attributes", .count = c->attributes.count, .fields = fields}};
    return (ir_attrs){RT_COUNT(attrs), ir_copy(c->arena, attrs, RT_COUNT(attrs), sizeof *attrs)};
}

/* Holds the place of an input or output that is left out. */
static ir_value *empty_tensor(ir_builder *b)
{
    return ir_constant(b, ir_tensor_new(b->graph->arena, QCC_F32, 1, (int64_t[]){0}));
}

static ir_values without_gaps(onnx_call *c, ir_value *const *values, int count)
{
    ir_value **items = IR_ARRAY(c->arena, ir_value *, count);
    for (int i = 0; i < count; i++)
        items[i] = values[i] ? values[i] : empty_tensor(c->b);
    return (ir_values){count, items};
}

static void take_results(onnx_call *c, const ir_node *n)
{
    for (int i = 0; i < c->node->outputs.count; i++)
        c->y[i] = ir_result(n, i);
}

/* ---- Custom operators ---- */

static ir_dim declared_dim(onnx_call *c, const onnx_port *port, int axis)
{
    const onnx_dimension *dimension = &port->dimensions.items[axis];
    if (dimension->size >= 0)
        return onnx_size(c, dimension->size);
    ir_dim symbol = ir_name_find(&c->importer->symbols, dimension->symbol);
    if (symbol)
        return symbol;
    if (!c->x[0] || onnx_rank(c->x[0]) != port->dimensions.count)
        onnx_refuse(c, "expected axis %d of '%s' to have a fixed size, or the name of an input's",
                    axis, port->name);
    return onnx_ok(c) ? onnx_dim(c, c->x[0], axis) : onnx_size(c, 0);
}

/* What the file leaves open is as in the first input. */
static const ir_type *result_type(onnx_call *c, const onnx_graph *graph, const char *name)
{
    if (!*name)
        return ir_tensor_type(c->ctx, QCC_F32, ONNX_SHAPE(onnx_size(c, 0)));
    const onnx_port *port = ((const onnx_edge *)ir_name_find(&graph->edges, name))->declaration;
    bool has_element = port && port->element, has_shape = port && port->has_shape;
    if (!c->x[0] && !(has_element && has_shape))
        onnx_refuse(c, "expected the file to declare the type of '%s'", name);
    qcc_dtype dtype = onnx_dtype_of(c->x[0]);
    if (has_element && !onnx_dtype(port->element, &dtype))
        onnx_refuse(c, "the type of '%s', %s, is unsupported", name,
                    onnx_element_name(c->arena, port->element));
    ir_shape shape = has_shape ? (ir_shape){0} : onnx_shape(c, c->x[0]);
    for (int axis = 0; has_shape && axis < port->dimensions.count; axis++)
        onnx_append(c, &shape, declared_dim(c, port, axis));
    return onnx_ok(c) ? ir_tensor_type(c->ctx, dtype, shape) : NULL;
}

void onnx_convert_custom(onnx_call *c, const onnx_graph *graph)
{
    is_blocked(c); /* A block that names it has matched. */
    ir_types types = {0};
    for (int i = 0; i < c->node->outputs.count; i++)
        IR_PUSH(c->arena, types, result_type(c, graph, c->node->outputs.items[i]));
    ir_attrs attrs = host_attrs(c);
    take_results(c, ir_build_custom(c->b, without_gaps(c, c->x, c->input_count), attrs, types));
}

/* ---- Blocked nodes ---- */

/* A converter may need to know an operand's elements, so they stay known inside the body. */
static ir_value *seen_from_inside(onnx_call *c, onnx_importer *inside, const ir_value *operand)
{
    ir_value *param = ir_add_param(inside->builder.graph, operand->type, operand->name);
    if (ir_constant_of(operand))
        return ir_constant(&inside->builder, ir_constant_of(operand));
    onnx_facts_of(inside, param)->numbers = onnx_numbers_of(c->importer, operand);
    return param;
}

static ir_graph *convert_into_body(onnx_call *c, const onnx_operator *op, ir_values operands)
{
    ir_graph *body = ir_graph_new(c->ctx, c->b->graph->arena);
    /* The node was converted under what its scope assumes, such as which axes a Squeeze drops. */
    onnx_scope *scope = onnx_new_scope(c->arena, c->importer->scope);
    onnx_importer inside = {c->importer->model, {body, NULL, c->b->loc, c->b->name}, scope};
    onnx_call call = *c;
    call.importer = &inside;
    call.b = &inside.builder;
    ir_value **x = IR_ARRAY(c->arena, ir_value *, operands.count);
    for (int i = 0; i < operands.count; i++) {
        ir_value *value = seen_from_inside(c, &inside, operands.items[i]);
        x[i] = c->x[i] ? value : NULL;
    }
    call.y[0] = onnx_convert(&call, op, (ir_values){operands.count, x});
    ir_return(call.b, without_gaps(&call, call.y, c->node->outputs.count));
    ir_remove_dead_nodes(body);
    c->b->status = call.b->status;
    return body;
}

static bool is_known_already(onnx_call *c)
{
    const ir_value *y = c->y[0];
    return y && (ir_constant_of(y) || onnx_numbers_of(c->importer, y));
}

static void expect_plain_work(onnx_call *c, const ir_graph *body)
{
    IR_EACH_NODE (n, body)
        if (onnx_ok(c) && n != body->last && !ir_may_be_grouped(n))
            onnx_refuse(c, "it cannot be blocked, since it loops, branches, or finds or checks a "
                           "size during a run");
}

void onnx_block_if_asked(onnx_call *c, const onnx_operator *op)
{
    if (!onnx_ok(c) || is_known_already(c) || !is_blocked(c))
        return;
    if (c->importer->verdicts) {
        onnx_leave_to_host(c->importer, "it is on the block list");
        return;
    }
    ir_attrs attrs = host_attrs(c);
    ir_values operands = without_gaps(c, c->x, c->input_count);
    if (!onnx_ok(c))
        return;
    for (int i = 0; i < c->node->outputs.count; i++)
        c->y[i] = NULL;
    ir_graph *body = convert_into_body(c, op, operands);
    expect_plain_work(c, body);
    take_results(c, ir_build_group(c->b, &ir_op_host, body, operands, attrs));
}
