/* The ops between layers. A dequantize moves later and a quantize earlier, until they meet or reach
 * a layer. */
#include "ir/infer.h"
#include "passes/quantize/fold/fold.h"

/* ---- Selecting codes ---- */

static ir_value *codes_or_zero_point(ir_builder *b, ir_value *x, const pass_affine *q)
{
    const ir_node *dequantize = ir_producer(x, &ir_op_dequantize);
    return dequantize ? ir_arg(dequantize, 0) : ir_scalar(b, q->dtype, q->zero_point);
}

static ir_value *select_codes(pass_rewriter *rw, ir_node *n)
{
    pass_affine q, other;
    if (!pass_selects(n) || pass_role_of(n) == IR_STAYS_FLOAT || !pass_codes_of(ir_arg(n, 0), &q))
        return NULL;
    for (int i = 1; i < pass_source_count(n); i++)
        if (!pass_codes_of(ir_arg(n, i), &other) || !pass_same_affine(&q, &other))
            return NULL;
    return pass_dequantize(rw->b, pass_select_from(rw, n, codes_or_zero_point, &q), &q);
}

static ir_value *quantize_first(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    const ir_value *x = ir_arg(n, 0);
    if (!x->node || !pass_selects(x->node) || !ir_only_user(x) || !pass_read_affine(n, &q) ||
        pass_folder_knows(rw, x))
        return NULL;
    return pass_select_from(rw, x->node, pass_quantize, &q);
}

static ir_value *relu_of_codes(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    ir_value *codes = pass_codes_of(ir_arg(n, 0), &q);
    if (!codes)
        return NULL;
    return pass_dequantize(rw->b,
                           pass_clamp_codes(rw->b, codes, q.zero_point, rt_dtype_max(q.dtype)), &q);
}

static ir_value *cancel_round_trip(pass_rewriter *rw, ir_node *n)
{
    pass_target target;
    pass_affine q;
    ir_value *codes = pass_read_target(n, &target) ? pass_codes_of(target.source, &q) : NULL;
    if (!codes || !pass_same_affine(&q, &target.q))
        return NULL;
    return pass_clamp_codes(rw->b, codes, target.low, target.high);
}

/* ---- Views of weights that have a scale for each channel ---- */

/* Where a view leaves an axis of its operand, or -1. */
static int moved_axis(const ir_node *view, int axis)
{
    if (view->op == &ir_op_permute) {
        int moved = 0;
        while (ir_attr_of(view, "axes")->ints[moved] != axis)
            moved++;
        return moved;
    }
    const ir_shape *from = ir_arg_shape(view, 0), *to = ir_shape_of(ir_result(view, 0));
    for (int i = 0; i <= axis; i++)
        if (i >= to->rank || from->dims[i] != to->dims[i])
            return -1;
    return axis;
}

static ir_value *view_weight_codes(pass_rewriter *rw, ir_node *n)
{
    const ir_node *weight = ir_producer(ir_arg(n, 0), &ir_op_dequantize);
    const rt_tensor *scale = weight ? ir_constant_of(ir_arg(weight, 1)) : NULL;
    if (!scale || scale->rank != 1 || scale->count == 1 ||
        !pass_folder_knows(rw, ir_arg(weight, 0)))
        return NULL;
    int axis = moved_axis(n, (int)ir_int_attr(weight, "axis"));
    if (axis < 0)
        return NULL;
    ir_value *codes = ir_result(ir_build_like(rw->b, n, IR_ARGS(ir_arg(weight, 0)), NULL), 0);
    return ir_build(rw->b, &ir_op_dequantize,
                    IR_ARGS(pass_evaluated(rw, codes), ir_arg(weight, 1), ir_arg(weight, 2)),
                    IR_ATTRS(IR_INT("axis", axis)));
}

static ir_value *make_quantized_layer(pass_rewriter *rw, ir_node *n)
{
    const ir_value *matrix = ir_arg(n, 1);
    bool is_weight = ir_producer(matrix, &ir_op_dequantize) && pass_folder_knows(rw, matrix);
    return is_weight ? pass_matmul_as_linear(rw, n) : NULL;
}

/* ---- Averaging codes ---- */

static bool fits_one_sum(ir_context *ctx, const ir_dim kernel[2])
{
    return ir_dim_product(ctx, kernel, 2)->high <= IR_MOST_CODES_SUMMED;
}

static ir_value *average_steps(ir_builder *b, ir_value *codes, const pass_affine *q, ir_attrs attrs)
{
    ir_value *zero_point = ir_scalar(b, QCC_I32, q->zero_point);
    return ir_build(b, &ir_op_avg_pool2d_int8, IR_ARGS(codes, zero_point), attrs);
}

static ir_value *scaled(ir_builder *b, ir_value *steps, const pass_affine *q)
{
    return IR_BUILD(b, mul, steps, ir_scalar(b, QCC_F32, q->scale));
}

static ir_value *pool_codes(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    ir_value *codes = pass_codes_of(ir_arg(n, 0), &q);
    if (!codes || q.dtype != QCC_U8 || !fits_one_sum(rw->pc->ctx, ir_attr_of(n, "kernel")->dims))
        return NULL;
    ir_attrs attrs = {ir_attr_count(n->op), n->attrs};
    return scaled(rw->b, average_steps(rw->b, codes, &q, attrs), &q);
}

/* An image whose size has no bound is averaged along its rows first. */
static ir_value *average_image(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    ir_value *codes = pass_codes_of(ir_arg(n, 0), &q);
    if (!codes || q.dtype != QCC_U8 || pass_role_of(n) != IR_AVERAGES)
        return NULL;
    const ir_dim *image = ir_shape_of(codes)->dims + 2;
    if (image[0]->high < 1 || image[1]->high < 1)
        return NULL;
    ir_dim one = ir_dim_const(rw->pc->ctx, 1), row[] = {one, image[1]}, column[] = {image[0], one};
    bool at_once = fits_one_sum(rw->pc->ctx, image);
    ir_value *steps =
        average_steps(rw->b, codes, &q, IR_ATTRS(IR_DIMS("kernel", 2, at_once ? image : row)));
    if (!at_once)
        steps = ir_build(rw->b, &ir_op_avg_pool2d, IR_ARGS(steps),
                         IR_ATTRS(IR_DIMS("kernel", 2, column)));
    return ir_reshape(rw->b, scaled(rw->b, steps, &q), *ir_shape_of(ir_result(n, 0)));
}

static ir_value *pool_codes_adaptively(pass_rewriter *rw, ir_node *n)
{
    const ir_dim *size = ir_attr_of(n, "size")->dims;
    if (ir_dim_is(size[0], 1) && ir_dim_is(size[1], 1))
        return average_image(rw, n);
    return ir_producer(ir_arg(n, 0), &ir_op_dequantize) ? pass_expand(rw, n) : NULL;
}

/* Scaling an average up and down again could move it off a tie. */
static ir_value *round_average(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    const ir_node *product = ir_producer(ir_arg(n, 0), &ir_op_mul);
    if (!product || !ir_producer(ir_arg(product, 0), &ir_op_avg_pool2d_int8) ||
        !pass_read_affine(n, &q) || !ir_is_all(ir_arg(product, 1), q.scale) ||
        ir_arg_shape(product, 1)->rank)
        return NULL;
    q.scale = 1;
    return pass_quantize(rw->b, ir_arg(product, 0), &q);
}

const pass_rule pass_code_rules[] = {
    {NULL, select_codes},
    {&ir_op_relu, relu_of_codes},
    {&ir_op_reshape, view_weight_codes},
    {&ir_op_permute, view_weight_codes},
    {&ir_op_matmul, make_quantized_layer},
    {&ir_op_avg_pool2d, pool_codes},
    {&ir_op_adaptive_avg_pool2d, pool_codes_adaptively},
    {&ir_op_mean, average_image},
    {&ir_op_quantize_per_tensor, cancel_round_trip},
    {&ir_op_quantize_per_tensor, quantize_first},
    {&ir_op_quantize_per_tensor, round_average},
    {0},
};
