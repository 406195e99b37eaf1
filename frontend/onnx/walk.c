#include "frontend/onnx/walk.h"

#include "frontend/onnx/host.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/survey.h"
#include "frontend/onnx/tensors.h"
#include "ir/ops/custom.h"

/* One use of a graph. Binding a name adds its readers to the value's holders, and each reader
 * then releases it, so that a weight is freed as soon as its last reader has transformed it. */
typedef struct frame {
    onnx_importer *importer;
    const onnx_graph *graph;
    const ir_table *opsets;
    onnx_attributes arguments; /* Of the enclosing function. */
    const char *prefix;        /* For the names of its nodes. */
    ir_value **values;         /* By slot. */
    int *elements;             /* Likewise; see onnx_call. */
} frame;

static qcc_status run_graph(frame *f, ir_value **outputs);

/* ---- Names ---- */

static frame frame_for(frame outer, const onnx_graph *graph)
{
    outer.graph = graph;
    outer.values = IR_ARRAY(outer.importer->model->arena, ir_value *, graph->slots.count);
    outer.elements = IR_ARRAY(outer.importer->model->arena, int, graph->slots.count);
    return outer;
}

static void bind(frame *f, const char *name, ir_value *value, int element)
{
    const onnx_slot *slot = ir_name_find(&f->graph->slots, name);
    f->values[slot->index] = value;
    if (!value)
        return;
    f->elements[slot->index] = value->type->dtype == QCC_F32 ? element : 0;
    onnx_facts_of(f->importer, value)->holders += slot->reader_count;
    if (!value->name)
        value->name = ir_strdup(f->importer->builder.graph->arena, name);
}

/* NULL for an input that is left out. An initializer is loaded on first need. */
static ir_value *look_up(frame *f, const char *name)
{
    ir_builder *b = &f->importer->builder;
    const onnx_slot *slot = *name ? ir_name_find(&f->graph->slots, name) : NULL;
    if (slot && slot->initializer && !f->values[slot->index] && b->status == QCC_OK) {
        ir_arena *arena = ir_arena_new(f->importer->model->arena);
        rt_tensor *tensor = NULL;
        b->status = onnx_load_tensor(f->importer->model, slot->initializer, arena, &tensor);
        bind(f, name, ir_constant(b, tensor), slot->initializer->element);
        ir_arena_free(arena);
    }
    return slot ? f->values[slot->index] : NULL;
}

/* Of a name that has been looked up. */
static int element_of(const frame *f, const char *name)
{
    const onnx_slot *slot = *name ? ir_name_find(&f->graph->slots, name) : NULL;
    return slot ? f->elements[slot->index] : 0;
}

static void release_reads(frame *f, const onnx_node *node)
{
    for (int i = 0; i < node->reads.count; i++) {
        const onnx_slot *slot = ir_name_find(&f->graph->slots, node->reads.items[i]);
        if (f->values[slot->index])
            onnx_release(f->importer, f->values[slot->index]);
    }
}

/* `inner` is the graph that gave the outputs, or NULL. */
static qcc_status bind_outputs(frame *f, onnx_call *c, const frame *inner)
{
    const onnx_names *names = &c->node->outputs;
    for (int i = 0; i < names->count; i++) {
        if (!onnx_wants(c, i))
            continue;
        const onnx_slot *slot = ir_name_find(&f->graph->slots, names->items[i]);
        if (slot->reader_count && !c->y[i])
            onnx_refuse(c, "output %d, '%s', is unsupported", i + 1, names->items[i]);
        bind(f, names->items[i], c->y[i],
             inner ? element_of(inner, inner->graph->outputs.items[i].name) : *c->element);
    }
    return c->b->status;
}

/* ---- Functions and branches ---- */

/* Makes the node's outputs those of `inner`, whose inputs have been bound. */
static qcc_status run_inner(frame *f, onnx_call *c, frame *inner)
{
    int count = inner->graph->outputs.count;
    if (c->node->outputs.count > count)
        onnx_invalid(c, "expected at most %d outputs, found %d", count, c->node->outputs.count);
    RT_TRY(c->b->status);
    release_reads(f, c->node);
    c->y = IR_ARRAY(f->importer->model->arena, ir_value *, count);
    RT_TRY(run_graph(inner, c->y));
    RT_TRY(bind_outputs(f, c, inner));
    for (int i = 0; i < count; i++)
        if (c->y[i])
            onnx_release(f->importer, c->y[i]);
    return QCC_OK;
}

static qcc_status call_function(frame *f, onnx_call *c, const onnx_function *function)
{
    const onnx_ports *params = &function->body.inputs;
    int count = c->input_count;
    if (count > params->count)
        onnx_invalid(c, "expected at most %d inputs, found %d", params->count, count);
    frame inner = frame_for(*f, &function->body);
    inner.opsets = &function->opsets;
    inner.prefix = ir_format(c->arena, "%s/", c->b->name);
    inner.arguments = c->attributes;
    for (int i = 0; i < function->defaults.count; i++)
        IR_PUSH(c->arena, inner.arguments, function->defaults.items[i]);
    for (int i = 0; i < count && i < params->count; i++)
        bind(&inner, params->items[i].name, c->x[i], c->elements[i]);
    return run_inner(f, c, &inner);
}

/* Branches may differ even in rank, so a model has only one. Unless fixed sizes decide, that is the
 * first, which in PyTorch's `squeeze` is the one that squeezes. A run that needs the other fails.
 */
static bool decide(onnx_call *c, ir_dim condition)
{
    if (ir_dim_is_const(condition))
        return !ir_dim_is(condition, 0);
    const ir_host *host = c->ctx->host;
    bool holds = !host || !ir_dim_is(ir_dim_substitute(c->ctx, condition, host->sizes), 0);
    const char *subject =
        ir_format(c->arena,
                  "the condition of this If (it depends on '%s', and only one branch is imported; "
                  "for the other, give that size with --dim)",
                  ir_dim_unbound_symbol(condition, &(ir_table){0})->name);
    ir_build(c->b, &ir_op_check_size, IR_ARGS(ir_scalar(c->b, QCC_BOOL, holds)),
             IR_ATTRS(IR_DIM("size", condition), IR_DIM("bound", onnx_size(c, holds)),
                      {"subject", .text = subject}));
    return holds;
}

static const onnx_graph *chosen_branch(onnx_call *c)
{
    if (!c->x[0] || c->x[0]->type->dtype != QCC_BOOL ||
        !ir_dim_is(onnx_element_count(c, c->x[0]), 1)) {
        onnx_invalid(c, "expected one bool for the condition");
        return NULL;
    }
    const onnx_fraction *condition = onnx_known(c, 0, "cond");
    if (!condition)
        return NULL;
    const char *name = decide(c, condition->top) ? "then_branch" : "else_branch";
    const onnx_attribute *branch = onnx_required(c, name, ONNX_A_GRAPH);
    if (branch && branch->graph->inputs.count)
        onnx_invalid(c, "expected '%s' to have no inputs", name);
    return branch && onnx_ok(c) ? branch->graph : NULL;
}

static qcc_status take_branch(frame *f, onnx_call *c)
{
    const onnx_graph *branch = chosen_branch(c);
    RT_TRY(c->b->status);
    RT_TRY(onnx_survey(f->importer->model, branch, f->opsets));
    frame inner = frame_for(*f, branch);
    for (int i = 0; i < branch->captures.count; i++) {
        const char *name = branch->captures.items[i];
        ir_value *value = look_up(f, name);
        bind(&inner, name, value, element_of(f, name));
    }
    return run_inner(f, c, &inner);
}

/* ---- Nodes ---- */

static void check_inputs(onnx_call *c, const onnx_operator *op)
{
    int count = c->input_count;
    if (count > op->most_inputs)
        onnx_invalid(c, "expected at most %d input%s, found %d", op->most_inputs,
                     op->most_inputs == 1 ? "" : "s", count);
    int required = op->most_inputs == ONNX_ANY_NUMBER ? count : 0;
    for (int i = 0; i < rt_max(op->least_inputs, required); i++)
        if (!c->x[i])
            onnx_invalid(c, "expected input %d, which is missing", i + 1);
}

static qcc_status convert(frame *f, onnx_call *c, const onnx_operator *op)
{
    const ir_node *mark = c->b->graph->last;
    if (op) {
        check_inputs(c, op);
        RT_TRY(c->b->status);
        c->y[0] = onnx_convert(c, op, (ir_values){c->input_count, c->x});
        onnx_simplify(f->importer, mark, c->y, c->node->outputs.count);
        onnx_block_if_asked(c, op);
    } else {
        onnx_convert_custom(c, f->graph);
    }
    RT_TRY(bind_outputs(f, c, NULL));
    onnx_sweep(f->importer, mark);
    release_reads(f, c->node);
    return QCC_OK;
}

static void resolve_attributes(const frame *f, onnx_call *c)
{
    for (int i = 0; i < c->node->attributes.count; i++) {
        const onnx_attribute *own = &c->node->attributes.items[i];
        const onnx_attribute *given =
            *own->reference ? onnx_find_attribute(&f->arguments, own->reference) : own;
        if (!given)
            continue;
        if (given != own && given->graph)
            onnx_refuse(c, "a graph that is passed to a function is unsupported");
        IR_PUSH(c->arena, c->attributes, *given);
        c->attributes.items[c->attributes.count - 1].name = own->name;
    }
}

static qcc_status run_node(frame *f, const onnx_node *node, ir_arena *arena)
{
    onnx_model *model = f->importer->model;
    RT_TRY(ir_ask(model->ctx, model->ctx->loading_poll));
    onnx_call c = {f->importer, &f->importer->builder, model->ctx, arena, node};
    c.b->name = ir_format(model->ctx->arena, "%s%s", f->prefix, node->name);
    if (f->graph == model->graph)
        f->importer->position = node->position;
    c.opset = onnx_opset(model, f->opsets, node->domain);
    c.input_count = node->inputs.count;
    c.x = IR_ARRAY(arena, ir_value *, rt_max(node->inputs.count, ONNX_MOST_OPERANDS));
    c.y = IR_ARRAY(arena, ir_value *, rt_max(node->outputs.count, ONNX_MOST_OPERANDS));
    c.elements = IR_ARRAY(arena, int, rt_max(node->inputs.count, ONNX_MOST_OPERANDS));
    c.element = IR_NEW(arena, int);
    for (int i = 0; i < node->inputs.count; i++) {
        c.x[i] = look_up(f, node->inputs.items[i]);
        c.elements[i] = element_of(f, node->inputs.items[i]);
        *c.element = *c.element ? *c.element : c.elements[i];
    }
    resolve_attributes(f, &c);
    RT_TRY(c.b->status);
    const onnx_function *function = onnx_callee(model, node);
    if (function)
        return call_function(f, &c, function);
    return onnx_is_if(node) ? take_branch(f, &c) : convert(f, &c, onnx_find_operator(node));
}

/* The caller must release the outputs. */
static qcc_status run_graph(frame *f, ir_value **outputs)
{
    for (int i = 0; i < f->graph->nodes.count; i++) {
        if (!f->graph->nodes.items[i]->is_needed)
            continue;
        ir_arena *arena = ir_arena_new(f->importer->model->arena);
        RT_TRY(run_node(f, f->graph->nodes.items[i], arena));
        ir_arena_free(arena);
    }
    for (int i = 0; i < f->graph->outputs.count; i++)
        outputs[i] = look_up(f, f->graph->outputs.items[i].name);
    return f->importer->builder.status;
}

qcc_status onnx_walk(onnx_importer *im, ir_value *const *inputs, ir_value **outputs)
{
    const onnx_graph *graph = im->model->graph;
    frame f = frame_for((frame){im, .opsets = &im->model->opsets, .prefix = ""}, graph);
    for (int i = 0; i < graph->inputs.count; i++)
        bind(&f, graph->inputs.items[i].name, inputs[i], graph->inputs.items[i].element);
    return run_graph(&f, outputs);
}
