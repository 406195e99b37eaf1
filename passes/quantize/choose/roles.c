#include "passes/quantize/choose/roles.h"

#include "ir/infer.h"

#include <string.h>

static bool interpolates(const ir_node *n)
{
    const ir_attr *mode = n->op == &ir_op_resize ? ir_attr_of(n, "mode") : NULL;
    return mode && strcmp(mode->choices[mode->integer], "nearest") != 0;
}

static bool is_over_image(const ir_node *mean)
{
    const ir_attr *axes = ir_attr_of(mean, "axes");
    return ir_arg_shape(mean, 0)->rank == 4 && axes->count == 2 && axes->ints[0] >= 2 &&
           axes->ints[1] >= 2;
}

ir_role pass_role_of(const ir_node *n)
{
    if (n->op->role == IR_STAYS_FLOAT || ir_has(n, IR_QUANTIZED) || ir_arg_dtype(n, 0) != QCC_F32)
        return IR_STAYS_FLOAT;
    /* Zero is the one value that all qparams can express. */
    bool pads_with_other = n->op == &ir_op_pad && ir_arg(n, 1) && !ir_is_all(ir_arg(n, 1), 0);
    if (pads_with_other || interpolates(n) || (n->op == &ir_op_mean && !is_over_image(n)))
        return IR_STAYS_FLOAT;
    return n->op->role;
}

bool pass_selects(const ir_node *n)
{
    return (n->op->role == IR_KEEPS_QPARAMS || n->op->role == IR_JOINS) &&
           !ir_has(n, IR_ELEMENTWISE) && !interpolates(n);
}

int pass_source_count(const ir_node *n)
{
    return n->op->role == IR_JOINS ? n->arg_count : 1;
}

const ir_value *pass_qparams_source(const ir_value *x)
{
    for (int i = 0;
         i < PASS_LONGEST_LOOK_BACK && x->node && pass_role_of(x->node) == IR_KEEPS_QPARAMS; i++)
        x = ir_arg(x->node, 0);
    return x;
}

static bool leads_back_to_codes(const ir_value *x, int *budget)
{
    const ir_node *n = x->node;
    if (!n || --*budget < 0)
        return false;
    if (n->op == &ir_op_dequantize || n->op == &ir_op_decode)
        return true;
    for (int i = 0; ir_has(n, IR_MOVES_DATA | IR_ELEMENTWISE) && i < n->arg_count; i++)
        if (leads_back_to_codes(ir_arg(n, i), budget))
            return true;
    return false;
}

bool pass_is_dequantized(const ir_value *weight)
{
    return leads_back_to_codes(weight, &(int){PASS_LONGEST_LOOK_BACK});
}

int pass_channel_axis(const ir_node *layer)
{
    return layer->op == &ir_op_conv_transpose2d || layer->op == &ir_op_conv_transpose2d_dynamic16;
}

int64_t pass_greatest_sum(const ir_node *layer, bool weight_zero_point)
{
    const ir_shape *weight = ir_arg_shape(layer, 1);
    int64_t products = ir_dim_product(ir_ctx(layer), weight->dims + 2, weight->rank - 2)->constant;
    products *= pass_channel_axis(layer) ? weight->dims[0]->constant / ir_int_attr(layer, "groups")
                                         : weight->dims[1]->constant;
    return products * UINT8_MAX * (weight_zero_point ? UINT8_MAX : -INT8_MIN);
}

bool pass_has_exact_sum(const ir_node *layer, bool weight_zero_point)
{
    return layer->op == &ir_op_linear || pass_greatest_sum(layer, weight_zero_point) <= INT32_MAX;
}
