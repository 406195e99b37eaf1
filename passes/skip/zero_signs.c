#include "passes/skip/zero_signs.h"

#include <math.h>

/* Whether `value` is a constant with no -0, which gives the same sum with either zero. */
static bool lacks_negative_zero(const ir_value *value)
{
    const rt_tensor *tensor = ir_constant_of(value);
    for (int64_t i = 0; tensor && i < tensor->count; i++)
        if (rt_get_real(tensor, i) == 0 && signbit(rt_get_real(tensor, i)))
            return false;
    return tensor != NULL;
}

static bool forgets_sign(const ir_node *n)
{
    if (n->op == &ir_op_add)
        return lacks_negative_zero(ir_arg(n, 0)) || lacks_negative_zero(ir_arg(n, 1));
    if (n->op == &ir_op_linear || n->op == &ir_op_layer_norm)
        return lacks_negative_zero(ir_arg(n, 2));
    return n->op == &ir_op_linear_dynamic || n->op == &ir_op_linear_int4 ||
           n->op == &ir_op_softmax || !rt_dtype_is_float(ir_result(n, 0)->type->dtype);
}

static bool may_divide_by(const ir_node *n, int index)
{
    if (n->op == &ir_op_reciprocal || n->op == &ir_op_rsqrt || n->op == &ir_op_pow)
        return true;
    return index == 1 &&
           (n->op == &ir_op_div || n->op == &ir_op_quantize || n->op == &ir_op_fake_quantize);
}

const bool *pass_find_unsure_zeros(const pass_slicer *s, const ir_graph *graph)
{
    bool *unsure = IR_ARRAY(s->arena, bool, graph->value_count);
    for (int i = s->sliced.count - 1; i >= 0; i--) {
        const ir_node *n = s->sliced.items[i];
        bool is_unsure = n->op == &ir_op_matmul && ir_pointer_find(&s->summed, n);
        for (int j = 0; j < n->arg_count; j++) {
            if (unsure[ir_arg(n, j)->id] && may_divide_by(n, j))
                return NULL;
            is_unsure |= unsure[ir_arg(n, j)->id];
        }
        unsure[ir_result(n, 0)->id] = is_unsure && !forgets_sign(n);
    }
    return unsure;
}
