#include "ir/fold.h"

#include "ir/interpret.h"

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
    return true;
}

bool ir_can_fold(const ir_node *n)
{
    if (n->constant || n->body || ir_has(n, IR_STATEFUL | IR_EFFECT) || !ir_is_static(n))
        return false;
    int64_t budget = MOST_GROWTH;
    for (int i = 0; i < n->arg_count; i++) {
        const rt_tensor *tensor = ir_constant_of(ir_arg(n, i));
        if (!tensor)
            return false;
        budget += tensor->count;
    }
    for (int i = 0; i < n->results.count; i++)
        if (ir_shape_count(n->graph->ctx, ir_shape_of(ir_result(n, i)))->high > budget)
            return false;
    return true;
}

void ir_fold(ir_builder *b, const ir_node *n, ir_value **results)
{
    ir_arena *arena = ir_arena_new(b->graph->arena);
    rt_tensor **args = IR_ARRAY(arena, rt_tensor *, n->arg_count);
    rt_tensor **tensors = IR_ARRAY(arena, rt_tensor *, n->results.count);
    for (int i = 0; i < n->arg_count; i++)
        args[i] = ir_constant_of(ir_arg(n, i));
    if (b->status == QCC_OK && ir_evaluate(n, args, arena, tensors) != QCC_OK)
        b->status = QCC_BAD_MODEL;
    for (int i = 0; i < n->results.count; i++)
        results[i] = ir_constant(b, tensors[i]);
    ir_arena_free(arena);
}
