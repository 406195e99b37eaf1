/* From floats to codes and back. */
#include "ir/ops/quantize.h"

#include "ir/infer.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/reduce.h"

static const char *const roundings[] = {
    [IR_BY_RECIPROCAL] = "reciprocal", [IR_BY_DIVISION] = "division", [IR_BY_FMA] = "fma", NULL};

const char *const ir_dynamic_schemes[] = {
    [IR_EACH_ROW] = "per_row", [IR_AS_PYTORCH] = "pytorch", [IR_AS_ONNX] = "onnx", NULL};

#define QUANTIZE_OPERANDS                    \
    {                                        \
        {"x", IR_F32}, {"scale", IR_F32},    \
        {                                    \
            "zero_point", IR_COMMON_INTEGERS \
        }                                    \
    }
#define QUANTIZE_ATTRS                                   \
    {"dtype", IR_ATTR_DTYPE, .required = true},          \
    {                                                    \
        "rounding", IR_ATTR_CHOICE, .choices = roundings \
    }

static qcc_status yield_codes(ir_node *n, ir_granularity granularity, int64_t axis)
{
    RT_TRY(ir_expect_code_type(n));
    return ir_yield(n, ir_quantized_type(ir_ctx(n), (qcc_dtype)ir_int_attr(n, "dtype"),
                                         *ir_arg_shape(n, 0), granularity, (int)axis));
}

/* Checks the scale and zero point: one of each, or with an axis, one for each of its indices. */
static qcc_status check_qparams_shapes(ir_node *n, bool per_axis)
{
    if (per_axis)
        RT_TRY(ir_normalize_axes(n, "axis", ir_arg_shape(n, 0)->rank));
    for (int i = 1; i < n->arg_count; i++)
        RT_TRY(per_axis ? ir_expect_channels(n, i, ir_arg_shape(n, 0)->dims[ir_int_attr(n, "axis")])
                        : ir_expect_fits(n, i, ir_arg_shape(n, 0)));
    return QCC_OK;
}

ir_value *ir_along_axis(ir_builder *b, const ir_node *n, ir_value *vector)
{
    if (!vector)
        return NULL;
    ir_shape shape = {ir_arg_shape(n, 0)->rank - (int)ir_int_attr(n, "axis")};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i ? ir_dim_const(ir_ctx(n), 1) : ir_shape_of(vector)->dims[0];
    return ir_reshape(b, vector, shape);
}

/* ---- Quantizing ---- */

static qcc_status infer_quantize(ir_node *n)
{
    RT_TRY(check_qparams_shapes(n, false));
    return yield_codes(n, IR_PLAIN, 0);
}

/* Clamping before rounding gives the same code, and keeps the conversion in range. */
static ir_term quantize(ir_formula *f, const ir_value *y, const ir_term *x)
{
    qcc_dtype dtype = y->type->dtype;
    int64_t rounding = ir_int_attr(y->node, "rounding");
    ir_term zero_point = ir_convert(f, x[2], QCC_I32), shift = ir_convert(f, zero_point, QCC_F32);
    ir_term inverse = ir_binary(f, IR_DIV, ir_real(f, QCC_F32, 1), x[1]), steps;
    ir_term low = ir_real(f, QCC_F32, (double)rt_dtype_min(dtype));
    ir_term high = ir_real(f, QCC_F32, (double)rt_dtype_max(dtype));
    if (rounding == IR_BY_FMA) {
        steps = ir_fma(f, x[0], inverse, shift);
    } else {
        steps = rounding == IR_BY_DIVISION ? ir_binary(f, IR_DIV, x[0], x[1])
                                           : ir_binary(f, IR_MUL, x[0], inverse);
        low = ir_binary(f, IR_SUB, low, shift);
        high = ir_binary(f, IR_SUB, high, shift);
    }
    steps = ir_binary(f, IR_MIN, ir_binary(f, IR_MAX, steps, low), high);
    ir_term code = ir_unary(f, IR_ROUND_TO_I32, steps);
    return ir_narrow_code(f, rounding == IR_BY_FMA ? code : ir_binary(f, IR_ADD, code, zero_point),
                          dtype);
}

const ir_op ir_op_quantize = {
    .name = "quantize",
    .doc = "saturate(round(x / scale) + zero_point), with qparams that broadcast and are not "
           "checked. Ties go to even, and NaN gives the lowest code.",
    .operands = QUANTIZE_OPERANDS,
    .attrs = {QUANTIZE_ATTRS},
    .traits = IR_ELEMENTWISE | IR_QUANTIZED,
    .infer = infer_quantize,
    .formula = quantize,
};

static ir_value *checked_quantize(ir_builder *b, const ir_node *n, ir_value *x, ir_value *scale,
                                  ir_value *zero_point)
{
    ir_attr dtype = *ir_attr_of(n, "dtype"), rounding = *ir_attr_of(n, "rounding");
    scale = ir_build(b, &ir_op_check_qparams, IR_ARGS(scale, zero_point), IR_ATTRS(dtype));
    return ir_build(b, &ir_op_quantize, IR_ARGS(x, scale, zero_point), IR_ATTRS(dtype, rounding));
}

static qcc_status infer_quantize_per_tensor(ir_node *n)
{
    RT_TRY(ir_expect_rank(n, 1, 0, 0));
    RT_TRY(ir_expect_rank(n, 2, 0, 0));
    return yield_codes(n, IR_PER_TENSOR, 0);
}

static void expand_per_tensor(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    y[0] = checked_quantize(b, n, x[0], x[1], x[2]);
}

const ir_op ir_op_quantize_per_tensor = {
    .name = "quantize_per_tensor",
    .doc = "`quantize` with one checked scale and zero point.",
    .operands = QUANTIZE_OPERANDS,
    .attrs = {QUANTIZE_ATTRS},
    .traits = IR_QUANTIZED,
    .infer = infer_quantize_per_tensor,
    .expand = expand_per_tensor,
};

static qcc_status infer_quantize_per_channel(ir_node *n)
{
    RT_TRY(check_qparams_shapes(n, true));
    return yield_codes(n, IR_PER_AXIS, ir_int_attr(n, "axis"));
}

static void expand_per_channel(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *scale = ir_along_axis(b, n, x[1]);
    y[0] = checked_quantize(b, n, x[0], scale, ir_along_axis(b, n, x[2]));
}

const ir_op ir_op_quantize_per_channel = {
    .name = "quantize_per_channel",
    .doc = "`quantize` with a checked scale and zero point for each index along an axis.",
    .operands = QUANTIZE_OPERANDS,
    .attrs = {QUANTIZE_ATTRS, {"axis", IR_ATTR_INT, .required = true}},
    .traits = IR_QUANTIZED,
    .infer = infer_quantize_per_channel,
    .expand = expand_per_channel,
};

static qcc_status infer_quantize_dynamic(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0);
    ir_shape shape = {0};
    bool per_row = ir_int_attr(n, "scheme") == IR_EACH_ROW;
    if (per_row) {
        RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
        shape = *x;
        shape.dims[shape.rank - 1] = ir_dim_const(ir_ctx(n), 1);
    }
    RT_TRY(ir_yield(
        n, ir_quantized_type(ir_ctx(n), QCC_U8, *x, per_row ? IR_PER_ROW : IR_PER_TENSOR, 0)));
    RT_TRY(ir_yield_tensor(n, QCC_F32, shape));
    return ir_yield_tensor(n, QCC_I32, shape);
}

static void expand_dynamic(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    int64_t scheme = ir_int_attr(n, "scheme");
    bool has_rows = ir_shape_of(x[0])->rank > 0;
    ir_value *low = has_rows ? ir_reduce_rows(b, IR_MINIMUM, x[0]) : x[0];
    ir_value *high = has_rows ? ir_reduce_rows(b, IR_MAXIMUM, x[0]) : x[0];
    if (scheme != IR_EACH_ROW) {
        low = ir_reduce_axes(b, &ir_op_amin, low, ~0U, false);
        high = ir_reduce_axes(b, &ir_op_amax, high, ~0U, false);
    }
    ir_attr dtype = IR_INT("dtype", QCC_U8), reduce_range = *ir_attr_of(n, "reduce_range");
    ir_attr rule = IR_INT("rule", scheme == IR_AS_PYTORCH ? IR_FBGEMM : IR_SPAN);
    ir_attr rounding = IR_INT("rounding", scheme == IR_AS_ONNX ? IR_BY_DIVISION : IR_BY_FMA);
    ir_node *qparams = ir_build_node(b, &ir_op_choose_qparams, IR_ARGS(low, high),
                                     IR_ATTRS(rule, dtype, reduce_range));
    y[1] = ir_result(qparams, 0);
    y[2] = ir_result(qparams, 1);
    y[0] = ir_build(b, &ir_op_quantize, IR_ARGS(x[0], y[1], y[2]), IR_ATTRS(dtype, rounding));
}

const ir_op ir_op_quantize_dynamic = {
    .name = "quantize_dynamic",
    .doc = "u8 codes, with the scale and zero point that x's own range gives: for each row, or for "
           "the whole tensor as PyTorch on x86 or ONNX would.",
    .operands = {{"x", IR_F32}},
    .attrs = {{"scheme", IR_ATTR_CHOICE, .choices = ir_dynamic_schemes},
              {"reduce_range", IR_ATTR_BOOL}},
    .traits = IR_QUANTIZED,
    .infer = infer_quantize_dynamic,
    .expand = expand_dynamic,
};

/* ---- Dequantizing ---- */

static bool has_channel_qparams(const ir_node *n)
{
    return ir_arg_shape(n, 1)->rank == 1 && !ir_dim_is(ir_arg_shape(n, 1)->dims[0], 1);
}

static qcc_status infer_dequantize(ir_node *n)
{
    const ir_type *codes = ir_arg(n, 0)->type;
    ir_attr *axis = &n->attrs[ir_attr_index(n->op, "axis")];
    if (codes->granularity == IR_PER_AXIS && axis->integer == -1)
        axis->integer = codes->axis;
    RT_TRY(check_qparams_shapes(n, has_channel_qparams(n)));
    bool single = ir_dim_is(ir_shape_count(ir_ctx(n), ir_arg_shape(n, 1)), 1);
    if (codes->granularity == IR_PER_TENSOR && !single)
        return ir_invalid(n, "expected one scale, since %s, but %s", ir_describe_arg(n, 0),
                          ir_describe_arg(n, 1));
    if (codes->granularity == IR_PER_AXIS && !ir_dim_is(codes->shape.dims[codes->axis], 1) &&
        (!has_channel_qparams(n) || axis->integer != codes->axis))
        return ir_invalid(n, "expected a scale for each index of axis %d, since %s", codes->axis,
                          ir_describe_arg(n, 0));
    return ir_yield_tensor(n, QCC_F32, codes->shape);
}

static void expand_dequantize(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *scale = has_channel_qparams(n) ? ir_along_axis(b, n, x[1]) : x[1];
    ir_value *zero_point = has_channel_qparams(n) ? ir_along_axis(b, n, x[2]) : x[2];
    y[0] = IR_BUILD(b, decode, x[0], zero_point, scale);
}

const ir_op ir_op_dequantize = {
    .name = "dequantize",
    .doc = "float(codes - zero_point) * scale. Qparams that are vectors lie along `axis`, which "
           "defaults to the one in the codes' type; others broadcast.",
    .operands = {{"codes", IR_BYTES | IR_I32},
                 {"scale", IR_F32},
                 {"zero_point", IR_COMMON_INTEGERS}},
    .attrs = {{"axis", IR_ATTR_INT, .integer = -1}},
    .infer = infer_dequantize,
    .expand = expand_dequantize,
};

static ir_term decode(ir_formula *f, const ir_term *x)
{
    ir_term code = ir_convert(f, x[0], QCC_I32);
    ir_term steps = ir_binary(f, IR_SUB, code, ir_convert(f, x[1], QCC_I32));
    return ir_binary(f, IR_MUL, ir_convert(f, steps, QCC_F32), x[2]);
}

IR_ELEMENTWISE_OP(decode, "`dequantize`, with qparams that broadcast.", ir_infer_elementwise,
                  IR_INTERNAL, decode(f, x), {"codes", IR_BYTES | IR_I32},
                  {"zero_point", IR_COMMON_INTEGERS}, {"scale", IR_F32});

static ir_term dequantize_product(ir_formula *f, const ir_term *x)
{
    ir_term sum = ir_convert(f, x[0], QCC_F32);
    return ir_fma(f, sum, ir_binary(f, IR_MUL, x[1], x[2]), x[3]);
}

IR_ELEMENTWISE_OP(dequantize_product, "fma(float(sum), input_scale * weight_scale, bias).",
                  ir_infer_elementwise, 0, dequantize_product(f, x), {"sum", IR_INDICES},
                  {"input_scale", IR_F32}, {"weight_scale", IR_F32}, {"bias", IR_F32});
