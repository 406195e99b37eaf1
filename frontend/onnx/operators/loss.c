/* Losses, for scores [N, classes, ...] and labels [N, ...]. */
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"

static ir_value *negative_log_likelihood(onnx_call *c)
{
    enum { MEAN, SUM };
    ir_builder *b = c->b;
    ir_value *labels = ir_cast(b, c->x[1], QCC_I64), *counts = ir_scalar(b, QCC_BOOL, 1);
    if (onnx_has(c, "ignore_index"))
        counts = IR_BUILD(b, ne, labels, onnx_i64(c, onnx_int(c, "ignore_index", 0)));
    labels = IR_BUILD(b, where, counts, labels, onnx_i64(c, 0));
    ir_value *picked = ir_build(b, &ir_op_gather, IR_ARGS(c->x[0], onnx_unsqueeze(c, labels, 1)),
                                IR_ATTRS(IR_INT("axis", 1), IR_INT("wrap", false)));
    ir_value *zero = onnx_like(c, picked, 0);
    ir_value *weights = c->x[2] ? onnx_select(c, c->x[2], labels, 0) : onnx_like(c, picked, 1);
    ir_value *losses = IR_BUILD(b, neg, IR_BUILD(b, mul, onnx_squeeze(c, picked, 1), weights));
    losses = IR_BUILD(b, where, counts, losses, zero);
    int reduction = ONNX_CHOICE(c, "reduction", "mean", "sum", "none");
    if (reduction != MEAN)
        return reduction == SUM ? IR_BUILD(b, sum, losses) : losses;
    weights = ir_expand(b, IR_BUILD(b, where, counts, weights, zero), onnx_shape(c, losses));
    ir_value *total = IR_BUILD(b, sum, losses);
    return IR_BUILD(b, div, total, IR_BUILD(b, sum, weights));
}

static ir_value *softmax_cross_entropy(onnx_call *c)
{
    c->y[1] = c->x[0] =
        ir_build(c->b, &ir_op_log_softmax, IR_ARGS(c->x[0]), IR_ATTRS(IR_INT("axis", 1)));
    return negative_log_likelihood(c);
}

const onnx_operator onnx_loss_operators[] = {
    {"NegativeLogLikelihoodLoss", negative_log_likelihood, 2, 3},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, 2, 3},
    {0},
};
