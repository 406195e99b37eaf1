/* Floats rounded to the values that codes could hold, as quantization-aware training does it. Any
 * scale is allowed, since training may drive one to zero or below. */
#include "ir/ops/fake_quantize.h"

#include "ir/formula/formula.h"
#include "ir/infer.h"
#include "ir/ops/quantize.h"

#include <inttypes.h>

#define QUANT_MIN {"quant_min", IR_ATTR_INT, .required = true}
#define QUANT_MAX {"quant_max", IR_ATTR_INT, .required = true}

bool ir_is_fake_quantize(const ir_node *n)
{
    return n->op == &ir_op_fake_quantize_per_tensor_affine ||
           n->op == &ir_op_fake_quantize_per_channel_affine ||
           n->op == &ir_op_fake_quantize_per_tensor_affine_cachemask;
}

static qcc_status yield_like_first(ir_node *n)
{
    int64_t low = ir_int_attr(n, "quant_min"), high = ir_int_attr(n, "quant_max");
    if (low > high)
        return ir_invalid(
            n, "expected 'quant_min' to be at most 'quant_max', found %" PRId64 " and %" PRId64,
            low, high);
    return ir_yield_tensor(n, ir_arg_dtype(n, 0), *ir_arg_shape(n, 0));
}

static ir_value *with_range(ir_builder *b, const ir_op *op, const ir_node *n, ir_values args)
{
    return ir_build(b, op, args,
                    IR_ATTRS(*ir_attr_of(n, "quant_min"), *ir_attr_of(n, "quant_max")));
}

/* ---- The arithmetic ---- */

static qcc_status infer_fake_quantize(ir_node *n)
{
    RT_TRY(ir_expect_fits(n, 1, ir_arg_shape(n, 0)));
    RT_TRY(ir_expect_fits(n, 2, ir_arg_shape(n, 0)));
    return yield_like_first(n);
}

static ir_term unclamped_code(ir_formula *f, ir_term x, ir_term scale, ir_term zero_point)
{
    ir_term inverse = ir_binary(f, IR_DIV, ir_real(f, QCC_F32, 1), scale);
    /* A code is an integer, so adding 0 takes the sign off -0. */
    if (ir_term_dtype(f, zero_point) == QCC_F32)
        return ir_with(f, IR_ADD, ir_unary(f, IR_ROUND, ir_fma(f, x, inverse, zero_point)), 0);
    ir_term steps = ir_unary(f, IR_ROUND, ir_binary(f, IR_MUL, x, inverse));
    return ir_binary(f, IR_ADD, steps, ir_convert(f, zero_point, QCC_F32));
}

/* Codes are held in f64, which is exact for ranges as wide as i32's. */
static ir_term fake_quantize(ir_formula *f, const ir_value *y, const ir_term *x)
{
    ir_term code = ir_convert(f, unclamped_code(f, x[0], x[1], x[2]), QCC_F64);
    code = ir_with(f, IR_MAX, code, (double)ir_int_attr(y->node, "quant_min"));
    code = ir_with(f, IR_MIN, code, (double)ir_int_attr(y->node, "quant_max"));
    ir_term steps = ir_binary(f, IR_SUB, code, ir_convert(f, x[2], QCC_F64));
    qcc_dtype precision = ir_term_dtype(f, x[2]) == QCC_F32 ? QCC_F64 : QCC_F32;
    steps = ir_convert(f, steps, precision);
    return ir_convert(f, ir_binary(f, IR_MUL, steps, ir_convert(f, x[1], precision)), QCC_F32);
}

const ir_op ir_op_fake_quantize = {
    .name = "fake_quantize",
    .doc = "(clamp(round(x / scale) + zero_point, quant_min, quant_max) - zero_point) * scale, "
           "with qparams that broadcast and are not checked. An f32 zero point is added before "
           "rounding. Ties go to even, and NaN takes the code quant_min.",
    .operands = {{"x", IR_F32}, {"scale", IR_F32}, {"zero_point", IR_F32 | IR_INDICES}},
    .attrs = {QUANT_MIN, QUANT_MAX},
    .traits = IR_ELEMENTWISE | IR_QUANTIZED,
    .infer = infer_fake_quantize,
    .formula = fake_quantize,
};

static ir_term check_zero_point(ir_formula *f, const ir_value *y, const ir_term *x)
{
    ir_term wide = ir_convert(f, x[0], QCC_I64);
    ir_term low = ir_integer(f, QCC_I64, ir_int_attr(y->node, "quant_min"));
    ir_term high = ir_integer(f, QCC_I64, ir_int_attr(y->node, "quant_max"));
    wide = ir_check(f, y, ir_binary(f, IR_LESS_EQUAL, low, wide), wide, low,
                    "the zero point {} is below 'quant_min', which is {}");
    wide = ir_check(f, y, ir_binary(f, IR_LESS_EQUAL, wide, high), wide, high,
                    "the zero point {} is above 'quant_max', which is {}");
    return ir_convert(f, wide, y->type->dtype);
}

const ir_op ir_op_check_zero_point = {
    .name = "check_zero_point",
    .doc = "The zero point; but an error unless it lies from quant_min to quant_max.",
    .operands = {{"zero_point", IR_INDICES}},
    .attrs = {QUANT_MIN, QUANT_MAX},
    .traits = IR_ELEMENTWISE | IR_INTERNAL,
    .infer = yield_like_first,
    .formula = check_zero_point,
};

/* ---- PyTorch's forms ---- */

static ir_value *checked_fake_quantize(ir_builder *b, const ir_node *n, ir_value *x,
                                       ir_value *scale, ir_value *zero_point)
{
    if (ir_arg_dtype(n, 2) != QCC_F32)
        zero_point = with_range(b, &ir_op_check_zero_point, n, IR_ARGS(zero_point));
    return with_range(b, &ir_op_fake_quantize, n, IR_ARGS(x, scale, zero_point));
}

static ir_value *as_scalar(ir_builder *b, ir_value *single)
{
    return ir_reshape(b, single, (ir_shape){0});
}

/* PyTorch's modules keep their qparams in vectors of one element. */
static qcc_status infer_per_tensor(ir_node *n)
{
    for (int i = 1; i < n->arg_count; i++)
        if (!ir_dim_is(ir_shape_count(ir_ctx(n), ir_arg_shape(n, i)), 1))
            return ir_invalid(n, "expected one value for '%s', but %s", n->op->operands[i].name,
                              ir_describe_arg(n, i));
    return yield_like_first(n);
}

static void expand_per_tensor(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *scale = as_scalar(b, x[1]);
    y[0] = checked_fake_quantize(b, n, x[0], scale, as_scalar(b, x[2]));
}

const ir_op ir_op_fake_quantize_per_tensor_affine = {
    .name = "fake_quantize_per_tensor_affine",
    .doc = "`fake_quantize` with one scale, and one zero point that must lie in the range.",
    .operands = {{"x", IR_F32}, {"scale", IR_F32}, {"zero_point", IR_INDICES}},
    .attrs = {QUANT_MIN, QUANT_MAX},
    .traits = IR_QUANTIZED,
    .infer = infer_per_tensor,
    .expand = expand_per_tensor,
};

static qcc_status infer_per_channel(ir_node *n)
{
    const ir_shape *x = ir_arg_shape(n, 0);
    int64_t axis = ir_int_attr(n, "axis");
    RT_TRY(ir_expect_rank(n, 0, 1, QCC_MAX_RANK));
    if (axis < 0 || axis >= x->rank)
        return ir_invalid(n, "expected 'axis' to be from 0 to %d, found %" PRId64, x->rank - 1,
                          axis);
    RT_TRY(ir_expect_channels(n, 1, x->dims[axis]));
    RT_TRY(ir_expect_channels(n, 2, x->dims[axis]));
    return yield_like_first(n);
}

static void expand_per_channel(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *scale = ir_along_axis(b, n, x[1]);
    y[0] = checked_fake_quantize(b, n, x[0], scale, ir_along_axis(b, n, x[2]));
}

const ir_op ir_op_fake_quantize_per_channel_affine = {
    .name = "fake_quantize_per_channel_affine",
    .doc = "`fake_quantize` with a scale and zero point for each index along an axis, which may "
           "not be negative. An i32 zero point must lie in the range.",
    .operands = {{"x", IR_F32}, {"scale", IR_F32}, {"zero_point", IR_F32 | IR_I32}},
    .attrs = {{"axis", IR_ATTR_INT, .required = true}, QUANT_MIN, QUANT_MAX},
    .traits = IR_QUANTIZED,
    .infer = infer_per_channel,
    .expand = expand_per_channel,
};

ir_value *ir_fake_quantize_mask(ir_builder *b, const ir_node *n, ir_value *x, ir_value *scale,
                                ir_value *zero_point)
{
    ir_value *low = ir_scalar(b, QCC_F32, (double)ir_int_attr(n, "quant_min"));
    ir_value *high = ir_scalar(b, QCC_F32, (double)ir_int_attr(n, "quant_max"));
    ir_value *inverse = IR_BUILD(b, reciprocal, as_scalar(b, scale));
    ir_value *steps = IR_BUILD(b, round, IR_BUILD(b, mul, x, inverse));
    ir_value *code = IR_BUILD(b, add, steps, ir_cast(b, as_scalar(b, zero_point), QCC_F32));
    ir_value *above = IR_BUILD(b, ge, code, low);
    return IR_BUILD(b, logical_and, above, IR_BUILD(b, le, code, high));
}

static qcc_status infer_cachemask(ir_node *n)
{
    RT_TRY(infer_per_tensor(n));
    return ir_yield_tensor(n, QCC_BOOL, *ir_arg_shape(n, 0));
}

static void expand_cachemask(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y)
{
    ir_value *scale = as_scalar(b, x[1]), *zero_point = as_scalar(b, x[2]);
    ir_value *enabled = ir_cast(b, as_scalar(b, x[3]), QCC_BOOL);
    ir_value *rounded = with_range(b, &ir_op_fake_quantize, n, IR_ARGS(x[0], scale, zero_point));
    ir_value *mask = ir_fake_quantize_mask(b, n, x[0], scale, zero_point);
    y[0] = IR_BUILD(b, where, enabled, rounded, x[0]);
    y[1] = IR_BUILD(b, logical_or, mask, IR_BUILD(b, logical_not, enabled));
}

const ir_op ir_op_fake_quantize_per_tensor_affine_cachemask = {
    .name = "fake_quantize_per_tensor_affine_cachemask",
    .doc = "`fake_quantize` with one scale and zero point, and a mask that is true where the code "
           "needed no clamping. If `enabled` is 0: x, and a mask that is all true.",
    .operands = {{"x", IR_F32},
                 {"scale", IR_F32},
                 {"zero_point", IR_INDICES},
                 {"enabled", IR_COMMON_INTEGERS | IR_BOOL}},
    .attrs = {QUANT_MIN, QUANT_MAX},
    .traits = IR_QUANTIZED,
    .infer = infer_cachemask,
    .expand = expand_cachemask,
};
