/* Shorthand for the records of simple elementwise ops. `expression` is the op's formula in terms
 * of `f`, the result `y` and the operands' elements `x`. Those that end in _AS give the op a role.
 */
#ifndef QCC_IR_OPS_ELEMENTWISE_H
#define QCC_IR_OPS_ELEMENTWISE_H

#include "ir/formula/formula.h"
#include "ir/infer.h"

#define IR_ELEMENTWISE_OP_AS(part, op, text, inference, more_traits, expression, ...) \
    static ir_term op##_formula(ir_formula *f, const ir_value *y, const ir_term *x)   \
    {                                                                                 \
        return expression;                                                            \
    }                                                                                 \
    const ir_op ir_op_##op = {.name = #op,                                            \
                              .doc = (text),                                          \
                              .operands = {__VA_ARGS__},                              \
                              .traits = IR_ELEMENTWISE | (more_traits),               \
                              .role = (part),                                         \
                              .infer = (inference),                                   \
                              .formula = op##_formula}

#define IR_ELEMENTWISE_OP(...) IR_ELEMENTWISE_OP_AS(IR_STAYS_FLOAT, __VA_ARGS__)

#define IR_UNARY_OP_AS(part, op, accepts, text, expression) \
    IR_ELEMENTWISE_OP_AS(part, op, text, ir_infer_elementwise, 0, expression, {"x", accepts})
#define IR_UNARY_OP(...) IR_UNARY_OP_AS(IR_STAYS_FLOAT, __VA_ARGS__)

#define IR_BINARY_OP_AS(part, op, accepts, traits, text, expression)                               \
    IR_ELEMENTWISE_OP_AS(part, op, text, ir_infer_elementwise, traits, expression, {"a", accepts}, \
                         {"b", accepts, IR_SAME})
#define IR_BINARY_OP(...) IR_BINARY_OP_AS(IR_STAYS_FLOAT, __VA_ARGS__)

#define IR_COMPARISON_OP(op, accepts, traits, text, expression)                         \
    IR_ELEMENTWISE_OP(op, text, ir_infer_predicate, traits, expression, {"a", accepts}, \
                      {"b", accepts, IR_SAME})

#endif
