/* Layers whose input is quantized on each run. */
#include "passes/quantize/fold/fold.h"

/* The quantize_dynamic whose three results `x` dequantizes, or NULL. */
static const ir_node *dynamic_input(const ir_value *x)
{
    const ir_node *dequantize = ir_producer(x, &ir_op_dequantize);
    const ir_node *n =
        dequantize ? ir_producer(ir_arg(dequantize, 0), &ir_op_quantize_dynamic) : NULL;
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

static ir_value *make_dynamic_linear(pass_rewriter *rw, ir_node *n)
{
    const ir_node *input = dynamic_input(ir_arg(n, 0));
    const ir_node *weight = ir_producer(ir_arg(n, 1), &ir_op_dequantize);
    if (!input || !weight || !can_prepack(weight))
        return NULL;
    ir_value *codes = pass_evaluated(rw, ir_arg(weight, 0));
    ir_value *zero_point = ir_cast(rw->b, ir_arg(weight, 2), QCC_I32);
    ir_value *packed =
        IR_BUILD(rw->b, linear_prepack, codes, ir_arg(weight, 1), zero_point, ir_arg(n, 2));
    return ir_build(rw->b, &ir_op_linear_dynamic, IR_ARGS(ir_arg(input, 0), store(rw, packed)),
                    (ir_attrs){ir_attr_count(input->op), input->attrs});
}

const pass_rule pass_dynamic_layer_rules[] = {{&ir_op_linear, make_dynamic_linear}, {0}};
