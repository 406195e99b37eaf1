/* Convolution along one axis, which is that of an image one pixel high. */
#include "ir/infer.h"
#include "ir/ops/conv.h"
#include "ir/ops/window.h"

static ir_window window_of(const ir_node *n)
{
    ir_dim zero = ir_dim_const(ir_ctx(n), 0), one = ir_dim_const(ir_ctx(n), 1);
    const ir_attr *stride = ir_attr_of(n, "stride"), *dilation = ir_attr_of(n, "dilation"),
                  *pads = ir_attr_of(n, "pads");
    return (ir_window){.kernel = {one, ir_arg_shape(n, 1)->dims[2]},
                       .before = {zero, pads->count ? pads->dims[0] : zero},
                       .after = {zero, pads->count ? pads->dims[1] : zero},
                       .stride = {1, stride->count ? stride->ints[0] : 1},
                       .dilation = {1, dilation->count ? dilation->ints[0] : 1}};
}

static qcc_status infer_conv1d(ir_node *n)
{
    ir_dim channels;
    RT_TRY(ir_check_window_axes(n, 1));
    RT_TRY(ir_expect_rank(n, 1, 3, 3));
    RT_TRY(ir_check_conv_channels(n, &channels));
    if (ir_arg(n, 2))
        RT_TRY(ir_expect_channels(n, 2, channels));
    const ir_dim *x = ir_arg_shape(n, 0)->dims;
    ir_window w = window_of(n);
    RT_TRY(ir_fit_window(n, (ir_dim[]){w.kernel[0], x[2]}, false, &w));
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), (ir_shape){3, {x[0], channels, w.size[1]}});
}

static ir_value *as_image(ir_builder *b, ir_value *x)
{
    const ir_dim *dims = ir_shape_of(x)->dims;
    return ir_reshape(b, x,
                      (ir_shape){4, {dims[0], dims[1], ir_dim_const(b->graph->ctx, 1), dims[2]}});
}

static void expand_conv1d(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_window w = window_of(n);
    ir_dim pads[] = {w.before[0], w.before[1], w.after[0], w.after[1]};
    ir_value *image = as_image(b, x[0]), *weight = as_image(b, x[1]);
    image = ir_build(b, &ir_op_conv2d, IR_ARGS(image, weight, x[2]),
                     IR_ATTRS(*ir_attr_of(n, "groups"), IR_INTS("stride", 2, w.stride),
                              IR_INTS("dilation", 2, w.dilation), IR_DIMS("pads", 4, pads)));
    y[0] = ir_reshape(b, image, *ir_shape_of(ir_result(n, 0)));
}

const ir_op ir_op_conv1d = {
    .name = "conv1d",
    .doc = "Convolves x[N, C, L] with weight[O, C / groups, K], plus bias[O]. `stride` and "
           "`dilation` have one item and default to 1; `pads` are [left, right] and default to 0.",
    .operands = {{"x", IR_FLOATS},
                 {"weight", IR_FLOATS, IR_SAME},
                 {"bias", IR_FLOATS, IR_SAME | IR_OPTIONAL}},
    .attrs = {{"groups", IR_ATTR_INT, .integer = 1}, IR_WINDOW_ATTRS},
    .infer = infer_conv1d,
    .expand = expand_conv1d,
};
