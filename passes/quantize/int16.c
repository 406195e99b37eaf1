/* With no data, nothing tells which convolutions over time could bear 8 bits. In wav2vec2 the
 * weights alone, so rounded, leave 11 dB. With 16 bits, a layer's own error is near -70 dB. */
#include "passes/quantize/int16.h"

#include "ir/infer.h"
#include "ir/ops/int16.h"
#include "passes/quantize/choose/roles.h"
#include "passes/rewrite.h"

/* Finding a scale and rounding cost each input as much as 16 bits save in about half so many. */
enum { FEWEST_PRODUCTS = 192, FEWEST_CHANNELS = 16 };

static bool is_worth_rounding(const ir_node *conv)
{
    const ir_dim *weight = ir_arg_shape(conv, 1)->dims;
    ir_window w = ir_read_window(conv, weight + 2);
    int axis = pass_channel_axis(conv);
    int64_t groups = ir_int_attr(conv, "groups");
    int64_t inputs = weight[!axis]->constant / (axis ? groups : 1);
    int64_t outputs = weight[axis]->constant / (axis ? 1 : groups);
    int64_t products = outputs * weight[2]->constant * weight[3]->constant;
    products /= axis ? 1 : w.stride[0] * w.stride[1];
    /* With few outputs, the float layer has a driver that suits it better. */
    bool is_wide = outputs * (axis ? w.stride[0] * w.stride[1] : 1) >= FEWEST_CHANNELS;
    return inputs >= FEWEST_CHANNELS && inputs % IR_CHANNEL_UNIT16 == 0 && is_wide &&
           products >= FEWEST_PRODUCTS;
}

bool pass_suits_int16(const pass_qconfig_index *qconfigs, const ir_node *n)
{
    if ((n->op != &ir_op_conv2d && n->op != &ir_op_conv_transpose2d) ||
        pass_role_of(n) != IR_WEIGHTED)
        return false;
    const pass_qconfig *qconfig = pass_qconfig_of(qconfigs, n);
    return qconfig->refine && ir_peek_constant(ir_arg(n, 1)) && is_worth_rounding(n) &&
           pass_has_exact_sum(n, false);
}

static ir_value *use_16_bits(pass_rewriter *rw, ir_node *n)
{
    if (!pass_suits_int16(rw->pc->qconfigs, n))
        return NULL;
    const ir_op *op =
        n->op == &ir_op_conv2d ? &ir_op_conv2d_dynamic16 : &ir_op_conv_transpose2d_dynamic16;
    return ir_build(rw->b, op, ir_args(rw->pc->arena, n), (ir_attrs){ir_attr_count(op), n->attrs});
}

static const pass_rule rules[] = {
    {&ir_op_conv2d, use_16_bits},
    {&ir_op_conv_transpose2d, use_16_bits},
    {0},
};

const pass pass_quantize_to_int16 = {
    .name = "quantize-to-int16",
    .doc = "Gives 16-bit codes to the larger convolutions that could not be int8: those along one "
           "axis, and transposed ones. This changes results.",
    .fidelity = PASS_QUANTIZES,
    .rules = rules,
};
