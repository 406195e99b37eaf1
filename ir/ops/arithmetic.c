/* Elementwise arithmetic. Operands broadcast as in NumPy, and integers wrap. */
#include "ir/ops/elementwise.h"

static bool is_float(const ir_value *y)
{
    return y->type->dtype == QCC_F32;
}

static ir_term divisor(ir_formula *f, const ir_value *y, ir_term b)
{
    if (is_float(y))
        return b;
    return ir_check(f, y, ir_not(f, ir_with(f, IR_EQUAL, b, 0)), b, b, "integer division by zero");
}

static ir_term extreme(ir_formula *f, const ir_value *y, ir_primitive primitive, const ir_term *x)
{
    ir_term chosen = ir_binary(f, primitive, x[0], x[1]);
    return is_float(y) ? ir_select(f, ir_is_nan(f, x[0]), x[0], chosen) : chosen;
}

static ir_term magnitude(ir_formula *f, const ir_value *y, ir_term x)
{
    if (is_float(y))
        return ir_unary(f, IR_ABS, x);
    ir_term negative = ir_with(f, IR_LESS, x, 0);
    return ir_select(f, negative, ir_unary(f, IR_NEG, x), x);
}

IR_BINARY_OP(add, IR_NUMBERS, IR_COMMUTATIVE, "a + b.", ir_binary(f, IR_ADD, x[0], x[1]));
IR_BINARY_OP(sub, IR_NUMBERS, 0, "a - b.", ir_binary(f, IR_SUB, x[0], x[1]));
IR_BINARY_OP(mul, IR_NUMBERS, IR_COMMUTATIVE, "a * b.", ir_binary(f, IR_MUL, x[0], x[1]));
IR_BINARY_OP(div, IR_NUMBERS, 0, "a / b. Integers round toward zero, and fail if b is 0.",
             ir_binary(f, IR_DIV, x[0], divisor(f, y, x[1])));
IR_BINARY_OP(minimum, IR_NUMBERS, 0, "The lesser, or NaN if either is.", extreme(f, y, IR_MIN, x));
IR_BINARY_OP(maximum, IR_NUMBERS, 0, "The greater, or NaN if either is.", extreme(f, y, IR_MAX, x));
IR_UNARY_OP(neg, IR_NUMBERS, "-x.", ir_unary(f, IR_NEG, x[0]));
IR_UNARY_OP(abs, IR_NUMBERS, "The magnitude.", magnitude(f, y, x[0]));
IR_UNARY_OP(sqrt, IR_F32, "The square root.", ir_unary(f, IR_SQRT, x[0]));
IR_UNARY_OP(round, IR_F32, "The nearest integer; ties go to even.", ir_unary(f, IR_ROUND, x[0]));
IR_UNARY_OP(copy, IR_ANY_TENSOR, "x itself, in memory of its own.", x[0]);

static qcc_status infer_cast(ir_node *n)
{
    qcc_dtype dtype = (qcc_dtype)ir_int_attr(n, "dtype");
    if (!(IR_ANY_TENSOR & 1U << dtype))
        return ir_invalid(n, "expected a type that models compute in, found %s",
                          rt_dtype_name(dtype));
    return ir_yield_tensor(n, dtype, *ir_arg_shape(n, 0));
}

static ir_term cast(ir_formula *f, const ir_value *y, const ir_term *x)
{
    return ir_convert(f, x[0], y->type->dtype);
}

const ir_op ir_op_cast = {
    .name = "cast",
    .doc = "Converts. Floats truncate and saturate, with 0 for NaN; integers wrap; bool is x != 0.",
    .operands = {{"x", IR_ANY_TENSOR}},
    .attrs = {{"dtype", IR_ATTR_DTYPE, .required = true}},
    .traits = IR_ELEMENTWISE,
    .infer = infer_cast,
    .formula = cast,
};
