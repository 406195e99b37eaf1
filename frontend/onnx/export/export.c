/* The walk over a method. A node that ONNX has no word for is replaced, in place, by simpler ones,
 * and the walk goes on from the first of those. */
#include "frontend/onnx/export/rules.h"
#include "frontend/onnx/onnx.h"
#include "ir/copy/clone.h"
#include "ir/interpreter/fold.h"
#include "ir/ops/custom.h"

export_edge *export_edge_of(export_call *c, const ir_value *value)
{
    rt_tensor *tensor = ir_constant_of(value);
    if (!tensor)
        return value ? ir_pointer_find(c->edges, value) : NULL;
    return export_tensor(c->d, tensor, value->node->key ? value->node->key : value->name);
}

export_edge *export_with(export_call *c, export_attrs attrs)
{
    return export_one(c->d, c->op,
                      (export_edges){(int)rt_max(c->n->arg_count, IR_MAX_OPERANDS), c->x}, attrs);
}

export_edge *export_plain(export_call *c)
{
    return export_with(c, EXPORT_NO_ATTRS);
}

/* ---- Writing a node ---- */

static bool apply(export_call *c, const export_rule *rule)
{
    const ir_node *n = c->n;
    qcc_dtype dtype = n->arg_count ? ir_arg_dtype(n, 0) : QCC_I64;
    if (rule->from != n->op || (rule->dtypes && !(rule->dtypes & 1U << dtype)))
        return false;
    qcc_dtype wide =
        rule->widens || IR_RARE_INTEGERS & 1U << dtype ? export_working_type(dtype) : dtype;
    for (int i = 0; i < n->arg_count; i++) {
        c->x[i] = export_edge_of(c, ir_arg(n, i));
        if (ir_arg_dtype(n, i) == dtype)
            c->x[i] = export_cast(c->d, c->x[i], dtype, wide);
    }
    c->op = rule->op;
    c->y[0] = rule->emit(c);
    if (c->y[0] && ir_result(n, 0)->type->dtype == dtype)
        c->y[0] = export_cast(c->d, c->y[0], wide, dtype);
    return c->y[0] != NULL;
}

static bool emit(export_call *c)
{
    static const export_rule *const tables[] = {export_elementwise_rules, export_shape_rules,
                                                export_layer_rules,       export_window_rules,
                                                export_quantized_rules,   export_selection_rules};
    for (int i = 0; i < RT_COUNT(tables); i++)
        for (const export_rule *rule = tables[i]; rule->from; rule++)
            if (apply(c, rule))
                return true;
    bool done = c->n->op->formula != NULL;
    for (int i = 0; done && i < c->n->results.count; i++)
        done = (c->y[i] = export_formula(c, ir_result(c->n, i))) != NULL;
    return done;
}

static bool write_node(export_draft *d, ir_table *edges, const ir_node *n)
{
    export_call c = {d, edges, n};
    c.x = IR_ARRAY(d->arena, export_edge *, rt_max(n->arg_count, IR_MAX_OPERANDS));
    if (!emit(&c))
        return false;
    for (int i = 0; i < n->results.count; i++) {
        *ir_pointer_place(edges, ir_result(n, i)) = c.y[i];
        if (!c.y[i]->name)
            c.y[i]->name = ir_result(n, i)->name;
    }
    return true;
}

/* ---- Replacing a node ---- */

static qcc_status refuse(const ir_node *n)
{
    if (n->op == &ir_op_custom)
        ir_node_report(n, "cannot export '%s', which only the host can run", ir_host_op_name(n));
    else if (ir_has(n, IR_STATEFUL))
        ir_node_report(n, "cannot export the use of @%s, since an ONNX model has no state",
                       ir_attr_of(n, "member")->text);
    else
        ir_node_report(n, "cannot export it, since ONNX's operators do not express it");
    return QCC_UNSUPPORTED;
}

static void build_body(ir_builder *b, ir_arena *arena, const ir_node *n, ir_value **results)
{
    ir_cloner c = ir_cloner_new(b, arena, n->body, NULL);
    ir_map_values(&c, IR_VALUES(n->body->params), ir_args(arena, n));
    for (const ir_node *inner = n->body->first; inner != n->body->last; inner = inner->next)
        ir_clone_node(&c, inner);
    for (int i = 0; i < n->results.count; i++)
        results[i] = c.copies[ir_arg(n->body->last, i)->id];
}

static void build_parts(ir_builder *b, const ir_node *prepack, const ir_node *unpack,
                        ir_value **results)
{
    for (int i = 0; i < RT_PART_COUNT; i++) {
        const ir_type *type = ir_result(unpack, i)->type;
        ir_value *part = ir_arg(prepack, i) ? ir_arg(prepack, i) : ir_scalar(b, type->dtype, 0);
        results[i] = ir_expand(b, part, type->shape);
    }
}

/* A weight that is stored as codes stays so. */
static bool is_worth_folding(const ir_node *n)
{
    return ir_can_fold(n) && n->op != &ir_op_dequantize && n->op != &ir_op_decode &&
           n->op != &ir_op_dequantize_int4;
}

static qcc_status replace(export_draft *d, ir_node *n)
{
    ir_arena *arena = d->arena;
    ir_builder b = ir_builder_before(n);
    b.name = ir_strdup(d->ctx->arena, ir_node_label(n));
    ir_value **results =
        IR_ARRAY(arena, ir_value *, rt_max(n->results.count, IR_MAX_EXPANDED_RESULTS));
    const ir_node *prepack = ir_producer(ir_arg(n, 0), &ir_op_linear_prepack);
    if (is_worth_folding(n))
        ir_fold(&b, n, results);
    else if (n->op == &ir_op_get_attr && ir_attribute_of(n)->slot->tensor)
        results[0] = ir_constant(&b, ir_attribute_of(n)->slot->tensor);
    else if (n->op == &ir_op_linear_unpack && prepack)
        build_parts(&b, prepack, n, results);
    else if (n->body)
        build_body(&b, arena, n, results);
    else if (ir_expands(n))
        ir_build_expansion(&b, n, ir_args(arena, n), results);
    else
        return refuse(n);
    /* A replacement may spell an equal size differently. */
    for (int i = 0; i < n->results.count; i++)
        results[i] = ir_expect_shape(&b, results[i], *ir_shape_of(ir_result(n, i)));
    RT_TRY(b.status);
    for (int i = 0; i < n->results.count; i++)
        ir_replace_uses(ir_result(n, i), results[i]);
    ir_remove_node(n);
    return QCC_OK;
}

/* Whether the node's users will export it, so that the walk can pass it by. */
static bool can_wait(const ir_node *n)
{
    return n->constant || (n->op == &ir_op_linear_prepack && !ir_can_fold(n)) ||
           (n->op == &ir_op_get_attr && !ir_attribute_of(n));
}

/* Other ops become operators that fail by themselves at a wrong size. Slice would clamp, and
 * Loop takes any sizes. */
static bool needs_its_guards(const ir_node *n)
{
    return n->op == &ir_op_check_size || n->op == &ir_op_expect_shape || n->op == &ir_op_narrow ||
           n->op == &ir_op_loop || n->op == &ir_op_bind_size;
}

qcc_status export_nodes(export_draft *d, ir_table *edges, ir_graph *graph)
{
    ir_remove_dead_nodes(graph);
    for (ir_node *n = graph->first; n != graph->last;) {
        for (int i = 0; needs_its_guards(n) && i < n->guards.count; i++)
            export_guard(d, &n->guards.items[i]);
        d->layer = *ir_node_label(n) ? ir_node_label(n) : n->op->name;
        if (export_is_control(n))
            RT_TRY(export_control(d, edges, n));
        if (export_is_control(n) || can_wait(n) ||
            (!is_worth_folding(n) && write_node(d, edges, n))) {
            n = n->next;
            continue;
        }
        const ir_node *previous = n->previous;
        RT_TRY(replace(d, n));
        n = previous ? previous->next : graph->first;
    }
    return QCC_OK;
}

/* ---- Inputs and outputs ---- */

static qcc_status check_port(const ir_method *method, const char *name, const ir_value *value)
{
    ir_context *ctx = method->graph->ctx;
    if (value->type->kind == IR_TENSOR && *name)
        return QCC_OK;
    return ir_fail(ctx, QCC_UNSUPPORTED, method->loc,
                   "expected the inputs and outputs of an ONNX model to be tensors with names, but "
                   "'%s' is %s",
                   name, ir_type_text(ctx, value->type));
}

/* What the method's values and the names of its ports have become. */
typedef struct exporter {
    export_draft *d;
    ir_method *method;
    ir_table edges, ports;
} exporter;

static qcc_status add_input(exporter *e, const ir_value *param)
{
    RT_TRY(check_port(e->method, param->name, param));
    export_edge *edge = export_input(e->d, param->type, param->name);
    edge->is_settled = true;
    *ir_pointer_place(&e->edges, param) = *ir_name_place(&e->ports, param->name) = edge;
    const ir_shape *shape = ir_shape_of(param);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis]->op == RT_SIZE_SYMBOL &&
            !ir_pointer_find(&e->d->symbols, shape->dims[axis]))
            export_bind_axis(e->d, shape->dims[axis], edge, axis);
    return QCC_OK;
}

static qcc_status add_output(exporter *e, int index)
{
    export_draft *d = e->d;
    const ir_value *value = ir_arg(e->method->graph->last, index);
    const ir_attr *hidden = ir_attr_of(e->method->graph->last, "hidden");
    const char *name = d->layer = ir_result_name(d->arena, e->method, index);
    RT_TRY(check_port(e->method, name, value));
    export_port port = {export_edge_of(&(export_call){d, &e->edges}, value), value->type};
    void **namesake = ir_name_place(&e->ports, name);
    if (!*namesake)
        port.edge = export_guarded(d, port.edge, value->type->dtype);
    if (hidden->count)
        port = export_hiding_axes(d, port, hidden->dims[index]);
    if (*namesake && *namesake != port.edge)
        return ir_fail(d->ctx, QCC_UNSUPPORTED, e->method->loc,
                       "cannot export an input and an output that are both called '%s'", name);
    while (!*namesake && (port.edge->is_settled || port.edge->tensor))
        port.edge = EXPORT(d, "Identity", port.edge);
    port.edge->name = name;
    port.edge->is_settled = true;
    *namesake = port.edge;
    IR_PUSH(d->arena, d->graph->outputs, port);
    return QCC_OK;
}

static qcc_status draft_method(export_draft *d, ir_method *method)
{
    exporter e = {d, method, {d->arena}, {d->arena}};
    ir_graph *graph = method->graph;
    export_enter(d, *method->owner->name ? method->owner->name : "model");
    for (int i = 1; i < graph->params.count; i++)
        RT_TRY(add_input(&e, graph->params.items[i]));
    export_input_guards(d);
    RT_TRY(export_nodes(d, &e.edges, graph));
    if (!graph->last->arg_count)
        return ir_fail(d->ctx, QCC_UNSUPPORTED, method->loc,
                       "cannot export @%s, which returns nothing", method->name);
    for (int i = 0; i < graph->last->arg_count; i++)
        RT_TRY(add_output(&e, i));
    export_settle(d);
    return QCC_OK;
}

qcc_status fe_export_onnx(ir_method *method, const char *path, size_t most_bytes)
{
    ir_context *ctx = method->graph->ctx;
    ir_arena *arena = ir_arena_new(ctx->arena);
    export_draft draft = {ctx, arena, .known_tensors = {arena}, .symbols = {arena}};
    qcc_status status = draft_method(&draft, method);
    if (status == QCC_OK)
        status = export_write(&draft, path, most_bytes);
    ir_arena_free(arena);
    return status;
}
