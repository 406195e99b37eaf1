/* The input of a dynamic convolution. Its scales are chosen on each run, and never across a batch.
 *
 * A window of one pixel sums only that pixel's channels, so each pixel can have qparams of its own,
 * as each row does in a dynamic `linear`. A wider window mixes pixels, and so needs one scale for
 * the image. Its zero point is fixed, since a kernel pads a whole batch with the same code. */
#include "ir/infer.h"
#include "ir/ops/quantize.h"
#include "ir/ops/reduce.h"

static const char *const scopes[] = {"pixel", "image", "positive_image", NULL};

int ir_image_zero_point(ir_image_scope scope)
{
    return scope == IR_EACH_POSITIVE_IMAGE ? 0 : -INT8_MIN;
}

static qcc_status infer_quantize_image(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 0, 4, 4));
    bool by_pixel = ir_int_attr(n, "scope") == IR_EACH_PIXEL;
    ir_shape shape = *ir_arg_shape(n, 0);
    RT_TRY(ir_yield_tensor(n, QCC_U8, shape));
    for (int axis = 1; axis < (by_pixel ? 2 : 4); axis++)
        shape.dims[axis] = ir_dim_const(ir_ctx(n), 1);
    RT_TRY(ir_yield_tensor(n, QCC_F32, shape));
    return ir_yield_tensor(n, QCC_I32, by_pixel ? shape : (ir_shape){0});
}

/* `x` and the results have their channels last. */
static void quantize_whole(ir_builder *b, ir_image_scope scope, ir_value *x, ir_value **y)
{
    int zero_point = ir_image_zero_point(scope);
    ir_value *peak = ir_reduce_rows(b, IR_MAXIMUM, zero_point ? IR_BUILD(b, abs, x) : x);
    peak = ir_reduce_axes(b, &ir_op_amax, peak, ~1U, true);
    ir_value *span = ir_scalar(b, QCC_F32, (double)UINT8_MAX / (UINT8_MAX - zero_point));
    span = IR_BUILD(b, mul, peak, span);
    ir_value *low = IR_BUILD(b, minimum, span, ir_scalar(b, QCC_F32, 0));
    ir_attr dtype = IR_INT("dtype", QCC_U8);
    y[1] = ir_build(b, &ir_op_choose_qparams, IR_ARGS(low, span),
                    IR_ATTRS(IR_INT("rule", IR_SPAN), dtype));
    y[2] = ir_scalar(b, QCC_I32, zero_point);
    y[0] = ir_build(b, &ir_op_quantize, IR_ARGS(x, y[1], y[2]), IR_ATTRS(dtype));
}

static void expand_quantize_image(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_image_scope scope = (ir_image_scope)ir_int_attr(n, "scope");
    ir_value *pixels = ir_move_axis(b, x[0], 1, -1);
    if (scope == IR_EACH_PIXEL) {
        ir_node *rows = ir_build_node(b, &ir_op_quantize_dynamic, IR_ARGS(pixels), IR_NO_ATTRS);
        y[0] = ir_result(rows, 0);
        y[1] = ir_result(rows, 1);
        y[2] = ir_move_axis(b, ir_result(rows, 2), -1, 1);
    } else {
        quantize_whole(b, scope, pixels, y);
    }
    for (int i = 0; i < 2; i++)
        y[i] = ir_move_axis(b, y[i], -1, 1);
}

const ir_op ir_op_quantize_image = {
    .name = "quantize_image",
    .doc = "u8 codes for x[N, C, H, W], with a scale and a zero point. Those of a `pixel` are as "
           "`quantize_dynamic` gives a row. An `image` has one scale about the zero point 128, and "
           "a `positive_image` about 0.",
    .operands = {{"x", IR_F32}},
    .attrs = {{"scope", IR_ATTR_CHOICE, .choices = scopes}},
    .traits = IR_QUANTIZED,
    .infer = infer_quantize_image,
    .expand = expand_quantize_image,
};
