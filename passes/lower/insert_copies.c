#include "ir/infer.h"
#include "ir/ops/custom.h"
#include "ir/placement.h"
#include "passes/lower/group.h"
#include "passes/pass.h"

/* Kernels only read, so they share one copy of a value; their uses come in program order. */
static qcc_status copy_operand(const ir_use *use, ir_table *shared)
{
    ir_node *user = use->user;
    int index = (int)(use - user->args);
    void **earlier = ir_is_step(user) ? ir_pointer_place(shared, use->value) : NULL;
    if (earlier && *earlier) {
        ir_set_arg(user, index, *earlier);
        return QCC_OK;
    }
    ir_builder b = ir_builder_before(user);
    ir_value *copy = IR_BUILD(&b, copy, use->value);
    RT_TRY(b.status);
    ir_set_arg(user, index, copy);
    RT_TRY(pass_group(&copy->node, 1));
    if (earlier)
        *earlier = ir_arg(user, index);
    return QCC_OK;
}

/* Compiled code has a packed weight only as its parts, or where an attribute or a constant holds
 * it. */
static qcc_status check_packed_operand(const ir_node *n, const ir_value *x)
{
    if (x->type->kind != IR_PACKED)
        return QCC_OK;
    if (n->op == &ir_op_return)
        return ir_invalid(n, "expected tensors: a packed weight cannot leave a compiled method");
    bool is_held = ir_peek_constant(x) || ir_producer(x, &ir_op_get_attr);
    if (!n->regions[0] && (is_held || !ir_is_on_host(n)))
        return QCC_OK;
    ir_node_report(n, "a packed weight that a run makes or may change cannot pass to %s",
                   n->regions[0] ? "a branch or a loop" : "the host");
    return QCC_UNSUPPORTED;
}

static qcc_status expect_fused(const ir_node *n)
{
    for (int i = 0; i < n->arg_count; i++)
        RT_TRY(check_packed_operand(n, ir_arg(n, i)));
    if (pass_needs_kernel(n) || ir_expands(n) || n->op == &ir_op_call_method)
        return ir_invalid(n, "expected the passes 'inline', 'lower' and 'fuse' to have run");
    return QCC_OK;
}

/* Kernels write a packed weight's parts straight into the attribute, so each store needs its own.
 */
static qcc_status unshare_prepack(pass_context *pc, ir_node *n)
{
    ir_value *stored = n->op == &ir_op_set_attr ? ir_arg(n, 1) : NULL;
    const ir_node *prepack = ir_producer(stored, &ir_op_linear_prepack);
    if (!prepack || ir_only_user(stored))
        return QCC_OK;
    ir_builder b = ir_builder_before(n);
    const ir_node *own = ir_build_like(&b, prepack, ir_args(pc->arena, prepack), NULL);
    RT_TRY(b.status);
    ir_set_arg(n, 1, ir_result(own, 0));
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    IR_EACH_NODE (n, pc->method->graph) {
        RT_TRY(expect_fused(n));
        RT_TRY(unshare_prepack(pc, n));
    }
    /* A copy changes who uses a value, and so where it lies: look again until all fits. */
    for (int misfits = 1; misfits;) {
        ir_arena *arena = ir_arena_new(pc->arena);
        ir_placement placement = ir_place_values(pc->method->graph, arena);
        ir_table shared = {arena};
        misfits = placement.misfits.count;
        for (int i = 0; i < misfits; i++)
            RT_TRY(copy_operand(placement.misfits.items[i], &shared));
        ir_arena_free(arena);
    }
    return QCC_OK;
}

const pass pass_insert_copies = {
    .name = "insert-copies",
    .doc =
        "Copies a value where strides cannot express a view of it, where a kernel needs it dense, "
        "or where it has to be in two places.",
    .run = run,
};

/* ---- Copies for speed ---- */

/* Whether the view is a large matrix, or a stack of matrices, that is dense down its columns. */
static bool is_transposed(ir_context *ctx, ir_view view)
{
    enum { LEAST_ELEMENTS = 4096, LEAST_COLUMNS = 16 };
    int rank = view.shape.rank, down = rank - 1;
    while (down >= 0 && (!ir_dim_is(view.strides[down], 1) || ir_dim_is(view.shape.dims[down], 1)))
        down--;
    if (down < 0 || down == rank - 1 || ir_shape_count(ctx, &view.shape)->high < LEAST_ELEMENTS)
        return false;
    ir_shape stack = {3,
                      {ir_dim_product(ctx, view.shape.dims, down), view.shape.dims[down],
                       ir_dim_product(ctx, view.shape.dims + down + 1, rank - down - 1)}};
    return stack.dims[2]->high >= LEAST_COLUMNS && ir_view_reshape(ctx, &view, &stack) &&
           !ir_dim_is(view.strides[2], 0) &&
           (!ir_dim_is(view.strides[0], 0) || ir_dim_is(stack.dims[0], 1));
}

static bool is_read_by_element(const ir_value *param)
{
    IR_EACH_USE (use, param) {
        const ir_op *op = use->user->op;
        bool picks = ir_operand_at(op, (int)(use - use->user->args))->flags & IR_INDEXED;
        if (op == &ir_op_copy || !op->formula || (picks && op != &ir_op_round_to_pairs))
            return false;
    }
    return param->type->kind == IR_TENSOR && param->type->dtype == QCC_F32;
}

static qcc_status transpose_operands(pass_context *pc)
{
    RT_TRY(run(pc));
    ir_graph *graph = pc->method->graph;
    const ir_place *places = ir_place_values(graph, pc->arena).places;
    IR_LIST(const ir_use *) slow = {0};
    IR_EACH_NODE (n, graph)
        for (int i = 0; n->op == &ir_op_fused && i < n->arg_count; i++)
            if (is_read_by_element(n->body->params.items[i]) &&
                is_transposed(pc->ctx, places[ir_arg(n, i)->id].view))
                IR_PUSH(pc->arena, slow, &n->args[i]);
    ir_table shared = {pc->arena};
    for (int i = 0; i < slow.count; i++)
        RT_TRY(copy_operand(slow.items[i], &shared));
    return QCC_OK;
}

const pass pass_transpose_operands = {
    .name = "transpose-operands",
    .doc =
        "Runs `insert-copies`, then also copies the large transposed operands of kernels, which a "
        "CPU does faster than it gathers their elements.",
    .run = transpose_operands,
};
