#include "passes/pass.h"

/* Enough for a dequantize: two casts, a subtraction and a product. */
enum { LONGEST_CHAIN = 4 };

/* Whether the node only widens bytes, and combines them with constants. */
static bool decodes_bytes(const ir_node *n, int length)
{
    if (!n || length == 0 || !ir_has(n, IR_ELEMENTWISE) || n->results.count != 1 ||
        rt_dtype_size(ir_result(n, 0)->type->dtype) == 1)
        return false;
    for (int i = 1; i < n->arg_count; i++)
        if (!ir_constant_of(ir_arg(n, i)))
            return false;
    if (n->op == &ir_op_cast && rt_dtype_size(ir_arg(n, 0)->type->dtype) == 1)
        return true;
    bool cheap = n->op == &ir_op_cast || n->op == &ir_op_sub || n->op == &ir_op_mul;
    return cheap && decodes_bytes(ir_arg(n, 0)->node, length - 1);
}

static qcc_status copy_for(const ir_node *n, const ir_use *use, ir_arena *arena)
{
    ir_builder b = ir_builder_before(use->user);
    ir_node *copy = ir_build_like(&b, n, ir_args(arena, n), NULL);
    RT_TRY(b.status);
    ir_set_arg(use->user, (int)(use - use->user->args), ir_result(copy, 0));
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    IR_EACH_NODE_REVERSED (n, graph) {
        if (!decodes_bytes(n, LONGEST_CHAIN) || ir_only_user(ir_result(n, 0)))
            continue;
        for (const ir_use *use = ir_result(n, 0)->uses, *next; use; use = next) {
            next = use->next;
            if (use->user->op->formula)
                RT_TRY(copy_for(n, use, pc->arena));
        }
    }
    ir_remove_dead_nodes(graph);
    return QCC_OK;
}

const pass pass_rematerialize = {
    .name = "rematerialize",
    .doc = "Gives each user of a dequantized value its own dequantize, so that kernels read the "
           "bytes and no float copy is stored.",
    .run = run,
};
