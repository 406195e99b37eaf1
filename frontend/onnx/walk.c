#include "frontend/onnx/walk.h"

#include "frontend/onnx/control/branch.h"
#include "frontend/onnx/file/tensors.h"
#include "frontend/onnx/host.h"
#include "frontend/onnx/lenient.h"
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/regions/verdicts.h"
#include "frontend/onnx/survey.h"

#include <string.h>

typedef onnx_frame frame;

static qcc_status run_graph(frame *f, int first_node, ir_value **outputs);

/* ---- Names ---- */

static frame frame_for(frame outer, const onnx_graph *graph)
{
    outer.graph = graph;
    outer.values = IR_ARRAY(outer.importer->model->arena, ir_value *, graph->edges.count);
    outer.elements = IR_ARRAY(outer.importer->model->arena, int, graph->edges.count);
    return outer;
}

static void bind(frame *f, const char *name, ir_value *value, int element)
{
    const onnx_edge *edge = ir_name_find(&f->graph->edges, name);
    f->values[edge->index] = value;
    if (!value)
        return;
    f->elements[edge->index] = onnx_is_held_as(element, value->type->dtype) ? element : 0;
    onnx_facts_of(f->importer, value)->holders += edge->reader_count;
    if (!value->name && (!value->node || value->node->graph == f->importer->builder.graph))
        value->name = ir_strdup(f->importer->builder.graph->arena, name);
}

static bool is_loaded(const ir_value *value)
{
    return value && (!value->node || value->node->graph);
}

ir_value *onnx_bound_value(const frame *f, const char *name)
{
    const onnx_edge *edge = ir_name_find(&f->graph->edges, name);
    return edge && is_loaded(f->values[edge->index]) ? f->values[edge->index] : NULL;
}

static ir_value *load(frame *f, const onnx_tensor *initializer)
{
    ir_builder *b = &f->importer->builder;
    if (onnx_culprit(f->importer->problems, initializer))
        return ir_scalar(b, QCC_F32, 0);
    ir_arena *arena = ir_arena_new(f->importer->model->arena);
    rt_tensor *tensor = NULL;
    b->status = onnx_load_initializer(f->importer->model, initializer, arena, &tensor);
    ir_value *value = ir_constant(b, tensor);
    ir_arena_free(arena);
    return value;
}

/* NULL for an input that is left out. An initializer is loaded on first need, and again if a node
 * that has freed it is taken a second time. */
static ir_value *look_up(frame *f, const char *name)
{
    const onnx_edge *edge = *name ? ir_name_find(&f->graph->edges, name) : NULL;
    if (edge && edge->initializer && !is_loaded(f->values[edge->index]) &&
        f->importer->builder.status == QCC_OK)
        bind(f, name, load(f, edge->initializer), edge->initializer->element);
    return edge ? f->values[edge->index] : NULL;
}

/* Of a name that has been looked up. */
static int element_of(const frame *f, const char *name)
{
    const onnx_edge *edge = *name ? ir_name_find(&f->graph->edges, name) : NULL;
    return edge ? f->elements[edge->index] : 0;
}

enum { INITIALIZERS = 1, COMPUTED = 2, ALL_READS = INITIALIZERS | COMPUTED };

static void release_reads(frame *f, const onnx_node *node, int kinds)
{
    for (int i = 0; i < node->reads.count; i++) {
        const onnx_edge *edge = ir_name_find(&f->graph->edges, node->reads.items[i]);
        if (f->values[edge->index] && kinds & (edge->initializer ? INITIALIZERS : COMPUTED))
            onnx_release(f->importer, f->values[edge->index]);
    }
}

qcc_status onnx_bind_outputs(frame *f, onnx_call *c, const frame *inner)
{
    const onnx_names *names = &c->node->outputs;
    for (int i = 0; i < names->count; i++) {
        if (!onnx_wants(c, i))
            continue;
        const onnx_edge *edge = ir_name_find(&f->graph->edges, names->items[i]);
        if (edge->reader_count && !c->y[i])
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
    release_reads(f, c->node, INITIALIZERS);
    c->y = IR_ARRAY(f->importer->model->arena, ir_value *, count);
    RT_TRY(run_graph(inner, 0, c->y));
    RT_TRY(onnx_bind_outputs(f, c, inner));
    release_reads(f, c->node, COMPUTED);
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

static frame frame_within(frame *f, const onnx_graph *graph)
{
    frame inner = frame_for(*f, graph);
    for (int i = 0; i < graph->captures.count; i++) {
        const char *name = graph->captures.items[i];
        ir_value *value = look_up(f, name);
        bind(&inner, name, value, element_of(f, name));
    }
    return inner;
}

/* A region must not be the first to load what the graph around it holds. */
static void load_reads(frame *f, const onnx_node *node)
{
    for (int i = 0; i < node->reads.count; i++)
        look_up(f, node->reads.items[i]);
}

void onnx_run_subgraph(onnx_call *c, const onnx_graph *graph, ir_value *const *inputs,
                       ir_value **outputs)
{
    const char *name = c->b->name;
    frame inner = frame_within(c->frame, graph);
    for (int i = 0; inputs && i < graph->inputs.count; i++)
        bind(&inner, graph->inputs.items[i].name, inputs[i], graph->inputs.items[i].element);
    if (onnx_ok(c))
        c->b->status = run_graph(&inner, 0, outputs);
    c->b->name = name;
}

/* ---- If ---- */

static const onnx_graph *declared_branch(onnx_call *c, bool holds)
{
    const char *name = holds ? "then_branch" : "else_branch";
    const onnx_attribute *branch = onnx_required(c, name, ONNX_A_GRAPH);
    if (branch && branch->graph->inputs.count)
        onnx_invalid(c, "expected '%s' to have no inputs", name);
    if (branch && branch->graph->outputs.count < c->node->outputs.count)
        onnx_invalid(c, "expected at most %d outputs, found %d", branch->graph->outputs.count,
                     c->node->outputs.count);
    return branch && onnx_ok(c) ? branch->graph : NULL;
}

/* Its operators are looked at only now, since one that cannot run may have any. */
static const onnx_graph *branch_of(onnx_call *c, bool holds)
{
    const onnx_graph *branch = declared_branch(c, holds);
    if (branch && !c->importer->problems)
        c->b->status = onnx_survey(c->importer->model, branch, c->frame->opsets);
    return onnx_ok(c) ? branch : NULL;
}

static void build_branch(onnx_call *c, const void *data, bool holds, ir_value **results)
{
    const onnx_graph *branch = branch_of(c, holds);
    if (!branch)
        return;
    ir_value **all = IR_ARRAY(c->arena, ir_value *, branch->outputs.count);
    onnx_run_subgraph(c, branch, NULL, all);
    for (int i = 0; i < c->node->outputs.count; i++)
        results[i] = all[i];
}

static onnx_condition condition_of(onnx_call *c)
{
    if (!c->x[0] || c->x[0]->type->dtype != QCC_BOOL || onnx_element_count(c, c->x[0])->low > 1 ||
        onnx_element_count(c, c->x[0])->high < 1) {
        onnx_invalid(c, "expected one bool for the condition");
        return (onnx_condition){0};
    }
    const ir_value *flag = onnx_fold(c->importer, c->x[0]);
    const onnx_fraction *known = flag ? onnx_numbers_of(c->importer, flag) : NULL;
    return (onnx_condition){c->x[0], known ? known->top : NULL};
}

static qcc_status convert_if(frame *f, onnx_call *c)
{
    onnx_choice_of_two choice = {condition_of(c), c->node->outputs.count, .build = build_branch};
    declared_branch(c, true); /* A malformed node is an error whichever side a run takes. */
    declared_branch(c, false);
    RT_TRY(c->b->status);
    if (onnx_decide(c, &choice.condition) == IR_MAYBE) {
        load_reads(f, c->node);
        onnx_outcome outcome = onnx_ok(c) ? onnx_branch(c, &choice, c->y) : ONNX_JOINED;
        if (outcome == ONNX_RANKS_DIFFER)
            onnx_ask_to_decide(c, choice.condition);
        RT_TRY(c->b->status);
        if (outcome == ONNX_JOINED) {
            RT_TRY(onnx_bind_outputs(f, c, NULL));
            release_reads(f, c->node, ALL_READS);
            return QCC_OK;
        }
    }
    const onnx_graph *branch = branch_of(c, onnx_decide(c, &choice.condition) == IR_ALWAYS);
    RT_TRY(c->b->status);
    frame inner = frame_within(f, branch);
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
    load_reads(f, c->node);
    const ir_node *mark = c->b->graph->last;
    for (int i = op ? op->sequence_inputs : 0; i < c->input_count; i++)
        onnx_expect_tensor(c, c->x[i]);
    if (op) {
        check_inputs(c, op);
        RT_TRY(c->b->status);
        c->y[0] = onnx_convert(c, op, (ir_values){c->input_count, c->x});
        onnx_simplify(f->importer, mark, c->y, c->node->outputs.count);
        onnx_block_if_asked(c, op);
    } else {
        onnx_convert_custom(c, f->graph);
    }
    RT_TRY(onnx_bind_outputs(f, c, NULL));
    onnx_sweep(f->importer, mark);
    release_reads(f, c->node, ALL_READS);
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

bool onnx_is_final(const onnx_call *c)
{
    const onnx_graph *graph = c->frame->graph;
    if (graph != c->importer->model->graph || !onnx_wants(c, 0))
        return false;
    const char *name = c->node->outputs.items[0];
    int readers = ((const onnx_edge *)ir_name_find(&graph->edges, name))->reader_count;
    for (int i = 0; i < graph->outputs.count; i++)
        readers -= strcmp(graph->outputs.items[i].name, name) == 0;
    return readers == 0;
}

static onnx_call begin_call(frame *f, const onnx_node *node, ir_arena *arena)
{
    onnx_importer *im = f->importer;
    onnx_call c = {im, &im->builder, im->model->ctx, arena, node, f};
    c.b->name = ir_format(c.ctx->arena, "%s%s", f->prefix, node->name);
    if (im->scope->outer && ++im->nodes_tried > IR_MAX_NODES) {
        onnx_refuse(&c, "expected branches and loops to come to at most %d nodes", IR_MAX_NODES);
        im->is_exhausted = true;
    }
    return c;
}

onnx_call onnx_call_with_inputs(frame *f, const onnx_node *node, ir_arena *arena)
{
    onnx_call c = begin_call(f, node, arena);
    c.opset = onnx_opset(f->importer->model, f->opsets, node->domain);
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
    return c;
}

qcc_status onnx_run_node(frame *f, const onnx_node *node, ir_arena *arena)
{
    onnx_model *model = f->importer->model;
    RT_TRY(ir_ask(model->ctx, model->ctx->loading_poll));
    if (f->graph == model->graph)
        f->importer->position = node->position;
    onnx_call c = onnx_call_with_inputs(f, node, arena);
    resolve_attributes(f, &c);
    RT_TRY(c.b->status);
    const onnx_function *function = onnx_callee(model, node);
    if (function)
        return call_function(f, &c, function);
    return onnx_is_if(node) ? convert_if(f, &c) : convert(f, &c, onnx_find_operator(node));
}

/* ---- Ranks that depend on a run ----
 *
 * A value has one rank. So if the rank of a node's result depends on a condition, the rest of its
 * graph is built twice, as the two branches of an `if`. If the graph's outputs still differ in
 * rank, the graph around it is split in turn. The model's own outputs may differ. */

typedef struct rest {
    const frame *frame;
    int first_node;
} rest;

static void build_rest(onnx_call *c, const void *data, bool holds, ir_value **results)
{
    const rest *r = data;
    frame copy = *r->frame;
    size_t edges = copy.graph->edges.count;
    copy.values =
        (ir_value **)ir_copy(c->arena, (const void *)copy.values, edges, sizeof(ir_value *));
    copy.elements = ir_copy(c->arena, copy.elements, edges, sizeof(int));
    c->b->status = run_graph(&copy, r->first_node, results);
}

static onnx_outcome split_rest(frame *f, int first_node, ir_arena *arena, ir_value **outputs)
{
    onnx_importer *im = f->importer;
    onnx_choice_of_two choice = {*im->undecided, f->graph->outputs.count,
                                 f->graph == im->model->graph, build_rest, &(rest){f, first_node}};
    im->undecided = NULL;
    im->builder.status = QCC_OK;
    onnx_call c = begin_call(f, f->graph->nodes.items[first_node], arena);
    onnx_outcome outcome = onnx_ok(&c) ? onnx_branch(&c, &choice, outputs) : ONNX_JOINED;
    if (outcome == ONNX_RANKS_DIFFER && choice.condition.size)
        onnx_ask_to_decide(&c, choice.condition);
    else if (outcome == ONNX_RANKS_DIFFER)
        onnx_refuse(&c,
                    "expected its branches to lead to tensors of one rank within this subgraph");
    for (int i = 0; outcome == ONNX_JOINED && onnx_ok(&c) && i < choice.result_count; i++)
        onnx_facts_of(im, outputs[i])->holders++;
    return outcome;
}

static qcc_status take_node(frame *f, const onnx_node *node, ir_arena *arena)
{
    const onnx_importer *im = f->importer;
    if (im->verdicts && f->graph == im->model->graph)
        return onnx_run_and_judge(f, node, arena);
    return im->problems ? onnx_run_leniently(f, node, arena) : onnx_run_node(f, node, arena);
}

/* The caller must release the outputs. */
static qcc_status run_graph(frame *f, int first_node, ir_value **outputs)
{
    onnx_importer *im = f->importer;
    for (int i = first_node; i < f->graph->nodes.count; i++) {
        if (!f->graph->nodes.items[i]->is_needed)
            continue;
        ir_arena *arena = ir_arena_new(im->model->arena);
        im->builder.status = take_node(f, f->graph->nodes.items[i], arena);
        bool has_ended = im->undecided && split_rest(f, i--, arena, outputs) != ONNX_DECIDED;
        ir_arena_free(arena);
        if (has_ended || im->builder.status != QCC_OK)
            return im->builder.status;
    }
    for (int i = 0; i < f->graph->outputs.count; i++)
        outputs[i] = look_up(f, f->graph->outputs.items[i].name);
    for (int i = 0; f->graph == im->model->graph && !im->verdicts && i < f->graph->outputs.count;
         i++)
        if (outputs[i] && onnx_facts_of(im, outputs[i])->sequence)
            return onnx_unsupported(im->model,
                                    "expected the output '%s' to be a tensor, found a sequence",
                                    f->graph->outputs.items[i].name);
    return f->importer->builder.status;
}

qcc_status onnx_walk(onnx_importer *im, ir_value *const *inputs, ir_value **outputs)
{
    const onnx_graph *graph = im->model->graph;
    frame f = frame_for((frame){im, .opsets = &im->model->opsets, .prefix = ""}, graph);
    for (int i = 0; i < graph->inputs.count; i++)
        bind(&f, graph->inputs.items[i].name, inputs[i], graph->inputs.items[i].element);
    if (im->verdicts)
        onnx_judge_inputs(&f);
    return run_graph(&f, 0, outputs);
}
