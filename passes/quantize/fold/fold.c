#include "passes/quantize/fold/fold.h"

#include <math.h>

bool pass_folder_knows(pass_rewriter *rw, const ir_value *value)
{
    pass_folder *f = rw->data;
    return pass_is_known(&f->known, value);
}

ir_value *pass_evaluated(pass_rewriter *rw, ir_value *value)
{
    pass_folder *f = rw->data;
    if (rw->b->status != QCC_OK || !pass_is_known(&f->known, value))
        return value;
    void **place = ir_pointer_place(&f->tensors, value);
    if (!*place) {
        ir_arena *arena = ir_arena_new(rw->pc->arena);
        rt_tensor *tensor = NULL;
        rw->b->status = pass_known_value(value, arena, &tensor);
        rt_tensor_assign(ir_tensor_holder(rw->pc->arena), tensor);
        *place = tensor;
        ir_arena_free(arena);
    }
    return ir_constant(rw->b, *place);
}

ir_value *pass_select_from(pass_rewriter *rw, const ir_node *n, pass_converter convert,
                           const pass_affine *q)
{
    bool pads = n->op == &ir_op_pad;
    int count = pads ? 2 : n->arg_count;
    ir_value **args = IR_ARRAY(rw->pc->arena, ir_value *, count);
    for (int i = 0; i < count; i++) {
        args[i] = ir_arg(n, i) ? ir_arg(n, i) : ir_scalar(rw->b, ir_arg(n, 0)->type->dtype, 0);
        if (args[i] && (pads || i < pass_source_count(n)))
            args[i] = convert(rw->b, args[i], q);
    }
    return ir_result(ir_build_like(rw->b, n, (ir_values){count, args}, NULL), 0);
}

static bool read_bound(const ir_value *value, float *bound)
{
    const rt_tensor *tensor = ir_constant_of(value);
    if (tensor && tensor->rank == 0)
        *bound = (float)rt_get_real(tensor, 0);
    return tensor && tensor->rank == 0;
}

static bool read_bounds(const ir_node *n, float *low, float *high)
{
    *low = 0;
    *high = INFINITY;
    if (n->op == &ir_op_hardtanh) {
        *low = ir_attr_of(n, "min")->real;
        *high = ir_attr_of(n, "max")->real;
        return true;
    }
    if (n->op == &ir_op_clamp)
        return read_bound(ir_arg(n, 1), low) && read_bound(ir_arg(n, 2), high);
    return n->op == &ir_op_relu;
}

bool pass_read_target(const ir_node *quantize, pass_target *target)
{
    pass_affine q;
    if (!pass_read_affine(quantize, &q))
        return false;
    ir_value *x = ir_arg(quantize, 0);
    *target = (pass_target){q, (int)rt_dtype_min(q.dtype), (int)rt_dtype_max(q.dtype), x,
                            ir_only_user(x) != NULL};
    float low, high;
    if (x->node && read_bounds(x->node, &low, &high) && low <= high) {
        target->low = pass_code_of(low, &q);
        target->high = pass_code_of(high, &q);
        target->source = ir_arg(x->node, 0);
        target->is_only_use &= ir_only_user(target->source) != NULL;
    }
    return true;
}
