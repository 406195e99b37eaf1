#include "ir/builder.h"

#include "ir/copy/clone.h"
#include "ir/infer.h"
#include "ir/region.h"

#include <assert.h>
#include <inttypes.h>

ir_builder ir_builder_before(ir_node *n)
{
    return (ir_builder){n->graph, n, n->loc, n->name};
}

static ir_node *new_node(ir_builder *b, const ir_op *op, ir_values args)
{
    ir_arena *arena = b->graph->arena;
    while (args.count && !args.items[args.count - 1])
        args.count--;
    ir_node *n = IR_NEW(arena, ir_node);
    *n = (ir_node){op, b->graph, .id = b->graph->node_count++, .arg_count = args.count};
    n->loc = b->loc;
    n->name = b->name;
    n->args = IR_ARRAY(arena, ir_use, args.count);
    for (int i = 0; i < args.count; i++) {
        assert(args.items[i] && "only the last operands may be left out");
        n->args[i] = (ir_use){args.items[i], n};
    }
    n->attrs = ir_copy(arena, op->attrs, (size_t)ir_attr_count(op), sizeof(ir_attr));
    return n;
}

static qcc_status assign_attrs(ir_node *n, ir_attrs attrs)
{
    unsigned given = 0;
    for (int i = 0; i < attrs.count; i++) {
        int index = ir_attr_index(n->op, attrs.items[i].name);
        if (index < 0)
            return ir_invalid(n, "there is no attribute '%s'", attrs.items[i].name);
        n->attrs[index] = ir_attr_assign(n->graph->arena, &n->op->attrs[index], &attrs.items[i]);
        given |= 1U << index;
    }
    for (int i = 0; i < ir_attr_count(n->op); i++)
        if (n->attrs[i].required && !(given & 1U << i))
            return ir_invalid(n, "expected the attribute '%s'", n->attrs[i].name);
    return QCC_OK;
}

static qcc_status check_room(const ir_node *n)
{
    if (n->id < n->graph->node_limit)
        return QCC_OK;
    ir_node_report(n, "expected at most %" PRId64 " nodes in a method, but it grows past that here",
                   n->graph->node_limit);
    return QCC_UNSUPPORTED;
}

static ir_node *finish(ir_builder *b, ir_node *n, ir_attrs attrs)
{
    b->status = check_room(n);
    if (b->status == QCC_OK)
        b->status = assign_attrs(n, attrs);
    if (b->status == QCC_OK)
        b->status = ir_infer(n);
    if (b->status != QCC_OK) {
        ir_set_args(n, IR_NO_ARGS);
        return NULL;
    }
    ir_insert_node(b->graph, n, b->before);
    return n;
}

ir_node *ir_build_node(ir_builder *b, const ir_op *op, ir_values args, ir_attrs attrs)
{
    return b->status == QCC_OK ? finish(b, new_node(b, op, args), attrs) : NULL;
}

ir_value *ir_build(ir_builder *b, const ir_op *op, ir_values args, ir_attrs attrs)
{
    return ir_result(ir_build_node(b, op, args, attrs), 0);
}

static void hold_constant(ir_node *n, rt_tensor *tensor)
{
    n->constant = ir_tensor_holder(n->graph->arena);
    rt_tensor_assign(n->constant, tensor);
}

static ir_attrs substitute_attrs(ir_graph *graph, const ir_node *model, const ir_table *bindings)
{
    int count = ir_attr_count(model->op);
    if (!bindings)
        return (ir_attrs){count, model->attrs};
    ir_attr *attrs = ir_copy(graph->arena, model->attrs, (size_t)count, sizeof *attrs);
    for (ir_attr *attr = attrs; attr < attrs + count; attr++) {
        if (!attr->dims)
            continue;
        ir_dim *dims = IR_ARRAY(graph->arena, ir_dim, attr->count);
        for (int i = 0; i < attr->count; i++)
            dims[i] = ir_dim_substitute(graph->ctx, attr->dims[i], bindings);
        attr->dims = dims;
    }
    return (ir_attrs){count, attrs};
}

static void declare_results(ir_node *n, ir_types types, const ir_table *bindings)
{
    for (int i = 0; i < types.count; i++)
        IR_PUSH(n->graph->arena, n->declared,
                bindings ? ir_type_substitute(ir_ctx(n), types.items[i], bindings)
                         : types.items[i]);
}

/* A region's failure is the builder's too. */
static void take_regions(ir_builder *b, ir_node *n, const ir_builder *regions, int count)
{
    for (int i = 0; i < count && b->status == QCC_OK; i++)
        b->status = regions[i].status;
    for (int i = 0; i < count; i++) {
        if (b->status == QCC_OK)
            n->regions[i] = regions[i].graph;
        else
            ir_discard_region(regions[i].graph);
    }
    if (b->status == QCC_OK)
        ir_close_regions(n);
}

static void clone_regions(ir_builder *b, ir_node *n, const ir_node *model, ir_values args,
                          const ir_table *bindings)
{
    ir_builder regions[IR_MAX_REGIONS];
    int count = ir_region_count(model);
    for (int i = 0; i < count; i++)
        regions[i] = ir_clone_region(b, model->regions[i], args, bindings);
    take_regions(b, n, regions, count);
}

ir_node *ir_build_like(ir_builder *b, const ir_node *model, ir_values args,
                       const ir_table *bindings)
{
    if (b->status != QCC_OK)
        return NULL;
    ir_values own = model->regions[0] ? (ir_values){model->first_capture, args.items} : args;
    ir_node *n = new_node(b, model->op, own);
    n->loc = model->loc;
    n->name = model->name;
    n->key = model->key;
    declare_results(n, model->declared, bindings);
    if (model->constant)
        hold_constant(n, *model->constant);
    if (model->body)
        b->status = ir_clone_graph(model->body, b->graph->arena, bindings, &n->body);
    if (model->regions[0])
        clone_regions(b, n, model, args, bindings);
    if (b->status != QCC_OK || !finish(b, n, substitute_attrs(b->graph, model, bindings)))
        return NULL;
    for (int i = 0; i < n->results.count; i++)
        ir_result(n, i)->name = ir_strdup(b->graph->arena, ir_result(model, i)->name);
    return n;
}

ir_node *ir_build_group(ir_builder *b, const ir_op *op, ir_graph *body, ir_values args,
                        ir_attrs attrs)
{
    if (b->status != QCC_OK)
        return NULL;
    ir_node *n = new_node(b, op, args);
    n->body = body;
    return finish(b, n, attrs);
}

ir_node *ir_build_if(ir_builder *b, ir_value *condition, const ir_builder branches[2],
                     ir_types types, ir_attrs attrs)
{
    ir_node *n = new_node(b, &ir_op_if, b->status == QCC_OK ? IR_ARGS(condition) : IR_NO_ARGS);
    declare_results(n, types, NULL);
    take_regions(b, n, branches, 2);
    return b->status == QCC_OK ? finish(b, n, attrs) : NULL;
}

ir_node *ir_build_loop(ir_builder *b, ir_values first_values, const ir_builder *body,
                       ir_attrs attrs)
{
    ir_node *n = new_node(b, &ir_op_loop, b->status == QCC_OK ? first_values : IR_NO_ARGS);
    take_regions(b, n, body, 1);
    return b->status == QCC_OK ? finish(b, n, attrs) : NULL;
}

ir_node *ir_build_custom(ir_builder *b, ir_values args, ir_attrs attrs, ir_types results)
{
    if (b->status != QCC_OK)
        return NULL;
    ir_node *n = new_node(b, &ir_op_custom, args);
    declare_results(n, results, NULL);
    return finish(b, n, attrs);
}

void ir_build_expansion(ir_builder *b, const ir_node *n, ir_values args,
                        ir_value *results[IR_MAX_EXPANDED_RESULTS])
{
    ir_value **x = IR_ARRAY(b->graph->arena, ir_value *, rt_max(args.count, IR_MAX_OPERANDS));
    for (int i = 0; i < args.count; i++)
        x[i] = args.items[i];
    n->op->expand(b, n, x, results);
}

ir_value *ir_constant(ir_builder *b, rt_tensor *tensor)
{
    if (b->status != QCC_OK)
        return NULL;
    ir_node *n = new_node(b, &ir_op_constant, IR_NO_ARGS);
    n->name = NULL; /* A constant belongs to no layer, and may come to serve several. */
    hold_constant(n, tensor);
    return ir_result(finish(b, n, IR_NO_ATTRS), 0);
}

ir_value *ir_scalar(ir_builder *b, qcc_dtype dtype, double value)
{
    rt_tensor *tensor = ir_tensor_new(b->graph->arena, dtype, 0, NULL);
    rt_set_real(tensor, 0, value);
    return ir_constant(b, tensor);
}

ir_value *ir_scalar_like(ir_builder *b, const ir_value *x, double value)
{
    return x ? ir_scalar(b, x->type->dtype, value) : NULL;
}

ir_value *ir_build_with(ir_builder *b, const ir_op *op, ir_value *x, double number)
{
    return ir_build(b, op, IR_ARGS(x, ir_scalar_like(b, x, number)), IR_NO_ATTRS);
}

ir_value *ir_dim_value(ir_builder *b, qcc_dtype dtype, ir_dim dim)
{
    ir_value *size = ir_build(b, &ir_op_sizes, IR_NO_ARGS, IR_ATTRS(IR_DIMS("values", 1, &dim)));
    return ir_cast(b, ir_reshape(b, size, (ir_shape){0}), dtype);
}

void ir_bind_sizes(ir_builder *b, ir_value *values, const ir_dim *symbols, int count)
{
    ir_build_node(b, &ir_op_bind_size, IR_ARGS(values), IR_ATTRS(IR_DIMS("binds", count, symbols)));
}

ir_value *ir_cast(ir_builder *b, ir_value *x, qcc_dtype dtype)
{
    if (!x || x->type->dtype == dtype)
        return x;
    return ir_build(b, &ir_op_cast, IR_ARGS(x), IR_ATTRS(IR_INT("dtype", dtype)));
}

static ir_value *to_shape(ir_builder *b, const ir_op *op, ir_value *x, const ir_shape *shape)
{
    if (!x || ir_same_shape(ir_shape_of(x), shape))
        return x;
    return ir_build(b, op, IR_ARGS(x), IR_ATTRS(IR_DIMS("shape", shape->rank, shape->dims)));
}

ir_value *ir_reshape(ir_builder *b, ir_value *x, ir_shape shape)
{
    return to_shape(b, &ir_op_reshape, x, &shape);
}

ir_value *ir_unsqueeze(ir_builder *b, ir_value *x, int64_t axis)
{
    return ir_build(b, &ir_op_unsqueeze, IR_ARGS(x), IR_ATTRS(IR_INT("axis", axis)));
}

ir_value *ir_expand(ir_builder *b, ir_value *x, ir_shape shape)
{
    return to_shape(b, &ir_op_expand, x, &shape);
}

ir_value *ir_expect_shape(ir_builder *b, ir_value *x, ir_shape shape)
{
    return to_shape(b, &ir_op_expect_shape, x, &shape);
}

ir_value *ir_permute(ir_builder *b, ir_value *x, const int64_t *order)
{
    int rank = x ? ir_shape_of(x)->rank : 0;
    for (int i = 0; i < rank; i++)
        if (order[i] != i)
            return ir_build(b, &ir_op_permute, IR_ARGS(x), IR_ATTRS(IR_INTS("axes", rank, order)));
    return x;
}

ir_value *ir_move_axis(ir_builder *b, ir_value *x, int64_t from, int64_t to)
{
    int rank = x ? ir_shape_of(x)->rank : 0;
    from += from < 0 ? rank : 0;
    to += to < 0 ? rank : 0;
    int64_t order[QCC_MAX_RANK], other = 0;
    for (int i = 0; i < rank; i++) {
        other += i != to && other == from;
        order[i] = i == to ? from : other++;
    }
    return ir_permute(b, x, order);
}

ir_value *ir_narrow(ir_builder *b, ir_value *x, int64_t axis, ir_dim start, ir_dim size,
                    int64_t step)
{
    int rank = x ? ir_shape_of(x)->rank : 0;
    axis += axis < 0 ? rank : 0;
    if (axis >= 0 && axis < rank && step == 1 && ir_dim_is(start, 0) &&
        size == ir_shape_of(x)->dims[axis])
        return x;
    return ir_build(b, &ir_op_narrow, IR_ARGS(x),
                    IR_ATTRS(IR_INT("axis", axis), IR_DIM("start", start), IR_DIM("size", size),
                             IR_INT("step", step)));
}

ir_value *ir_get_attr(ir_builder *b, ir_value *module, const char *name)
{
    return ir_build(b, &ir_op_get_attr, IR_ARGS(module), IR_ATTRS(IR_MEMBER(name)));
}

void ir_set_attr(ir_builder *b, ir_value *module, const char *name, ir_value *value)
{
    ir_build_node(b, &ir_op_set_attr, IR_ARGS(module, value), IR_ATTRS(IR_MEMBER(name)));
}

void ir_return(ir_builder *b, ir_values results)
{
    ir_build_node(b, &ir_op_return, results, IR_NO_ATTRS);
}
