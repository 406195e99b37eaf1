/* A classifier reads one token of its last layer. Everything in that layer but the keys and values
 * works row by row, so only that token's rows need be computed. */
#include "ir/infer.h"
#include "passes/pass.h"
#include "passes/skip/slicer.h"

/* A wider window would save less than copying its rows may cost. */
static bool is_narrow(const pass_window *window)
{
    return window->size->high <= rt_min(window->whole->high, RT_MAX_ELEMENTS) / 2;
}

/* Moving a cut past elementwise work alone would only take that work out of its layer's kernel. */
static bool spares_a_product(const pass_slicer *s)
{
    for (int i = 0; i < s->sliced.count; i++)
        if (ir_has(s->sliced.items[i], IR_CONTRACTION) ||
            s->sliced.items[i]->op->role == IR_WEIGHTED)
            return true;
    return false;
}

static qcc_status skip_rows_before(ir_node *reader, ir_arena *arena)
{
    pass_window window;
    if (!pass_window_read_by(reader, &window) || !is_narrow(&window))
        return QCC_OK;
    pass_cut cut = {0};
    pass_cut_axis(ir_ctx(reader), &cut, (int)ir_int_attr(reader, "axis"), &window);
    pass_slicer s = pass_slicer_new(arena);
    pass_demand(&s, ir_arg(reader, 0), &cut);
    pass_plan_slices(&s, reader);
    if (!spares_a_product(&s))
        return QCC_OK;

    ir_builder b = ir_builder_before(reader);
    pass_build_slices(&s, &b, &b);
    ir_value *rows = pass_slice_of(&s, &b, ir_arg(reader, 0), &cut);
    if (reader->op != &ir_op_narrow)
        rows = ir_result(ir_build_like(&b, reader, IR_ARGS(rows, ir_arg(reader, 1)), NULL), 0);
    rows = ir_expect_shape(&b, rows, *ir_shape_of(ir_result(reader, 0)));
    RT_TRY(b.status);
    ir_replace_uses(ir_result(reader, 0), rows);
    pass_retire(reader);
    pass_retire_sliced(&s);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    ir_remove_dead_nodes(graph);
    IR_LIST(ir_node *) nodes = {0};
    IR_EACH_NODE_REVERSED (n, graph)
        IR_PUSH(pc->arena, nodes, n);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->graph)
            RT_TRY(skip_rows_before(nodes.items[i], pc->arena));
    return QCC_OK;
}

const pass pass_skip_unread_rows = {
    .name = "skip-unread-rows",
    .doc =
        "Where only a few rows of a value are read, such as a classifier's first token, computes "
        "only those, as far back as the work is row by row.",
    .run = run,
};
