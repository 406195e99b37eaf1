/* Layers whose input is quantized on each run. */
#include "ir/infer.h"
#include "ir/ops/conv.h"
#include "passes/quantize/choose/dynamic_conv.h"
#include "passes/quantize/fold/fold.h"

/* The node of kind `op` whose three results `x` dequantizes, or NULL. */
static const ir_node *dynamic_input(const ir_value *x, const ir_op *op)
{
    const ir_node *dequantize = ir_producer(x, &ir_op_dequantize);
    const ir_node *n = dequantize ? ir_producer(ir_arg(dequantize, 0), op) : NULL;
    for (int i = 0; n && i < 3; i++)
        if (ir_arg(dequantize, i) != ir_result(n, i))
            return NULL;
    return n;
}

static bool can_prepack(const ir_node *dequantize)
{
    const ir_type *codes = ir_arg(dequantize, 0)->type;
    if (codes->dtype != QCC_I8 || !ir_shape_is_static(&codes->shape))
        return false;
    for (int i = 1; i < 3; i++) {
        const ir_shape *shape = ir_shape_of(ir_arg(dequantize, i));
        bool per_channel = shape->rank == 1 && shape->dims[0] == codes->shape.dims[0] &&
                           (ir_int_attr(dequantize, "axis") == 0 || ir_dim_is(shape->dims[0], 1));
        if (shape->rank && !per_channel)
            return false;
    }
    const rt_tensor *scale = ir_constant_of(ir_arg(dequantize, 1));
    const rt_tensor *zero_point = ir_constant_of(ir_arg(dequantize, 2));
    return !scale || !zero_point || !ir_packed_qparams_fault(scale, zero_point);
}

/* Moves a packed weight that is known now into a new attribute of the root. */
static ir_value *store(pass_rewriter *rw, ir_value *packed)
{
    pass_folder *f = rw->data;
    rt_tensor *tensor;
    if (!packed || !pass_is_known(&f->known, packed))
        return packed;
    rw->b->status = pass_known_value(packed, rw->pc->arena, &tensor);
    if (rw->b->status != QCC_OK)
        return NULL;
    ir_module *root = rw->pc->method->owner;
    const char *name = ir_format(rw->pc->arena, "packed_%d", root->attributes.count);
    name = ir_add_attribute(root, ir_free_member_name(root, name), packed->type, tensor)->name;
    return ir_get_attr(rw->b, rw->b->graph->params.items[0], name);
}

static ir_value *packed_weight(pass_rewriter *rw, const ir_node *layer)
{
    const ir_node *weight = ir_arg(layer, 1)->node;
    const ir_dim *size = ir_arg_shape(weight, 0)->dims;
    ir_value *codes = ir_reshape(rw->b, ir_arg(weight, 0), (ir_shape){2, {size[0], size[1]}});
    codes = pass_evaluated(rw, codes);
    ir_value *zero_point = ir_cast(rw->b, ir_arg(weight, 2), QCC_I32);
    return store(rw, IR_BUILD(rw->b, linear_prepack, codes, ir_arg(weight, 1), zero_point,
                              ir_arg(layer, 2)));
}

static ir_value *make_dynamic_linear(pass_rewriter *rw, ir_node *n)
{
    const ir_node *input = dynamic_input(ir_arg(n, 0), &ir_op_quantize_dynamic);
    const ir_node *weight = ir_producer(ir_arg(n, 1), &ir_op_dequantize);
    if (!input || !weight || !can_prepack(weight))
        return NULL;
    return ir_build(rw->b, &ir_op_linear_dynamic, IR_ARGS(ir_arg(input, 0), packed_weight(rw, n)),
                    (ir_attrs){ir_attr_count(input->op), input->attrs});
}

/* A pointwise convolution is a dynamic `linear` whose rows are the pixels that the strides pick. */
static ir_value *convolve_pixels(pass_rewriter *rw, const ir_node *n, ir_value *x)
{
    const ir_attr *strides = ir_attr_of(n, "stride");
    x = ir_move_axis(rw->b, x, 1, -1);
    for (int i = 0; i < strides->count; i++)
        x = ir_narrow(rw->b, x, 1 + i, ir_dim_const(rw->pc->ctx, 0),
                      ir_shape_of(ir_result(n, 0))->dims[2 + i], strides->ints[i]);
    x = IR_BUILD(rw->b, linear_dynamic, x, packed_weight(rw, n));
    return ir_move_axis(rw->b, x, -1, 1);
}

static ir_value *convolve_images(pass_rewriter *rw, const ir_node *n, const ir_node *input)
{
    ir_builder *b = rw->b;
    const ir_node *weight = ir_arg(n, 1)->node;
    ir_image_scope scope = (ir_image_scope)ir_int_attr(input, "scope");
    ir_value *zero_point = ir_scalar(b, QCC_I32, ir_image_zero_point(scope));
    ir_value *sum =
        ir_integer_conv2d(b, n->op, (ir_attrs){ir_attr_count(n->op), n->attrs}, ir_result(input, 0),
                          zero_point, pass_evaluated(rw, ir_arg(weight, 0)), NULL);
    ir_value *scales = pass_evaluated(rw, ir_along_channels(b, ir_arg(weight, 1), 4));
    ir_value *bias = ir_arg(n, 2) ? pass_evaluated(rw, ir_along_channels(b, ir_arg(n, 2), 4))
                                  : ir_scalar(b, QCC_F32, 0);
    return IR_BUILD(b, dequantize_product, sum, ir_result(input, 1), scales, bias);
}

static ir_value *make_dynamic_conv(pass_rewriter *rw, ir_node *n)
{
    const ir_node *input = dynamic_input(ir_arg(n, 0), &ir_op_quantize_image);
    const ir_node *weight = ir_producer(ir_arg(n, 1), &ir_op_dequantize);
    if (!input || !weight || !can_prepack(weight))
        return NULL;
    if (ir_int_attr(input, "scope") == IR_EACH_PIXEL)
        return pass_is_pointwise(n) ? convolve_pixels(rw, n, ir_arg(input, 0)) : NULL;
    bool is_exact = ir_is_all(ir_arg(weight, 2), 0) && pass_has_exact_sum(n, false);
    return is_exact ? convolve_images(rw, n, input) : NULL;
}

const pass_rule pass_dynamic_layer_rules[] = {
    {&ir_op_linear, make_dynamic_linear},
    {&ir_op_conv2d, make_dynamic_conv},
    {0},
};
