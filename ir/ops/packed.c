/* Packed weights, and the layers that use them. A packed weight holds plain codes: how a kernel
 * wants them arranged is the runtime's business, so that IR stays portable. */
#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "ir/ops/quantize.h"
#include "ir/ops/reduce.h"
#include "ir/view.h"

#include <math.h>
#include <string.h>

const char *ir_packed_qparams_fault(const rt_tensor *scale, const rt_tensor *zero_point)
{
    for (int64_t i = 0; i < zero_point->count; i++)
        if (rt_get_integer(zero_point, i) < INT8_MIN || rt_get_integer(zero_point, i) > INT8_MAX)
            return "expected a zero point that is itself a code";
    for (int64_t i = 0; i < scale->count; i++)
        if (!isfinite(rt_get_real(scale, i)) || rt_get_real(scale, i) <= 0)
            return "expected a scale that is finite and above 0";
    return NULL;
}

static qcc_status infer_prepack(ir_node *n)
{
    const ir_type *codes = ir_arg(n, 0)->type;
    RT_TRY(ir_expect_rank(n, 0, 2, 2));
    if (!ir_shape_is_static(&codes->shape) ||
        (codes->granularity == IR_PER_AXIS && codes->axis != 0))
        return ir_invalid(n, "expected fixed sizes, and any channels along axis 0, but %s",
                          ir_describe_arg(n, 0));
    for (int i = RT_SCALE; i < n->arg_count; i++)
        if (ir_arg_shape(n, i)->rank > 0 || i == RT_BIAS)
            RT_TRY(ir_expect_channels(n, i, codes->shape.dims[0]));
    return ir_yield(n, ir_packed_type(ir_ctx(n), codes->shape));
}

static qcc_status eval_prepack(ir_evaluation *e)
{
    const char *fault = ir_packed_qparams_fault(e->args[RT_SCALE], e->args[RT_ZERO_POINT]);
    if (fault)
        return ir_bad_data(e, "%s", fault);
    ir_context *ctx = ir_ctx(e->node);
    ir_shape channels = {1, {ir_arg_shape(e->node, 0)->dims[0]}};
    rt_tensor *parts[RT_PART_COUNT] = {e->args[RT_CODES]};
    for (int i = RT_SCALE; i < e->node->arg_count; i++) {
        ir_view view = ir_dense_view(ctx, ir_arg_shape(e->node, i));
        ir_view_broadcast(ctx, &view, &channels);
        parts[i] = ir_read_view(e, e->args[i], &view);
    }
    if (!parts[RT_BIAS]) {
        parts[RT_BIAS] = ir_tensor_new(e->arena, QCC_F32, 1, parts[RT_CODES]->dims);
        memset(parts[RT_BIAS]->data, 0, rt_tensor_bytes(parts[RT_BIAS]));
    }
    rt_tensor **bundle = ir_tensor_holder(e->arena);
    *bundle = rt_tensor_bundle(parts);
    e->results[0] = ir_require(e->arena, *bundle);
    return QCC_OK;
}

const ir_op ir_op_linear_prepack = {
    .name = "linear_prepack",
    .doc = "Bundles codes[N, K] with their qparams, which are scalars or [N], and a bias[N].",
    .operands = {{"codes", IR_I8},
                 {"scale", IR_F32},
                 {"zero_point", IR_I32},
                 {"bias", IR_F32, IR_OPTIONAL}},
    .traits = IR_QUANTIZED,
    .infer = infer_prepack,
    .eval = eval_prepack,
};

static qcc_status infer_unpack(ir_node *n)
{
    for (int part = 0; part < RT_PART_COUNT; part++)
        RT_TRY(ir_yield(n, ir_part_type(ir_ctx(n), ir_arg(n, 0)->type, (rt_part)part)));
    return QCC_OK;
}

static qcc_status eval_unpack(ir_evaluation *e)
{
    for (int part = 0; part < RT_PART_COUNT; part++)
        e->results[part] = e->args[0]->parts[part];
    return QCC_OK;
}

const ir_op ir_op_linear_unpack = {
    .name = "linear_unpack",
    .doc = "The codes[N, K], scale[N], zero_point[N] and bias[N] of a packed weight.",
    .operands = {{"packed", IR_A_PACKED}},
    .traits = IR_QUANTIZED,
    .infer = infer_unpack,
    .eval = eval_unpack,
};

/* ---- Integer products ---- */

void ir_shift_codes(ir_builder *b, qcc_dtype dtype, ir_value **codes, ir_value **zero_point)
{
    *zero_point = *zero_point ? ir_cast(b, *zero_point, QCC_I32) : ir_scalar(b, QCC_I32, 0);
    if (!*codes || (*codes)->type->dtype == dtype)
        return;
    double shift = dtype == QCC_U8 ? 128 : -128;
    ir_value *wrapped = ir_cast(b, *codes, dtype);
    *codes = IR_BUILD(b, add, wrapped, ir_scalar(b, dtype, shift));
    *zero_point = IR_BUILD(b, add, *zero_point, ir_scalar(b, QCC_I32, shift));
}

static ir_value *short_product(ir_builder *b, ir_value *x, ir_value *x_zero_point, ir_value *weight,
                               ir_value *weight_zero_point)
{
    ir_value *sum = IR_BUILD(b, linear_int8, x, weight, x_zero_point);
    if (ir_is_all(weight_zero_point, 0))
        return sum;
    ir_value *steps = IR_BUILD(b, sub, ir_cast(b, x, QCC_I32), x_zero_point);
    ir_value *excess = IR_BUILD(b, mul, ir_reduce_rows(b, IR_SUM, steps), weight_zero_point);
    return IR_BUILD(b, sub, sum, excess);
}

ir_value *ir_integer_linear(ir_builder *b, ir_value *x, ir_value *x_zero_point, ir_value *weight,
                            ir_value *weight_zero_point)
{
    ir_context *ctx = b->graph->ctx;
    ir_shift_codes(b, QCC_U8, &x, &x_zero_point);
    ir_shift_codes(b, QCC_I8, &weight, &weight_zero_point);
    if (b->status != QCC_OK)
        return NULL;
    /* A product is at most 255 * 128, or 255 * 255 once the weight's zero point is taken off. */
    int64_t longest = ir_is_all(weight_zero_point, 0) ? 1 << 16 : 1 << 15;
    ir_dim depth = ir_last_dim(ctx, ir_shape_of(weight));
    if (!ir_dim_is_const(depth) || depth->constant <= longest)
        return short_product(b, x, x_zero_point, weight, weight_zero_point);
    ir_value *total = NULL;
    for (int64_t first = 0; first < depth->constant && b->status == QCC_OK; first += longest) {
        ir_dim start = ir_dim_const(ctx, first);
        ir_dim size = ir_dim_const(ctx, rt_min(longest, depth->constant - first));
        ir_value *x_part = ir_narrow(b, x, -1, start, size, 1);
        ir_value *weight_part = ir_narrow(b, weight, -1, start, size, 1);
        ir_value *sum = short_product(b, x_part, x_zero_point, weight_part, weight_zero_point);
        sum = ir_cast(b, sum, QCC_I64);
        total = total ? IR_BUILD(b, add, total, sum) : sum;
    }
    return total;
}

/* ---- Dynamic layers ---- */

static qcc_status infer_linear_dynamic(ir_node *n)
{
    ir_shape shape;
    RT_TRY(ir_linear_shape(n, ir_arg_shape(n, 1), &shape));
    return ir_yield_tensor(n, QCC_F32, shape);
}

/* The parts of a constant are constants at once, so that a zero point of 0 costs nothing. */
static void unpack(ir_builder *b, ir_value *packed, ir_value *parts[RT_PART_COUNT])
{
    const rt_tensor *bundle = ir_constant_of(packed);
    ir_node *n =
        bundle ? NULL : ir_build_node(b, &ir_op_linear_unpack, IR_ARGS(packed), IR_NO_ATTRS);
    for (int i = 0; i < RT_PART_COUNT; i++)
        parts[i] = bundle ? ir_constant(b, bundle->parts[i]) : ir_result(n, i);
}

static void expand_linear_dynamic(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *weight[RT_PART_COUNT];
    unpack(b, x[1], weight);
    ir_node *input = ir_build_node(b, &ir_op_quantize_dynamic, IR_ARGS(x[0]),
                                   (ir_attrs){ir_attr_count(n->op), n->attrs});
    ir_value *sum = ir_integer_linear(b, ir_result(input, 0), ir_result(input, 2), weight[RT_CODES],
                                      weight[RT_ZERO_POINT]);
    y[0] = IR_BUILD(b, dequantize_product, sum, ir_result(input, 1), weight[RT_SCALE],
                    weight[RT_BIAS]);
}

const ir_op ir_op_linear_dynamic = {
    .name = "linear_dynamic",
    .doc = "`linear` in int8: `quantize_dynamic`, an exact integer product, `dequantize_product`.",
    .operands = {{"x", IR_F32}, {"packed", IR_A_PACKED}},
    .attrs = {{"scheme", IR_ATTR_CHOICE, .choices = ir_dynamic_schemes},
              {"reduce_range", IR_ATTR_BOOL}},
    .traits = IR_QUANTIZED,
    .role = IR_WEIGHTED,
    .infer = infer_linear_dynamic,
    .expand = expand_linear_dynamic,
};
