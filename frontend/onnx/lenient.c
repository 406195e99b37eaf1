#include "frontend/onnx/lenient.h"

#include "frontend/onnx/file/tensors.h"
#include "frontend/onnx/regions/verdicts.h"
#include "frontend/onnx/sizes/late.h"

static ir_value *unknown(onnx_call *c, qcc_dtype dtype, ir_shape shape)
{
    ir_types types = {0};
    IR_PUSH(c->arena, types, ir_tensor_type(c->ctx, dtype, shape));
    return ir_result(ir_build_custom(c->b, IR_NO_ARGS, IR_ATTRS({"op", .text = "guess"}), types),
                     0);
}

static int guess_rank(const onnx_call *c, const onnx_port *declared)
{
    if (declared && declared->has_shape)
        return (int)rt_min(declared->dimensions.count, QCC_MAX_RANK);
    int rank = 0;
    for (int i = 0; i < c->input_count; i++)
        rank = (int)rt_max(rank, onnx_rank(c->x[i]));
    return rank;
}

/* Files often declare sizes wrongly, but a host that divides a graph has checked them. */
static ir_dim guess_size(onnx_call *c, const onnx_port *declared, int axis)
{
    if (c->importer->verdicts && declared && declared->has_shape) {
        const onnx_dimension *dimension = &declared->dimensions.items[axis];
        ir_dim symbol = ir_name_find(&c->importer->symbols, dimension->symbol);
        if (dimension->size >= 0 || symbol)
            return dimension->size >= 0 ? onnx_size(c, dimension->size) : symbol;
    }
    return onnx_bind(c, unknown(c, QCC_I64, (ir_shape){0}));
}

static ir_value *guess_value(onnx_call *c, const onnx_port *declared)
{
    qcc_dtype dtype;
    if (!declared || !onnx_dtype(declared->element, &dtype))
        dtype = onnx_dtype_of(c->x[0]);
    ir_shape shape = {guess_rank(c, declared)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = guess_size(c, declared, axis);
    ir_value *guess = unknown(c, dtype, shape);
    if (guess)
        onnx_facts_of(c->importer, guess)->is_guess = true;
    return guess;
}

qcc_status onnx_guess_outputs(onnx_frame *f, const onnx_node *node, ir_arena *arena)
{
    onnx_call c = onnx_call_with_inputs(f, node, arena);
    for (int i = 0; i < node->outputs.count; i++) {
        const onnx_edge *edge = ir_name_find(&f->graph->edges, node->outputs.items[i]);
        c.y[i] = edge ? guess_value(&c, edge->declaration) : NULL;
    }
    return onnx_bind_outputs(f, &c, NULL);
}

static bool reads_a_guess(const onnx_frame *f, const onnx_node *node, int first_input)
{
    for (int i = first_input; i < node->inputs.count; i++) {
        const ir_value *value = onnx_bound_value(f, node->inputs.items[i]);
        if (value && onnx_facts_of(f->importer, value)->is_guess)
            return true;
    }
    return false;
}

/* Integers that come from a guess may be axes or sizes, which would have been known. */
static void spread_guesses(onnx_frame *f, const onnx_node *node)
{
    for (int i = 0; i < node->outputs.count; i++) {
        const ir_value *y = onnx_bound_value(f, node->outputs.items[i]);
        if (y && !rt_dtype_is_float(y->type->dtype) && !onnx_numbers_of(f->importer, y))
            onnx_facts_of(f->importer, y)->is_guess = true;
    }
}

static qcc_status give_up(onnx_frame *f, const onnx_node *node, ir_arena *arena, const char *reason)
{
    onnx_note_failure(f->importer, reason);
    return onnx_guess_outputs(f, node, arena);
}

/* A guess may be why a node seems invalid, or why an operand after the first is refused, so neither
 * is listed. In a region an invalid node still fails, which is how a branch that cannot run is
 * found. A rank that is undecided is guessed too, since guessed sizes would split without end. */
qcc_status onnx_run_leniently(onnx_frame *f, const onnx_node *node, ir_arena *arena)
{
    onnx_importer *im = f->importer;
    const char *lack = onnx_culprit(im->problems, node);
    if (lack)
        return give_up(f, node, arena, ir_format(arena, "qcc lacks %s", lack));
    bool follows_a_guess = reads_a_guess(f, node, 0), is_excused = reads_a_guess(f, node, 1);
    qcc_status status = onnx_run_node(f, node, arena);
    if (status == QCC_OK && follows_a_guess)
        spread_guesses(f, node);
    if (im->is_exhausted || (im->undecided && !im->problems->list.count) ||
        (status != QCC_UNSUPPORTED && (status != QCC_BAD_MODEL || im->scope->outer)))
        return status;
    if (status == QCC_UNSUPPORTED && !im->undecided && !is_excused)
        onnx_add_last_error(im->problems, im->model, node);
    const char *reason = im->undecided ? "the rank of its result depends on the run"
                                       : ir_cause_of(arena, im->model->ctx->error);
    im->undecided = NULL;
    im->builder.status = QCC_OK;
    return give_up(f, node, arena, reason);
}
