#include "ir/interpreter/fold.h"

#include "ir/interpreter/interpret.h"
#include "ir/lazy.h"

/* A result may be larger than all its operands together by this many elements. */
enum { MOST_GROWTH = 1 << 16 };

bool ir_is_static(const ir_node *n)
{
    for (int i = 0; i < n->results.count; i++)
        if (!ir_shape_is_static(ir_shape_of(ir_result(n, i))))
            return false;
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++)
        for (int i = 0; attr->dims && i < attr->count; i++)
            if (!ir_dim_is_const(attr->dims[i]))
                return false;
    return !ir_has(n, IR_SETTABLE);
}

bool ir_can_fold(const ir_node *n)
{
    if (n->constant || n->body || ir_has(n, IR_STATEFUL | IR_EFFECT) || !ir_is_static(n))
        return false;
    int64_t budget = MOST_GROWTH;
    for (int i = 0; i < n->arg_count; i++) {
        const rt_tensor *tensor = ir_peek_constant(ir_arg(n, i));
        if (!tensor)
            return false;
        budget += tensor->count;
    }
    for (int i = 0; i < n->results.count; i++)
        if (ir_shape_count(n->graph->ctx, ir_shape_of(ir_result(n, i)))->high > budget)
            return false;
    return true;
}

/* What the node gives, if that can stay in its file; else NULL. */
static rt_tensor *lazy_result(const ir_node *n, ir_arena *arena)
{
    bool transposes = n->op == &ir_op_permute && ir_shape_of(ir_arg(n, 0))->rank == 2 &&
                      ir_attr_of(n, "axes")->ints[0] == 1;
    return transposes ? ir_lazy_transpose(arena, ir_peek_constant(ir_arg(n, 0))) : NULL;
}

static qcc_status evaluate(const ir_node *n, ir_arena *arena, rt_tensor **results)
{
    rt_tensor *lazy = lazy_result(n, arena);
    if (lazy) {
        results[0] = lazy;
        return QCC_OK;
    }
    rt_tensor **args = IR_ARRAY(arena, rt_tensor *, n->arg_count);
    for (int i = 0; i < n->arg_count; i++)
        args[i] = ir_read_tensor(n->graph->ctx, arena, ir_peek_constant(ir_arg(n, i)));
    return ir_evaluate(n, args, arena, results);
}

void ir_fold(ir_builder *b, const ir_node *n, ir_value **results)
{
    ir_arena *arena = ir_arena_new(b->graph->arena);
    rt_tensor **tensors = IR_ARRAY(arena, rt_tensor *, n->results.count);
    if (b->status == QCC_OK && evaluate(n, arena, tensors) != QCC_OK)
        b->status = QCC_BAD_MODEL;
    for (int i = 0; i < n->results.count; i++)
        results[i] = ir_constant(b, tensors[i]);
    ir_arena_free(arena);
}
