/* Layers whose weights came as 4-bit codes. */
#include "passes/rewrite.h"
#include "runtime/int4.h"
#include "runtime/sums.h"

static bool suits_tiles(const ir_shape *codes)
{
    if (!ir_shape_is_static(codes))
        return false;
    int64_t blocks = codes->dims[1]->constant, block = 2 * codes->dims[2]->constant;
    return blocks && blocks <= RT_SPAN && block && block <= RT_INT4_MOST_BLOCK &&
           block % RT_INT4_BLOCK_UNIT == 0;
}

/* A weight whose last block is not full has been cut short, and its input is padded instead. */
static const ir_node *uncut_weight(const ir_value *weight)
{
    const ir_node *cut = ir_producer(weight, &ir_op_narrow);
    bool keeps_start = cut && ir_int_attr(cut, "axis") == 1 && ir_int_attr(cut, "step") == 1 &&
                       ir_dim_is(ir_attr_of(cut, "start")->dims[0], 0);
    return ir_producer(keeps_start ? ir_arg(cut, 0) : weight, &ir_op_dequantize_int4);
}

static ir_value *pad_inputs(ir_builder *b, ir_value *x, ir_dim depth)
{
    ir_context *ctx = b->graph->ctx;
    int rank = ir_shape_of(x)->rank;
    ir_dim before[QCC_MAX_RANK], after[QCC_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        before[axis] = after[axis] = ir_dim_const(ctx, 0);
    after[rank - 1] = ir_dim_sub(ctx, depth, ir_last_dim(ctx, ir_shape_of(x)));
    return ir_build(b, &ir_op_pad, IR_ARGS(x),
                    IR_ATTRS(IR_DIMS("before", rank, before), IR_DIMS("after", rank, after)));
}

static ir_value *make_int4_linear(pass_rewriter *rw, ir_node *n)
{
    ir_builder *b = rw->b;
    const ir_node *weight = uncut_weight(ir_arg(n, 1));
    if (!weight || !suits_tiles(ir_shape_of(ir_arg(weight, 0))) ||
        pass_qconfig_of(rw->pc->qconfigs, n)->leave_float)
        return NULL;
    ir_value *x = ir_arg(n, 0);
    if (weight != ir_arg(n, 1)->node)
        x = pad_inputs(b, x, ir_shape_of(ir_result(weight, 0))->dims[1]);
    ir_value *scales = ir_move_axis(b, ir_arg(weight, 1), 0, 1);
    ir_value *zero_points = ir_arg(weight, 2) ? ir_move_axis(b, ir_arg(weight, 2), 0, 1) : NULL;
    ir_value *y = IR_BUILD(b, linear_int4, x, ir_arg(weight, 0), scales, zero_points);
    return ir_arg(n, 2) ? IR_BUILD(b, add, y, ir_arg(n, 2)) : y;
}

/* ONNX's MatMul has the weight as [inputs, outputs]. */
static ir_value *make_linear(pass_rewriter *rw, ir_node *n)
{
    const ir_node *turn = ir_producer(ir_arg(n, 1), &ir_op_permute);
    bool transposes =
        turn && ir_shape_of(ir_arg(n, 1))->rank == 2 && ir_attr_of(turn, "axes")->ints[0] == 1;
    if (!transposes || !uncut_weight(ir_arg(turn, 0)))
        return NULL;
    return IR_BUILD(rw->b, linear, ir_arg(n, 0), ir_arg(turn, 0));
}

static const pass_rule rules[] = {
    {.include = pass_folding_rules},
    {&ir_op_matmul, make_linear},
    {&ir_op_linear, make_int4_linear},
    {0},
};

const pass pass_fold_int4 = {
    .name = "fold-int4",
    .doc = "Makes a `linear` whose weight is a `dequantize_int4` a `linear_int4`, which rounds its "
           "input to 8 bits. This changes results.",
    .fidelity = PASS_QUANTIZES,
    .rules = rules,
};
