#include "ir/ops/window.h"
#include "passes/optimize/algebra.h"
#include "passes/rewrite.h"

/* In nodes. Without a limit, a long chain would take quadratic time. */
enum { LONGEST_LOOK_BACK = 64 };

static ir_value *spell_out_power(pass_rewriter *rw, ir_node *n)
{
    ir_value *x = ir_arg(n, 0);
    double power;
    if (!pass_read_number(ir_arg(n, 1), &power) || !ir_same_storage(x->type, ir_result(n, 0)->type))
        return NULL;
    if (power == 2)
        return IR_BUILD(rw->b, mul, x, x);
    if (power == 3)
        return IR_BUILD(rw->b, mul, IR_BUILD(rw->b, mul, x, x), x);
    if (power == 0.5)
        return IR_BUILD(rw->b, sqrt, x);
    if (power == -0.5)
        return IR_BUILD(rw->b, rsqrt, x);
    if (power == -1)
        return IR_BUILD(rw->b, reciprocal, x);
    return power == 1 ? x : NULL;
}

static bool slides_window(const ir_op *op)
{
    return ir_attr_index(op, "dilation") >= 0 || op == &ir_op_adaptive_avg_pool2d;
}

static bool keeps_layout(const ir_op *op)
{
    return op->traits & IR_ELEMENTWISE || op == &ir_op_batch_norm || op == &ir_op_cat ||
           op == &ir_op_quantize_per_tensor || op == &ir_op_dequantize;
}

/* Whether `value` will lie channels-last. It gives up after `*budget` nodes. */
static bool is_image(const ir_value *value, int *budget)
{
    const ir_node *n = value->node;
    if (!n || ir_shape_of(value)->rank != 4 || --*budget < 0)
        return false;
    for (int i = 0; keeps_layout(n->op) && i < n->arg_count; i++)
        if (is_image(ir_arg(n, i), budget))
            return true;
    return slides_window(n->op);
}

static bool suits_window(ir_dim size)
{
    return size->high > 0 && size->low <= IR_LONGEST_WINDOW;
}

/* A mean over an image's height, width or both. A pool reads the image as it lies, where `mean`
 * would first transpose it. */
static ir_value *make_pool(pass_rewriter *rw, ir_node *n)
{
    ir_value *x = ir_arg(n, 0);
    const ir_attr *axes = ir_attr_of(n, "axes");
    if (x->type->dtype != QCC_F32 || !axes->count || !is_image(x, &(int){LONGEST_LOOK_BACK}))
        return NULL;
    ir_dim one = ir_dim_const(rw->pc->ctx, 1), size[] = {one, one}, kernel[] = {one, one};
    for (int i = 0; i < axes->count; i++) {
        ir_dim length = ir_shape_of(x)->dims[axes->ints[i]];
        if (axes->ints[i] < 2 || !suits_window(length))
            return NULL;
        kernel[axes->ints[i] - 2] = length;
    }
    ir_value *y = axes->count == 2 ? ir_build(rw->b, &ir_op_adaptive_avg_pool2d, IR_ARGS(x),
                                              IR_ATTRS(IR_DIMS("size", 2, size)))
                                   : ir_build(rw->b, &ir_op_avg_pool2d, IR_ARGS(x),
                                              IR_ATTRS(IR_DIMS("kernel", 2, kernel)));
    return ir_reshape(rw->b, y, *ir_shape_of(ir_result(n, 0)));
}

static const pass_rule rules[] = {
    {&ir_op_pow, spell_out_power},      {&ir_op_mean, make_pool},
    {.include = pass_activation_rules}, {.include = pass_norm_rules},
    {.include = pass_phase_rules},      {0},
};

const pass pass_recognize = {
    .name = "recognize",
    .doc = "Makes single ops of GELU, SiLU, hardswish, softmax, layer norm, RMS norm, "
           "average pooling and a spectrum's phase where they were written out, and cheap ops of "
           "small constant powers. "
           "It changes rounding, and may change what an infinity or an overflow gives.",
    .fidelity = PASS_ROUNDS,
    .rules = rules,
};
