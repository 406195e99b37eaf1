#include "passes/lower/masks.h"

static qcc_status decode_before(ir_node *user, int index, ir_arena *arena)
{
    ir_node *decode = ir_arg(user, index)->node;
    ir_builder b = ir_builder_before(user);
    ir_value *own = ir_result(ir_build_like(&b, decode, ir_args(arena, decode), NULL), 0);
    RT_TRY(b.status);
    for (int i = index; i < user->arg_count; i++)
        if (ir_arg(user, i)->node == decode)
            ir_set_arg(user, i, own);
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    IR_EACH_NODE (n, pc->method->graph)
        for (int i = 0; n->op->formula && i < n->arg_count; i++)
            if (ir_producer(ir_arg(n, i), &ir_op_decode))
                RT_TRY(decode_before(n, i, pc->arena));
    IR_EACH_NODE (n, pc->method->graph)
        RT_TRY(pass_recompute_masks(n));
    ir_remove_dead_nodes(pc->method->graph);
    return QCC_OK;
}

const pass pass_rematerialize = {
    .name = "rematerialize",
    .doc = "Gives each elementwise user of a `decode` its own, so that kernels share the codes and "
           "not a float copy of them; and of a large mask likewise, so that it is never stored.",
    .run = run,
};
