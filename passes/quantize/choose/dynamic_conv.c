#include "passes/quantize/choose/dynamic_conv.h"

#include "ir/infer.h"
#include "passes/quantize/choose/roles.h"

/* With fewer, finding a scale and rounding take longer than int8 saves. */
enum { FEWEST_CHANNELS = 16, FEWEST_POINTWISE_WEIGHTS = 640 };

static int64_t weight_size(const ir_node *conv, int axis)
{
    return ir_arg_shape(conv, 1)->dims[axis]->constant;
}

bool pass_is_pointwise(const ir_node *conv)
{
    const ir_attr *pads = ir_attr_of(conv, "pads");
    bool fits =
        weight_size(conv, 2) * weight_size(conv, 3) == 1 && ir_int_attr(conv, "groups") == 1;
    for (int i = 0; i < pads->count; i++)
        fits &= ir_dim_is(pads->dims[i], 0);
    return fits;
}

/* Sound is far louder at one time than at another, so one scale would erase its quiet parts.
 * An 8-bit scale for each moment is too coarse as well: it costs wav2vec2 5 dB. */
static bool is_over_time(const ir_node *conv)
{
    const ir_dim *size = ir_arg_shape(conv, 0)->dims + 2;
    return ir_dim_is(size[0], 1) || ir_dim_is(size[1], 1);
}

const char *pass_why_not_dynamic(const ir_node *conv)
{
    if (conv->op != &ir_op_conv2d)
        return "a transposed convolution needs static quantization";
    bool is_tiny = pass_is_pointwise(conv) &&
                   weight_size(conv, 0) * weight_size(conv, 1) < FEWEST_POINTWISE_WEIGHTS;
    if (is_tiny || weight_size(conv, 1) < FEWEST_CHANNELS)
        return "a convolution of so few channels needs static quantization";
    if (!pass_is_pointwise(conv) && is_over_time(conv))
        return "a window along one axis needs static quantization";
    return pass_has_exact_sum(conv, false) ? NULL : "its sums could overflow";
}

bool pass_has_no_negative(const rt_tensor *tensor)
{
    for (int64_t i = 0; tensor && i < tensor->count; i++)
        if (rt_get_real(tensor, i) < 0)
            return false;
    return tensor != NULL;
}

static bool is_never_negative(const ir_value *x, int *budget);

static bool all_never_negative(const ir_node *n, int count, int *budget)
{
    for (int i = 0; i < count; i++)
        if (!is_never_negative(ir_arg(n, i), budget))
            return false;
    return true;
}

static bool is_never_negative(const ir_value *x, int *budget)
{
    const ir_node *n = x ? x->node : NULL;
    if (!n || --*budget < 0)
        return false;
    if (ir_constant_of(x))
        return pass_has_no_negative(ir_constant_of(x));
    if (n->op == &ir_op_relu || n->op == &ir_op_sigmoid || n->op == &ir_op_hardsigmoid)
        return true;
    if (n->op == &ir_op_hardtanh)
        return ir_attr_of(n, "min")->real >= 0 && ir_attr_of(n, "max")->real >= 0;
    if (n->op == &ir_op_clamp)
        return is_never_negative(ir_arg(n, 1), budget) && is_never_negative(ir_arg(n, 2), budget);
    if (n->op == &ir_op_add || n->op == &ir_op_mul)
        return all_never_negative(n, 2, budget);
    ir_role role = pass_role_of(n);
    bool keeps_sign = role == IR_KEEPS_QPARAMS || role == IR_JOINS || role == IR_AVERAGES;
    return keeps_sign && all_never_negative(n, pass_source_count(n), budget);
}

ir_image_scope pass_scope_for(const ir_node *conv)
{
    if (pass_is_pointwise(conv))
        return IR_EACH_PIXEL;
    return is_never_negative(ir_arg(conv, 0), &(int){PASS_LONGEST_LOOK_BACK})
               ? IR_EACH_POSITIVE_IMAGE
               : IR_EACH_IMAGE;
}
