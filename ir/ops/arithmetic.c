/* Elementwise arithmetic. Operands broadcast as in NumPy, and integers wrap. */
#include "ir/formula/math.h"
#include "ir/ops/elementwise.h"

static bool is_float(const ir_value *y)
{
    return rt_dtype_is_float(y->type->dtype);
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

static ir_term sign(ir_formula *f, ir_term x)
{
    ir_term one = ir_number(f, x, 1), zero = ir_number(f, x, 0);
    ir_term negative = ir_binary(f, IR_LESS, x, zero);
    ir_term otherwise = ir_select(f, negative, ir_unary(f, IR_NEG, one), x);
    return ir_select(f, ir_binary(f, IR_LESS, zero, x), one, otherwise);
}

static ir_term reciprocal(ir_formula *f, ir_term x)
{
    return ir_binary(f, IR_DIV, ir_number(f, x, 1), x);
}

static ir_term floored_remainder(ir_formula *f, const ir_value *y, ir_term a, ir_term b)
{
    ir_term rest = ir_binary(f, IR_REM, a, divisor(f, y, b));
    ir_term downward = ir_with(f, IR_LESS, b, 0);
    ir_term opposed = ir_binary(f, IR_XOR, downward, ir_with(f, IR_LESS, rest, 0));
    ir_term moved = ir_select(f, opposed, ir_binary(f, IR_ADD, rest, b), rest);
    ir_term zero = ir_number(f, b, 0);
    ir_term signed_zero = ir_select(f, downward, ir_number(f, b, -0.0), zero);
    return ir_select(f, ir_binary(f, IR_EQUAL, rest, zero), signed_zero, moved);
}

/* Squares and multiplies for each bit of the exponent. */
static ir_term integer_power(ir_formula *f, const ir_value *y, ir_term a, ir_term b)
{
    ir_term inverts = ir_with(f, IR_LESS, b, 0), zero = ir_number(f, a, 0),
            one = ir_number(f, a, 1);
    ir_term power = one, square = a;
    for (int bit = 0; bit < 8 * (int)rt_dtype_size(y->type->dtype); bit++) {
        ir_term digit = ir_binary(f, IR_AND, ir_with(f, IR_SHIFT_RIGHT, b, bit), one);
        ir_term skips = ir_binary(f, IR_EQUAL, digit, zero);
        square = bit ? ir_binary(f, IR_MUL, square, square) : square;
        power = ir_binary(f, IR_MUL, power, ir_select(f, skips, one, square));
    }
    /* The reciprocal of any other power than 1 or -1 rounds to 0. */
    ir_term base = divisor(f, y, ir_select(f, inverts, a, one));
    return ir_select(f, ir_binary(f, IR_EQUAL, magnitude(f, y, base), one), power, zero);
}

IR_BINARY_OP_AS(IR_COMBINES, add, IR_NUMBERS, IR_COMMUTATIVE, "a + b.",
                ir_binary(f, IR_ADD, x[0], x[1]));
IR_BINARY_OP_AS(IR_ACTIVATION, sub, IR_NUMBERS, 0, "a - b.", ir_binary(f, IR_SUB, x[0], x[1]));
IR_BINARY_OP_AS(IR_COMBINES, mul, IR_NUMBERS, IR_COMMUTATIVE, "a * b.",
                ir_binary(f, IR_MUL, x[0], x[1]));
IR_BINARY_OP_AS(IR_ACTIVATION, div, IR_NUMBERS, 0,
                "a / b. Integers round toward zero, and fail if b is 0.",
                ir_binary(f, IR_DIV, x[0], divisor(f, y, x[1])));
IR_BINARY_OP(remainder, IR_NUMBERS, 0, "a modulo b, with the sign of b. Integers fail if b is 0.",
             floored_remainder(f, y, x[0], x[1]));
IR_BINARY_OP(fmod, IR_NUMBERS, 0, "a modulo b, with the sign of a. Integers fail if b is 0.",
             ir_binary(f, IR_REM, x[0], divisor(f, y, x[1])));
IR_BINARY_OP(pow, IR_NUMBERS, 0,
             "a to the power b, as in C. For integers, a negative b divides as `div` does.",
             is_float(y) ? ir_pow(f, x[0], x[1]) : integer_power(f, y, x[0], x[1]));
IR_BINARY_OP(minimum, IR_NUMBERS, 0, "The lesser, or NaN if either is.", extreme(f, y, IR_MIN, x));
IR_BINARY_OP(maximum, IR_NUMBERS, 0, "The greater, or NaN if either is.", extreme(f, y, IR_MAX, x));
IR_UNARY_OP(neg, IR_NUMBERS, "-x.", ir_unary(f, IR_NEG, x[0]));
IR_UNARY_OP(abs, IR_NUMBERS, "The magnitude.", magnitude(f, y, x[0]));
IR_UNARY_OP(sign, IR_NUMBERS, "1 above zero and -1 below; otherwise x.", sign(f, x[0]));
IR_UNARY_OP(reciprocal, IR_FLOATS, "1 / x.", reciprocal(f, x[0]));
IR_UNARY_OP(sqrt, IR_FLOATS, "The square root.", ir_unary(f, IR_SQRT, x[0]));
IR_UNARY_OP(rsqrt, IR_FLOATS, "1 / sqrt(x).", reciprocal(f, ir_unary(f, IR_SQRT, x[0])));
IR_UNARY_OP(floor, IR_FLOATS, "The nearest integer at or below x.", ir_unary(f, IR_FLOOR, x[0]));
IR_UNARY_OP(ceil, IR_FLOATS, "The nearest integer at or above x.", ir_unary(f, IR_CEIL, x[0]));
IR_UNARY_OP(round, IR_FLOATS, "The nearest integer; ties go to even.", ir_unary(f, IR_ROUND, x[0]));
IR_UNARY_OP(copy, IR_ANY_TENSOR, "x itself, in memory of its own.", x[0]);

static qcc_status infer_cast(ir_node *n)
{
    return ir_yield_tensor(n, (qcc_dtype)ir_int_attr(n, "dtype"), *ir_arg_shape(n, 0));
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
