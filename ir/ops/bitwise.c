/* Ops on the bits of integers, in two's complement. Operands broadcast as in NumPy. */
#include "ir/ops/elementwise.h"

/* A count out of range shifts every bit out. That takes two steps, since a step may not shift by
 * the whole width. */
static ir_term shift(ir_formula *f, ir_primitive direction, ir_term x, ir_term count)
{
    double last = 8.0 * (double)rt_dtype_size(ir_term_dtype(f, x)) - 1;
    ir_term fits = ir_binary(f, IR_EQUAL, ir_with(f, IR_AND, count, last), count);
    x = ir_binary(f, direction, x, ir_select(f, fits, count, ir_number(f, x, last)));
    return ir_select(f, fits, x, ir_with(f, direction, x, 1));
}

static ir_term complement(ir_formula *f, ir_term x)
{
    return ir_with(f, IR_SUB, ir_unary(f, IR_NEG, x), 1);
}

IR_BINARY_OP(bitwise_and, IR_INTEGERS, IR_COMMUTATIVE, "The bits that both have.",
             ir_binary(f, IR_AND, x[0], x[1]));
IR_BINARY_OP(bitwise_or, IR_INTEGERS, IR_COMMUTATIVE, "The bits that either has.",
             ir_binary(f, IR_OR, x[0], x[1]));
IR_BINARY_OP(bitwise_xor, IR_INTEGERS, IR_COMMUTATIVE, "The bits that just one has.",
             ir_binary(f, IR_XOR, x[0], x[1]));
IR_UNARY_OP(bitwise_not, IR_INTEGERS, "Every bit inverted.", complement(f, x[0]));
IR_BINARY_OP(shift_left, IR_INTEGERS, 0,
             "a * 2^b. A b that is negative, or not below the type's width, gives 0.",
             shift(f, IR_SHIFT_LEFT, x[0], x[1]));
IR_BINARY_OP(shift_right, IR_INTEGERS, 0,
             "a / 2^b, rounded down. A b that is negative, or not below the type's width, gives 0 "
             "or, for a negative a, -1.",
             shift(f, IR_SHIFT_RIGHT, x[0], x[1]));

static qcc_status infer_bitcast(ir_node *n)
{
    return ir_yield_tensor(n, ir_twin_dtype(ir_arg_dtype(n, 0)), *ir_arg_shape(n, 0));
}

IR_ELEMENTWISE_OP(bitcast, "The bits of an f32 as i32, or of an f64 as i64; or the other way.",
                  infer_bitcast, 0, ir_bitcast(f, x[0]), {"x", IR_FLOATS | IR_INDICES});
