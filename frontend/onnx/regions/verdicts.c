#include "frontend/onnx/regions/verdicts.h"

#include "frontend/onnx/file/formats.h"
#include "frontend/onnx/lenient.h"

onnx_verdicts onnx_no_verdicts(ir_arena *arena, const onnx_graph *graph, bool takes_random)
{
    return (onnx_verdicts){.arena = arena,
                           .takes_random = takes_random,
                           .nodes = IR_ARRAY(arena, onnx_verdict, graph->nodes.count),
                           .types = IR_ARRAY(arena, onnx_port, graph->edges.count),
                           .is_opaque = IR_ARRAY(arena, bool, graph->edges.count)};
}

void onnx_leave_to_host(onnx_importer *im, const char *reason)
{
    if (im->verdicts && !im->verdicts->nodes[im->position].reason)
        im->verdicts->nodes[im->position].reason = ir_strdup(im->verdicts->arena, reason);
}

void onnx_note_failure(onnx_importer *im, const char *reason)
{
    onnx_leave_to_host(im, reason);
    if (im->verdicts)
        im->verdicts->failures++;
}

void onnx_note_random(onnx_importer *im)
{
    if (im->verdicts && !im->verdicts->takes_random)
        onnx_leave_to_host(im, "qcc would draw the same random numbers in every run");
}

/* ---- Types ---- */

/* An expression becomes a name, so that a region knows which of its inputs' sizes are equal. */
static onnx_dimension dimension_of(ir_arena *arena, ir_context *ctx, ir_dim dim)
{
    if (ir_dim_is_const(dim))
        return (onnx_dimension){dim->constant, ""};
    if (dim->overflows)
        return (onnx_dimension){-1, ""};
    const char *name = dim->op == RT_SIZE_SYMBOL ? dim->name : ir_dim_text(ctx, dim);
    return (onnx_dimension){-1, ir_strdup(arena, name)};
}

/* qcc holds float16 as f32, say, which the host would not understand. */
static bool is_as_the_host_has_it(const onnx_frame *f, const onnx_edge *edge, const ir_value *value)
{
    const onnx_port *declared = edge->declaration;
    return !f->elements[edge->index] && !onnx_facts_of(f->importer, value)->sequence &&
           (!declared || declared->element == onnx_element_for(value->type->dtype));
}

/* Within a branch, where the rest of the graph is built once for each rank, no shape is final. */
static void record_type(const onnx_frame *f, const char *name)
{
    const onnx_importer *im = f->importer;
    const onnx_edge *edge = ir_name_find(&f->graph->edges, name);
    const ir_value *value = onnx_bound_value(f, name);
    if (!value || im->verdicts->is_opaque[edge->index] || !is_as_the_host_has_it(f, edge, value))
        return;
    ir_arena *arena = im->verdicts->arena;
    onnx_port type = {.name = ir_strdup(arena, name),
                      .is_tensor = true,
                      .has_shape = !im->scope->outer,
                      .element = onnx_element_for(value->type->dtype)};
    const ir_shape *shape = ir_shape_of(value);
    for (int axis = 0; axis < shape->rank; axis++)
        IR_PUSH(arena, type.dimensions, dimension_of(arena, im->model->ctx, shape->dims[axis]));
    im->verdicts->types[edge->index] = type;
}

static bool *opacity_of(const onnx_frame *f, const char *name)
{
    const onnx_edge *edge = ir_name_find(&f->graph->edges, name);
    return &f->importer->verdicts->is_opaque[edge->index];
}

void onnx_judge_inputs(const onnx_frame *f)
{
    const onnx_problems *problems = f->importer->problems;
    for (int i = 0; i < f->graph->initializers.count; i++) {
        const onnx_tensor *tensor = f->graph->initializers.items[i];
        *opacity_of(f, tensor->name) = onnx_culprit(problems, tensor) != NULL;
    }
    for (int i = 0; i < f->graph->inputs.count; i++) {
        const onnx_port *input = &f->graph->inputs.items[i];
        *opacity_of(f, input->name) |= onnx_culprit(problems, input) != NULL;
        record_type(f, input->name);
    }
}

/* ---- Nodes ---- */

static bool is_fully_declared(const onnx_port *port)
{
    qcc_dtype dtype;
    return port && port->has_shape && port->dimensions.count <= QCC_MAX_RANK &&
           onnx_dtype(port->element, &dtype);
}

/* All that is known of the results of a node that qcc cannot import is what the file declares. */
static qcc_status take_declared_outputs(onnx_frame *f, const onnx_node *node, ir_arena *arena)
{
    for (int i = 0; i < node->outputs.count; i++) {
        const onnx_edge *edge = ir_name_find(&f->graph->edges, node->outputs.items[i]);
        if (edge)
            f->importer->verdicts->is_opaque[edge->index] = !is_fully_declared(edge->declaration);
    }
    return onnx_guess_outputs(f, node, arena);
}

static const char *opaque_read(const onnx_frame *f, const onnx_node *node)
{
    for (int i = 0; i < node->reads.count; i++)
        if (*opacity_of(f, node->reads.items[i]))
            return node->reads.items[i];
    return NULL;
}

static bool is_light(const onnx_frame *f, const onnx_node *node)
{
    for (int i = 0; i < node->outputs.count; i++) {
        const ir_value *y = onnx_bound_value(f, node->outputs.items[i]);
        if (y && !onnx_is_fixed(f->importer, y) && !onnx_numbers_of(f->importer, y))
            return false;
    }
    return true;
}

qcc_status onnx_run_and_judge(onnx_frame *f, const onnx_node *node, ir_arena *arena)
{
    onnx_importer *im = f->importer;
    int failures = im->verdicts->failures;
    const char *opaque = opaque_read(f, node);
    im->position = node->position;
    if (opaque)
        onnx_note_failure(
            im, ir_format(arena, "it reads '%s', whose rank is unknown or whose type qcc lacks",
                          opaque));
    else
        RT_TRY(onnx_run_leniently(f, node, arena));
    if (im->verdicts->failures != failures)
        RT_TRY(take_declared_outputs(f, node, arena));
    im->verdicts->nodes[node->position].is_light = is_light(f, node);
    for (int i = 0; i < node->outputs.count; i++)
        record_type(f, node->outputs.items[i]);
    return QCC_OK;
}
