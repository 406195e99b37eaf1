/* The walk over a method. A node that ONNX has no word for is replaced, in place, by simpler ones,
 * and the walk goes on from the first of those. */
#include "frontend/onnx/export/rules.h"
#include "frontend/onnx/onnx.h"
#include "ir/clone.h"
#include "ir/fold.h"
#include "ir/ops/custom.h"

typedef struct exporter {
    export_draft draft;
    ir_table edges;
} exporter;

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
    qcc_dtype wide = rule->widens && IR_BYTES & 1U << dtype ? QCC_I32 : dtype;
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
                                                export_layer_rules, export_window_rules,
                                                export_quantized_rules};
    for (int i = 0; i < RT_COUNT(tables); i++)
        for (const export_rule *rule = tables[i]; rule->from; rule++)
            if (apply(c, rule))
                return true;
    bool done = c->n->op->formula != NULL;
    for (int i = 0; done && i < c->n->results.count; i++)
        done = (c->y[i] = export_formula(c, ir_result(c->n, i))) != NULL;
    return done;
}

static bool write_node(exporter *e, const ir_node *n)
{
    export_draft *d = &e->draft;
    export_call c = {d, &e->edges, n};
    c.x = IR_ARRAY(d->arena, export_edge *, rt_max(n->arg_count, IR_MAX_OPERANDS));
    d->layer = *ir_node_label(n) ? ir_node_label(n) : n->op->name;
    if (!emit(&c))
        return false;
    for (int i = 0; i < n->results.count; i++) {
        *ir_pointer_place(&e->edges, ir_result(n, i)) = c.y[i];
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
    return ir_can_fold(n) && n->op != &ir_op_dequantize && n->op != &ir_op_decode;
}

static qcc_status replace(exporter *e, ir_node *n)
{
    ir_arena *arena = e->draft.arena;
    ir_builder b = ir_builder_before(n);
    b.name = ir_strdup(e->draft.ctx->arena, ir_node_label(n));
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

/* Whether its users will see to it. */
static bool can_wait(const ir_node *n)
{
    return n->constant || (n->op == &ir_op_linear_prepack && !ir_can_fold(n)) ||
           (n->op == &ir_op_get_attr && !ir_attribute_of(n));
}

/* Other ops become operators that fail by themselves at a wrong size. Slice would clamp. */
static bool needs_its_guards(const ir_node *n)
{
    return n->op == &ir_op_check_size || n->op == &ir_op_expect_shape || n->op == &ir_op_narrow;
}

static qcc_status write_nodes(exporter *e, ir_graph *graph)
{
    ir_remove_dead_nodes(graph);
    for (ir_node *n = graph->first; n != graph->last;) {
        for (int i = 0; needs_its_guards(n) && i < n->guards.count; i++)
            export_guard(&e->draft, &n->guards.items[i]);
        if (can_wait(n) || (!is_worth_folding(n) && write_node(e, n))) {
            n = n->next;
            continue;
        }
        const ir_node *previous = n->previous;
        RT_TRY(replace(e, n));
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

static qcc_status add_inputs(exporter *e, const ir_method *method, ir_table *ports)
{
    export_draft *d = &e->draft;
    for (int i = 1; i < method->graph->params.count; i++) {
        const ir_value *param = method->graph->params.items[i];
        RT_TRY(check_port(method, param->name, param));
        export_edge *edge = IR_NEW(d->arena, export_edge);
        *edge = (export_edge){param->name, .is_settled = true};
        *ir_pointer_place(&e->edges, param) = *ir_name_place(ports, param->name) = edge;
        IR_PUSH(d->arena, d->inputs, (export_port){edge, param->type});
    }
    return QCC_OK;
}

static qcc_status add_output(exporter *e, const ir_method *method, int index, ir_table *ports)
{
    export_draft *d = &e->draft;
    const ir_value *value = ir_arg(method->graph->last, index);
    const char *name = d->layer = ir_result_name(d->arena, method, index);
    RT_TRY(check_port(method, name, value));
    export_edge *edge = export_edge_of(&(export_call){d, &e->edges}, value);
    void **namesake = ir_name_place(ports, name);
    if (*namesake && *namesake != edge)
        return ir_fail(d->ctx, QCC_UNSUPPORTED, method->loc,
                       "cannot export an input and an output that are both called '%s'", name);
    if (!*namesake)
        edge = export_guarded(d, edge, value->type->dtype);
    while (!*namesake && (edge->is_settled || edge->tensor))
        edge = EXPORT(d, "Identity", edge);
    edge->name = name;
    edge->is_settled = true;
    *namesake = edge;
    IR_PUSH(d->arena, d->outputs, (export_port){edge, value->type});
    return QCC_OK;
}

static qcc_status draft_method(exporter *e, ir_method *method)
{
    ir_table ports = {e->draft.arena};
    RT_TRY(add_inputs(e, method, &ports));
    export_input_guards(&e->draft);
    RT_TRY(write_nodes(e, method->graph));
    if (!method->graph->last->arg_count)
        return ir_fail(e->draft.ctx, QCC_UNSUPPORTED, method->loc,
                       "cannot export @%s, which returns nothing", method->name);
    for (int i = 0; i < method->graph->last->arg_count; i++)
        RT_TRY(add_output(e, method, i, &ports));
    export_settle(&e->draft);
    return QCC_OK;
}

qcc_status fe_export_onnx(ir_method *method, const char *path, size_t most_bytes)
{
    ir_context *ctx = method->graph->ctx;
    ir_arena *arena = ir_arena_new(ctx->arena);
    exporter e = {{ctx, arena, *method->owner->name ? method->owner->name : "model",
                   .known_nodes = {arena}, .known_tensors = {arena}, .known_sizes = {arena}},
                  {arena}};
    qcc_status status = draft_method(&e, method);
    if (status == QCC_OK)
        status = export_write(&e.draft, path, most_bytes);
    ir_arena_free(arena);
    return status;
}
