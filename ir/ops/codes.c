/* From integers to codes, with no float tensor between. */
#include "ir/ops/elementwise.h"
#include "ir/ops/quantize.h"

#include <inttypes.h>

static qcc_status infer_requantize(ir_node *n)
{
    RT_TRY(ir_expect_code_type(n));
    qcc_dtype dtype = (qcc_dtype)ir_int_attr(n, "dtype");
    for (const ir_attr *a = n->attrs; a < n->attrs + ir_attr_count(n->op); a++)
        if (a->kind == IR_ATTR_INT &&
            (a->integer < rt_dtype_min(dtype) || a->integer > rt_dtype_max(dtype)))
            return ir_invalid(n, "expected a code of type %s for '%s', found %" PRId64,
                              rt_dtype_name(dtype), a->name, a->integer);
    ir_shape shape;
    RT_TRY(ir_broadcast_args(n, &shape));
    return ir_yield(n, ir_quantized_type(ir_ctx(n), dtype, shape, IR_PER_TENSOR, 0));
}

static ir_term requantize(ir_formula *f, const ir_value *y, const ir_term *x)
{
    const ir_node *n = y->node;
    double zero_point = (double)ir_int_attr(n, "zero_point");
    ir_term sum = x[0];
    if (ir_arg(n, 2))
        sum = ir_binary(f, IR_ADD, ir_convert(f, sum, ir_arg_dtype(n, 2)), x[2]);
    ir_term steps = ir_binary(f, IR_MUL, ir_convert(f, sum, QCC_F32), x[1]);
    steps = ir_with(f, IR_MAX, steps, (double)ir_int_attr(n, "low") - zero_point);
    steps = ir_with(f, IR_MIN, steps, (double)ir_int_attr(n, "high") - zero_point);
    ir_term code = ir_unary(f, IR_ROUND_TO_I32, steps);
    return ir_narrow_code(f, ir_with(f, IR_ADD, code, zero_point), y->type->dtype);
}

const ir_op ir_op_requantize = {
    .name = "requantize",
    .doc = "round((sum + bias) * multiplier) + zero_point, clamped to [low, high]. The addition is "
           "in the bias's type. `scale` only records what a step of the result stands for.",
    .operands = {{"sum", IR_I32}, {"multiplier", IR_F32}, {"bias", IR_F32 | IR_I32, IR_OPTIONAL}},
    .attrs = {{"dtype", IR_ATTR_DTYPE, .required = true},
              {"zero_point", IR_ATTR_INT},
              {"low", IR_ATTR_INT, .required = true},
              {"high", IR_ATTR_INT, .required = true},
              {"scale", IR_ATTR_FLOAT, .real = 1}},
    .traits = IR_ELEMENTWISE | IR_QUANTIZED,
    .infer = infer_requantize,
    .formula = requantize,
};

static qcc_status infer_flip_codes(ir_node *n)
{
    return ir_yield_tensor(n, ir_arg_dtype(n, 0) == QCC_U8 ? QCC_I8 : QCC_U8, *ir_arg_shape(n, 0));
}

static ir_term flip_codes(ir_formula *f, qcc_dtype dtype, ir_term x)
{
    return ir_with(f, IR_XOR, ir_convert(f, x, dtype), dtype == QCC_U8 ? 128 : -128);
}

IR_ELEMENTWISE_OP(flip_codes, "i8 codes plus 128 as u8, or u8 codes less 128 as i8.",
                  infer_flip_codes, 0, flip_codes(f, y->type->dtype, x[0]), {"codes", IR_BYTES});
